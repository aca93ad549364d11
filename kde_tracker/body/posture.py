"""What holds for the angles of any pose: joint limits, a resting posture, and joints that bend together."""

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import ANGLE_NAMES, LOWER_LIMITS, N_ANGLES, UPPER_LIMITS
from kde_tracker.compiled import kernel

LIMIT_STIFFNESS = 1 / np.radians(1.5) ** 2
# An elbow is more often ahead of its shoulder than behind it. It is behind where elevation plus sweep is negative.
SHOULDERS = np.array([ANGLE_NAMES.index(f"{side}_shoulder_elevation") for side in ("left", "right")])
BACKWARD_PRECISION = 1 / np.radians(20) ** 2

# Linear combinations of angles, with their usual value and spread in degrees. Names without a side hold for both.
_HABITS: tuple[tuple[dict[str, float], float, float], ...] = (
    ({"lumbar_flexion": 1}, 2, 14), ({"lumbar_bend": 1}, 0, 8), ({"lumbar_twist": 1}, 0, 6),
    ({"thorax_flexion": 1}, 0, 9), ({"thorax_bend": 1}, 0, 7), ({"thorax_twist": 1}, 0, 9),
    ({"lumbar_bend": 1, "thorax_bend": -1}, 0, 7), ({"lumbar_twist": 1, "thorax_twist": -0.7}, 0, 3),
    ({"neck_flexion": 1}, 0, 15), ({"neck_bend": 1}, 0, 10), ({"neck_twist": 1}, 0, 12),
    ({"clavicle_elevation": 1, "shoulder_elevation": -0.05}, 0, 4), ({"clavicle_protraction": 1}, 0, 3),
    ({"shoulder_elevation": 1, "elbow_flexion": -0.15}, 18, 60), ({"shoulder_sweep": 1}, -3, 40),
    ({"shoulder_rotation": 1}, 2, 40), ({"elbow_flexion": 1}, 35, 60),
    ({"forearm_pronation": 1}, 0, 20), ({"wrist_flexion": 1}, 0, 8),
    ({"hip_flexion": 1}, 12, 45), ({"hip_abduction": 1}, 0, 15), ({"hip_rotation": 1}, -4, 12),
    ({"knee_flexion": 1}, 18, 60), ({"ankle_flexion": 1}, 0, 18), ({"ankle_rotation": 1}, -3, 7),
)


def _posture() -> tuple[Array, Array]:
    rows, values = [], []
    for terms, value, spread in _HABITS:
        for side in ("",) if next(iter(terms)) in ANGLE_NAMES else ("left_", "right_"):
            rows.append(np.zeros(N_ANGLES))
            for name, factor in terms.items():
                rows[-1][ANGLE_NAMES.index(side + name)] = factor / np.radians(spread)
            values.append(value / spread)
    design = np.array(rows)
    precision = design.T @ design
    return np.linalg.solve(precision, design.T @ values), precision


REST_ANGLES, REST_PRECISION = _posture()


@kernel
def add_posture(hessian: Array, gradient: Array, angles: Array, weight: float) -> None:
    """Add the joint limits, and `weight` times the resting posture's cost, to a Gauss-Newton system."""
    for i in range(N_ANGLES):
        for j in range(N_ANGLES):
            hessian[6 + i, 6 + j] += weight * REST_PRECISION[i, j]
            gradient[6 + i] += weight * REST_PRECISION[i, j] * (REST_ANGLES[j] - angles[j])
        excess = angles[i] - min(max(angles[i], LOWER_LIMITS[i]), UPPER_LIMITS[i])
        if excess != 0:
            hessian[6 + i, 6 + i] += LIMIT_STIFFNESS
            gradient[6 + i] -= LIMIT_STIFFNESS * excess
    for shoulder in SHOULDERS:
        backward = angles[shoulder] + angles[shoulder + 1]
        if backward < 0:
            for i in range(6 + shoulder, 8 + shoulder):
                gradient[i] -= weight * BACKWARD_PRECISION * backward
                for j in range(6 + shoulder, 8 + shoulder):
                    hessian[i, j] += weight * BACKWARD_PRECISION
