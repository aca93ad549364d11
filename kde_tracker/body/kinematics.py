"""Forward kinematics, and the root's rotation as three continuous angles."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Pose, Proportions
from kde_tracker.body.skeleton import AXES, FIRST_ANGLE, JOINT_BONES, N_ANGLES, N_BONES, N_JOINTS, PARENTS
from kde_tracker.compiled import kernel


class Frames(NamedTuple):
    """A posed skeleton, in the world frame."""

    rotations: Array  # (N_BONES, 3, 3), bone to world
    origins: Array  # (N_BONES, 3), metres
    axes: Array  # (N_ANGLES, 3), the unit axis of each angle


@kernel
def turn(rotation: Array, x: float, y: float, z: float, angle: float) -> None:
    """Turn `rotation` in place about its own unit axis (x, y, z)."""
    cosine, sine = math.cos(angle), math.sin(angle)
    for row in range(3):
        a, b, c = rotation[row, 0], rotation[row, 1], rotation[row, 2]
        along = (a * x + b * y + c * z) * (1 - cosine)
        rotation[row, 0] = a * cosine + (b * z - c * y) * sine + x * along
        rotation[row, 1] = b * cosine + (c * x - a * z) * sine + y * along
        rotation[row, 2] = c * cosine + (a * y - b * x) * sine + z * along


@kernel
def bone_frames(pose: Pose, bone_offsets: Array) -> Frames:
    """Pose a skeleton with these `Proportions.bone_offsets`."""
    rotations, origins, axes = np.empty((N_BONES, 3, 3)), np.empty((N_BONES, 3)), np.empty((N_ANGLES, 3))
    for i in range(3):
        origins[0, i] = pose.position[i]
        for j in range(3):
            rotations[0, i, j] = pose.rotation[i, j]
    for bone in range(1, N_BONES):
        parent, rotation = PARENTS[bone], rotations[bone]
        for i in range(3):
            origins[bone, i] = origins[parent, i]
            for j in range(3):
                origins[bone, i] += rotations[parent, i, j] * bone_offsets[bone, j]
                rotation[i, j] = rotations[parent, i, j]
        for angle in range(FIRST_ANGLE[bone], FIRST_ANGLE[bone + 1]):
            x, y, z = AXES[angle, 0], AXES[angle, 1], AXES[angle, 2]
            for i in range(3):
                axes[angle, i] = rotation[i, 0] * x + rotation[i, 1] * y + rotation[i, 2] * z
            turn(rotation, x, y, z, pose.angles[angle])
    return Frames(rotations, origins, axes)


@kernel
def place_joints(frames: Frames, joint_offsets: Array) -> Array:
    """Joint centres, (N_JOINTS, 3), metres, world frame."""
    joints = np.empty((N_JOINTS, 3))
    for joint in range(N_JOINTS):
        bone = JOINT_BONES[joint]
        for i in range(3):
            joints[joint, i] = frames.origins[bone, i]
            for j in range(3):
                joints[joint, i] += frames.rotations[bone, i, j] * joint_offsets[joint, j]
    return joints


@kernel
def farthest_move(before: Frames, after: Frames) -> float:
    """The longest way, in metres, that any bone's joint has gone."""
    longest = 0.0
    for bone in range(N_BONES):
        square = 0.0
        for i in range(3):
            square += (after.origins[bone, i] - before.origins[bone, i]) ** 2
        longest = max(longest, square)
    return math.sqrt(longest)


def joint_centres(pose: Pose, proportions: Proportions) -> Array:
    """Joint centres, (N_JOINTS, 3), metres, world frame, ordered as `skeleton.JOINT_NAMES`."""
    return place_joints(bone_frames(pose, proportions.bone_offsets), proportions.joint_offsets)


def state_of(pose: Pose, previous: Array | None = None) -> Array:
    """The pose as one number per `skeleton.STATE_NAMES`.

    Of the equivalent yaw, pitch and roll, those nearest the `previous` state are taken, so they never wrap or flip.
    """
    (xx, xy, xz), (yx, yy, yz), (zx, _, _) = pose.rotation.tolist()
    yaw, pitch = math.atan2(yx, xx), math.atan2(-zx, math.hypot(xx, yx))
    roll = math.atan2(xz * math.sin(yaw) - yz * math.cos(yaw), yy * math.cos(yaw) - xy * math.sin(yaw))
    turns = [yaw, pitch, roll]
    if previous is not None:
        before = previous[3:6].tolist()
        changes = ([math.remainder(new - old, math.tau) for new, old in zip(option, before, strict=True)]
                   for option in (turns, [yaw + math.pi, math.pi - pitch, roll + math.pi]))
        least = min(changes, key=lambda change: math.hypot(*change))
        turns = [old + change for old, change in zip(before, least, strict=True)]
    return np.concatenate([pose.position, turns, pose.angles])


def pose_of(state: Array) -> Pose:
    """The inverse of `state_of`."""
    rotation = np.eye(3)
    for axis, angle in zip(np.eye(3)[::-1].tolist(), state[3:6].tolist(), strict=True):
        turn(rotation, axis[0], axis[1], axis[2], angle)
    return Pose(np.array(state[:3], float), rotation, np.array(state[6:], float))
