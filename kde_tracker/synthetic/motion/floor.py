"""Sets a script on the floor: the planted feet carry the pelvis, and the legs are trimmed so that no foot slides."""

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter1d, label

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.kinematics import Frames
from kde_tracker.body.pose import Motion
from kde_tracker.motion.clips import BONE, SIDES, angles_of, clip_frames, soles
from kde_tracker.synthetic.motion.script import RATE, Script

GRAVITY = 9.81
# Metres from each bone's joint to the floor when that joint bears weight.
_PADDING = np.array([{"pelvis": 0.1, "abdomen": 0.09, "chest": 0.1, "thigh": 0.08}.get(name.split("_")[-1], 0.06)
                     for name in skeleton.BONE_NAMES])
_DAMPING = 0.04  # metres per radian: keeps a nearly straight knee from snapping


def _spans(flags: Array) -> list[slice]:
    return [span for span, in find_objects(label(flags)[0])]


def _bridge(values: Array, known: Array) -> Array:
    """`values`, (frames, width), with straight lines across the frames that are not `known`."""
    frames = np.arange(len(values))
    return np.stack([np.interp(frames, frames[known], column[known]) for column in values.T], axis=1)


def _load(sole: Array) -> Array:
    """How a foot's weight is shared between heel and ball, (..., 2 points, 1): mostly on the lower one."""
    share = np.exp((sole[..., 2:].min(axis=-2, keepdims=True) - sole[..., 2:]) / 0.004)
    return share / share.sum(axis=-2, keepdims=True)


def _slip(sole: Array) -> Array:
    """How far each foot's loaded point moves per frame, (frames, 2 feet, 2), metres."""
    return (_load(sole) * np.gradient(sole[..., :2], axis=0)).sum(axis=2)


def _pelvis_path(script: Script, sole: Array) -> Array:
    planted, supported = script.planted, script.planted[:, 0] | script.planted[:, 1]
    weight = gaussian_filter1d(planted * 1.0, 2, axis=0) * planted
    weight = weight / np.maximum(weight.sum(axis=1, keepdims=True), 1e-9)
    steps = _bridge(-(weight[..., None] * _slip(sole)).sum(axis=1), supported)
    shorter_leg = np.where(planted, -sole[..., 2].min(axis=2), np.inf).min(axis=1, keepdims=True)
    height = _bridge(shorter_leg, supported)[:, 0]  # the other knee can bend, but no leg can grow
    for flight in _spans(~supported):
        seconds = np.arange(1, flight.stop - flight.start + 1) / RATE
        height[flight] += GRAVITY / 2 * seconds * (seconds[-1] + 1 / RATE - seconds)
    steps = gaussian_filter1d(steps, script.glide * RATE, axis=0)
    height = gaussian_filter1d(height, 0.8 + 0.3 * script.glide * RATE)
    return np.column_stack([np.cumsum(steps, axis=0) - steps / 2, height])


def _foot_shifts(script: Script, sole: Array) -> Array:
    """How far each foot must move, (frames, 2 feet, 3), to stay put while planted and above the floor otherwise."""
    lowest = sole[..., 2].min(axis=2)
    shifts = np.concatenate([-np.cumsum(_slip(sole), axis=0), -lowest[..., None]], axis=2)
    for foot, planted in enumerate(script.planted.T):
        for stance in _spans(planted):
            shifts[stance, foot, :2] -= shifts[stance, foot, :2].mean(axis=0)
        shifts[:, foot] = _bridge(shifts[:, foot], planted) if planted.any() else 0
    clearance = 0.015 * gaussian_filter1d(1.0 - script.planted, 3, axis=0) * ~script.planted
    shifts[..., 2] = np.maximum(shifts[..., 2], clearance - lowest)
    return gaussian_filter1d(shifts, 1.0, axis=0)


def _move_feet(motion: Motion, frames: Frames, shifts: Array) -> None:
    """One damped least-squares step on each leg's angles, in place."""
    sole = soles(frames)
    loaded = (_load(sole) * sole).sum(axis=2)
    for foot, side in enumerate(SIDES):
        hip, knee, ankle = (angles_of(side + bone).start for bone in ("thigh", "shin", "foot"))
        free = {hip: "thigh", hip + 1: "thigh", knee: "shin", ankle: "foot"}
        levers = loaded[:, foot, None] - frames.origins[:, [BONE[side + bone] for bone in free.values()]]
        jacobian = np.cross(frames.axes[:, list(free)], levers)  # (frames, angles, 3)
        normal = jacobian @ jacobian.transpose(0, 2, 1) + _DAMPING**2 * np.eye(len(free))
        change = np.linalg.solve(normal, jacobian @ shifts[:, foot, :, None])[..., 0]
        motion.angles[:, list(free)] += gaussian_filter1d(change, 1.0, axis=0)
    motion.angles.clip(skeleton.LOWER_LIMITS, skeleton.UPPER_LIMITS, out=motion.angles)


def set_on_floor(script: Script) -> Motion:
    motion = script.floating()
    frames = clip_frames(motion)
    if script.travel is not None:  # not on the feet: whichever part is lowest touches the floor
        lowest = np.minimum(soles(frames)[..., 2].min(axis=(1, 2)), (frames.origins[..., 2] - _PADDING).min(axis=1))
        motion.positions[:] = np.column_stack([script.travel, gaussian_filter1d(-lowest, 2)])
        return motion
    motion.positions[:] = _pelvis_path(script, soles(frames))
    for _ in range(3):
        frames = clip_frames(motion)
        _move_feet(motion, frames, _foot_shifts(script, soles(frames)))
    return motion
