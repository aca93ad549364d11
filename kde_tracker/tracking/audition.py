"""Checking rival first poses against the images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.inverse import pose_through
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_JOINTS, N_STATE
from kde_tracker.body.surface import Body
from kde_tracker.geometry.camera import CENTRE
from kde_tracker.silhouette.lines import Stage
from kde_tracker.tracking.candidates import Candidate
from kde_tracker.tracking.expectation import Expectation, ShapeBelief
from kde_tracker.tracking.fit import CATCHING, COARSE, FINE, MEDIUM, Fit, Other, Sight
from kde_tracker.tracking.limbs import LIMBS, WORTH_TRYING, search_limb
from kde_tracker.tracking.verdict import Verdict, merit

RIVALS = 4  # of a person's candidates that are fitted
SAME_POSE = 0.07  # metres, the mean distance between joints
# How firmly a fit holds to its first guess: one over the variance of the root's position and turn, and of the angles.
LOOSE = np.diag(np.r_[np.full(3, 0.15**-2), np.full(N_STATE - 3, 0.3**-2)])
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
        fits = [self._fit(candidate.points, self.body or Body(candidate.height)) for candidate in distinct[:RIVALS]]
        anchor = fits[0].pose.position
        fits.sort(key=lambda fit: -merit(fit, anchor))
        if not Verdict(fits[0]).promising:
            return []
        best = self._mend(fits[0], anchor)
        turned = self._fit(self._turned_round(best), best.body, UNSURE_WHEN_TURNED)
        fits = [best, self._mend(turned, anchor), *fits[1:]]
        fits.sort(key=lambda fit: -merit(fit, anchor))
        if not Verdict(fits[0]).convincing:
            return []
        joints = [joint_centres(fit.pose, fit.body.proportions) for fit in fits]
        return [fit for i, fit in enumerate(fits) if not any(_same(joints[i], other) for other in joints[:i])]

    def _fit(self, points: Array, body: Body, error: float | Array = 0.04) -> Fit:
        fit = Fit(pose_through(points, body, error), body, self.slot, self.sights, self.others)
        return self._run(fit, CATCHING)

    def _run(self, fit: Fit, stages: Sequence[Stage], pose: Pose | None = None) -> Fit:
        pose = pose or fit.pose
        floor_weight = self.floor_weight * (abs(fit.body.vertices(pose)[:, 2].min()) < 0.3)
        return replace(fit, pose=pose).run(stages, Expectation(pose, np.zeros(N_STATE), LOOSE, 1.0, floor_weight), self.shape, 3)

    def _mend(self, fit: Fit, anchor: Array) -> Fit:
        """Try each limb elsewhere, then fit again."""
        for limb in LIMBS:
            pose, gain = search_limb(fit, limb, 0)
            if gain > WORTH_TRYING:
                fit = max(fit, self._run(fit, POLISHING, pose), key=lambda fit: merit(fit, anchor))
        return self._run(fit, POLISHING)

    def _turned_round(self, fit: Fit) -> Array:
        """The joints of somebody who casts the same silhouettes but faces the other way."""
        points = joint_centres(fit.pose, fit.body.proportions)[MIRROR_JOINTS]
        if len(self.sights) > 1:
            return points
        rays = points - fit.sights[0].evidence.camera[CENTRE:CENTRE + 3]
        distances = np.linalg.norm(rays, axis=1, keepdims=True)
        return points + 2 * (distances[0] / distances - 1) * rays


def _same(points: Array, others: Array) -> bool:
    return bool(np.linalg.norm(points - others, axis=1).mean() < SAME_POSE)
