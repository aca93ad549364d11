"""A Kalman filter over the pose and its velocity. Its covariance says which directions the images have fixed."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Pose
from kde_tracker.body.pulls import step_between, stepped
from kde_tracker.body.skeleton import N_STATE, STATE_NAMES
from kde_tracker.compiled import kernel

# Per kind of coordinate: its typical speed (metres or radians a second), and the seconds that a speed lasts.
_HABITS = {"root_x": (1.3, 1.5), "root_y": (1.3, 1.5), "root_z": (0.7, 0.3),
           "root_roll": (4.0, 0.22), "root": (1.3, 0.3),  # the turns here are about x, y and z, so the last is upright
           "lumbar": (0.5, 0.15), "thorax": (0.5, 0.15), "neck": (0.6, 0.15), "clavicle": (0.25, 0.1),
           "shoulder_rotation": (2.0, 0.15), "shoulder": (2.3, 0.3), "elbow": (2.8, 0.2), "forearm": (1.0, 0.1),
           "wrist": (0.8, 0.1), "hip_flexion": (3.8, 0.3), "hip_abduction": (1.2, 0.2), "hip_rotation": (0.7, 0.1),
           "knee": (6.8, 0.2), "ankle_flexion": (2.5, 0.1), "ankle_rotation": (0.6, 0.1)}
SPEEDS, PERSISTENCE = np.array([next(habit for kind, habit in _HABITS.items() if kind in name)
                                for name in STATE_NAMES]).T.copy()
RELEASED_SPREAD = np.r_[np.full(3, 0.1), np.full(N_STATE - 3, 0.25)]  # metres, radians
STILL = np.zeros(N_STATE)


class Belief(NamedTuple):
    """The belief at one time. Steps and velocities are those of `body.pulls`; covariances are (N_STATE, N_STATE)."""

    pose: Pose
    velocity: Array
    pose_covariance: Array
    cross_covariance: Array  # velocity by pose
    velocity_covariance: Array

    @classmethod
    def about(cls, pose: Pose) -> "Belief":
        """A rough guess at a pose, with no knowledge of its motion."""
        return cls(pose, STILL, np.diag(RELEASED_SPREAD**2), np.zeros((N_STATE, N_STATE)), np.diag(SPEEDS**2))

    def predicted(self, seconds: float, drive: Array = STILL, trust: float = 0.0) -> "Belief":
        """The belief `seconds` later. Velocities fade, and are drawn by the share `trust` to the velocity `drive`."""
        velocity, *covariances = _predict(self.velocity, self.pose_covariance, self.cross_covariance,
                                          self.velocity_covariance, seconds, drive, trust)
        return Belief(stepped(self.pose, seconds * velocity), velocity, *covariances)

    def corrected(self, pose: Pose, covariance: Array, precision: Array) -> "Belief":
        """The belief once a fit has found `pose` with this `covariance`; `precision` inverts `pose_covariance`."""
        gain = self.cross_covariance @ precision
        cross_covariance = gain @ covariance
        return Belief(pose, self.velocity + gain @ step_between(self.pose, pose), covariance, cross_covariance,
                       self.velocity_covariance + (cross_covariance - self.cross_covariance) @ gain.T)

    def moved(self, step: Array, covariance: Array, precision: Array) -> "Belief":
        """The belief once the velocity has been found to be `step` more, with this `covariance`.

        `precision` inverts `velocity_covariance`.
        """
        gain = self.cross_covariance.T @ precision
        cross_covariance = covariance @ gain.T
        return Belief(stepped(self.pose, gain @ step), self.velocity + step,
                      self.pose_covariance + gain @ (cross_covariance - self.cross_covariance), cross_covariance,
                      covariance)

    def released(self, free: Array, pose: Pose) -> "Belief":
        """The belief at `pose`, with the past of the coordinates that are flagged `free` forgotten.

        The velocity of the root's position is kept, since a person goes the same way whatever their pose.
        """
        still = free & (np.arange(N_STATE) >= 3)
        return Belief(pose, ~still * self.velocity,
                      np.outer(~free, ~free) * self.pose_covariance + np.diag(free * RELEASED_SPREAD**2),
                      np.outer(~still, ~free) * self.cross_covariance,
                      np.outer(~still, ~still) * self.velocity_covariance + np.diag(still * SPEEDS**2))


@kernel
def _predict(velocity: Array, of_pose: Array, cross: Array, of_velocity: Array, seconds: float, drive: Array,
             trust: float) -> tuple[Array, Array, Array, Array]:
    """The velocity and the three covariances, for a pose that moves at the new velocity for so many seconds."""
    kept, noise, new_velocity = np.empty(N_STATE), np.empty(N_STATE), np.empty(N_STATE)
    for i in range(N_STATE):
        fading = math.exp(-seconds / PERSISTENCE[i])
        kept[i], noise[i] = fading * (1 - trust), SPEEDS[i] ** 2 * (1 - fading**2)
        new_velocity[i] = kept[i] * velocity[i] + trust * drive[i]
    new_pose, new_cross, new_of_velocity = np.empty_like(of_pose), np.empty_like(cross), np.empty_like(of_velocity)
    for i in range(N_STATE):
        for j in range(N_STATE):  # averaging with the transpose keeps rounding from building up
            carried = kept[i] * kept[j] * (of_velocity[i, j] + of_velocity[j, i]) / 2
            new_of_velocity[i, j] = carried + noise[i] * (i == j)
            new_cross[i, j] = kept[i] * cross[i, j] + seconds * new_of_velocity[i, j]
            new_pose[i, j] = of_pose[i, j] + seconds * (new_cross[i, j] + kept[j] * cross[j, i])
    return new_velocity, new_pose, new_cross, new_of_velocity
