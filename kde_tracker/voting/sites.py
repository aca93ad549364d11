"""A local round of votes: patches at fixed sites on a pose that an earlier round found.

The first round must match a patch against every part of the object at every scale. Once the place and the scale are
roughly known, each patch need meet only the reference patches of its own site, under that site's own projection.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.density.modes import Mode, find_modes
from kde_tracker.voting.database import PatchDatabase, Votes
from kde_tracker.voting.descriptors import Descriptor
from kde_tracker.voting.index import cluster, nearest
from kde_tracker.voting.interpolation import mixed_supports
from kde_tracker.voting.mappings import PoseMapping
from kde_tracker.voting.patches import Patches, Pyramid, SmoothPyramid
from kde_tracker.voting.projection import Projection

NEIGHBOURS, PROBES = 8, 2  # of a rough step
SETTLED = 0.04  # the mean move of the points, in spreads, after which the fine steps follow
STILL = 0.015  # the largest move of a point, in spreads, at which they end
AGREED = 0.4  # they also end if the mode has less than this share of the votes: clutter then sets the error
MOST_PAIRS = 12_000  # of matching patches from which one projection is learned


class Recipe(NamedTuple):
    """How a local round is made and run for one kind of object. Lengths are in spreads."""

    sizes: tuple[float, ...]  # of the patches on each point
    jitters: tuple[float, float]  # the least and the most by which a training pose is wrong
    mapping: PoseMapping
    sharpness: float  # see `boosting.calibrated`
    neighbours: int  # of a fine step
    probes: int
    ridge: float  # of its interpolation
    rough_steps: int  # the most after the first
    fine_steps: int  # the most


RIGID = Recipe((0.35, 0.7, 1.5), (0.015, 0.08), PoseMapping("image", 0.04, 0.3), 0.5, 28, 4, 0.03, 3, 1)
# Only a wider view tells the depths and the hidden points of an object with limbs.
LIMBED = Recipe((0.7, 1.5, 3.0), (0.002, 0.08), PoseMapping("flat", 0.02, 0.1), 0.15, 56, 6, 0.0004, 1, 12)


def as_complex(points: Array) -> Array:
    """x + iy, for which a product is a turn and a scaling."""
    return points[..., 0] + 1j * points[..., 1]


def as_points(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], axis=-1)


def spread(poses: Array) -> Array:
    """The root-mean-square distance of each pose's image points from their centroid: our measure of its size."""
    points, count = poses[..., :2], poses.shape[-2]
    centred = points - points.sum(axis=-2, keepdims=True) / count
    return np.sqrt((centred * centred).sum(axis=(-2, -1)) / count)


def mean_distance(pose: Array, other: Array) -> float:
    return float(np.linalg.norm(pose - other, axis=1).mean())


class Sites(NamedTuple):
    """Where a local round puts its patches. Lengths are in spreads of the pose."""

    anchors: Array  # (sites,): the point of the pose on which each lies
    sizes: Array  # (sites,)
    template: Array  # (points, 2): the centred mean shape by which a rigid object's turn is measured; else zeros

    @property
    def recipe(self) -> Recipe:
        return RIGID if self.template.any() else LIMBED

    def view(self, pyramid: Pyramid) -> Pyramid:
        """The pyramid from which the patches are cut. Limbs are interpolated so finely that aliasing would show."""
        return pyramid if self.recipe is RIGID else SmoothPyramid(pyramid.level(0)[0])

    def patches(self, pose: Array) -> Patches:
        turn = np.vdot(as_complex(self.template), as_complex(pose - pose.mean(axis=0)))
        return Patches(pose[self.anchors, :2], self.sizes * max(spread(pose), 1.0),
                       float(np.angle(turn)) if self.template.any() else 0.0)


class LocalRound(NamedTuple):
    sites: Sites
    database: PatchDatabase

    def step(self, pyramid: Pyramid, pose: Array, describe: Descriptor) -> tuple[Array, float]:
        """A better pose near `pose`, and how like the references its patches are, from 0 to 1."""
        votes, modes, _ = self._poll(pyramid, pose, describe, NEIGHBOURS, PROBES)
        if not modes:
            return pose, 0.0
        quartile = np.sort(votes.squares)[len(votes.squares) // 4]
        return modes[0].position, modes[0].weight * math.exp(-2 * quartile / self.database.tolerance)

    def finish(self, pyramid: Pyramid, pose: Array, describe: Descriptor, moved: float) -> Array:
        """Step on from `pose`, whose points have just `moved` by so many pixels, until they settle.

        The fine steps at the end call on more neighbours, and interpolate between them.
        """
        recipe = self.sites.recipe
        for _ in range(recipe.rough_steps):
            if moved < SETTLED * spread(pose):
                break
            before, pose = pose, self.step(pyramid, pose, describe)[0]
            moved = mean_distance(pose, before)
        for _ in range(recipe.fine_steps):
            votes, modes, descriptors = self._poll(pyramid, pose, describe, recipe.neighbours, recipe.probes)
            if not modes:
                break
            codes = self.database.projection.encode(descriptors, np.arange(len(descriptors)))
            before, pose = pose, self._interpolated(votes, modes[0], codes)
            if modes[0].weight < AGREED or np.linalg.norm(pose - before, axis=1).max() < STILL * spread(pose):
                break
        return pose

    def _poll(self, pyramid: Pyramid, pose: Array, describe: Descriptor, neighbours: int,
              probes: int) -> tuple[Votes, list[Mode], Array]:
        """The votes of the patches on `pose`, their mode if there is one, and the patches' descriptors."""
        patches = self.sites.patches(pose)
        descriptors = describe(pyramid, patches)
        votes = self.database.vote_by_margin(descriptors, patches, neighbours, np.arange(len(descriptors)), probes)
        return votes, find_modes(votes.kernels, 1, 4), descriptors

    def _interpolated(self, votes: Votes, mode: Mode, codes: Array) -> Array:
        """The mode again, with each patch's votes mixed so that their codes add up to its own.

        A plain mean of neighbours lags toward where they are many. This removes that bias to first order.
        """
        gaps = self.database.codes.take(votes.references, axis=0) - codes.take(votes.voters, axis=0).astype(float)
        bounds = np.searchsorted(votes.voters, np.arange(len(codes) + 1))
        mixes = mixed_supports(gaps, mode.support, bounds, self.sites.recipe.ridge)
        pulls, centres = votes.kernels.precisions * mixes, votes.kernels.centres
        pose = (centres @ pulls[..., None])[..., 0] / pulls.sum(axis=1, keepdims=True)
        pose[:, 2:] = centres[:, 2:] @ mixes / mixes.sum()  # a patch near a point is no surer of its depth
        return pose.astype(float)

    def arrays(self, prefix: str) -> dict[str, Any]:
        sites = {f"{prefix}site_{name}": value for name, value in self.sites._asdict().items()}
        return sites | self.database.arrays(prefix)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "LocalRound":
        return cls(Sites(*(arrays[f"{prefix}site_{name}"] for name in Sites._fields)),
                   PatchDatabase.from_arrays(arrays, prefix))


def matching_differences(descriptors: Array, targets: Array, sources: Array, rng: np.random.Generator,
                         queries: Array | None = None) -> Array:
    """Differences between descriptors whose `targets`, (n, any), are nearest, and whose source images differ.

    `queries`, if given, are the first descriptors again as a query might show them, and stand first in each pair.
    """
    queries = descriptors if queries is None else queries
    chosen = rng.permutation(len(queries))[:MOST_PAIRS]
    candidates = nearest(targets, targets[chosen], 12)[1]
    foreign = sources[candidates] != sources[chosen, None]
    partners = candidates[np.arange(len(chosen)), foreign.argmax(axis=1)]
    return (queries[chosen].astype(np.float32) - descriptors[partners])[foreign.any(axis=1)]


def relative_targets(poses: Array, patches: Patches, mapping: PoseMapping, length: int = 16) -> Array:
    """Each patch's relative pose (eq. 1) as `length` numbers in which points count as eq. 5 makes them count."""
    relative = poses / patches.sizes[:, None, None].astype(np.float32)
    relative[..., :2] -= (patches.centres / patches.sizes[:, None])[:, None]
    relative[..., 2:] -= poses[..., 2:].mean(axis=0) / patches.sizes[:, None, None]
    squares = np.square(relative[..., :2]).sum(axis=2).mean(axis=0)
    weighted = (relative / np.sqrt(mapping.floor**2 + mapping.growth**2 * squares)[:, None]).reshape(len(poses), -1)
    weighted -= weighted.mean(axis=0)
    return weighted @ np.linalg.eigh(weighted.T @ weighted)[1][:, -length:]


def site_database(descriptors: Array, centres: Array, sizes: Array, poses: Array, mapping: PoseMapping,
                  projections: list[Projection]) -> PatchDatabase:
    """File one patch per site and example. The first three arrays are (sites, examples, ...)."""
    codes = np.concatenate([one.encode(described) for one, described in zip(projections, descriptors, strict=True)])
    sites, examples = np.indices(sizes.shape).reshape(2, -1)
    return PatchDatabase(mapping, Projection(*map(np.array, zip(*projections, strict=True))), poses, examples,
                         Patches(centres.reshape(-1, 2), sizes.ravel()), codes, *cluster(codes, sites, len(sizes)),
                         np.ones(len(codes), np.float32))
