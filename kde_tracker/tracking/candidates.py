"""From each view's hypotheses to people: places in the room, each with rival sets of joint centres."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_JOINTS, TYPICAL_HEIGHT
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import intersect_rays
from kde_tracker.voting.hypothesis import Hypothesis

TRUNK = [JOINT_NAMES.index(name) for name in ("pelvis", "chest", "neck")]
SAME_PERSON = 0.3  # metres between a trunk and a ray that sees it
SCALE_RANGE = (0.55, 1.45)  # of a person's size against the typical one
FLOOR_SCALE_RANGE = (0.68, 1.27)  # within which one camera believes that the feet are on the floor
JOINT_ERROR = 0.12  # metres by which a voted joint is expected to miss across the line of sight
DEPTH_WEIGHT = 0.15  # of a voted depth, against a line of sight
AGREED = 3  # candidates on which the views agree, that come before each view's own best
SOLE = 0.03  # metres below the lowest joint


class Candidate(NamedTuple):
    points: Array  # (N_JOINTS, 3), metres, world frame
    height: float  # metres
    weight: float = 1.0  # its share of the votes, against the person's best


class _Ray(NamedTuple):
    """A hypothesis in the world frame."""

    camera: Camera
    offsets: Array  # (N_JOINTS, 3), from the camera, for a person of typical height
    trunk: Array  # (3,), the mean of the trunk's offsets
    weight: float

    def scale_at(self, place: Array) -> float:
        return float((place - self.camera.centre) @ self.trunk / (self.trunk @ self.trunk))

    def sees(self, place: Array) -> bool:
        scale = self.scale_at(place)
        return bool(SCALE_RANGE[0] < scale < SCALE_RANGE[1]
                    and np.linalg.norm(self.camera.centre + scale * self.trunk - place) < SAME_PERSON)

    def beside(self, other: "_Ray") -> bool:
        """Whether this points at the same person as another of its camera, whatever size it takes them for."""
        nearer = min(np.linalg.norm(self.trunk), np.linalg.norm(other.trunk))
        directions = [ray.trunk / np.linalg.norm(ray.trunk) for ray in (self, other)]
        return bool(nearer * np.linalg.norm(directions[0] - directions[1]) < SAME_PERSON)


def _rays(camera: Camera, hypotheses: Sequence[Hypothesis]) -> list[_Ray]:
    rays = []
    for hypothesis in hypotheses:
        trunk = hypothesis.pixels[TRUNK].mean(0)
        if (np.isfinite(hypothesis.pixels).all() and (hypothesis.points[:, 2] > 0).all()
                and (trunk > 0).all() and (trunk < camera.size).all()):
            offsets = camera.rays(hypothesis.pixels) * hypothesis.points[:, 2:] @ camera.rotation
            rays.append(_Ray(camera, offsets, offsets[TRUNK].mean(0), hypothesis.weight))
    return sorted(rays, key=lambda ray: -ray.weight)


def people_in_rig(hypotheses: Mapping[Camera, Sequence[Hypothesis]]) -> list[list[Candidate]]:
    """The rivals, best first, of each person whom at least two cameras see."""
    rays = [ray for camera, found in hypotheses.items() for ray in _rays(camera, found)]
    people: list[list[Candidate]] = []
    while True:
        distinct = [group[0] for group in _bundles(rays)]
        pairs = [pair for pair in itertools.combinations(distinct, 2) if pair[0].camera is not pair[1].camera]
        places = [place for pair in pairs for place in [_meeting(pair)] if all(ray.sees(place) for ray in pair)]
        if not places:
            return people
        place = max(places, key=lambda place: sum(1 + ray.weight for ray in distinct if ray.sees(place)))
        seeing = [ray.sees(place) for ray in rays]
        people.append(_fused(list(itertools.compress(rays, seeing))))
        rays = [ray for ray, used in zip(rays, seeing, strict=True) if not used]


def people_in_view(camera: Camera, hypotheses: Sequence[Hypothesis], height: float, floor: bool
                   ) -> list[list[Candidate]]:
    """The rivals of each person in a lone camera. Their distance comes from `height`, or else from the `floor`."""
    people = []
    for group in _bundles(_rays(camera, hypotheses)):
        scale = height / TYPICAL_HEIGHT or 1.0
        if floor and not height:
            standing = -camera.centre[2] / min(np.median([ray.offsets[:, 2].min() - SOLE for ray in group]), -1e-6)
            scale = standing if FLOOR_SCALE_RANGE[0] < standing < FLOOR_SCALE_RANGE[1] else scale
        people.append([Candidate(camera.centre + scale * ray.offsets, scale * TYPICAL_HEIGHT,
                                 ray.weight / max(group[0].weight, 1e-9)) for ray in group])
    return people


def _bundles(rays: Sequence[_Ray]) -> list[list[_Ray]]:
    """The rays grouped by camera and by the person they point at."""
    groups: list[list[_Ray]] = []
    for ray in rays:
        home = next((group for group in groups if group[0].camera is ray.camera
                     and ray.beside(group[0])), None)
        if home is None:
            groups.append([ray])
        else:
            home.append(ray)
    return groups


def _meeting(rays: Sequence[_Ray]) -> Array:
    return intersect_rays(np.array([ray.camera.centre for ray in rays]),
                          np.array([ray.trunk / np.linalg.norm(ray.trunk) for ray in rays]))[0]


def _fused(rays: Sequence[_Ray]) -> list[Candidate]:
    """Each hypothesis, corrected by the hypothesis of every other view that agrees with it best."""
    place = _meeting(rays)
    scales = np.array([ray.scale_at(place) for ray in rays])
    points = np.array([ray.camera.centre + scale * ray.offsets for ray, scale in zip(rays, scales, strict=True)])
    sights = np.array([ray.offsets / np.linalg.norm(ray.offsets, axis=1, keepdims=True) for ray in rays])
    cameras = np.tile([id(ray.camera) for ray in rays], 2)
    # Silhouettes leave left and right open, so each hypothesis also stands with its sides exchanged.
    points, sights = (np.concatenate([values, values[:, MIRROR_JOINTS]]) for values in (points, sights))
    exchanged = np.arange(len(points)) >= len(rays)
    precisions = np.eye(3) - (1 - DEPTH_WEIGHT) * sights[..., None] * sights[..., None, :]
    views = [np.flatnonzero(cameras == camera) for camera in dict.fromkeys(cameras.tolist())]
    ranked: dict[tuple[int, ...], tuple[float, Array]] = {}
    for estimate in points[:len(rays)]:
        for _ in range(2):
            gaps = points - estimate
            misses = np.einsum("hji,hjik,hjk->hj", gaps, precisions, gaps) / JOINT_ERROR**2
            costs = np.log1p(misses).mean(1) + 0.1 * exchanged
            chosen = [view[costs[view].argmin()] for view in views]
            weighted = precisions[chosen] / (1 + misses[chosen])[..., None, None]
            estimate = np.linalg.solve(weighted.sum(0), (weighted @ points[chosen, ..., None]).sum(0))[..., 0]
        ranked[tuple(chosen)] = costs[chosen].sum(), estimate
    fused = [estimate for _, estimate in sorted(ranked.values(), key=lambda pair: pair[0])]
    alone = [points[view[0]] for view in views]  # in case the other views are all wrong
    return [Candidate(estimate, float(np.median(scales)) * TYPICAL_HEIGHT)
            for estimate in (*fused[:AGREED], *alone, *fused[AGREED:])]
