"""Operations on whole clips: posing, resampling, mirroring, and reading angles from bone rotations."""

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.kinematics import Frames, bone_frames
from kde_tracker.body.pose import Motion

ANGLE = {name: index for index, name in enumerate(skeleton.ANGLE_NAMES)}
BONE = {name: index for index, name in enumerate(skeleton.BONE_NAMES)}
SIDES = ("left_", "right_")
_FEET = [BONE[side + "foot"] for side in SIDES]
_ANKLE_HEIGHT = skeleton.TYPICAL_PELVIS_HEIGHT + sum(
    skeleton.TYPICAL_BONE_OFFSETS[BONE["left_" + bone], 2] for bone in ("thigh", "shin", "foot"))
_SOLE = np.array([[-0.04, 0, -_ANKLE_HEIGHT], [0.14, 0, -_ANKLE_HEIGHT]])  # heel and ball, in the foot's frame


def angles_of(bone: str) -> slice:
    """Where a bone's angles lie in a pose."""
    return slice(skeleton.FIRST_ANGLE[BONE[bone]], skeleton.FIRST_ANGLE[BONE[bone] + 1])


def clip_frames(motion: Motion) -> Frames:
    """The `Frames` of a typical person, each array with a leading axis over the clip's frames."""
    posed = [bone_frames(motion.pose(frame), skeleton.TYPICAL_BONE_OFFSETS) for frame in range(len(motion))]
    return Frames(*(np.array(part) for part in zip(*posed, strict=True)))


def soles(frames: Frames) -> Array:
    """Heel and ball of each foot, (frames, 2 feet, 2 points, 3), metres."""
    return frames.origins[:, _FEET, None] + np.einsum("nfij,pj->nfpi", frames.rotations[:, _FEET], _SOLE)


def joint_angles(bone: str, bone_to_parent: Array) -> Array:
    """The angles, (frames, the bone's number of angles), that give a bone these rotations, (frames, 3, 3).

    For a bone with fewer than three angles, what is left of the rotation after them is dropped.
    """
    own = angles_of(bone)
    first, *others = skeleton.AXES[own]
    second = others[0] if others else np.roll(first, 1)
    third = others[1] if len(others) == 2 else np.cross(first, second)
    basis = np.stack([first, second, third], axis=1)
    xyz = basis.T @ bone_to_parent @ basis  # turns about x, y and z in turn; a left-handed basis reverses each
    angles = np.linalg.det(basis) * np.stack([np.arctan2(-xyz[:, 1, 2], xyz[:, 2, 2]),
                                              np.arcsin(xyz[:, 0, 2].clip(-1, 1)),
                                              np.arctan2(-xyz[:, 0, 1], xyz[:, 0, 0])], axis=1)
    middle = (skeleton.LOWER_LIMITS[own] + skeleton.UPPER_LIMITS[own]) / 2
    return middle + (angles[:, :len(middle)] - middle + np.pi) % (2 * np.pi) - np.pi


def sample_motion(times: Array, positions: Array, rotations: Array, angles: Array, at: Array, fps: float) -> Motion:
    """Interpolate poses known at rising `times` (seconds, two or more) at the times `at`, which are 1 / fps apart."""
    from scipy.interpolate import CubicSpline
    from scipy.spatial.transform import Rotation, Slerp

    at = at.clip(times[0], times[-1])
    turned = Slerp(times, Rotation.from_matrix(rotations))(at).as_matrix()
    positions, angles = (np.ascontiguousarray(CubicSpline(times, part)(at)) for part in (positions, angles))
    return Motion(positions, np.ascontiguousarray(turned), angles, fps)


def resample(motion: Motion, fps: float, speed: float = 1.0) -> Motion:
    """The clip at another frame rate, played `speed` times as fast."""
    if len(motion) < 2 or (fps == motion.fps and speed == 1):
        return Motion(motion.positions, motion.rotations, motion.angles, fps)
    times = np.arange(len(motion)) / (motion.fps * speed)
    at = np.arange(int(times[-1] * fps + 1e-6) + 1) / fps
    return sample_motion(times, motion.positions, motion.rotations, motion.angles, at, fps)


def mirror(motion: Motion) -> Motion:
    """The clip with left and right exchanged: its image in the plane y = 0."""
    flip = np.array([1.0, -1.0, 1.0])
    angles = np.ascontiguousarray(skeleton.MIRROR_SIGNS * motion.angles[:, skeleton.MIRROR_ANGLES])
    return Motion(motion.positions * flip, motion.rotations * np.outer(flip, flip), angles, motion.fps)


def excerpt(motion: Motion, start: int, stop: int) -> Motion:
    return Motion(motion.positions[start:stop], motion.rotations[start:stop], motion.angles[start:stop], motion.fps)
