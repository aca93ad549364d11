"""The posture term: joint limits, a resting posture, and limbs that keep out of one another."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.posture import add_posture
from kde_tracker.body.pulls import PULL_COLUMNS, add_pulls, set_pull
from kde_tracker.body.skeleton import ANGLE_NAMES, JOINT_NAMES, N_STATE, TYPICAL_HEIGHT
from kde_tracker.body.surface import surface_model
from kde_tracker.compiled import kernel
from kde_tracker.fitting.optimiser import Posed, System

COLLISION_STIFFNESS = 1 / 0.01**2
LIMBS = slice(6 + ANGLE_NAMES.index("left_clavicle_elevation"), N_STATE)

# A joint, the two joints at the ends of a capsule, and how near it may come to that axis (metres, typical height).
_APART = [(side + joint, start, end, gap) for side in ("left_", "right_") for joint in ("elbow", "wrist", "hand")
          for start, end, gap in (("pelvis", "neck", 0.125), ("left_hip", "right_hip", 0.11), ("head", "head", 0.1),
                                  ("left_hip", "left_knee", 0.075), ("right_hip", "right_knee", 0.075))]
_APART += [(side + joint, other + start, other + end, gap) for side, other in (("left_", "right_"), ("right_", "left_"))
           for joint, start, end, gap in (("knee", "hip", "knee", 0.09), ("knee", "knee", "ankle", 0.08),
                                          ("ankle", "knee", "ankle", 0.07))]
_PAIRS = np.array([[JOINT_NAMES.index(name) for name in pair[:3]] for pair in _APART])
_GAPS = np.array([pair[3] for pair in _APART])


class PostureTerm(NamedTuple):
    weight: float  # the share of the resting posture's pull that counts

    def add(self, system: System, posed: Posed) -> None:
        add_posture(system.hessian, system.gradient, posed.pose.angles, self.weight)
        pulls = collision_pulls(posed.joints, posed.body.height)
        if len(pulls):  # only the limbs give way: moving the whole body would part nothing
            hessian, gradient, _ = System.empty()
            add_pulls(hessian, gradient, pulls, posed.frames, posed.body.joint_skin, surface_model().joint_basis)
            system.hessian[LIMBS, LIMBS] += hessian[LIMBS, LIMBS]
            system.gradient[LIMBS] += gradient[LIMBS]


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
