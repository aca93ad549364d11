"""From each camera's silhouettes of a walker to poses, time offsets and the floor."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.calibration.linking import Landmarks, Rig, link_cameras, scan_offsets
from kde_tracker.calibration.walk.matches import MAX_INSTANTS, frontiers, instants_of, matched_marks
from kde_tracker.calibration.walk.outline import Outlines
from kde_tracker.calibration.walk.refine import CLOCK, PER_CAMERA, POSE, Estimate, noise_of, refine
from kde_tracker.calibration.walk.stance import NARROW, on_floor, path_of
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.geometry.camera import Camera

HEIGHT_RANGE = (0.5, 2.5)  # metres
LANDMARK_TOLERANCE = 0.25  # metres
LEAST_OFFSET = 0.006  # seconds; cameras nearer in time than this are taken to be in step
GOOD_MISS, MAX_MISS = 0.008, 0.016  # metres by which the outlines typically miss each other
DOUBTFUL_TURN = np.radians(0.3)  # standard deviation of a camera's rotation
MAX_TRIALS, TRIAL_INSTANTS, TRIAL_SPACING = 40, 150, 0.25  # in the search for an offset; the spacing is in seconds
CLEAR_LEAD = 1.3  # how much worse any other offset must fit


class Walk(NamedTuple):
    """What one camera gives."""

    lens: Camera
    outlines: Outlines
    path: Landmarks


class Fit(NamedTuple):
    estimate: Estimate
    offsets: Array  # (n_cameras,), seconds
    deviations: Array  # (n_cameras, PER_CAMERA)
    errors: Array  # (n_cameras,), pixels
    misses: Array  # the same in metres, at the walker


def require_height(height: float) -> None:
    if not HEIGHT_RANGE[0] <= height <= HEIGHT_RANGE[1]:
        raise InputError(f"the height is given as {height:g} m; give it in metres, as 1.75")


def calibrate_from_walk(lenses: Sequence[Camera], outlines: Sequence[Outlines], height: float) -> Rig:
    """Two or more cameras in a world with z up and its origin on the floor in the middle of the walk."""
    require_height(height)
    walks = [Walk(lens, each, path_of(lens, each, height)) for lens, each in zip(lenses, outlines, strict=True)]
    # Steps repeat, and one arc of a circle is like another, so the videos are trusted to be in step if that fits.
    try:
        fit = _fit(walks, np.zeros(len(walks)))
    except CalibrationError:
        if (offsets := _search_offsets(walks)) is None:
            raise
        fit = _fit(walks, offsets)
    else:
        if fit.misses.max() > GOOD_MISS and (offsets := _search_offsets(walks)) is not None:
            fit = min(fit, _fit(walks, offsets), key=lambda each: each.misses.max())
    doubts = _doubts(lenses, fit)
    instants = instants_of(outlines, fit.offsets)
    spine = fit.estimate.mark_points(matched_marks(outlines, fit.offsets, instants))[0]
    cameras = on_floor(fit.estimate.cameras, frontiers(fit.estimate.cameras, outlines, fit.offsets, instants), spine,
                       height)
    if np.linalg.eigvalsh(np.cov(spine[np.isfinite(spine[:, 0, 0]), 0].T))[1] < NARROW**2:
        doubts += ("the walk kept near one line, so the floor may tilt by a degree or two; walk over more of it",)
    return Rig(cameras, fit.offsets, fit.errors, np.array([len(each.times) for each in outlines]), doubts)


def _fit(walks: Sequence[Walk], offsets: Array, trial: bool = False) -> Fit:
    """The best rig near these offsets; a `trial` is quicker and rougher."""
    paths = [Landmarks(walk.path.times + offset, walk.path.points) for walk, offset in zip(walks, offsets, strict=True)]
    cameras, _ = link_cameras([walk.lens for walk in walks], paths, LANDMARK_TOLERANCE, "one whole person",
                              search=False)
    free = np.ones((len(walks), PER_CAMERA), bool)
    free[0, POSE] = free[:, CLOCK] = False
    most = TRIAL_INSTANTS if trial else MAX_INSTANTS
    fit = _settle(Estimate(cameras, *np.zeros((2, len(walks)))), walks, offsets, free, 1 if trial else 3, most)
    free[1:, CLOCK] = True
    fit = _settle(fit.estimate, walks, offsets, free, 4 if trial else 12, most)
    if trial:
        return fit
    in_step = np.abs(fit.offsets) < np.clip(4 * fit.deviations[:, CLOCK], LEAST_OFFSET, 0.02)
    free[in_step, CLOCK] = False
    return _settle(fit.estimate, walks, np.where(in_step, 0.0, fit.offsets), free, 3, most)


def _settle(estimate: Estimate, walks: Sequence[Walk], offsets: Array, free: Array, rounds: int, most: int) -> Fit:
    """Match and refine in turn, since frontier points move with the cameras."""
    outlines = [walk.outlines for walk in walks]
    for _ in range(rounds):
        before, instants = estimate, instants_of(outlines, offsets, most)
        touching = frontiers(estimate.cameras, outlines, offsets, instants)
        moved, deviations = refine(estimate, matched_marks(outlines, offsets, instants), touching, free)
        estimate, offsets = Estimate(moved.cameras, np.zeros(len(walks)), moved.swells), offsets + moved.delays
        if max(np.abs(new.rotation - old.rotation).max()
               for new, old in zip(estimate.cameras, before.cameras, strict=True)) < 3e-4:
            break
    errors = np.array([noise_of(np.concatenate([moved.frontier_errors(each) for each in touching if i in each.pair]))
                       for i in range(len(walks))])
    pixel_sizes = [np.median(np.linalg.norm(walk.path.points, axis=2)) / walk.lens.matrix[0, 0] for walk in walks]
    return Fit(estimate, offsets, deviations, errors, errors * pixel_sizes)


def _search_offsets(walks: Sequence[Walk]) -> Array | None:
    """For each camera in turn, the one offset at which its outlines fit an earlier camera's; None if there is none."""
    offsets = np.zeros(len(walks))
    for b in range(1, len(walks)):
        scans = [scan_offsets(walk.path, walks[b].path, LANDMARK_TOLERANCE) for walk in walks[:b]]
        a = int(np.argmax([scan[-1].support for scan in scans]))
        starts = [-offsets[a]]  # in step with the first camera
        for link in reversed(scans[a]):
            untried = all(abs(link.offset - start) > TRIAL_SPACING for start in starts)
            if untried and link.support > 0.4 * scans[a][-1].support:
                starts.append(link.offset)
        trials = []
        for start in starts[:MAX_TRIALS]:
            with suppress(CalibrationError):
                fit = _fit([walks[a], walks[b]], np.array([0, start]), trial=True)
                trials.append((fit.misses.max(), offsets[a] + fit.offsets[1]))
        if not trials or min(trials)[0] > MAX_MISS:
            return None
        good = [offset for miss, offset in sorted(trials) if miss < CLEAR_LEAD * min(trials)[0]]
        in_step = [offset for offset in good if abs(offset) < TRIAL_SPACING]
        if not in_step and np.ptp(good) > TRIAL_SPACING:
            raise CalibrationError(
                f"'{walks[b].lens.name}' is not in step with '{walks[0].lens.name}', and the walk is too even to tell "
                f"whether its offset is {min(good):.2f} or {max(good):.2f} s; give --offset, or record a walk that "
                "changes its pace and direction")
        offsets[b] = (in_step or good)[0]
    return offsets


def _doubts(lenses: Sequence[Camera], fit: Fit) -> tuple[str, ...]:
    worst, doubts = int(fit.misses.argmax()), []
    misfit = (f"the outlines in camera '{lenses[worst].name}' miss the others by {1000 * fit.misses[worst]:.0f} mm, so "
              "its pose may be far out; check its intrinsics and background, that one person walks alone, and that the "
              "videos are in step (else give --offset)")
    if not fit.misses[worst] <= MAX_MISS:
        raise CalibrationError(misfit)
    if fit.misses[worst] > GOOD_MISS:
        doubts.append(misfit)
    for lens, deviation in zip(lenses, fit.deviations, strict=True):
        if (turn := np.linalg.norm(deviation[:3])) > DOUBTFUL_TURN:
            doubts.append(f"the direction of camera '{lens.name}' is known only to {np.degrees(turn):.1f} degrees; "
                          "walk for longer, and over more of the floor")
    return tuple(doubts)
