"""Snippets: short windows on a table of poses, and the scale on which they are compared.

A row of the table has `CHANNELS` numbers: the root's slides and turns in its own frame, summed since the clip began,
then the joint angles. The difference of two rows is thus a root step and relative angles, over any span of time.
"""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.kinematics import turn
from kde_tracker.body.pose import Motion
from kde_tracker.compiled import kernel
from kde_tracker.motion.clips import excerpt, resample

RATE = 30.0  # rows per second
ROOT = 6
CHANNELS = ROOT + skeleton.N_ANGLES
LAGS = np.array([0, 1, 4, 9])  # rows before the last known pose: the paper's t-1, t-2, t-5 and t-10
BEFORE, AFTER = int(LAGS[-1]), 4  # rows that a snippet needs on each side of its last known pose
LONGEST_STEP = 0.1  # seconds that the rows after it can interpolate

# What a radian or metre counts for in a comparison: more for angles that move much of the body and are seen well.
_WEIGHTS = {
    "lumbar_flexion": 0.5, "lumbar_bend": 0.5, "lumbar_twist": 0.25, "thorax_flexion": 0.4, "thorax_bend": 0.4,
    "thorax_twist": 0.25, "neck_flexion": 0.15, "neck_bend": 0.15, "neck_twist": 0.05, "clavicle_elevation": 0.1,
    "clavicle_protraction": 0.1, "shoulder_elevation": 0.7, "shoulder_sweep": 0.7, "shoulder_rotation": 0.2,
    "elbow_flexion": 0.45, "forearm_pronation": 0.03, "wrist_flexion": 0.03, "hip_flexion": 1.2, "hip_abduction": 1.0,
    "hip_rotation": 0.2, "knee_flexion": 0.8, "ankle_flexion": 0.2, "ankle_rotation": 0.05}
_KINDS = [name.removeprefix("left_").removeprefix("right_") for name in skeleton.ANGLE_NAMES]
_CHANNEL_WEIGHTS = np.array([0.8, 0.8, 0.8, 0.4, 0.4, 0.4, *(_WEIGHTS[kind] for kind in _KINDS)])
# A history is the last angles, then each earlier row less the last. People differ more in posture than in change.
HISTORY_WEIGHTS = np.outer([0.8, 1.5, 1.0, 0.7], _CHANNEL_WEIGHTS).astype(np.float32)
HISTORY_WEIGHTS[0, :ROOT] = 0
HISTORY_SIZE = HISTORY_WEIGHTS.size

# The root, the trunk, and each arm and leg: a person may match the training data in some of these and not in others.
PARTS = np.array([0] * ROOT + [1 if name == kind else 2 + kind.startswith(("hip", "knee", "ankle"))
                               + 2 * name.startswith("right") for name, kind in zip(skeleton.ANGLE_NAMES, _KINDS,
                                                                                    strict=True)])
N_PARTS = 6
_FASTEST = np.array([15.0] * 3 + [25.0] * (CHANNELS - 3))  # metres or radians per second; faster is a cut or a glitch
_JITTER = 0.2  # metres or radians allowed on top of that


@kernel
def spin(rotation: Array, x: float, y: float, z: float) -> None:
    """Turn `rotation` in place by a rotation vector in its own frame."""
    angle = math.sqrt(x * x + y * y + z * z)
    if angle > 1e-12:
        turn(rotation, x / angle, y / angle, z / angle, angle)


@kernel
def root_twist(position: Array, rotation: Array, next_position: Array, next_rotation: Array, twist: Array) -> None:
    """Write to `twist`, (6,), the slide and the turn between two poses, in the pelvis's frame halfway between them."""
    trace = 0.0
    for i in range(3):
        twist[3 + i] = 0.0
        for m in range(3):
            trace += rotation[m, i] * next_rotation[m, i]
            twist[3 + i] += (rotation[m, (i + 2) % 3] * next_rotation[m, (i + 1) % 3]
                             - rotation[m, (i + 1) % 3] * next_rotation[m, (i + 2) % 3]) / 2
    sine = max(math.sqrt(twist[3] ** 2 + twist[4] ** 2 + twist[5] ** 2), 1e-12)
    for i in range(3):
        twist[3 + i] *= math.atan2(sine, (trace - 1) / 2) / sine
    halfway = np.empty((3, 3))
    for i in range(3):
        for m in range(3):
            halfway[i, m] = rotation[i, m]
    spin(halfway, twist[3] / 2, twist[4] / 2, twist[5] / 2)
    for i in range(3):
        twist[i] = 0.0
        for m in range(3):
            twist[i] += halfway[m, i] * (next_position[m] - position[m])


def _steps(motion: Motion) -> Array:
    """The change of every channel from the frame before, (frames, CHANNELS); zero in the first."""
    positions, rotations = (np.array(part, float, order="C") for part in (motion.positions, motion.rotations))
    steps = np.zeros((len(motion), CHANNELS))
    steps[1:, ROOT:] = np.diff(motion.angles, axis=0)
    for frame in range(1, len(motion)):
        root_twist(positions[frame - 1], rotations[frame - 1], positions[frame], rotations[frame], steps[frame])
    return steps


def unbroken(motion: Motion) -> list[Motion]:
    """The clip, cut where it jumps: after a leading T-pose, between takes, or where an angle wraps."""
    cuts = np.flatnonzero((np.abs(_steps(motion)) > _FASTEST / motion.fps + _JITTER).any(axis=1)).tolist()
    return [excerpt(motion, start, stop) for start, stop in zip([0, *cuts], [*cuts, len(motion)], strict=True)]


def rows_of(motion: Motion, speed: float = 1.0) -> Array:
    """A clip as rows at `RATE`, but with each row's root step in place of the sum, as files store them."""
    motion = resample(motion, RATE, speed)
    return np.hstack([_steps(motion)[:, :ROOT], motion.angles.clip(skeleton.LOWER_LIMITS, skeleton.UPPER_LIMITS)])


def histories(rows: Array, anchors: Array) -> Array:
    """The weighted histories, (anchors, HISTORY_SIZE), that end at these rows."""
    past = rows[anchors[:, None] - LAGS]
    past[:, 1:] -= past[:, :1]
    return (past * HISTORY_WEIGHTS).reshape(len(anchors), HISTORY_SIZE)


def snippets(rows: Array, anchors: Array) -> Array:
    """Each history, then the weighted step to the next row: 6 + 5 M numbers, once the six zeros are dropped."""
    return np.hstack([histories(rows, anchors)[:, ROOT:], (rows[anchors + 1] - rows[anchors]) * HISTORY_WEIGHTS[1]])


@kernel
def cubic_weights(times: Array, first: int, count: int, at: float, weights: Array) -> None:
    """Write the weights that interpolate, at the time `at`, between the `count` samples from `first`; up to four."""
    for i in range(count):
        weights[i] = 1.0
        for j in range(count):
            if j != i:
                weights[i] *= (at - times[first + j]) / (times[first + i] - times[first + j])
