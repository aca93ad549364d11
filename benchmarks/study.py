"""The figures of docs/studies.md.

    python -m benchmarks.study opensim PYTHON MODEL.osim [RESULT.csv...]    PYTHON has `opensim` and `ezc3d`
    python -m benchmarks.study blender PYTHON [RESULT.csv...]               PYTHON has `bpy`
    python -m benchmarks.study gait
    python -m benchmarks.study batch

The exports are those of generated motion with a gap in it, and of any results that are given.
"""

import argparse
import logging
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.signal import find_peaks, savgol_filter
from scipy.spatial import cKDTree

from benchmarks import score
from benchmarks.cases import Case, print_table
from kde_tracker import track_recording
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres, state_of
from kde_tracker.body.pose import Motion
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, N_STATE
from kde_tracker.body.surface import Body
from kde_tracker.io.exports import export_result
from kde_tracker.io.exports.angles import angles_in_degrees
from kde_tracker.io.exports.bodies import body_of
from kde_tracker.io.mocap.armature import HUMANOID_NAMES
from kde_tracker.io.results import ResultWriter
from kde_tracker.io.tracks import read_result
from kde_tracker.offline.analysis import Analysis
from kde_tracker.offline.gait import SIDES
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.synthetic.people import placed
from kde_tracker.synthetic.scene import make_scene, write_case
from kde_tracker.tracking.person import Person

CONSUMERS = Path(__file__).resolve().parent / "consumers"
ACTIVITIES = ("walking", "circling", "running", "squatting", "jumping_jacks", "dancing", "cartwheel")
GAITS = {"rendered/walk": ("cam01", "cam02", "cam03", "cam04", ""), "rendered/jog": ("cam01", "cam03", ""),
         "real/opencap_walk": ("cam01",)}  # "" is all cameras
MATCHED = 0.15  # seconds between a heel strike and the true one that it is taken for
TRIALS = 30
GAP = range(50, 56)  # frames
LEGS = {"hip_flexion": "hip_flexion", "hip_adduction": "", "hip_rotation": "", "knee_angle": "knee_flexion",
        "ankle_angle": "ankle_flexion"}  # the model's coordinates, and our angles that mean the same


def write_motion(path: Path, motion: Motion, body: Body, gap: range = range(0)) -> Path:
    """The result of a tracker that makes no errors."""
    state = None
    with ResultWriter(path) as writer:
        for frame in sorted(set(range(len(motion))) - set(gap)):
            state = state_of(motion.pose(frame), state)
            writer.write(frame, [Person(0, frame / motion.fps, state, np.zeros(N_STATE), np.zeros(N_STATE),
                                        joint_centres(motion.pose(frame), body.proportions), np.ones(N_JOINTS, bool),
                                        body.proportions, True, True, {})])
    return path


def results(folder: Path, given: Sequence[Path]) -> Iterator[Path]:
    for seed, activity in enumerate(ACTIVITIES):
        rng = np.random.default_rng(seed)
        motion = placed(random_motion(rng, 4, 30, activity), yaw=np.pi * (1 - seed / 3.5))
        yield write_motion(folder / f"{activity}.csv", motion, Body.random(rng), GAP)
    yield from given


def run(*words: object) -> None:
    if (process := subprocess.run(list(map(str, words)), capture_output=True, text=True)).returncode:
        sys.exit(process.stdout + process.stderr)


def opensim(folder: Path, arguments: argparse.Namespace) -> None:
    def row(result: Path) -> list[str]:
        track, name = max(read_result(result), key=len), f"{result.stem} & co"
        for ending, options in ((".mot", {}), (".c3d", {}), (".trc", {"surface_markers": True, "mass": 70,
                                                                      "model": arguments.model})):
            export_result(result, folder / (name + ending), people=[track.id], **options)
        run(arguments.python, CONSUMERS / "in_opensim.py", folder, name)
        found, (joints, rows, in_gap) = np.load(folder / f"{name}.npz"), track.evenly(track.joints)
        same = np.abs(found["theirs/time"] - found["ours/time"][:, None]).argmin(axis=1)
        legs, arms = (np.abs([found[f"theirs/{name}_{side}"][same] - found[f"ours/{name}_{side}"] for name in names
                              for side in "lr"]) for names in (LEGS, ("arm_flex", "arm_add", "elbow_flex")))
        angles = angles_in_degrees(track)
        own = np.abs([found[f"ours/{theirs}_{side[0]}"] - angles[f"{side}_{ours}"][rows[~in_gap]]
                      for theirs, ours in LEGS.items() if ours for side in ("left", "right")])
        points = found["c3d"][:, [list(found["c3d_labels"]).index(j) for j in JOINT_NAMES]]
        return [result.stem, f"{legs.mean():.2f} / {legs.max():.2f}", f"{np.median(arms):.2f}", f"{own.mean():.1f}",
                f"{1000 * np.median(found['marker_error'][same]):.0f}",
                f"{np.abs(points - 1000 * joints)[~in_gap].max():.2f}"]

    print_table(["Motion", "Legs: mean / worst, °", "Arms: median, °", "`.mot` against our flexions, °",
                 "Marker error, mm", "C3D: worst joint, mm"], map(row, results(folder, arguments.results)))


def blender(folder: Path, arguments: argparse.Namespace) -> None:
    def row(result: Path) -> list[str]:
        track, cells = max(read_result(result), key=len), [result.stem]
        for name, options in (("a.bvh", {"t_pose": True}), ("a.glb", {})):
            export_result(result, folder / name, people=[track.id], **options)
            run(arguments.python, CONSUMERS / "in_blender.py", folder / name, round(track.fps))
            found, (joints, _, in_gap) = np.load(folder / f"{name}.npz"), track.evenly(track.joints)
            order = [list(found["names"]).index(HUMANOID_NAMES[joint]) for joint in JOINT_NAMES]
            bones = found["bones"][:, order][..., [1, 0, 2]] * (-1, 1, 1)  # people face -y in Blender
            rest = dict(zip(found["names"], found["rest"], strict=True))
            arm = rest["LeftHand"] - rest["LeftArm"]
            cells.append(f"{1000 * np.linalg.norm(bones - joints, axis=2)[~in_gap].max():.2f}")
            assert arm[0] > 0.999 * np.linalg.norm(arm), f"{name} does not rest in a T-pose"
        body, motion = body_of(track), track.motion()
        misses = [cKDTree(body.vertices(motion.pose(frame))).query(vertices[:, [1, 0, 2]] * (-1, 1, 1))[0]
                  for frame, vertices in enumerate(found["vertices"])]
        return [*cells, f"{1000 * np.mean(misses):.1f} / {1000 * np.max(misses):.0f}"]

    print_table(["Motion", "BVH: worst joint, mm", "glTF: worst joint, mm", "glTF's skin: mean / worst, mm"],
                map(row, results(folder, arguments.results)))


def true_steps(case: Case) -> dict[str, Array]:
    """Each side's heel strikes in seconds and step lengths in metres, (steps, 2), from the truth's hips and ankles.

    A foot strikes when its ankle is farthest ahead of the hips (Zeni's rule). Its print is where the ankle then is
    slowest, and a step is the distance between two prints along the path of the hips.
    """
    fps, joints = case.footage().fps, np.array([next(iter(people.values())) for people in case.truth.values()])
    hips, ankles = (joints[:, [score.JOINTS.index(f"{side}_{name}") for side in SIDES], :2]
                    for name in ("hip", "ankle"))
    way = savgol_filter(hips.mean(axis=1), int(fps) | 1, 2, deriv=1, axis=0)
    way /= np.linalg.norm(way, axis=1, keepdims=True)
    reach = np.einsum("nsi,ni->sn", ankles - hips.mean(axis=1, keepdims=True), way)
    strikes = sorted((peak, side) for side in (0, 1)
                     for peak in find_peaks(reach[side], height=0.1, distance=fps / 2)[0])
    steps: dict[str, list[tuple[float, float]]] = {side: [] for side in SIDES}
    last = None
    for peak, side in strikes:
        before, top, after = reach[side, peak - 1:peak + 2]
        speeds = np.linalg.norm(np.gradient(ankles[:, side], axis=0), axis=1)[peak:peak + round(0.35 * fps)]
        still = peak + speeds.argmin()
        whole = last is not None and still < len(joints) - 1
        length = (ankles[still, side] - ankles[last]) @ way[(still + last[0]) // 2] if whole else np.nan
        steps[SIDES[side]].append(((min(case.truth) + peak + (before - after) / (before - 2 * top + after) / 2) / fps,
                                   length))
        last = still, side
    return {side: np.array(rows) for side, rows in steps.items()}


def gait(folder: Path, arguments: argparse.Namespace) -> None:
    def row(name: str, camera: str, smooth: bool) -> list[str]:
        case = Case(arguments.shared / "data" / name, [camera] if camera else [])
        track_recording(case.footage(), folder / "a.csv", calibration=case.folder / "calibration.toml",
                        backgrounds=case.folder / "backgrounds", smooth=smooth)
        steps, truth = Analysis(max(read_result(folder / "a.csv"), key=len)).steps, true_steps(case)
        errors = np.array([min(((step.heel_strike, step.length) - truth[step.side]).tolist(), key=lambda e: abs(e[0]))
                           for step in steps]).reshape(-1, 2)
        errors = errors[np.abs(errors[:, 0]) < MATCHED]
        times, lengths = 1000 * errors[:, 0], 100 * errors[np.isfinite(errors[:, 1]), 1]
        return [f"`{case.folder.name}`, {camera or 'all cameras'}", "yes" * smooth,
                f"{len(errors)} of {sum(map(len, truth.values()))}", str(len(steps) - len(errors)),
                *(f"{np.abs(each).mean():.{digits}f} ({each.mean():+.{digits}f})" if len(each) else ""
                  for each, digits in ((times, 0), (lengths, 1)))]

    print_table(["Case", "`--smooth`", "Heel strikes found", "False", "Their error (bias), ms",
                 "Step length's error (bias), cm"],
                (row(name, camera, smooth) for name, cameras in GAITS.items() for camera in cameras
                 for smooth in (False, True)))


def batch(folder: Path, arguments: argparse.Namespace) -> None:
    """Whole processes, on one-camera trials of three seconds."""
    (trials := folder / "trials").mkdir()
    for seed, activity in enumerate(("circling", "squatting", "waving")):
        case = write_case(folder / activity, make_scene([activity], cameras=1, seed=seed))
        for number in range(seed, TRIALS, 3):
            shutil.copy(case / "videos" / "cam01.mp4", trials / f"{number}.mp4")

    def seconds(*words: object) -> float:
        started = time.perf_counter()
        run(sys.executable, "-m", "kde_tracker.cli", *words)
        return time.perf_counter() - started

    seconds("batch", trials, "--end", 0.5, "--out", folder / "warm")  # compiles, and fills the file cache
    alone = sum(seconds("track", trials / f"{number}.mp4", "--out", folder / "a.csv") for number in range(3)) / 3
    one, two, again = (seconds("batch", trials, "--jobs", jobs, "--out", folder / str(jobs)) for jobs in (1, 2, 2))
    print_table([f"{TRIALS} trials", "Seconds", "Times as fast as one job"],
                ([label, f"{taken:.1f}", f"{one / taken:.2f}"] for label, taken in (
                    ("`track` on each, from the mean of three", TRIALS * alone), ("`batch --jobs 1`", one),
                    ("`batch --jobs 2`", two), ("The same again", again))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for measure in (opensim, blender, gait, batch):
        command = commands.add_parser(measure.__name__)
        command.set_defaults(measure=measure)
        if measure in (opensim, blender):
            command.add_argument("python")
            if measure is opensim:
                command.add_argument("model", type=Path)
            command.add_argument("results", type=Path, nargs="*")
        if measure is gait:
            command.add_argument("--shared", type=Path, default=Path("../shared"), help="holds data/rendered")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        arguments.measure(Path(folder), arguments)


if __name__ == "__main__":
    main()
