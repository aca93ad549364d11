"""The figures of docs/studies.md.

    python -m benchmarks.study opensim PYTHON MODEL.osim [RESULT.csv...]    PYTHON has `opensim` and `ezc3d`
    python -m benchmarks.study blender PYTHON [RESULT.csv...]               PYTHON has `bpy`
    python -m benchmarks.study gait
    python -m benchmarks.study batch

The exports are those of generated motion with a gap in it, and of any results that are given.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.cases import print_table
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
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.synthetic.people import placed
from kde_tracker.tracking.person import Person

CONSUMERS = Path(__file__).parent / "consumers"
ACTIVITIES = ("walking", "circling", "running", "squatting", "jumping_jacks", "dancing", "cartwheel")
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
    if (process := subprocess.run(list(map(str, words)), capture_output=True, text=True, cwd=tempfile.gettempdir())).returncode:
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

    print_table(["Motion", "Legs, IK against `.mot`: mean / worst, °", "Arms: median, °", "`.mot` against our flexions, °",
                 "Marker error, mm", "C3D, worst joint, mm"], map(row, results(folder, arguments.results)))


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

    print_table(["Motion", "BVH, worst joint, mm", "glTF, worst joint, mm", "glTF's skin against ours: mean / worst, mm"],
                map(row, results(folder, arguments.results)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for measure in (opensim, blender):
        command = commands.add_parser(measure.__name__)
        command.set_defaults(measure=measure)
        if measure in (opensim, blender):
            command.add_argument("python")
            if measure is opensim:
                command.add_argument("model", type=Path)
            command.add_argument("results", type=Path, nargs="*")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        arguments.measure(Path(folder), arguments)


if __name__ == "__main__":
    main()
