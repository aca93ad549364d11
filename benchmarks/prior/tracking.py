"""The experiments that run the tracker on rendered footage."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks import score
from benchmarks.cases import SCORED, Joints
from benchmarks.prior.data import Data, Row
from kde_tracker import Tracker
from kde_tracker.arrays import Array, Image
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.backgrounds import read_backgrounds
from kde_tracker.io.calibration import read_calibration, select_cameras
from kde_tracker.io.footage import Footage
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.settings import TrackerSettings

ALL_VIEWS = ("cam01", "cam02", "cam03", "cam04")
LEFT_LEG = [score.JOINTS.index(f"left_{name}") for name in ("hip", "knee", "ankle")]
OCCLUDER = (150, 60, 170)  # BGR
LEG_HIDDEN = (2.5, 3.5)  # seconds

Cover = Callable[[Image, Camera, Array, float], Image]  # hides part of an image, given the true joints and the time


class Run(NamedTuple):
    prior: MotionPrior | None  # None is constant velocity alone
    grow: bool = True
    cover: Cover | None = None


def track(data: Data, case: str, runs: Sequence[Run], views: Sequence[str] = ALL_VIEWS) -> tuple[Joints, list[Joints]]:
    """The truth, and each run's result. The runs advance together, so the videos are decoded once."""
    folder = data.folder / "rendered" / case
    cameras = select_cameras(read_calibration(folder / "calibration.toml"), views)
    backgrounds, truth = read_backgrounds(folder / "backgrounds", views), score.read(folder / "truth.csv")
    trackers = [Tracker(cameras, backgrounds, prior=run.prior, settings=TrackerSettings(
        grow_prior=run.grow, **({} if run.prior else {"prior_weight": 0.0}))) for run in runs]
    results: list[Joints] = [{} for _ in runs]
    for frames in Footage([str(folder / "videos" / f"{view}.mp4") for view in views]):
        joints = next(iter(truth[frames.index].values()))
        for run, tracker, result in zip(runs, trackers, results, strict=True):
            images = frames.images if run.cover is None else {
                camera.name: run.cover(frames.images[camera.name], camera, joints, frames.time) for camera in cameras}
            result[frames.index] = {str(person.id): person.joints[SCORED]
                                    for person in tracker.track(images, frames.time)}
    return truth, results


def _pairs(truth: Joints, result: Joints, frames: Sequence[int]) -> tuple[Array, Array]:
    """True and found joints, (n, 12, 3), in those of these frames where the person is tracked."""
    pairs = []
    for frame in frames:
        true = next(iter(truth[frame].values()))
        near = [found for found in result[frame].values()
                if np.linalg.norm((found - true)[score.HIPS].mean(axis=0)) < score.SAME_PERSON_M]
        pairs += [(true, found) for found in near[:1]]
    true, found = np.reshape(pairs, (-1, 2, len(SCORED), 3)).swapaxes(0, 1)
    return true, found


def _angle_errors(true: Array, found: Array, hinges: list[int]) -> Array:
    return np.abs(score.flexion(found, hinges) - score.flexion(true, hinges))


def _summary(truth: Joints, result: Joints, *more: str) -> str:
    figures = score.score(truth, result)
    if not figures["tracked"]:
        return "never tracked"
    spread = _angle_errors(*_pairs(truth, result, list(truth)), score.KNEES + score.ELBOWS).std()
    return ", ".join([f"{figures['angle_deg']:.2f}° ± {spread:.1f}°",
                      *(f"`{name}` {figures[name]:.{0 if name.endswith('mm') else 2}f}"
                        for name in ("tracked", "ghosts", *more))])


def boxes(data: Data) -> Iterator[Row]:
    running = data.prior("running")
    for case, rows in (
            ("jog", [("Table 1, `jog`, running prior", "4.01° ± 3.3°", running),
                     ("the same with isotropic kernels", "3.64° ± 2.4°", data.prior("running", "isotropic"))]),
            ("jog_boxes20", [("20 boxes, running prior", "5.47° ± 4.7°", running),
                             ("20 boxes, prior from one walk", "39.58° ± 35.3°", data.prior("one walk"))]),
            ("jog_boxes40", [("40 boxes, running prior", "5.71° ± 4.5°", running),
                             ("40 boxes, prior from all trials", "6.13° ± 4.9°", data.prior("all"))])):
        truth, results = track(data, case, [Run(prior) for _, _, prior in rows])
        for (name, paper, _), result in zip(rows, results, strict=True):
            yield name, paper, _summary(truth, result)


def one_view(data: Data) -> Iterator[Row]:
    rows = [("Figs. 3 to 5, `walk` from cam01, walking prior", "legs kept apart", data.prior("walking")),
            ("the same with isotropic kernels", "legs partly exchanged", data.prior("walking", "isotropic")),
            ("the same with no prior", "lost", None)]
    truth, results = track(data, "walk", [Run(prior) for _, _, prior in rows], ["cam01"])
    for (name, paper, _), result in zip(rows, results, strict=True):
        yield name, paper, _summary(truth, result, "legs_swapped", "aligned_mm")


def hide_leg(image: Image, camera: Camera, joints: Array, time: float) -> Image:
    """Paint a band 36 cm wide over the left leg, from mid-thigh down."""
    if not LEG_HIDDEN[0] <= time < LEG_HIDDEN[1]:
        return image
    hip, knee, ankle = joints[LEFT_LEG]
    line = camera.project(np.array([(hip + knee) / 2, knee, ankle])).round().astype(np.int32)
    width = 0.36 * camera.matrix[0, 0] / np.linalg.norm(knee - camera.centre)
    return cv2.polylines(image.copy(), [line], False, OCCLUDER, round(width))


def _compared(errors: Sequence[float], unit: str) -> str:
    none, frozen, growing = errors
    return f"{none:.1f}, {frozen:.1f}, {growing:.1f}{unit} ({1 - growing / none:.0%} less)"


def worth(data: Data) -> Iterator[Row]:
    prior = data.prior("default")
    for case, fps in (("walk", 30), ("jog", 60)):
        truth, results = track(data, case, [Run(None), Run(prior, grow=False), Run(prior)], ["cam01"])
        figures = [score.score(truth, result) for result in results]
        angles, aligned = ([figure.get(name, np.nan) for figure in figures] for name in ("angle_deg", "aligned_mm"))
        yield (f"`{case}` from cam01: constant velocity, frozen default prior, growing", "",
               f"{_compared(angles, '°')}; {_compared(aligned, ' mm aligned')}; `tracked` "
               + ", ".join(f"{figure['tracked']:.2f}" for figure in figures))
        truth, results = track(data, case, [Run(None, cover=hide_leg), Run(prior, False, hide_leg),
                                            Run(prior, True, hide_leg)])
        pairs = [_pairs(truth, result, range(*(round(fps * time) for time in LEG_HIDDEN))) for result in results]
        knee = [_angle_errors(*pair, LEFT_LEG[1:2]).mean() for pair in pairs]
        apart = [1000 * np.linalg.norm(true - found, axis=2)[:, LEFT_LEG[1:]].mean() for true, found in pairs]
        yield (f"`{case}`, four views, one leg hidden for 1 s: the same three, on that leg", "",
               f"{_compared(knee, '°')}; {_compared(apart, ' mm')}")


def blackout(data: Data) -> Iterator[Row]:
    def hide_all(start: int) -> Cover:
        return lambda image, _, __, time: np.full_like(image, OCCLUDER) if 0 <= round(time * 60) - start < 15 else image

    starts = (90, 130, 170)  # frames
    for name, prior in (("default prior", data.prior("default")), ("no prior", None)):
        truth, results = track(data, "jog", [Run(prior, cover=hide_all(start)) for start in starts])
        after = [score.score({frame: truth[frame] for frame in range(start + 15, start + 30)}, result)
                 for start, result in zip(starts, results, strict=True)]
        knee, swapped, tracked = (np.mean([figures.get(name, np.nan) for figures in after])
                                  for name in ("knee_deg", "legs_swapped", "tracked"))
        yield (f"`jog`, the 0.25 s after all views were hidden for 0.25 s, {name}", "",
               f"knees {knee:.1f}°, `legs_swapped` {swapped:.2f}, `tracked` {tracked:.2f}")
