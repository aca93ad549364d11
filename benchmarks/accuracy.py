"""The tables of docs/accuracy.md: errors, silhouettes, how soon a track starts, and one camera with no calibration."""

import argparse
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import score
from benchmarks.cases import SCORED, Case, print_table, scored_joints
from kde_tracker import STATE_NAMES, Person, Tracker, TrackerSettings, track_recording
from kde_tracker.io.tracks import read_result
from kde_tracker.offline.smoothing import track_smoothly

CLEAN = ("walk", "jog", "exercise", "gesture", "cartwheel")
TABLES = ("errors", "masks", "starts", "uncalibrated")
HINGES = [STATE_NAMES.index(f"{side}_{joint}_flexion") for joint in ("elbow", "knee") for side in ("left", "right")]
ANKLES = [score.JOINTS.index(f"{side}_ankle") for side in ("left", "right")]
# Metres. Those of the real people are not published, and were judged from their markers.
HEIGHTS = {"real/opencap_walk": 1.63, "real/opencap_squat": 1.7, "rendered/walk": 1.65}
STARTED = 0.06  # metres of mean joint error below which a track counts as started
START_STRIDE, START_LIMIT = 8, 0.2  # frames between the starts that are tried; seconds


def standard_cases(data: Path) -> list[Case]:
    rendered, real = data / "rendered", data / "real"
    return [*(Case(rendered / name) for name in (*CLEAN, "jog_boxes20", "jog_boxes40", "two_people")),
            Case(rendered / "walk", ("cam01", "cam02")),
            *(Case(rendered / name, ("cam01",)) for name in ("walk", "jog", "gesture")),
            Case(rendered / "cobot_person"), Case(rendered / "cobot_enter"),
            *(Case(real / name) for name in ("opencap_walk", "opencap_squat", "pose2sim_single", "phones_squat")),
            *(Case(real / "dome_turn", (view,)) for view in ("cam01", "cam03"))]


def coverage(case: Case, frames: Sequence[tuple[int, list[Person]]]) -> float:
    """The share of knee and elbow errors within two stated deviations."""
    within = []
    for index, people in frames:
        for person, true in itertools.product(people, case.truth.get(index, {}).values()):
            if np.linalg.norm((person.joints[SCORED] - true)[score.HIPS].mean(0)) < 0.5:
                errors = np.degrees(person.state[HINGES]) - score.flexion(true[None], score.ELBOWS + score.KNEES)[0]
                within += list(np.abs(errors) < 2 * np.degrees(person.deviation[HINGES]))
    return float(np.mean(within)) if within else np.nan


def errors(case: Case) -> list[str]:
    frames = list(case.tracked())
    causal, smooth = (score.score(case.truth, scored_joints(run))
                      for run in (frames, track_smoothly(case.tracker, case.footage)))
    distance = "aligned_mm" if len(case.cameras) == 1 else "joint_mm"

    def summary(figures: dict[str, float]) -> str:
        return " / ".join(f"{figures.get(name, np.nan):.{digits}f}"
                          for name, digits in (("angle_deg", 1), (distance, 0), ("jitter_mm", 1)))

    return [case.label, summary(causal), summary(smooth),
            *(f"{causal.get(name, np.nan):.3f}" for name in ("tracked", "ghosts", "legs_swapped")),
            f"{causal['id_switches']:.0f}", f"{coverage(case, frames):.0%}"]


def silhouettes(case: Case) -> list[str]:
    """The overlap of our masks with the true ones, and the errors when those drive the fit."""
    tracker, driven, overlaps, frames = case.tracker(), Case(case.folder, with_backgrounds=False).tracker(), [], []
    for views in case.footage(masks=True):
        assert views.masks
        tracker.track(views.images, views.time)
        frames.append((views.index, driven.track(views.images, views.time, masks=views.masks)))
        for name, true in views.masks.items() if views.index % 5 == 0 else ():
            found = tracker.mask(name)
            overlaps.append(np.count_nonzero(found & true) / np.count_nonzero(found | true))
    figures = score.score(case.truth, scored_joints(frames))
    return [case.label, f"{np.mean(overlaps):.3f}", f"{figures['angle_deg']:.1f} / {figures['joint_mm']:.0f}"]


def start_delays(case: Case) -> Iterator[float]:
    """For each start frame, the seconds of video until somebody is tracked rightly; infinite past the limit."""
    running: list[tuple[float, Tracker]] = []
    for views in case.footage():
        if views.index % START_STRIDE == 0:
            running.append((views.time, case.tracker()))
        for entry in list(running):
            start, tracker = entry
            found = [person.joints[SCORED] for person in tracker.track(views.images, views.time)]
            right = any(np.linalg.norm(joints - true, axis=1).mean() < STARTED
                        for joints in found for true in case.truth[views.index].values())
            if right or views.time - start > START_LIMIT - 1e-6:
                running.remove(entry)
                yield views.time - start if right else np.inf


def starts(cases: Sequence[Case]) -> Iterator[list[object]]:
    delays = {}
    for case in [*cases, None]:
        found = delays[case] = np.array(list(start_delays(case))) if case else np.concatenate(list(delays.values()))
        shares = [f"{np.mean(found < limit + 1e-6):.1%}" for limit in (START_LIMIT / 2, START_LIMIT)]
        yield [case.label if case else "all", len(found), *shares]


def uncalibrated(case: Case, height: float, smooth: bool) -> list[str]:
    """The first camera alone, as `track` follows it with no calibration; then fitted rigidly to the truth, once."""
    with tempfile.TemporaryDirectory() as folder:
        track_recording(case.folder / "videos" / f"{case.cameras[0].name}.mp4", Path(folder) / "result.csv",
                        settings=TrackerSettings(height=height), smooth=smooth)
        track = max(read_result(Path(folder) / "result.csv"), key=len)
    known = np.isin(track.frames, list(case.truth))
    found = track.joints[known][:, SCORED]
    true = np.array([next(iter(case.truth[frame].values())) for frame in track.frames[known]])
    found, true = found - found.mean((0, 1)), true - true.mean((0, 1))
    found = found @ Rotation.align_vectors(true.reshape(-1, 3), found.reshape(-1, 3))[0].as_matrix().T
    hips = np.array([found, true])[:, :, score.HIPS].mean(2)
    ways = np.linalg.norm(np.diff(hips[:, ::len(found) // 12, :2], axis=1), axis=2).sum(1)
    hinges, walks = score.ELBOWS + score.KNEES, np.ptp(true[:, ANKLES], axis=0).max() > 0.5
    return [case.label.split(";")[0] + " with `--smooth`" * smooth,
            f"{np.abs(score.flexion(found, hinges) - score.flexion(true, hinges)).mean():.1f}",
            f"{1000 * np.linalg.norm(score.aligned(found, true) - true, axis=2).mean():.0f}",
            f"{1000 * np.linalg.norm(hips[0] - hips[1], axis=1).mean():.0f}",
            f"{ways[0] / ways[1] - 1:+.1%}" * int(walks),
            "" if walks else f"{1000 * np.linalg.norm(np.ptp(found[:, ANKLES], axis=0), axis=1).max():.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, help="Case folders, in place of the standard ones.")
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    arguments = parser.parse_args()
    cases = [Case(folder) for folder in arguments.cases] or standard_cases(arguments.data / "data")
    rigs = [case for case in cases if not case.views and case.folder.parent.name != "real"]
    if "errors" in arguments.only:
        print_table(["Case", "Causal", "`--smooth`", "`tracked`", "`ghosts`", "`legs_swapped`", "`id_switches`",
                     "Within 2σ"], map(errors, cases))  # noqa: RUF001
    if "masks" in arguments.only:
        print_table(["Case", "IoU of our mask", "Driven by the true masks"],
                    (silhouettes(case) for case in rigs if (case.folder / "masks").is_dir()))
    if "starts" in arguments.only:
        print_table(["Case", "Starts tried", "Within 0.1 s", "Within 0.2 s"], starts(rigs))
    if "uncalibrated" in arguments.only:
        print_table(["Case", "Degrees", "Aligned, mm", "Pelvis, mm", "Distance walked", "An ankle's wander, mm"],
                    (uncalibrated(Case(arguments.data / "data" / name), height, smooth)
                     for name, height in HEIGHTS.items() for smooth in (False, True)))


if __name__ == "__main__":
    main()
