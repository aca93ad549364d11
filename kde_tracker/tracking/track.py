"""One person from frame to frame: predict, fit, check, learn."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pulls import step_between
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.body.surface import Body
from kde_tracker.body.contacts import NO_FOOTING, Footing
from kde_tracker.geometry.camera import CENTRE
from kde_tracker.settings import TrackerSettings
from kde_tracker.silhouette.palette import Palettes
from kde_tracker.tracking.expectation import Expectation, ShapeBelief
from kde_tracker.tracking.fit import CATCHING, FOLLOWING, Fit, Other, Sight
from kde_tracker.tracking.foresight import Foresight
from kde_tracker.tracking.inertia import Inertia
from kde_tracker.tracking.limbs import LIMBS, WORTH_TRYING, search_limb
from kde_tracker.tracking.verdict import Verdict, likeness_to_body, merit

SETTLING_TIME = 3.0  # seconds of clear sight after which the body's shape is fixed
SHAPE_INTERVAL = 0.09  # seconds between looks at the shape, once the first few are done
SHAPE_SHARE = 0.3  # of one frame's evidence on shape that counts, since neighbouring frames err alike
POSTURE_TIME = 0.075  # seconds over which the resting posture pulls with its full weight
HEALTHY = 0.6  # the `Verdict.health` from which a frame is learned from
CONFIDENT = 0.7  # and from which it may join the motion prior
UNSURE = 0.05  # seconds since the last fit from which the search is wide
LIMB_PAUSES = (0.05, 0.45)  # seconds before a doubted limb is searched for again, at first and at most
FORM_TIME = 0.15  # seconds
COLOUR_STRIDE = 7
P=dict(accept=0.025,gate=0.3,tex=2,plant=1.2,head=0.5)


class Track:
    def __init__(self, fit: Fit, time: float, shape: ShapeBelief | None, floor_weight: float, foresight: Foresight) -> None:
        self.slot, self.body, self.shape, self.fit = fit.slot, fit.body, shape, fit
        self.floor_weight, self.foresight = floor_weight, foresight
        self.born = self.time = self.last_seen = time
        self.step = self.gap = 0.0  # seconds since the last frame, and since the last sight before this one
        self.inertia = Inertia.at_first_sight(fit.pose, np.linalg.inv(fit.hessian)[:N_STATE, :N_STATE])
        self.verdict = Verdict(fit)
        self.form = likeness_to_body(fit, self.verdict)  # smoothed over `FORM_TIME`
        self._shape_time, self._last_shape_look = 0.0, time
        self._limb_turns = np.full(len(LIMBS), time)  # when each limb may next be searched for
        self._limb_pauses = np.full(len(LIMBS), LIMB_PAUSES[0])
        self._textures = fit.textures = {} if len(fit.sights) <= P['tex'] else None
        self._joints = None
        self._searches = 0

    @property
    def hidden(self) -> bool:
        return self.last_seen < self.time

    @property
    def confident(self) -> bool:
        """Whether the last pose is sure enough to join the prior."""
        return not self.hidden and self.verdict.health > CONFIDENT and self.verdict.seen_segments.mean() >= 0.75

    def predict(self, time: float) -> None:
        self.step = time - self.time
        self.gap = time - self.last_seen
        self._joints = joint_centres(self.inertia.pose, self.body.proportions)
        self.foresight.record(self.inertia, self.time, self.confident)
        self.inertia, self.time = self.foresight.predict(self.inertia, time, self.step), time

    def reversed(self) -> "Track":
        """A track from this one's last fit into the past. It takes negated times, and needs no prior."""
        return Track(replace(self.fit).redraw(), -self.time, None, self.floor_weight, Foresight(None, TrackerSettings()))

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
        self.fit, precision = self._fit(self.inertia, sights, others, shape)
        self.verdict = Verdict(self.fit)
        if not self.verdict.visible:
            return
        moved = self._find_lost_limb(crowded, shape)
        covariance = np.linalg.inv(self.fit.hessian[:N_STATE, :N_STATE])
        self.inertia = self.inertia.corrected(self.fit.pose, covariance, precision if moved is None else moved)
        self.last_seen = self.time
        share = min(self.step / min(FORM_TIME, self.time - self.born), 1.0)
        self.form += share * (likeness_to_body(self.fit, self.verdict) - self.form)
        if shape and self.verdict.health > HEALTHY:
            self._learn_shape(shape)

    def learn_colours(self, palettes: Palettes) -> None:
        if self.hidden:
            return
        self.fit.remember_textures(self.step)
        stride, repeats = (1, 2) if self.time == self.born else (COLOUR_STRIDE, 1)
        trusted = self.verdict.segments_on_edges(P['gate'] * (1 if self.time > self.born else .5))
        for sight, layers, sharpness in zip(self.fit.sights, self.fit.layers, self.verdict.sharpness, strict=True):
            if sharpness > 0.15:
                palettes.learn(sight.view, self.slot, sight.evidence, layers, trusted, stride, repeats)

    def _fit(self, inertia: Inertia, sights: Sequence[Sight], others: Sequence[Other], shape: ShapeBelief | None
             ) -> tuple[Fit, Array]:
        precision = np.linalg.inv(inertia.pose_covariance)
        slope, stiffness = self.foresight.pull_at(inertia.pose)
        footing = NO_FOOTING
        if len(sights) == 1:
            footing = Footing(self._joints, sights[0].evidence.camera[CENTRE:CENTRE + 3], self.step, P['plant'])
            if P['head']:
                forward, (vx, vy) = inertia.pose.rotation[:2, 0], inertia.velocity[:2]
                angle = math.remainder(math.atan2(vy, vx) - math.atan2(forward[1], forward[0]), math.pi)
                speed2 = (vx * vx + vy * vy) ** 2
                weight = speed2 / (speed2 + 0.6**4) * P['head'] ** -2 / (1 + (angle / 0.6) ** 2) * self.step * 30 * (forward @ forward)
                slope[5] += weight * angle
                stiffness[5, 5] += weight
        expectation = Expectation(inertia.pose, slope, precision + stiffness, min(self.step / POSTURE_TIME, 1.0),
                                  self.floor_weight, footing)
        stages = CATCHING if self.gap > UNSURE or self.last_seen == self.born else FOLLOWING
        fit = Fit(inertia.pose, self.body, self.slot, sights, others, inertia.velocity, self._textures)
        return fit.run(stages, expectation, shape), precision

    def _find_lost_limb(self, crowded: bool, shape: ShapeBelief | None) -> Array | None:
        """Search for at most one doubted limb, and move it if that explains the images better."""
        due = [index for index, limb in enumerate(LIMBS) if self.time >= self._limb_turns[index]
               and (crowded or self.time - self.born < 0.3 or self.verdict.doubts(limb.segment) or self.verdict.doubts(limb.segment + 1))]
        if not due:
            return None
        index = min(due, key=lambda index: self._limb_turns[index])
        self._limb_turns[index] = self.time + self._limb_pauses[index]
        self._limb_pauses[index] = min(2 * self._limb_pauses[index], LIMB_PAUSES[1])
        pose, gain = search_limb(self.fit, LIMBS[index], self._searches)
        self._searches += 1
        if gain < WORTH_TRYING / len(self.fit.sights) ** 0.5:
            return None
        inertia = self.inertia.released(LIMBS[index].angles, pose.angles)
        fit, precision = self._fit(inertia, self.fit.sights, self.fit.others, shape)
        if merit(fit, pose.position) < merit(self.fit, pose.position) + P['accept'] / len(fit.sights) ** 0.5:
            return None
        self.inertia, self.fit, self.verdict = inertia, fit, Verdict(fit)
        self._limb_pauses[index] = LIMB_PAUSES[0]
        return precision

    def _learn_shape(self, belief: ShapeBelief) -> None:
        belief = belief.after(self.fit.hessian, self.fit.body, SHAPE_SHARE)
        self.body = Body.of_shape(belief.mean)
        self._shape_time += min(self.time - self._last_shape_look, 2 * SHAPE_INTERVAL)
        self._last_shape_look = self.time
        self.shape = belief if self._shape_time < SETTLING_TIME else None
