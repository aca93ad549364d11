"""Training the local round: patches around each point of poses that are wrong as a first round's would be."""

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.voting.boosting import calibrated
from kde_tracker.voting.descriptors import FINE_DESCRIPTORS
from kde_tracker.voting.patches import Patches, Pyramid
from kde_tracker.voting.projection import learn_projection
from kde_tracker.voting.sites import (
    LIMBED,
    RIGID,
    LocalRound,
    Sites,
    as_complex,
    as_points,
    matching_differences,
    relative_targets,
    site_database,
)

MOST_SITES = 120
NUDGES = 2  # copies of each image of a limbed object, moved by a fraction of a pixel
PATCH_BUDGET, MOST_COPIES = 360_000, 20
STIFF = 0.2  # shapes that lie within so many spreads of their mean, once turned, are one object at several angles
SYMMETRIC = 0.06  # likewise, between the mean shape and its mirror image


def mean_shape(shapes: Array) -> tuple[Array, float]:
    """The Procrustes mean of complex `shapes`, (n, points), turned as most are, and their typical distance from it."""
    mean = np.linalg.eigh(shapes.T @ shapes.conj())[1][:, -1] * shapes.shape[1] ** 0.5
    turns = shapes @ mean.conj() / shapes.shape[1]
    return mean * np.exp(1j * np.angle(turns.sum())), float(np.sqrt(max(1 - np.median(np.abs(turns)) ** 2, 0)))


def shapes_of(poses: Array) -> Array:
    """Each pose's image points as complex numbers, centred and of unit spread."""
    points = as_complex(poses)
    return (points - points.mean(axis=1, keepdims=True)) / (points.std(axis=1, keepdims=True) + 1e-12)


def is_rigid(poses: Array) -> bool:
    """Whether the poses have much the same shape, as faces do and limbed bodies do not."""
    return poses.shape[2] == 2 and mean_shape(shapes_of(poses))[1] < STIFF


def mirror_order(shape: Array) -> Array | None:
    """Which point each one of a complex `shape` becomes in a mirror, if the shape is symmetric left to right."""
    from scipy.optimize import linear_sum_assignment

    order = linear_sum_assignment(np.abs(shape[:, None] + shape.conj()) ** 2)[1]
    twin = -shape[order].conj()
    turn = np.vdot(twin, shape) / len(shape)
    same = np.abs(shape - twin * turn).mean() < SYMMETRIC and abs(np.angle(turn)) < 0.3
    return order if same and (order[order] == np.arange(len(shape))).all() else None


class LocalExamples:
    """Gathers patches image by image, then files them."""

    def __init__(self, poses: Array, descriptor: str, mirror: bool, rng: np.random.Generator) -> None:
        self._poses, self._describe, self._rng = as_complex(poses), FINE_DESCRIPTORS[descriptor], rng
        self._depths = poses[:, :, 2:]
        self._shapes, rigid = shapes_of(poses), is_rigid(poses)
        template = mean_shape(self._shapes)[0]
        self._mirror = mirror_order(template) if mirror and rigid else None
        self._recipe = RIGID if rigid else LIMBED
        anchors, sizes = (grid.ravel() for grid in np.meshgrid(np.arange(len(template)), self._recipe.sizes))
        chosen = np.unique(np.linspace(0, len(sizes) - 1, MOST_SITES).round().astype(int))
        self._sites = Sites(anchors[chosen], sizes[chosen], as_points(template * rigid))
        self._copies = min(PATCH_BUDGET / len(chosen) / len(poses), MOST_COPIES)
        self._rows: list[tuple[Array, Array, Array, Array]] = []
        self.sources: list[int] = []  # the image behind each example

    def add(self, pyramid: Pyramid, number: int, origin: Array) -> None:
        """Take examples from the image of pose `number`, whose points are measured from the pixel `origin`."""
        own = self._poses[number] + complex(*origin)
        views = [(self._sites.view(pyramid), own, self._depths[number])]
        for nudge in self._rng.uniform(-0.5, 0.5, (NUDGES if self._recipe is LIMBED else 0, 2)):
            moved = cv2.warpAffine(pyramid.level(0)[0], np.column_stack([np.eye(2), nudge]), pyramid.size.tolist(),
                                   borderMode=cv2.BORDER_REPLICATE)
            views.append((self._sites.view(Pyramid(moved)), own + complex(*nudge), self._depths[number]))
        if self._mirror is not None:
            views.append((Pyramid(pyramid.level(0)[0][:, ::-1]),
                          (pyramid.size[0] - 1 - own.conj())[self._mirror],
                          self._depths[number, self._mirror]))
        for copy in range(int(number * self._copies), int((number + 1) * self._copies)):
            view, points, depths = views[copy % len(views)]
            patches = self._sites.patches(as_points(self._jittered(points)))
            upright = np.exp(-1j * patches.angle)
            self._rows.append((self._describe(view, patches).astype(np.float16),
                               as_points(as_complex(patches.centres) * upright), patches.sizes,
                               np.hstack([as_points(points * upright), depths])))
            self.sources.append(number)

    def _jittered(self, points: Array) -> Array:
        """Moved, turned, scaled, and bent toward another example's shape."""
        centre, size = points.mean(), points.std()
        amount = np.exp(self._rng.uniform(*np.log(self._recipe.jitters)))
        shape, other = (points - centre) / size, self._shapes[self._rng.integers(len(self._shapes))]
        bend = other * np.vdot(other, shape) / len(shape) - shape
        shape = shape + bend * self._rng.uniform() * min(1, 1.6 * amount / (bend.std() + 1e-9))
        noise = amount * as_complex(self._rng.normal(size=(len(shape) + 2, 2)))
        return centre + size * (shape * (1 + 0.6 * noise[0]) + 0.7 * noise[1] + 0.3 * noise[2:])

    def finish(self) -> LocalRound:
        *per_site, stacked = zip(*self._rows, strict=True)
        descriptors, centres, sizes = (np.stack(part, axis=1) for part in per_site)
        poses, sources = np.array(stacked, np.float32), np.array(self.sources)
        mapping, projections = self._recipe.mapping, []
        for site, described in enumerate(descriptors):
            targets = relative_targets(poses, Patches(centres[site], sizes[site]), mapping)
            differences = matching_differences(described, targets, sources, self._rng)
            projections.append(learn_projection(described, 32, differences))
        database = site_database(descriptors, centres, sizes, poses, mapping, projections)
        return LocalRound(self._sites, calibrated(database, sources, self._recipe.sharpness))
