"""What follows from a walker being upright, on the floor and of known height."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import least_squares

from kde_tracker.arrays import Array
from kde_tracker.calibration.linking import Landmarks
from kde_tracker.calibration.walk.matches import Frontier, frontier_points
from kde_tracker.calibration.walk.outline import CROWN, FOOT, Outlines
from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import in_world, rotation_to_up

MIN_FRAMES = 30  # in which a camera sees the whole person
NARROW = 0.25  # metres; a path that spreads less than this says less about level than the body does
WALKING_STOOP = 0.99  # the crown's greatest height in a stride, against standing


def path_of(lens: Camera, outlines: Outlines, height: float) -> Landmarks:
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


def on_floor(cameras: Sequence[Camera], touching: Sequence[Frontier], spine: Array, height: float) -> list[Camera]:
    """Level and scale the rig: soles touch one plane, and the crown keeps to another, `height` above it."""
    points = np.concatenate([frontier_points(cameras, each) for each in touching])
    known, upper = np.isfinite(points[:, 0]), np.concatenate([each.upper for each in touching])
    crowns, soles = points[known & upper], points[known & ~upper]
    if min(len(crowns), len(soles)) < MIN_FRAMES:
        raise CalibrationError("the cameras see the walker along nearly the same lines, so the floor cannot be found; "
                               "set them 60 to 120 degrees apart, and walk all over the space")
    rough_up = np.nanmean(spine[:, 0] - spine[:, 1], axis=0)
    rough = rotation_to_up(rough_up / np.linalg.norm(rough_up))
    middle = np.nanmedian(spine[:, 1], axis=0)
    crowns, soles = (crowns - middle) @ rough.T, (soles - middle) @ rough.T

    # A walk along one line leaves the plane free to turn about it, so there the body's own axis holds it.
    heads = spine[np.isfinite(spine[:, 0, 0]), 0] @ rough[:2].T
    variances, directions = np.linalg.eigh(np.cov(heads.T))
    lever = directions[:, 0] * max(NARROW - np.sqrt(variances[0]) / 2, 0.01)

    def errors(plane: Array) -> Array:
        up = np.array([*plane[:2], 1])
        return np.concatenate([(soles @ up - plane[2]) / 0.01, (crowns @ up - plane[3]) / 0.02,
                               np.full(len(soles), plane[:2] @ lever / 0.01)])

    plane = least_squares(errors, [0, 0, np.median(soles[:, 2]), np.median(crowns[:, 2])], loss="cauchy").x
    up = np.array([*plane[:2], 1]) / np.linalg.norm([*plane[:2], 1])
    floor, top = np.quantile(soles @ up, 0.3), np.quantile(crowns @ up, 0.85)
    scale = WALKING_STOOP * height / (top - floor)
    return [in_world(camera, rotation_to_up(up) @ rough, middle + floor * up @ rough, scale) for camera in cameras]
