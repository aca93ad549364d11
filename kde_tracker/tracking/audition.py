"""Checking rival first poses against the images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.inverse import pose_through
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Pose
from kde_tracker.body.posture import posture_cost
from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_JOINTS, N_STATE
from kde_tracker.body.surface import Body
from kde_tracker.geometry.camera import CENTRE
from kde_tracker.tracking.candidates import Candidate
from kde_tracker.tracking.expectation import Expectation, ShapeBelief
from kde_tracker.tracking.fit import CATCHING, COARSE, FINE, MEDIUM, Fit, Other, Sight
from kde_tracker.tracking.limbs import LIMBS, WORTH_TRYING, search_limb
from kde_tracker.tracking.liveness import is_gap
from kde_tracker.tracking.verdict import Verdict, likeness_to_body, merit

RIVALS = 4  # of a person's candidates that are fitted
SAME_POSE = 0.07  # metres, the mean distance between joints
# How firmly a fit holds to its first guess: one over the variance of the root's position and turn, and of the angles.
LOOSE = np.diag(np.r_[np.full(3, 0.15**-2), np.full(N_STATE - 3, 0.3**-2)])
DBG=0
HEIGHTS = (1.05, 2.3)  # metres
PROMISING, BODY_LIKE = 0.27, 0.38  # the `likeness_to_body` of a first fit, and of a polished one
ODDEST = 90.0  # the cost of a posture and a shape together
NEAR_FLOOR = 0.3  # metres
SHAPE_STAGES = 2
POLISHING = (COARSE, MEDIUM, MEDIUM, FINE)
UNSURE_WHEN_TURNED = np.array([1.0 if name.endswith(("toe", "head")) else 0.04 for name in JOINT_NAMES])


@dataclass
class Audition:
    sights: Sequence[Sight]
    slot: int
    others: Sequence[Other]
    shape: ShapeBelief | None  # None if the `body` is given
    body: Body | None
    floor_weight: float

    def hold(self, candidates: Sequence[Candidate]) -> list[Fit]:
        """The distinct fits that grow from these candidates, best first; none if the images show no person there."""
        distinct: list[Candidate] = []
        for candidate in candidates:
            if not any(_same(candidate.points, other.points) for other in distinct):
                distinct.append(candidate)
        fits: list[Fit] = []
        for candidate in distinct[:RIVALS]:
            fits.append(self._fit(candidate.points, self.body or Body(candidate.height)))
            if len(fits) == min(2, len(distinct)) and not any(map(_is_promising, fits)):
                return []
        anchor = fits[0].pose.position
        fits.sort(key=lambda fit: -merit(fit, anchor))
        best = self._mend(fits[0], anchor)
        turned = self._fit(self._turned_round(best), best.body, UNSURE_WHEN_TURNED)
        fits = [best, self._mend(turned, anchor), *fits[1:]]
        fits.sort(key=lambda fit: -merit(fit, anchor))
        if DBG: print('aud',np.round(Verdict(fits[0]).sharpness,2),np.round(Verdict(fits[0]).support,2),round(fits[0].body.height,2),round(posture_cost(fits[0].pose.angles)),round(fits[0].body.coefficients@fits[0].body.coefficients/2),is_gap(fits[0]))
        verdict = Verdict(fits[0])
        if not (verdict.convincing and likeness_to_body(fits[0], verdict) > BODY_LIKE and _is_human(fits[0])) or is_gap(fits[0]):
            return []
        joints = [joint_centres(fit.pose, fit.body.proportions) for fit in fits]
        return [fit for i, fit in enumerate(fits) if not any(_same(joints[i], other) for other in joints[:i])]

    def _fit(self, points: Array, body: Body, error: float | Array = 0.04) -> Fit:
        fit = Fit(pose_through(points, body, error), body, self.slot, self.sights, self.others)
        return fit.run(CATCHING, _loosely(fit.pose, body, self.floor_weight), self.shape and self.shape.of_height,
                       len(CATCHING))

    def _polish(self, fit: Fit, pose: Pose | None = None) -> Fit:
        pose = pose or fit.pose
        return replace(fit, pose=pose).run(POLISHING, _loosely(pose, fit.body, self.floor_weight), self.shape, SHAPE_STAGES)

    def _mend(self, fit: Fit, anchor: Array) -> Fit:
        """Try each limb elsewhere, then fit again."""
        for limb in LIMBS:
            pose, gain = search_limb(fit, limb, 0)
            if gain > WORTH_TRYING / len(self.sights) ** 0.5:
                fit = max(fit, self._polish(fit, pose), key=lambda fit: merit(fit, anchor))
        return self._polish(fit)

    def _turned_round(self, fit: Fit) -> Array:
        """The joints of somebody who casts the same silhouettes but faces the other way."""
        points = joint_centres(fit.pose, fit.body.proportions)[MIRROR_JOINTS]
        if len(self.sights) > 1:
            return points
        rays = points - fit.sights[0].evidence.camera[CENTRE:CENTRE + 3]
        distances = np.linalg.norm(rays, axis=1, keepdims=True)
        return points + 2 * (distances[0] / distances - 1) * rays


def refitted(fit: Fit, body: Body, floor_weight: float) -> Fit:
    """`fit` with another body."""
    return replace(fit, body=body).run(CATCHING, _loosely(fit.pose, body, floor_weight))


def _is_promising(fit: Fit) -> bool:
    verdict = Verdict(fit)
    return verdict.promising and likeness_to_body(fit, verdict) > PROMISING


def _is_human(fit: Fit) -> bool:
    oddity = posture_cost(fit.pose.angles) + fit.body.coefficients @ fit.body.coefficients / 2
    return HEIGHTS[0] < fit.body.height < HEIGHTS[1] and oddity < ODDEST


def _loosely(pose: Pose, body: Body, floor_weight: float) -> Expectation:
    grounded = floor_weight > 0 and abs(body.vertices(pose)[:, 2].min()) < NEAR_FLOOR
    return Expectation(pose, np.zeros(N_STATE), LOOSE, 1.0, floor_weight if grounded else 0.0)


def _same(points: Array, others: Array) -> bool:
    return bool(np.linalg.norm(points - others, axis=1).mean() < SAME_POSE)
