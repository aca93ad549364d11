"""Poses to be photographed: frames of generated motion, with limbs set at random for all that it lacks."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Motion, Pose, Proportions
from kde_tracker.body.pulls import DISTANCE
from kde_tracker.body.skeleton import ANGLE_NAMES, LOWER_LIMITS, N_ANGLES, TYPICAL_HEIGHT, UPPER_LIMITS
from kde_tracker.fitting.terms.posture import collision_pulls
from kde_tracker.synthetic.motion import random_motion

TAKES = 40  # of each activity
WHOLE = {"standing": 5, "walking": 12, "running": 11, "circling": 1, "strolling": 2, "turning": 1, "marching": 1,
         "walking_busy": 3, "sitting": 5, "squatting": 5, "reaching": 3, "bending": 4, "gesturing": 5, "waving": 1,
         "boxing": 2, "exercising": 6, "jumping_jacks": 1, "jumping": 3, "balancing": 2, "cartwheel": 2, "dancing": 7,
         "handling": 4, "at_a_desk": 4, "push_ups": 5, "crawling": 1, "kneeling": 3, "sitting_low": 6, "lying": 4}
UPPER = {"at_a_desk": 8, "handling": 9, "standing": 5, "gesturing": 4, "reaching": 3, "waving": 1, "walking": 2,
         "boxing": 1, "sitting": 1, "dancing": 1, "bending": 1}  # of people whose legs are out of view
GAIT = {"walking": 5, "running": 5, "dashing": 1, "marching": 1, "dancing": 1, "exercising": 1}
ARMS = [np.array([name.startswith(side) and not any(part in name for part in ("hip", "knee", "ankle"))
                  for name in ANGLE_NAMES]) for side in ("left", "right")]
LOOSENESS = np.array([0.4 if any(part in name for part in ("lumbar", "thorax", "clavicle")) else
                      0.6 if "hip_abduction" in name else 1.0 if "neck" in name else 1.2 for name in ANGLE_NAMES])
DEEPEST_OVERLAP = 0.035  # metres


@cache
def _take(activity: str, number: int) -> Motion:
    return random_motion(np.random.default_rng([4, number, *activity.encode()]), 4.5, 10, activity)


def _frame(rng: np.random.Generator, shares: dict[str, int]) -> tuple[Pose, str]:
    activity = str(rng.choice(list(shares), p=np.divide(list(shares.values()), sum(shares.values()))))
    motion = _take(activity, int(rng.integers(TAKES)))
    return motion.pose(rng.integers(4, len(motion))), activity


def random_pose(rng: np.random.Generator, shares: dict[str, int]) -> tuple[Pose, str]:
    """A typical person's pose that faces roughly along x, and the activity that it was taken from."""
    while True:
        pose, activity = _frame(rng, shares)
        angles, spread = pose.angles.copy(), rng.choice([0.06, 0.15, 0.33], p=(0.5, 0.28, 0.22))
        spread = 0.06 if shares is GAIT else spread
        if activity not in ("push_ups", "crawling", "cartwheel") and rng.random() < (0.1 if shares is GAIT else 0.3):
            for arm in ARMS:
                angles[arm] = _frame(rng, UPPER | {"gesturing": 16})[0].angles[arm]
        angles = (angles + spread * LOOSENESS * rng.normal(size=N_ANGLES)).clip(LOWER_LIMITS, UPPER_LIMITS)
        heading = np.arctan2(-pose.rotation[0, 1], pose.rotation[1, 1])
        turn = Rotation.from_euler("ZYX", (-heading, 0, 0)) * Rotation.from_rotvec(rng.normal(0, 0.6 * spread, 3))
        pose = Pose(np.zeros(3), turn.as_matrix() @ pose.rotation, angles)
        overlaps = collision_pulls(joint_centres(pose, Proportions()), TYPICAL_HEIGHT)[:, DISTANCE]
        if overlaps.max(initial=0) < DEEPEST_OVERLAP:
            return pose, activity
