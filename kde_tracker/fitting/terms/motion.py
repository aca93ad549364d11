"""The term of how people move: the filter's prediction, which the motion prior steers and then narrows."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Pose
from kde_tracker.body.pulls import step_between
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.fitting.kalman import Belief
from kde_tracker.fitting.optimiser import Posed, System
from kde_tracker.fitting.terms.balance import travelling
from kde_tracker.motion.forecast import Forecast, MotionHistory
from kde_tracker.motion.prior import MotionPrior

STEERING_TIME = 0.0125  # seconds in which the prior's velocity takes over from inertia, on familiar motion
PULL_TIME = 0.035  # seconds over which the prior's density counts once, since neighbouring frames repeat it
UNFAMILIAR = 0.12  # the trust that is left on motion unlike any in the prior
ON_THE_SPOT = 0.25  # and on somebody who goes nowhere: gestures are far less predictable than a gait
OF_ANGLES = (np.arange(N_STATE) >= 6) * 1.0  # the root's step has steered the prediction already
AMONG_ANGLES = np.outer(OF_ANGLES, OF_ANGLES)


class MotionTerm(NamedTuple):
    """A quadratic log density over steps from the pose `mean`."""

    mean: Pose
    precision: Array  # (N_STATE, N_STATE)
    slope: Array = np.zeros(N_STATE)  # its gradient at `mean`

    def add(self, system: System, posed: Posed) -> None:
        system.hessian[:N_STATE, :N_STATE] += self.precision
        system.gradient[:N_STATE] += self.slope + self.precision @ step_between(posed.pose, self.mean)


class Predictor:
    """One track's history, and what the `prior` expects after it. A `weight` of 0 leaves constant velocity."""

    def __init__(self, prior: MotionPrior, weight: float) -> None:
        self._history, self._weight = MotionHistory(prior), weight
        self._forecast: Forecast | None = None
        self.familiarity = 0.5  # from 0 to 1: how like the prior's motion the history is

    def predict(self, belief: Belief, time: float, seconds: float, teach: bool) -> Belief:
        """The belief `seconds` after that at `time`. With `teach`, the pose at `time` may join the prior."""
        if not self._weight:
            return belief.predicted(seconds)
        self._history.append(time, belief.pose, np.sqrt(belief.pose_covariance.diagonal()[6:]), teach)
        self._forecast = self._history.forecast(time + seconds)
        self.familiarity, self._last, self._seconds = self._forecast.familiarity, belief.pose, seconds
        self._trust = self._weight * (UNFAMILIAR + (1 - UNFAMILIAR) * self.familiarity)
        self._trust *= ON_THE_SPOT + (1 - ON_THE_SPOT) * travelling(belief.velocity)
        return belief.predicted(seconds, step_between(belief.pose, self._forecast.pose) / seconds,
                                1 - math.exp(-self._trust * seconds / STEERING_TIME))

    def term(self, pose: Pose, precision: Array) -> MotionTerm:
        """The Gaussian of this `precision` about the predicted `pose`, times the prior's mixture linearised there."""
        if self._forecast is None:
            return MotionTerm(pose, precision)
        rotation = self._last.rotation  # the prior has the root's step in the last pose's pelvis frame
        point = np.concatenate([(step_between(self._last, pose)[:6].reshape(2, 3) @ rotation).ravel(), pose.angles])
        gradient, hessian = self._forecast.mixture.linearise(point)
        weight = self._trust * min(self._seconds / PULL_TIME, 1.0)
        return MotionTerm(pose, precision + weight * AMONG_ANGLES * hessian, weight * OF_ANGLES * gradient)
