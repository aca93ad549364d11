"""Pulls that keep limbs out of one another, and the body on the floor."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pulls import PULL_COLUMNS, set_pull
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, TYPICAL_HEIGHT
from kde_tracker.compiled import kernel

COLLISION_STIFFNESS = 1 / 0.01**2
SLIP = 0.23  # metres a second at which a planted foot may seem to move
AIRBORNE = 0.03  # metres: a body whose lowest point is much higher is hardly pulled down

# A joint, the two joints at the ends of a capsule, and how near it may come to that axis (metres, typical height).
_APART = [(side + joint, start, end, gap) for side in ("left_", "right_") for joint in ("elbow", "wrist", "hand")
          for start, end, gap in (("pelvis", "neck", 0.125), ("left_hip", "right_hip", 0.11), ("head", "head", 0.1),
                                  ("left_hip", "left_knee", 0.075), ("right_hip", "right_knee", 0.075))]
_APART += [(side + joint, other + start, other + end, gap) for side, other in (("left_", "right_"), ("right_", "left_"))
           for joint, start, end, gap in (("knee", "hip", "knee", 0.09), ("knee", "knee", "ankle", 0.08),
                                          ("ankle", "knee", "ankle", 0.07))]
_PAIRS = np.array([[JOINT_NAMES.index(name) for name in pair[:3]] for pair in _APART])
_GAPS = np.array([pair[3] for pair in _APART])
_FEET = np.array([JOINT_NAMES.index(side + joint) for side in ("left_", "right_") for joint in ("ankle", "toe")])
_FOOT_HEIGHTS = np.array([0.075, 0.02] * 2)  # metres above the sole


@kernel
def collision_pulls(joints: Array, height: float) -> Array:
    """Pulls on the `Body.joint_skin` that take joints out of the trunk, the head and the legs."""
    pulls, count, away = np.empty((len(_PAIRS), PULL_COLUMNS)), 0, np.empty(3)
    for pair in range(len(_PAIRS)):
        joint, start, end = _PAIRS[pair, 0], _PAIRS[pair, 1], _PAIRS[pair, 2]
        along, length2 = 0.0, 1e-12
        for i in range(3):
            along += (joints[joint, i] - joints[start, i]) * (joints[end, i] - joints[start, i])
            length2 += (joints[end, i] - joints[start, i]) ** 2
        along = min(max(along / length2, 0.0), 1.0)
        for i in range(3):
            away[i] = joints[joint, i] - joints[start, i] - along * (joints[end, i] - joints[start, i])
        distance = math.sqrt(away[0] ** 2 + away[1] ** 2 + away[2] ** 2 + 1e-12)
        overlap = _GAPS[pair] * height / TYPICAL_HEIGHT - distance
        if overlap > 0:
            set_pull(pulls, count, joint, (away[0] / distance, away[1] / distance, away[2] / distance), overlap,
                     COLLISION_STIFFNESS)
            count += 1
    return pulls[:count]


class Footing(NamedTuple):
    """What it takes to tell a planted foot."""

    joints: Array  # (N_JOINTS, 3), in the last frame
    viewpoint: Array  # (3,), the lone camera's centre
    seconds: float  # since the last frame; 0 leaves the feet free


NO_FOOTING = Footing(np.zeros((N_JOINTS, 3)), np.zeros(3), 0.0)


@kernel
def planting_pulls(joints: Array, footing: Footing) -> Array:
    """Pulls on the `Body.joint_skin` that hold a low foot, in depth too, if the camera sees it stand still."""
    before = footing.joints
    pulls, ground = np.empty((3 * len(_FEET), PULL_COLUMNS)), np.inf
    for foot in range(len(_FEET)):
        ground = min(ground, before[_FEET[foot], 2] - _FOOT_HEIGHTS[foot])
    for foot, joint in enumerate(_FEET):
        moved2 = along = distance2 = 0.0
        for i in range(3):
            moved2 += (joints[joint, i] - before[joint, i]) ** 2
            along += (joints[joint, i] - before[joint, i]) * (before[joint, i] - footing.viewpoint[i])
            distance2 += (before[joint, i] - footing.viewpoint[i]) ** 2
        slip2 = (SLIP * footing.seconds + 0.003) ** 2
        raised = (before[joint, 2] - _FOOT_HEIGHTS[foot] - ground) / AIRBORNE
        doubt = (1 + (moved2 - 0.97 * along * along / distance2) / slip2) * (1 + raised * raised)
        for i, direction in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
            set_pull(pulls, 3 * foot + i, joint, direction, before[joint, i] - joints[joint, i],
                     1 / (slip2 * doubt**2))
    return pulls


@kernel
def floor_pulls(vertices: Array, weight: float) -> Array:
    """A pull that takes the lowest vertex to z = 0: firmly from below, and from above unless it is in the air."""
    lowest, pulls = 0, np.empty((1, PULL_COLUMNS))
    for vertex in range(len(vertices)):
        lowest = vertex if vertices[vertex, 2] < vertices[lowest, 2] else lowest
    height = vertices[lowest, 2]
    set_pull(pulls, 0, lowest, (0.0, 0.0, 1.0), -height, weight / (1 + (max(height, 0.0) / AIRBORNE) ** 2))
    return pulls
