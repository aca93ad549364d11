"""The motion prior's part in a track: it steers the prediction, and it is a term of the fit."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.carriage import travelling
from kde_tracker.body.pose import Pose
from kde_tracker.body.pulls import step_between
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.motion.forecast import Forecast, MotionHistory
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.inertia import Inertia

STEERING_TIME = 0.0125  # seconds in which the prior's velocity takes over from inertia, on familiar motion
PULL_TIME = 0.035  # seconds over which the prior's density counts once, since neighbouring frames repeat it
UNFAMILIAR = 0.12  # the trust that is left on motion unlike any in the prior
ON_THE_SPOT = 0.25  # and on somebody who goes nowhere: gestures are far less predictable than a gait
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
        self._trust *= ON_THE_SPOT + (1 - ON_THE_SPOT) * travelling(inertia.velocity)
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
