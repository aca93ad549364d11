"""From each camera's silhouettes of a walker to poses, time offsets and the floor."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import least_squares

from kde_tracker.arrays import Array
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.linking import Landmarks, Rig, link_cameras
from kde_tracker.geometry.rig import in_world, rotation_to_up
from kde_tracker.geometry.walk.matches import Frontier, frontier_points, frontiers, instants_of, matched_marks
from kde_tracker.geometry.walk.outline import CROWN, FOOT, Outlines
from kde_tracker.geometry.walk.refine import CLOCK, PER_CAMERA, POSE, Estimate, noise_of, refine

HEIGHT_RANGE = (0.5, 2.5)  # metres
MIN_FRAMES = 30  # in which a camera sees the whole person
LANDMARK_TOLERANCE = 0.25  # metres
LEAST_OFFSET = 0.006  # seconds; cameras nearer in time than this are taken to be in step
DOUBTFUL_MISS, MAX_MISS = 0.012, 0.03  # metres by which the outlines typically miss each other
DOUBTFUL_TURN = np.radians(0.3)  # standard deviation of a camera's rotation
WALKING_STOOP = 0.99  # the crown's greatest height in a stride, against standing


def require_height(height: float) -> None:
    if not HEIGHT_RANGE[0] <= height <= HEIGHT_RANGE[1]:
        raise InputError(f"the height is given as {height:g} m; give it in metres, as 1.75")


def calibrate_from_walk(lenses: Sequence[Camera], outlines: Sequence[Outlines], height: float) -> Rig:
    """Two or more cameras in a world with z up and its origin on the floor in the middle of the walk."""
    require_height(height)
    paths = [_path(lens, each, height) for lens, each in zip(lenses, outlines, strict=True)]
    cameras, offsets = link_cameras(lenses, paths, LANDMARK_TOLERANCE, "the whole person")
    free = np.ones((len(cameras), PER_CAMERA), bool)
    free[0, POSE] = free[0, CLOCK] = False
    clocks, free[:, CLOCK] = free[:, CLOCK].copy(), False
    estimate, offsets, _ = _settle(Estimate(cameras, *np.zeros((2, len(cameras)))), outlines, offsets, free, 3)
    free[:, CLOCK] = clocks
    estimate, offsets, deviations = _settle(estimate, outlines, offsets, free, 12)
    in_step = np.abs(offsets) < np.clip(4 * deviations[:, CLOCK], LEAST_OFFSET, 0.02)
    free[in_step, CLOCK] = False
    estimate, offsets, deviations = _settle(estimate, outlines, offsets * ~in_step, free, 3)

    instants = instants_of(outlines, offsets)
    touching = frontiers(estimate.cameras, outlines, offsets, instants)
    spine = estimate.mark_points(matched_marks(outlines, offsets, instants))[0]
    errors = np.array([noise_of(np.concatenate([estimate.frontier_errors(each) for each in touching if i in each.pair]))
                       for i in range(len(cameras))])
    distances = np.array([np.median(np.linalg.norm(path.points, axis=2)) for path in paths])
    doubts = _doubts(lenses, errors * distances / [lens.matrix[0, 0] for lens in lenses], deviations)
    return Rig(_on_floor(estimate.cameras, touching, spine, height), offsets, errors,
               np.array([len(each.times) for each in outlines]), doubts)


def _path(lens: Camera, outlines: Outlines, height: float) -> Landmarks:
    """The walker's crown and feet in one camera's frame, roughly: how tall somebody looks tells how far they are."""
    whole = np.isfinite(outlines.marks).all(axis=(1, 2))
    if whole.sum() < MIN_FRAMES:
        raise CalibrationError(
            f"camera '{lens.name}' saw one whole person in {whole.sum()} frames, and {MIN_FRAMES} or more are needed; "
            "record one person alone, from head to feet, in clothes unlike the room, and check the backgrounds")
    crown, foot = outlines.marks[whole][:, CROWN], outlines.marks[whole][:, FOOT]

    def standing(tilt: Array) -> tuple[Array, Array, Array]:
        """Up, the camera's height as each frame has it, and the feet, for a camera with this pitch and roll."""
        pitch, roll = tilt
        up = np.array([np.cos(pitch) * np.sin(roll), -np.cos(pitch) * np.cos(roll), -np.sin(pitch)])
        rise, drop = np.tan(np.arcsin(crown @ up)), np.tan(np.arcsin(foot @ up))
        reach = height / np.maximum(rise - drop, 1e-3)
        return up, -reach * drop, foot * (reach * np.hypot(1, drop))[:, None]

    def errors(tilt: Array) -> Array:
        up, heights, _ = standing(tilt)
        lean = np.cross(crown, foot) @ up / np.linalg.norm(np.cross(crown, foot), axis=1)
        return np.concatenate([(heights - np.median(heights)) / 0.04, lean / 0.05, (tilt - (0.2, 0)) / 0.3])

    up, _, feet = standing(least_squares(errors, [0.2, 0.0], loss="soft_l1").x)
    feet = median_filter(feet, (5, 1), mode="nearest")
    return Landmarks(outlines.times[whole], np.stack([feet, feet + height * up], axis=1))


def _settle(estimate: Estimate, outlines: Sequence[Outlines], offsets: Array, free: Array,
            rounds: int) -> tuple[Estimate, Array, Array]:
    """Match and refine in turn, since frontier points move with the cameras. Also gives offsets and deviations."""
    for _ in range(rounds):
        before, instants = estimate, instants_of(outlines, offsets)
        estimate, deviations = refine(estimate, matched_marks(outlines, offsets, instants),
                                      frontiers(estimate.cameras, outlines, offsets, instants), free)
        offsets = offsets + estimate.delays
        estimate = Estimate(estimate.cameras, np.zeros(len(offsets)), estimate.swells)
        if max(np.abs(new.rotation - old.rotation).max()
               for new, old in zip(estimate.cameras, before.cameras, strict=True)) < 3e-4:
            break
    return estimate, offsets, deviations


def _on_floor(cameras: Sequence[Camera], touching: Sequence[Frontier], spine: Array, height: float) -> list[Camera]:
    """Level and scale the rig: soles touch one plane, and the crown keeps to another, `height` above it."""
    points = np.concatenate([frontier_points(cameras, each) for each in touching])
    known, upper = np.isfinite(points[:, 0]), np.concatenate([each.upper for each in touching])
    crowns, soles = points[known & upper], points[known & ~upper]
    if min(len(crowns), len(soles)) < MIN_FRAMES:
        raise CalibrationError("the cameras see the walker along nearly the same lines, so the floor cannot be found; "
                               "set them 60 to 120 degrees apart, and walk all over the space")
    rough_up = np.nanmedian(spine[:, 0] - spine[:, 1], axis=0)
    rough = rotation_to_up(rough_up / np.linalg.norm(rough_up))
    middle = np.nanmedian(spine[:, 1], axis=0)
    crowns, soles = (crowns - middle) @ rough.T, (soles - middle) @ rough.T

    def errors(plane: Array) -> Array:
        up = np.array([*plane[:2], 1])
        # The body's own axis holds the plane that a walk along one line leaves free to turn.
        return np.concatenate([(soles @ up - plane[2]) / 0.01, (crowns @ up - plane[3]) / 0.02, plane[:2] / 0.02])

    plane = least_squares(errors, [0, 0, np.median(soles[:, 2]), np.median(crowns[:, 2])], loss="cauchy").x
    up = np.array([*plane[:2], 1]) / np.linalg.norm([*plane[:2], 1])
    floor, top = np.quantile(soles @ up, 0.3), np.quantile(crowns @ up, 0.85)
    return [in_world(camera, rotation_to_up(up) @ rough, middle + floor * up @ rough, WALKING_STOOP * height / (top - floor))
            for camera in cameras]


def _doubts(lenses: Sequence[Camera], misses: Array, deviations: Array) -> tuple[str, ...]:
    doubts = []
    for lens, miss, deviation in zip(lenses, misses, deviations, strict=True):
        misfit = (f"the outlines in camera '{lens.name}' miss the others by {1000 * miss:.0f} mm; check its intrinsics "
                  "and background, that the videos are of one take and in step, and that one person walks alone")
        if miss > MAX_MISS:
            raise CalibrationError(misfit)
        if miss > DOUBTFUL_MISS:
            doubts.append(misfit)
        elif (turn := np.linalg.norm(deviation[:3])) > DOUBTFUL_TURN:
            doubts.append(f"the direction of camera '{lens.name}' is known only to {np.degrees(turn):.1f} degrees; walk "
                          "for longer, and over more of the floor")
    return tuple(doubts)
