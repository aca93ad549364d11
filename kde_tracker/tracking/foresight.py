"""The motion prior's part in a track: it steers the prediction, and it is a term of the fit."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Pose
from kde_tracker.body.pulls import step_between
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.motion.forecast import Forecast, MotionHistory
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.inertia import Inertia

STEERING_TIME = 0.025  # seconds in which the prior's velocity takes over from inertia, on familiar motion
PULL_TIME = 0.12  # seconds over which the prior's density counts once, since neighbouring frames repeat it
UNFAMILIAR = 0.12  # the trust that is left on motion unlike any in the prior
HEADING_SPREAD, TILT_SPREAD = 0.38, 0.18  # radians, counted once in a thirtieth of a second
HEADING_SPEED = 0.6  # metres a second from which people face along their path
OF_ANGLES = (np.arange(N_STATE) >= 6) * 1.0  # the root's step has steered the prediction already
AMONG_ANGLES = np.outer(OF_ANGLES, OF_ANGLES)


class Foresight:
    def __init__(self, prior: MotionPrior | None, settings: TrackerSettings | None = None) -> None:
        settings = settings or TrackerSettings()
        self._history = MotionHistory(prior) if prior is not None and settings.prior_weight else None
        self._settings = settings
        self._forecast: Forecast | None = None
        self.familiarity = 0.5

    def predict(self, inertia: Inertia, time: float, seconds: float) -> Inertia:
        """The belief at `time`, which is `seconds` after that of `inertia`."""
        if self._history is None:
            return inertia.predicted(seconds)
        self._forecast = self._history.forecast(time)
        self.familiarity = self._forecast.familiarity
        self._last, self._seconds = inertia.pose, seconds
        self._trust = self._settings.prior_weight * (UNFAMILIAR + (1 - UNFAMILIAR) * self.familiarity)
        return inertia.predicted(seconds, step_between(inertia.pose, self._forecast.pose) / seconds,
                                 1 - math.exp(-self._trust * seconds / STEERING_TIME))

    def pull_at(self, pose: Pose) -> tuple[Array, Array]:
        """The gradient of the weighted log prior in steps from `pose`, and the Hessian of its negative."""
        if self._forecast is None:
            return np.zeros(N_STATE), np.zeros((N_STATE, N_STATE))
        rotation = self._last.rotation  # the prior has the root's step in the last pose's pelvis frame
        point = np.concatenate([(step_between(self._last, pose)[:6].reshape(2, 3) @ rotation).ravel(), pose.angles])
        gradient, hessian = self._forecast.mixture.linearise(point)
        weight = self._trust * min(self._seconds / PULL_TIME, 1.0)
        return weight * OF_ANGLES * gradient, weight * AMONG_ANGLES * hessian

    def record(self, inertia: Inertia, time: float, confident: bool) -> None:
        if self._history is not None:
            self._history.append(time, inertia.pose, np.sqrt(inertia.pose_covariance.diagonal()[6:]),
                                 confident and self._settings.grow_prior)


def add_carriage(slope: Array, stiffness: Array, pose: Pose, velocity: Array, seconds: float) -> None:
    """Add to a log density's gradient and negated Hessian that people are upright, and face along their path."""
    (ahead_x, _, up_x), (ahead_y, _, up_y), (_, _, up_z) = pose.rotation.tolist()
    way_x, way_y = velocity[:2].tolist()
    turn = math.remainder(math.atan2(way_y, way_x) - math.atan2(ahead_y, ahead_x), math.pi)
    hurry = (math.hypot(way_x, way_y) / HEADING_SPEED) ** 4
    facing = 30 * seconds * up_z**2 * hurry / (1 + hurry) / (HEADING_SPREAD**2 + 0.7 * turn**2)
    upright = 30 * seconds * max(up_z, 0.0) / (TILT_SPREAD**2 + 0.5 * (up_x**2 + up_y**2))
    for axis, weight, angle in ((3, upright, up_y), (4, upright, -up_x), (5, facing, turn)):
        slope[axis] += weight * angle
        stiffness[axis, axis] += weight
