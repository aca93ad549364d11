"""From the detections that nobody explains to newcomers: places in the room, each with rival sets of joint centres."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import MIRROR_JOINTS, TYPICAL_HEIGHT
from kde_tracker.geometry.rig import intersect_rays
from kde_tracker.tracking.looks import Detection

SAME_PERSON = 0.3  # metres between a chest and a ray that sees it
SCALE_RANGE = (0.55, 1.45)  # of a person's size against the typical one
FLOOR_SCALE_RANGE = (0.68, 1.27)  # within which one camera believes that the feet are on the floor
SOLE = 0.03  # metres below the lowest joint
EXCHANGED = 0.02  # the weight of a rival with its sides exchanged, against itself
BEAM = 8.0  # by which the cost of a fused pose may exceed the best one's
MOST_POSES = 5  # of a newcomer


class Newcomer(NamedTuple):
    detections: list[Detection]  # one for each view that saw them
    height: float  # metres
    poses: list[tuple[Array, Array]]  # rivals, best first: joints, (N_JOINTS, 3), world frame, and their errors
    on_floor: bool = False


def newcomer_in_view(detection: Detection, height: float, floor: bool) -> Newcomer:
    """Before a lone camera. Their distance comes from depth, from `height`, or else from the `floor` at z = 0."""
    best, scale = detection.rivals[0], height / TYPICAL_HEIGHT or 1.0
    lowest = int(best.points[:, 2].argmin())
    standing = -best.origin[2] / min(best.points[lowest, 2] - best.origin[2] - SOLE, -1e-6)
    plausible = FLOOR_SCALE_RANGE[0] < standing / scale < FLOOR_SCALE_RANGE[1]
    on_floor = bool(floor and plausible and best.in_view[lowest] > 0.5 and not (height or detection.measured))
    distance = detection.scale if detection.measured else standing if on_floor else scale
    poses = [(vote.origin + distance * (vote.points - vote.origin), vote.deviations.mean(1))
             for vote in detection.rivals[:MOST_POSES] if vote.weight > 0.15 * best.weight or not detection.presence]
    return Newcomer([detection], height or distance * TYPICAL_HEIGHT, poses, on_floor)


def newcomers_in_rig(detections: Sequence[Detection]) -> list[Newcomer]:
    """Everybody whom at least two cameras see."""
    newcomers: list[Newcomer] = []
    while True:
        pairs = [pair for pair in itertools.combinations(detections, 2) if pair[0].view != pair[1].view]
        places = [place for pair in pairs for place in [_meeting(pair)] if all(_miss(one, place) < 1 for one in pair)]
        if not places:
            return newcomers
        place = max(places, key=lambda place: sum(max(2 - _miss(one, place) ** 2, 0) for one in detections))
        nearest_last = sorted(detections, key=lambda one: -_miss(one, place))
        seeing = list({one.view: one for one in nearest_last if _miss(one, place) < 1}.values())
        newcomers.append(_fused(seeing))
        detections = [one for one in detections if not any(one is used for used in seeing)]


def _scale(detection: Detection, place: Array) -> float:
    return float((place - detection.rivals[0].origin) @ detection.offset / (detection.offset @ detection.offset))


def _miss(detection: Detection, place: Array) -> float:
    """How far a chest at `place` is from the detected one; below 1, they may be the same."""
    scale = _scale(detection, place)
    gap = np.linalg.norm(detection.rivals[0].origin + scale * detection.offset - place) / SAME_PERSON
    return float(gap) if SCALE_RANGE[0] < scale < SCALE_RANGE[1] else np.inf


def _meeting(detections: Sequence[Detection]) -> Array:
    return intersect_rays(np.array([one.rivals[0].origin for one in detections]),
                          np.array([one.offset / np.linalg.norm(one.offset) for one in detections]))[0]


def _fused(detections: list[Detection]) -> Newcomer:
    """Each rival, corrected by the rival of every other view that agrees with it best."""
    place = _meeting(detections)
    scales = [_scale(one, place) for one in detections]
    rows = [(one.view, scale * (vote.points - vote.origin)[order], vote.origin, vote.deviations[order],
             vote.weight * share)
            for one, scale in zip(detections, scales, strict=True) for vote in one.rivals
            for order, share in ((slice(None), 1.0), (MIRROR_JOINTS, EXCHANGED if one.presence else 0.5))]
    views, offsets, origins, deviations, weights = map(np.array, zip(*rows, strict=True))
    points, sights = origins[:, None] + offsets, offsets / np.linalg.norm(offsets, axis=2, keepdims=True)
    along = sights[..., None] * sights[..., None, :]
    precisions = (np.eye(3) - along) / deviations[..., :1, None] ** 2 + along / (2 * deviations[..., 1:, None]) ** 2
    members = [np.flatnonzero(views == one.view) for one in detections]
    ranked: dict[tuple[int, ...], tuple[float, Array, Array]] = {}
    for estimate in points[::2]:
        for _ in range(2):
            gaps = points - estimate
            misses = np.einsum("hji,hjik,hjk->hj", gaps, precisions, gaps) / 9
            costs = 2 * np.log1p(misses).sum(1) - np.log(weights + 1e-9)
            chosen = [view[costs[view].argmin()] for view in members]
            weighted = precisions[chosen] / (1 + misses[chosen])[..., None, None]
            estimate = np.linalg.solve(weighted.sum(0), (weighted @ points[chosen, ..., None]).sum(0))[..., 0]
        ranked[tuple(chosen)] = costs[chosen].sum(), estimate, np.sqrt(3 / np.einsum("hjii->j", weighted))
    best = sorted(ranked.values(), key=lambda entry: entry[0])[:MOST_POSES]
    poses = [(joints, errors) for cost, joints, errors in best if cost < best[0][0] + BEAM]
    return Newcomer(detections, float(np.median(scales)) * TYPICAL_HEIGHT, poses)
