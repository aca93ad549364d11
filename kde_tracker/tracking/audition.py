"""Checking rival first poses against the images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.carriage import Carriage
from kde_tracker.body.inverse import pose_through
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_ANGLES, MIRROR_JOINTS, MIRROR_SIGNS, N_STATE
from kde_tracker.body.surface import Body
from kde_tracker.geometry.camera import CENTRE
from kde_tracker.tracking.candidates import Candidate
from kde_tracker.tracking.expectation import Expectation, ShapeBelief
from kde_tracker.tracking.facing import knees_apart
from kde_tracker.tracking.fit import CATCHING, COARSE, FINE, MEDIUM, Fit, Other, Sight
from kde_tracker.tracking.limbs import ARMS, LIMBS, search_limb
from kde_tracker.tracking.liveness import is_gap
from kde_tracker.tracking.verdict import PLAIN, Verdict, likeness_to_body, oddity, standing

FITTED, FITTED_IN_DOUBT, FITTED_ALONE = 2, 8, 5  # of a person's candidates: in a rig, at most, and with one camera
FINALISTS_ALONE = 2  # of those, that are polished with one camera
SAME_POSE = 0.07  # metres, the mean distance between joints
CLOSE_RIVAL, DOUBTFUL_RIVAL = 0.06, 0.2  # how far in `standing` a kept fit may trail: a plain best one, or any other
VOTE_PRIZE, LOOK_ALIKE_WEIGHT = 0.016, 0.1  # per log of a share of the votes; the least share that a pose is given
MENDED = 0.05  # the `standing` that a moved arm must gain against one camera's votes
SIDE_ON = 0.5  # the sine of the angle from which a person is seen from the side
HEIGHTS = (1.05, 2.3)  # metres
PROMISING, BODY_LIKE = 0.27, 0.38  # the least `likeness_to_body` of a first fit, and of a polished one
GOOD_ENOUGH = 0.6  # and that from which no more candidates are tried
ODDEST = 70.0
FIRST_CARRIAGE = Carriage(seconds=0.2)
NEAR_FLOOR = 0.3  # metres
POLISHING, SHAPE_STAGES = (COARSE, MEDIUM, MEDIUM, FINE), 2
# How firmly a fit holds to its first guess: one over the variance of the root's position, then of each turn.
LOOSE = np.diag(np.r_[np.full(3, 0.1**-2), np.full(N_STATE - 3, 0.2**-2)])
VOTED_ERROR = 0.04  # metres
LOWER_LEGS = np.array([name.endswith(("knee", "ankle", "toe")) for name in JOINT_NAMES])
LOOK_ALIKE_ERROR = np.array([1.0 if name.endswith(("toe", "head")) else VOTED_ERROR for name in JOINT_NAMES])


class Entrant(NamedTuple):
    score: float  # its `standing` plus its favour
    fit: Fit
    favour: float  # what the votes say of it, in the same unit


def _by_score(entrant: Entrant) -> float:
    return -entrant.score


@dataclass
class Audition:
    sights: Sequence[Sight]
    slot: int
    others: Sequence[Other]
    shape: ShapeBelief | None  # None if the `body` is given
    body: Body | None
    floor_weight: float

    def hold(self, candidates: Sequence[Candidate]) -> list[Entrant]:
        """The distinct fits that are worth following, best first; none if the images show no person there."""
        self._anchor, alone = candidates[0].points[0], len(self.sights) == 1
        distinct = [candidates[i] for i in _distinct([candidate.points for candidate in candidates])]
        entrants: list[Entrant] = []
        likeness = 0.0
        for points, height, weight in distinct[:FITTED_ALONE if alone else FITTED_IN_DOUBT // (1 + bool(self.others))]:
            favour = VOTE_PRIZE * math.log(max(weight, LOOK_ALIKE_WEIGHT))
            fit = self._fit(points, self.body or Body(height), VOTED_ERROR)
            verdict = Verdict(fit)
            entrants.append(self._entrant(fit, favour))
            likeness = max(likeness, likeness_to_body(fit, verdict) * verdict.promising)
            if len(entrants) == min(2, len(distinct)) and likeness < PROMISING:
                return []
            if not alone and len(entrants) >= FITTED and likeness > GOOD_ENOUGH:
                break
        finalists = [self._entrant(self._mended(fit), favour)
                     for _, fit, favour in sorted(entrants, key=_by_score)[:FINALISTS_ALONE if alone else 1]]
        best = min(finalists, key=_by_score).fit
        finalists += [self._entrant(self._mended(self._fit(points, best.body, LOOK_ALIKE_ERROR)),
                                    VOTE_PRIZE * math.log(LOOK_ALIKE_WEIGHT) * alone)
                      for points in self._look_alikes(best)]
        finalists.sort(key=_by_score)
        verdict = Verdict(finalists[0].fit)
        if not _is_person(finalists[0].fit, verdict):
            return []
        margin = DOUBTFUL_RIVAL if alone or verdict.outline < PLAIN else CLOSE_RIVAL
        close = [entrant for entrant in finalists if entrant.score > finalists[0].score - margin]
        return [close[i] for i in _distinct([joint_centres(fit.pose, fit.body.proportions) for _, fit, _ in close])]

    def look_alike(self, fit: Fit, uncross: bool) -> Fit:
        """The fit of somebody who casts the same silhouettes, but with uncrossed legs or else facing the other way."""
        self._anchor = fit.pose.position
        points = _uncrossed(fit) if uncross else self._look_alikes(fit)[0]
        return self._mended(self._fit(points, fit.body, LOOK_ALIKE_ERROR))

    def _entrant(self, fit: Fit, favour: float) -> Entrant:
        return Entrant(standing(fit, Verdict(fit), self._anchor) + favour, fit, favour)

    def _fit(self, points: Array, body: Body, error: float | Array) -> Fit:
        fit = Fit(pose_through(points, body, error), body, self.slot, self.sights, self.others)
        height = self.shape.of_height if self.shape else None
        return fit.run(CATCHING, _loosely(fit.pose, body, self.floor_weight), height, len(CATCHING))

    def _polished(self, fit: Fit, pose: Pose) -> Fit:
        expectation = _loosely(pose, fit.body, self.floor_weight)
        return replace(fit, pose=pose).run(POLISHING, expectation, self.shape, SHAPE_STAGES)

    def _mended(self, fit: Fit) -> Fit:
        """Try each limb elsewhere, then fit again. One view is too little to move a leg by."""
        for limb in ARMS if len(self.sights) == 1 else LIMBS:
            if pose := search_limb(fit, limb, 0):
                moved = self._polished(fit, pose)
                if self._entrant(moved, 0).score > self._entrant(fit, MENDED * (len(self.sights) == 1)).score:
                    fit = moved
        return self._polished(fit, fit.pose)

    def _look_alikes(self, fit: Fit) -> list[Array]:
        """The joints of people who cast the same silhouettes: facing the other way, or with the other foot ahead."""
        exchanged = joint_centres(fit.pose, fit.body.proportions)[MIRROR_JOINTS]
        if len(self.sights) > 1:
            crossed = knees_apart(exchanged[MIRROR_JOINTS], fit.pose.rotation) < 0
            return [exchanged, _uncrossed(fit)] if crossed else [exchanged]
        rays = exchanged - fit.sights[0].evidence.camera[CENTRE:CENTRE + 3]
        distances = np.linalg.norm(rays, axis=1, keepdims=True)
        look_alikes = [exchanged + 2 * (distances[0] / distances - 1) * rays]
        if abs(fit.pose.rotation[:, 1] @ rays[0]) > SIDE_ON * distances[0, 0]:
            mirrored = fit.pose._replace(angles=MIRROR_SIGNS * fit.pose.angles[MIRROR_ANGLES])
            look_alikes.append(joint_centres(mirrored, fit.body.proportions))
        return look_alikes


def refitted(fit: Fit, body: Body, floor_weight: float) -> Fit:
    """`fit` with another body."""
    return replace(fit, body=body).run(CATCHING, _loosely(fit.pose, body, floor_weight))


def floor_under(pose: Pose, body: Body, floor_weight: float) -> float:
    """The floor's weight for this person: none if they stand on something else, or z = 0 is not the floor."""
    return floor_weight if floor_weight and abs(body.vertices(pose)[:, 2].min()) < NEAR_FLOOR else 0.0


def _uncrossed(fit: Fit) -> Array:
    """The joints with the legs exchanged from the knees down."""
    joints = joint_centres(fit.pose, fit.body.proportions)
    return np.where(LOWER_LEGS[:, None], joints[MIRROR_JOINTS], joints)


def _is_person(fit: Fit, verdict: Verdict) -> bool:
    return (verdict.convincing and likeness_to_body(fit, verdict) > BODY_LIKE
            and HEIGHTS[0] < fit.body.height < HEIGHTS[1] and oddity(fit) < ODDEST and not is_gap(fit))


def _loosely(pose: Pose, body: Body, floor_weight: float) -> Expectation:
    return Expectation(pose, np.zeros(N_STATE), LOOSE, 1.0, floor_under(pose, body, floor_weight), FIRST_CARRIAGE)


def _distinct(poses: Sequence[Array]) -> list[int]:
    """The indices of those sets of joints that are unlike all the earlier ones kept."""
    kept: list[int] = []
    for index, joints in enumerate(poses):
        if all(np.linalg.norm(joints - poses[other], axis=1).mean() > SAME_POSE for other in kept):
            kept.append(index)
    return kept
