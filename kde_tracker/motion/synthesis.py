"""Endless motion from a prior: each pose is the mode of the absolute density, given the poses before it."""

from itertools import pairwise

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.kinematics import bone_frames
from kde_tracker.body.pose import Motion, Pose, standing
from kde_tracker.errors import InputError
from kde_tracker.motion.clips import BONE, SIDES, clip_frames, excerpt, resample, soles
from kde_tracker.motion.forecast import MotionHistory, advance
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.motion.snippets import BEFORE, HISTORY_WEIGHTS, RATE, ROOT

MAX_SECONDS = 3600.0
_SETTLING_TIME = 0.5  # seconds over which tilt and height are averaged
_STILL_TIME, _STILL_ANGLE = 1.0, 0.03  # seconds, radians: motion that stays within this has come to rest
_FEET = [BONE[side + "foot"] for side in SIDES]


def _lively_start(prior: MotionPrior, rng: np.random.Generator, last: Pose | None = None) -> list[Pose]:
    """The poses of a random snippet that moves; after `last`, one that is near it, and a smooth way there first."""
    anchors = rng.choice(prior.library.anchors[:len(prior)], 64)
    windows = prior.library.rows[anchors[:, None] + np.arange(-BEFORE, 1)].astype(float)
    liveliness = (np.abs(np.diff(windows, axis=1)) * HISTORY_WEIGHTS[1]).sum(axis=(1, 2))
    windows = windows[liveliness >= np.quantile(liveliness, 0.7)]
    if last is None:
        window, poses = windows[0], [standing()._replace(angles=windows[0, 0, ROOT:])]
    else:
        window = windows[np.abs(windows[:, 0, ROOT:] - last.angles).sum(axis=1).argmin()]
        shares = (1 - np.cos(np.linspace(0, np.pi, int(_STILL_TIME * RATE)))) / 2
        poses = [last._replace(angles=last.angles + share * (window[0, ROOT:] - last.angles)) for share in shares]
    for before, row in pairwise(window):
        position, rotation = advance(np.vstack([poses[-1].rotation, poses[-1].position]), before, row - before)
        poses.append(Pose(position, rotation, row[ROOT:]))
    return poses


def _above_feet(pose: Pose) -> Array:
    """The direction from the foot of the more extended leg, which bears the weight, to the body's middle."""
    origins = bone_frames(pose, skeleton.TYPICAL_BONE_OFFSETS).origins
    reaches = origins.mean(axis=0) - origins[_FEET]
    up: Array = np.exp(np.linalg.norm(reaches, axis=1) / 0.05) @ reaches
    return up / np.linalg.norm(up)


def _righted(poses: list[Pose]) -> Motion:
    """Snippets know neither gravity nor the floor, so the root drifts. This keeps the body over its feet, on z = 0."""
    from scipy.ndimage import gaussian_filter1d, minimum_filter1d
    from scipy.spatial.transform import Rotation

    ups = gaussian_filter1d([_above_feet(pose) for pose in poses], _SETTLING_TIME * RATE, axis=0)
    corrections = [np.eye(3)]
    for up in ups / np.linalg.norm(ups, axis=1, keepdims=True):
        corrections.append(corrections[-1] @ Rotation.from_rotvec(np.cross(up, corrections[-1][2])).as_matrix())
    positions, rotations, angles = (np.array(part) for part in zip(*poses, strict=True))
    steps = np.array(corrections[1:]) @ np.diff(positions, axis=0, prepend=positions[:1])[..., None]
    motion = Motion(steps[..., 0].cumsum(axis=0), np.array(corrections[1:]) @ rotations, angles, RATE)
    lowest = soles(clip_frames(motion))[..., 2].min(axis=(1, 2))
    trend = gaussian_filter1d(lowest, _SETTLING_TIME * RATE, mode="nearest")
    motion.positions[:, 2] -= trend + gaussian_filter1d(minimum_filter1d(lowest - trend, int(_STILL_TIME * RATE)), 3)
    return motion


def synthesise(prior: MotionPrior, seconds: float, fps: float = 60.0, start: Motion | None = None,
               seed: int = 0) -> Motion:
    """Motion that goes on from the first third of a second of `start`, or from a training snippet chosen by `seed`.

    Should it come to rest, it takes up another snippet.
    """
    if not (0 < seconds <= MAX_SECONDS and 1 <= fps <= 240):
        raise InputError(f"cannot synthesise {seconds:g} s at {fps:g} fps; give up to {MAX_SECONDS:g} s, at 1 to 240")
    rng, still = np.random.default_rng(abs(seed)), int(_STILL_TIME * RATE)
    if start is None:
        poses = _lively_start(prior, rng)
    else:
        start = excerpt(resample(start, RATE), 0, BEFORE + 1)
        poses = [start.pose(frame) for frame in range(len(start))]
    history = MotionHistory(prior)
    for frame in range(int(seconds * RATE) + 2):
        if frame == len(poses) >= still and np.ptp([pose.angles for pose in poses[-still:]], 0).max() < _STILL_ANGLE:
            poses += _lively_start(prior, rng, poses[-1])
        elif frame == len(poses):
            forecast = history.forecast(frame / RATE)
            angles = forecast.mixture.climb(forecast.mean, steps=5)[ROOT:]
            poses.append(forecast.pose._replace(angles=angles.clip(skeleton.LOWER_LIMITS, skeleton.UPPER_LIMITS)))
        history.append(frame / RATE, poses[frame])
    return excerpt(resample(_righted(poses), fps), 0, max(round(seconds * fps), 1))
