"""A person's arms as a humanoid's, relative to the chest, and moving at a bounded speed.

The chest's frame has x forward, y left and z up. An arm hangs straight down at zero. It turns by the shoulder's pitch
about y, its roll about the new x and its yaw about the new z, and then the elbow bends forward.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import bone_frames, pose_of
from kde_tracker.body.skeleton import BONE_NAMES, STATE_NAMES
from kde_tracker.tracking.person import Person

SIDES = ("left", "right")
ARM_JOINTS = tuple(f"{side}_{name}" for side in SIDES
                   for name in ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow"))
ARM_POINTS = tuple(f"{side}_{name}" for side in SIDES for name in ("elbow", "wrist"))
SPEED = 6.0  # radians a second
SHOULDER_SPEED = 0.3  # metres a second, of a shoulder on the chest and of the arm's lengths
LONGEST_STEP = 0.1  # seconds; a longer gap allows no longer move
DAMPING, STEPS = 0.3, 2  # of the least squares. An arm out to the side has its pitch and yaw on one axis.
LOW = 0.7  # the cosine of the upper arm's angle from hanging, above which its angles are unique enough to be reset


class Arms(NamedTuple):
    person: int
    angles: Array  # radians, as `ARM_JOINTS`
    poses: Array  # (4, 4, 4): the frame at each of `ARM_POINTS`, in the chest's; its limb comes down its z axis


class ArmFollower:
    """Whatever happens to the track, even a change of person, no angle changes faster than `speed`."""

    def __init__(self, speed: float = SPEED) -> None:
        self._speeds = np.r_[np.full(4, speed), np.full(5, SHOULDER_SPEED)]
        # For each side: the four angles, the shoulder's place, and the two lengths.
        self._arms: Array | None = None
        self._time = -math.inf

    def follow(self, person: Person) -> Arms:
        wanted = np.array([_arm_of(person, side, None if self._arms is None else self._arms[index, :3])
                           for index, side in enumerate(SIDES)])
        most = self._speeds * min(abs(person.time - self._time), LONGEST_STEP)
        self._arms = arms = wanted if self._arms is None else wanted.clip(self._arms - most, self._arms + most)
        self._time = person.time
        return Arms(person.id, arms[:, :4].ravel(), np.concatenate([_poses(arm) for arm in arms]))


def shoulder_angles(rotation: Array, near: Array | None) -> Array:
    """The pitch, roll and yaw of an upper arm with this `rotation`, continuing from the angles `near`."""
    if near is None or rotation[2, 2] > LOW:
        return np.array([math.atan2(rotation[0, 2], rotation[2, 2]), -math.asin(rotation[1, 2].clip(-1, 1)),
                         math.atan2(rotation[1, 0], rotation[1, 1])])
    angles = near.copy()
    for _ in range(STEPS):
        pitched, _, upper = _turns(angles)
        axes = np.array([pitched[:, 1], pitched[:, 0], upper[:, 2]])
        miss = cv2.Rodrigues(rotation @ upper.T)[0].ravel()
        angles += np.linalg.solve(axes @ axes.T + DAMPING**2 * np.eye(3), axes @ miss)
    return angles


def _arm_of(person: Person, side: str, near: Array | None) -> Array:
    offsets = person.proportions.bone_offsets
    frames, chest = bone_frames(pose_of(person.state), offsets), BONE_NAMES.index("chest")
    upper, forearm, hand = (BONE_NAMES.index(f"{side}_{name}") for name in ("upper_arm", "forearm", "hand"))
    return np.r_[shoulder_angles(frames.rotations[chest].T @ frames.rotations[upper], near),
                 person.state[STATE_NAMES.index(f"{side}_elbow_flexion")],
                 (frames.origins[upper] - frames.origins[chest]) @ frames.rotations[chest],
                 np.linalg.norm(offsets[[forearm, hand]], axis=1)]


def _turns(angles: Array) -> list[Array]:
    """The rotation after each joint."""
    turns = [np.eye(3)]
    for angle, axis in zip(angles, ((0, 1, 0), (1, 0, 0), (0, 0, 1), (0, -1, 0)), strict=False):
        turns.append(turns[-1] @ cv2.Rodrigues(angle * np.array(axis, float))[0])
    return turns[1:]


def _poses(arm: Array) -> Array:
    poses = np.tile(np.eye(4), (2, 1, 1))
    poses[:, :3, :3] = _turns(arm[:4])[2:]
    poses[:, :3, 3] = arm[4:7] - np.cumsum(arm[7:, None] * poses[:, :3, 2], axis=0)
    return poses
