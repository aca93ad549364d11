"""One person from frame to frame: predict, fit, check, learn."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pulls import step_between
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.body.surface import Body
from kde_tracker.silhouette.palette import Palettes
from kde_tracker.tracking.expectation import Expectation, ShapeBelief
from kde_tracker.tracking.fit import CATCHING, FOLLOWING, Fit, Other, Sight
from kde_tracker.tracking.inertia import Inertia
from kde_tracker.tracking.limbs import LIMBS, WORTH_TRYING, search_limb
from kde_tracker.tracking.verdict import Verdict, merit

SETTLING_TIME = 3.0  # seconds of clear sight after which the body's shape is fixed
SHAPE_INTERVAL = 0.09  # seconds between looks at the shape, once the first few are done
SHAPE_SHARE = 0.3  # of one frame's evidence on shape that counts, since neighbouring frames err alike
POSTURE_TIME = 0.1  # seconds over which the resting posture pulls with its full weight
HEALTHY = 0.6  # the `Verdict.health` from which a frame is learned from
UNSURE = 0.05  # seconds since the last fit from which the search is wide
LIMB_PAUSES = (0.06, 0.8)  # seconds before a doubted limb is searched for again, at first and at most
COLOUR_STRIDE = 7


class Track:
    def __init__(self, fit: Fit, time: float, shape: ShapeBelief | None, floor_weight: float, prior, settings) -> None:
        self.slot, self.body, self.shape, self.fit = fit.slot, fit.body, shape, fit
        self.floor_weight = floor_weight
        self.born = self.time = self.last_seen = time
        self.step = self.gap = 0.0  # seconds since the last frame, and since the last sight before this one
        self.inertia = Inertia.at_first_sight(fit.pose, np.linalg.inv(fit.hessian)[:N_STATE, :N_STATE])
        self.verdict = Verdict.of(fit)
        self._shape_time, self._last_shape_look = 0.0, time
        self._limb_turns = np.full(len(LIMBS), time)  # when each limb may next be searched for
        self._limb_pauses = np.full(len(LIMBS), LIMB_PAUSES[0])
        self._rng = np.random.default_rng(0)

    @property
    def hidden(self) -> bool:
        return self.last_seen < self.time

    def predict(self, time: float) -> None:
        self.step = time - self.time
        self.gap = time - self.last_seen
        self.inertia, self.time = self.inertia.predicted(self.step), time

    def vertices(self) -> Array:
        return self.body.vertices(self.inertia.pose)

    def distance_to(self, point: Array) -> float:
        return math.dist(self.inertia.pose.position, point)

    def resembles(self, other: "Track") -> bool:
        return bool(np.abs(step_between(self.inertia.pose, other.inertia.pose)).max() < 0.3)

    def follow(self, sights: Sequence[Sight], others: Sequence[Other], crowded: bool) -> None:
        """Fit the predicted pose to the images. If they do not show the person, the prediction stands."""
        if not sights:
            return
        shape = self.shape if self.time - self._last_shape_look >= min(SHAPE_INTERVAL, self._shape_time / 8) else None
        fit, expectation = self._fit(self.inertia, sights, others, shape)
        self.fit, self.verdict = fit, Verdict.of(fit)
        if not self.verdict.visible:
            return
        precision = self._find_lost_limb(crowded, shape) 
        if precision is None:
            precision = expectation.precision
        covariance = np.linalg.inv(self.fit.hessian[:N_STATE, :N_STATE])
        self.inertia = self.inertia.corrected(self.fit.pose, covariance, precision)
        self.last_seen = self.time
        if shape and self.verdict.health > HEALTHY:
            self._learn_shape(shape, covariance)

    def learn_colours(self, palettes: Palettes) -> None:
        if self.hidden:
            return
        stride, repeats = (1, 2) if self.time == self.born else (COLOUR_STRIDE, 1)
        for sight, layers, sharpness in zip(self.fit.sights, self.fit.layers, self.verdict.sharpness, strict=True):
            if sharpness > 0.15:
                palettes.learn(sight.view, self.slot, sight.evidence, layers, stride, repeats)

    def _fit(self, inertia: Inertia, sights: Sequence[Sight], others: Sequence[Other], shape: ShapeBelief | None
             ) -> tuple[Fit, Expectation]:
        expectation = Expectation(inertia.pose, np.linalg.inv(inertia.pose_covariance),
                                  min(self.step / POSTURE_TIME, 1.0), self.floor_weight)
        schedule = CATCHING if self.gap > UNSURE or self.last_seen == self.born else FOLLOWING
        fit = Fit(inertia.pose, self.body, self.slot, sights, others, inertia.velocity)
        return fit.run(schedule, expectation, shape), expectation

    def _find_lost_limb(self, crowded: bool, shape: ShapeBelief | None) -> Array | None:
        """Search for at most one doubted limb, and move it if that explains the images better."""
        doubted = self.verdict.doubted_segments
        due = [index for index, limb in enumerate(LIMBS) if self.time >= self._limb_turns[index]
               and (crowded or self.time - self.born < 0.3 or doubted[limb.segment:limb.segment + 2].any())]
        if not due:
            return None
        index = min(due, key=lambda index: self._limb_turns[index])
        self._limb_turns[index] = self.time + self._limb_pauses[index]
        self._limb_pauses[index] = min(2 * self._limb_pauses[index], LIMB_PAUSES[1])
        pose, gain = search_limb(self.fit, LIMBS[index], self._rng)
        if gain < WORTH_TRYING:
            return None
        inertia = self.inertia.released(LIMBS[index].angles, pose.angles)
        fit, expectation = self._fit(inertia, self.fit.sights, self.fit.others, shape)
        if merit(fit, pose.position) < merit(self.fit, pose.position) + WORTH_TRYING * len(fit.sights):
            return None
        self.inertia, self.fit, self.verdict = inertia, fit, Verdict.of(fit)
        self._limb_pauses[index] = LIMB_PAUSES[0]
        return expectation.precision

    def _learn_shape(self, belief: ShapeBelief, pose_covariance: Array) -> None:
        """Add this frame's evidence on the shape, with the pose marginalised out."""
        hessian = self.fit.hessian
        coupling = hessian[N_STATE:, :N_STATE]
        posterior = hessian[N_STATE:, N_STATE:] - coupling @ pose_covariance @ coupling.T
        precision = belief.precision + SHAPE_SHARE * (posterior - belief.precision)
        mean = belief.mean + SHAPE_SHARE * np.linalg.solve(precision, posterior @ (self.fit.body.shape - belief.mean))
        self.body = Body.of_shape(mean)
        self._shape_time += min(self.time - self._last_shape_look, 2 * SHAPE_INTERVAL)
        self._last_shape_look = self.time
        self.shape = ShapeBelief(mean, precision) if self._shape_time < SETTLING_TIME else None
