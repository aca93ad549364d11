"""A pose, a clip of poses, and a skeleton's measurements."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton


class Pose(NamedTuple):
    position: Array  # (3,), metres: the point midway between the hips, world frame
    rotation: Array  # (3, 3), pelvis to world
    angles: Array  # (N_ANGLES,), radians, ordered as `skeleton.ANGLE_NAMES`


@dataclass(frozen=True)
class Motion:
    """Evenly spaced poses. The world has z up and the floor at z = 0."""

    positions: Array  # (frames, 3), metres
    rotations: Array  # (frames, 3, 3), pelvis to world
    angles: Array  # (frames, N_ANGLES), radians
    fps: float

    def __len__(self) -> int:
        return len(self.angles)

    def pose(self, frame: int) -> Pose:
        return Pose(self.positions[frame], self.rotations[frame], self.angles[frame])


@dataclass(frozen=True)
class Proportions:
    """Where one person's joints lie along the skeleton. The default is a typical person."""

    bone_offsets: Array = field(default_factory=skeleton.TYPICAL_BONE_OFFSETS.copy)  # (N_BONES, 3), parent's frame
    joint_offsets: Array = field(default_factory=skeleton.TYPICAL_JOINT_OFFSETS.copy)  # (N_JOINTS, 3), bone's frame


def standing() -> Pose:
    """A typical person upright at the origin, facing along x."""
    return Pose(np.array([0, 0, skeleton.TYPICAL_PELVIS_HEIGHT]), np.eye(3), np.zeros(skeleton.N_ANGLES))
