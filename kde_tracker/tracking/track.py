"""One person from frame to frame: predict, fit, check, learn."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kde_tracker.appearance.colours import FEW_SHADOWS
from kde_tracker.appearance.palette import Palettes
from kde_tracker.arrays import Array
from kde_tracker.body.carriage import NO_CARRIAGE, Carriage, travelling
from kde_tracker.body.contacts import NO_FOOTING, Footing
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pulls import step_between
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.body.surface import Body
from kde_tracker.geometry.camera import CENTRE
from kde_tracker.tracking.algebra import inverse, on_one_thread
from kde_tracker.tracking.expectation import Expectation, ShapeBelief
from kde_tracker.tracking.fit import CATCHING, FOLLOWING, KEEPING_UP, Fit, Other, Sight
from kde_tracker.tracking.foresight import Foresight
from kde_tracker.tracking.inertia import Inertia
from kde_tracker.tracking.limbs import ROUTINE, LimbWatch, search_limb, zeal_for
from kde_tracker.tracking.verdict import CLOSE_OUTLINE, Form, Verdict, merit, standing

SETTLING_TIME = 3.0  # seconds of clear sight after which the body's shape is fixed
SHAPE_INTERVAL = 0.1  # seconds between looks at the shape, once the first few are done
SHAPE_SHARE = 0.2  # of one frame's evidence on shape that counts, since neighbouring frames err alike
POSTURE_TIME = 0.035  # seconds over which the resting posture pulls with its full weight
HEALTHY, CONFIDENT = 0.6, 0.75  # the `Verdict.health` from which a frame teaches the shape, and joins the prior
UNSURE = 0.05  # seconds since the last fit from which the lines reach farther
WELL_PREDICTED = 0.018  # metres by which the last fit moved, below which the next needs only the finest lines
PROVING_TIME, PROVING_LIKENESS = 0.25, 0.55  # seconds; of its `Form`
YOUNG = 0.15  # seconds for which a rig doubts every limb of a new track
COLOUR_STRIDE, TEACHING_OUTLINE = 7, 0.15  # every so-manieth cell teaches, on regions with this share on edges
FAMILIAR_PRIZE, FORWARDS_PRIZE, SIDEWAYS_PRICE = 0.13, 0.08, 0.11  # in the unit of `merit`
SAME_POSE = 0.3  # metres or radians


class Track:
    def __init__(self, fit: Fit, time: float, shape: ShapeBelief | None, floor_weight: float, foresight: Foresight
                 ) -> None:
        self.slot, self.body, self.fit = fit.slot, fit.body, fit
        self.shape = shape  # None once the body is settled
        self.floor_weight, self.foresight = floor_weight, foresight
        self.born = self.time = self.last_seen = time
        self.step = self.gap = 0.0  # seconds since the last frame, and since the last sight before this one
        self.inertia = Inertia.at_first_sight(fit.pose, inverse(fit.hessian)[:N_STATE, :N_STATE])
        self.verdict = Verdict(fit)
        self.form = Form(fit, self.verdict)
        self._like_a_shadow = fit.sights[0].evidence.shadows <= FEW_SHADOWS  # found only when shadows were not expected
        self.proven = False  # whether it has fitted well for long enough that its body and colours can be trusted
        self._limbs = LimbWatch(time)
        self._lessons = 0
        self._shape_time, self._last_shape_look = 0.0, time

    @property
    def hidden(self) -> bool:
        return self.last_seen < self.time

    @property
    def _travel(self) -> list[float]:
        """Metres a second over the ground: the way the pelvis faces, and to its left."""
        return (self.inertia.velocity[:2] @ self.inertia.pose.rotation[:2, :2]).tolist()

    def predict(self, time: float) -> None:
        confident = not self.hidden and self.verdict.health > CONFIDENT and self.verdict.mostly_seen
        self.foresight.record(self.inertia, self.time, confident)
        self._last_pose, self.step, self.gap = self.inertia.pose, time - self.time, time - self.last_seen
        self.inertia, self.time = self.foresight.predict(self.inertia, time, self.step), time

    def follow(self, sights: Sequence[Sight], others: Sequence[Other], crowded: bool) -> None:
        """Fit the predicted pose to the images. If they do not show the person, the prediction stands.

        `crowded` says that there is foreground which nobody explains, and which may be a lost limb.
        """
        if not sights:
            return
        if self._like_a_shadow:
            sights = [sight._replace(evidence=sight.evidence._replace(shadows=FEW_SHADOWS)) for sight in sights]
        shape_due = self.time - self._last_shape_look >= min(SHAPE_INTERVAL, self._shape_time / 4)
        shape = self.shape if shape_due else None
        self.fit, self._precision = self._fit(self.inertia, sights, others, shape)
        self.verdict = Verdict(self.fit)
        if not self.verdict.visible:
            return
        self._recover_limb(crowded or (self.time - self.born < YOUNG and len(sights) > 1), shape)
        covariance = inverse(self.fit.hessian[:N_STATE, :N_STATE])
        self.inertia, self.last_seen = self.inertia.corrected(self.fit.pose, covariance, self._precision), self.time
        self.form.update(self.fit, self.verdict, self.foresight.familiarity, self._travel, self.step)
        self.proven |= self.time - self.born > PROVING_TIME and self.form.likeness > PROVING_LIKENESS
        if shape and self.verdict.health > HEALTHY:
            self._learn_shape(shape)

    def learn_colours(self, palettes: Palettes) -> None:
        """Learn colours from the last fit; much at once from the first."""
        if self.hidden:
            return
        self._lessons += 1
        first = self.time == self.born and not self.proven
        for sight, layers, on_edges in zip(self.fit.sights, self.fit.layers, self.verdict.on_edges, strict=True):
            if not self.proven or (self._lessons + sight.view) % 2:  # once colours are known, views take turns
                palettes.learn(sight.view, self.slot, sight.evidence, layers,
                               on_edges >= TEACHING_OUTLINE / (1 + first), 1 if first else COLOUR_STRIDE, 1 + first)

    def standing(self, anchor: Array) -> float:
        """`verdict.standing`, with prizes for familiar motion and for going forwards."""
        forwards, sideways = map(math.tanh, self._travel)
        prizes = (FAMILIAR_PRIZE * self.foresight.familiarity + FORWARDS_PRIZE * forwards
                  - SIDEWAYS_PRICE * abs(sideways))
        return standing(self.fit, self.verdict, anchor) + prizes / len(self.fit.sights) ** 0.5

    def reversed(self) -> "Track":
        """A track from this one's last fit into the past. It takes negated times, and has no prior."""
        return Track(replace(self.fit).redraw(), -self.time, None, self.floor_weight, Foresight(None))

    def vertices(self) -> Array:
        return self.body.vertices(self.inertia.pose)

    def distance_to(self, point: Array) -> float:
        return math.dist(self.inertia.pose.position, point)

    def resembles(self, other: "Track") -> bool:
        return bool(np.abs(step_between(self.inertia.pose, other.inertia.pose)).max() < SAME_POSE)

    def _fit(self, inertia: Inertia, sights: Sequence[Sight], others: Sequence[Other], shape: ShapeBelief | None
             ) -> tuple[Fit, Array]:
        """The fit from a predicted belief, and that belief's precision."""
        precision, carriage, footing = inverse(inertia.pose_covariance), NO_CARRIAGE, NO_FOOTING
        slope, stiffness = self.foresight.pull_at(inertia.pose)
        if len(sights) == 1:  # depth and turning then need all the help there is
            carriage = Carriage(self.step, inertia.velocity)
            footing = Footing(joint_centres(self._last_pose, self.body.proportions),
                              sights[0].evidence.camera[CENTRE:CENTRE + 3], self.step)
        expectation = Expectation(inertia.pose, slope, precision + stiffness, min(self.step / POSTURE_TIME, 1.0),
                                  self.floor_weight, carriage, footing)
        close = self.fit.moved < WELL_PREDICTED and self.verdict.outline > CLOSE_OUTLINE
        following = KEEPING_UP if close else FOLLOWING
        stages = CATCHING if self.gap > UNSURE or self.last_seen == self.born else following
        fit = Fit(inertia.pose, self.body, self.slot, sights, others, inertia.velocity)
        return fit.run(stages, expectation, shape), precision

    def _recover_limb(self, doubt_all: bool, shape: ShapeBelief | None) -> None:
        """Search for at most one doubted limb, and move it if that explains the images better."""
        limb = self._limbs.take_turn(self.time, lambda segment: doubt_all or self.verdict.doubts(segment))
        if not limb:
            return
        # In a gait the prior knows where a hidden arm is, and a track's first velocity says nothing yet.
        on_the_spot = self.time - self.born > YOUNG and travelling(self.inertia.velocity) < 0.5
        zeal = zeal_for(self.fit, limb) if on_the_spot else ROUTINE
        if zeal is ROUTINE and self._limbs.may_pass(limb, alone=len(self.fit.sights) == 1):
            return
        if pose := search_limb(self.fit, limb, self._limbs.turns, zeal):
            inertia = self.inertia.released(limb.angles, pose.angles)
            fit, precision = self._fit(inertia, self.fit.sights, self.fit.others, shape)
            if merit(fit, pose.position) - merit(self.fit, pose.position) > zeal.worth_moving / len(fit.sights) ** 0.5:
                self.inertia, self.fit, self.verdict, self._precision = inertia, fit, Verdict(fit), precision
                self._limbs.found(limb)

    @on_one_thread
    def _learn_shape(self, belief: ShapeBelief) -> None:
        belief = belief.after(self.fit.hessian, self.fit.body, SHAPE_SHARE)
        self.body = Body.of_shape(belief.mean)
        self._shape_time += min(self.time - self._last_shape_look, 2 * SHAPE_INTERVAL)
        self._last_shape_look = self.time
        self.shape = belief if self._shape_time < SETTLING_TIME else None
