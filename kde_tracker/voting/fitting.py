"""Fitting a voter to images and their poses (section 3.1)."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.voting.boosting import boost, gated, hold_trials
from kde_tracker.voting.database import PatchDatabase
from kde_tracker.voting.local_fitting import LocalExamples, is_rigid
from kde_tracker.voting.mappings import PoseMapping
from kde_tracker.voting.patches import SCALE_STEP, Patches, Pyramid, join_patches
from kde_tracker.voting.projection import learn_projection
from kde_tracker.voting.sites import matching_differences, relative_targets, spread
from kde_tracker.voting.voter import Detector, PatchVoter, pyramid_of
from kde_tracker.voting.voter_settings import VoterSettings

log = logging.getLogger(__name__)

MOST_IMAGES, MOST_COLUMNS = 200_000, 1000
PATCH_BUDGET = 450_000  # of the first round; larger sets of images give fewer patches each
CODE_LENGTH = 32
POINTS = {"image": 120, "space": 500, "identity": 80}
NEIGHBOURS = {"image": 3, "space": 6, "identity": 10}
REACH = 0.6  # in spreads: patches further than this from every point are taken for background
MOST_LEVELS = 40  # a column with at most so many values, each common, is taken to be a grid


class Training(NamedTuple):
    """A voter with all its patches, and the image behind each example of its databases, which boosting needs."""

    voter: PatchVoter
    sources: Array
    local_sources: Array

    def reduced(self, choose: Callable[[PatchDatabase, Array], PatchDatabase]) -> PatchVoter:
        """The voter with each database replaced by `choose(database, sources)`."""
        local = self.voter.local
        return replace(self.voter, database=choose(self.voter.database, self.sources),
                       local=local and local._replace(database=choose(local.database, self.local_sources)))


def point_columns(columns: Sequence[str]) -> list[str]:
    """Those of `columns` that are image points, in the order x0, y0, x1, y1..."""
    points = [(int(found[2]), found[1].lower(), name) for name in columns
              if (found := re.fullmatch(r"([xyXY])(\d{1,6})", name))]
    for number, axis, name in points:
        if sum(other[0] == number for other in points) != 2:
            raise InputError(f"column '{name}' needs exactly one partner, '{'y' if axis == 'x' else 'x'}{number}'")
    return [name for _, _, name in sorted(points)]


def fit_voter(images: Sequence[Array], poses: Array, settings: VoterSettings | None = None,
              columns: Sequence[str] | None = None) -> PatchVoter:
    """Fit a voter to grey or BGR `images`, each read once, and their `poses`.

    `poses` is (images, points, 2) for image points, (images, points, 3) for 3-D points, or (images, columns).
    """
    settings = settings or VoterSettings()
    training = train(images, poses, settings, columns)
    if settings.keep == 1:
        return training.voter
    return training.reduced(lambda database, sources: boost(database, settings.keep, sources))


def train(images: Sequence[Array], poses: Array, settings: VoterSettings,
          columns: Sequence[str] | None = None) -> Training:
    """`fit_voter`, short of the boosting."""
    kind, poses, columns = _checked(len(images), np.asarray(poses, float), settings, columns)
    rng, detector = np.random.default_rng(0), _detector(images, poses, kind, settings)
    units = _units(poses) if kind == "identity" else np.ones((poses.shape[1], 1))
    mapping = PoseMapping(kind, 0.05, 0.15, settings.pixel_size if kind == "space" else 1.0)
    local = None
    if kind != "identity" and settings.local and spread(poses).min() > 2 * mapping.pixel_size:
        local = LocalExamples(poses / mapping.pixel_size, detector.descriptor, settings.mirror, rng)
    found, described, clutter = [], [], []
    for number, pose in enumerate(poses):
        pyramid = pyramid_of(images[number])
        patches, rest = _training_patches(pyramid, pose, detector, mapping, rng, max(PATCH_BUDGET // len(poses), 5))
        described.append(detector.describe(pyramid, patches).astype(np.float16))
        clutter.append(detector.describe(pyramid, rest).astype(np.float16))
        found.append(patches._replace(centres=patches.centres - mapping.origin(pyramid.size)))
        if local:
            local.add(pyramid, number, mapping.origin(pyramid.size))
    examples = np.repeat(np.arange(len(poses)), [len(patches.sizes) for patches in found])
    if not len(examples):
        raise InputError("no image has a corner near its pose; check that the images are not blank, and that points "
                         "are in pixels from the top left")
    database = _database(np.concatenate(described), join_patches(found), examples, poses / units, mapping, rng)
    if kind != "identity":
        database = gated(database, np.concatenate(clutter))
    voter = PatchVoter(tuple(columns), detector, database, settings.neighbours or NEIGHBOURS[kind],
                       local.finish() if local else None, units, _levels(poses, kind))
    return Training(voter, np.arange(len(poses)), np.array(local.sources if local else []))


def _checked(count: int, poses: Array, settings: VoterSettings,
             columns: Sequence[str] | None) -> tuple[str, Array, Sequence[str]]:
    """The kind of mapping, the poses as (images, points, coordinates), and the columns' names."""
    if not 2 <= count <= MOST_IMAGES:
        raise InputError(f"a voter needs 2 to {MOST_IMAGES} images, not {count}")
    if poses.ndim not in (2, 3) or len(poses) != count or not 0 < poses[0].size <= MOST_COLUMNS:
        raise InputError(f"the poses are {poses.shape}; give one for each of the {count} images, of 1 to "
                         f"{MOST_COLUMNS} numbers")
    if not (np.abs(poses) < 1e9).all():
        raise InputError("a pose has a value that is not a number below 1e9; leave that image out")
    if columns is None:
        columns = ([f"{axis}{point}" for point in range(poses.shape[1]) for axis in "xyz"[:poses.shape[2]]]
                   if poses.ndim == 3 else [f"value{number}" for number in range(poses.shape[1])])
    kind = settings.mapping
    if kind == "auto":
        pairs = [f"{axis}{name[1:]}".lower() for name in columns[::2] for axis in "xy"]
        are_points = pairs == [name.lower() for name in columns] and all(name[1:].isdigit() for name in columns)
        kind = "image" if are_points else "identity"
    coordinates = {"image": 2, "space": 3, "identity": 1}[kind]
    if len(columns) != poses[0].size or len(columns) % coordinates:
        raise InputError(f"{len(columns)} columns for {poses[0].size} numbers do not suit the {kind} mapping; name "
                         f"{coordinates} for each point")
    if kind == "space" and not settings.pixel_size:
        raise InputError("the space mapping needs pixel_size: the object's distance over the focal length in pixels")
    return kind, poses.reshape(count, -1, coordinates), columns


def _detector(images: Sequence[Array], poses: Array, kind: str, settings: VoterSettings) -> Detector:
    image_size = np.median([pyramid_of(images[i]).size for i in range(0, len(poses), -(-len(poses) // 9))], axis=0)
    size = 0.35 * image_size.min()
    if kind != "identity" and poses.shape[1] > 1:
        extent = np.median(spread(poses)) / (settings.pixel_size if kind == "space" else 1)
        if extent < 1:
            raise InputError(f"the points lie {extent:.2g} pixels from their middle; give image points in pixels, not "
                             "as fractions of the image, and check pixel_size for 3-D points")
        size = min((1.6 if is_rigid(poses) else 0.8) * extent, image_size.max())  # limbs leave much background
    sizes = (settings.patch_size or size) * SCALE_STEP ** (np.arange(settings.scales) - (settings.scales - 1) / 2)
    return Detector(settings.descriptor, sizes, settings.points or POINTS[kind], image_size)


def _training_patches(pyramid: Pyramid, pose: Array, detector: Detector, mapping: PoseMapping,
                      rng: np.random.Generator, most: int) -> tuple[Patches, Patches]:
    """At most `most` patches on the object, and a sample of those that lie off it."""
    patches = detector.patches(pyramid, mapping.kind, training=True)
    patches = patches.take(rng.permutation(len(patches.sizes)))
    near = np.ones(len(patches.sizes), bool)
    if mapping.kind != "identity":
        pixels = mapping.to_pixels(pose[:, :2], pyramid.size)
        gaps = np.linalg.norm(patches.centres[:, None] - pixels, axis=2).min(axis=1)
        near = gaps < max(REACH * spread(pixels), 0.3 * np.median(detector.sizes))
    return patches.take(np.flatnonzero(near)[:most]), patches.take(np.flatnonzero(~near)[:most // 4])


def _database(descriptors: Array, patches: Patches, examples: Array, poses: Array, mapping: PoseMapping,
              rng: np.random.Generator) -> PatchDatabase:
    """File the patches under a projection learned from pairs of them that should vote alike."""
    poses = poses.astype(np.float32)
    if mapping.kind != "identity":
        some = np.sort(rng.permutation(len(examples))[:100_000])
        seen = Patches(patches.centres[some] * mapping.pixel_size, patches.sizes[some] * mapping.pixel_size)
        targets = relative_targets(poses[examples[some]], seen, mapping)
        differences = matching_differences(descriptors[some], targets, examples[some], rng)
        return PatchDatabase.build(descriptors, patches, examples, poses, mapping,
                                   learn_projection(descriptors[some], CODE_LENGTH, differences))
    # Where a patch lies on the object is unknown, so its partner is the look-alike that has the nearest pose.
    plain = PatchDatabase.build(descriptors, patches, examples, poses, replace(mapping, floor=1.0))
    queries = rng.permutation(len(examples))[:30_000]
    trials = hold_trials(plain, np.arange(len(poses)), queries, 32)
    best = trials.misses.min(axis=1)
    paired = np.isfinite(best) & (best <= np.median(best))
    partners = trials.rows[np.arange(len(queries)), trials.misses.argmin(axis=1)]
    differences = descriptors[queries[paired]].astype(np.float32) - descriptors[partners[paired]]
    misses = trials.misses[:, :6][np.isfinite(trials.misses[:, :6]) & (trials.misses[:, :6] > 1e-9)]
    floor = 0.6 * np.sqrt(np.quantile(misses, 0.25)) if len(misses) else 0.1  # Sigma, from the training errors
    return PatchDatabase.build(descriptors, patches, examples, poses, replace(mapping, floor=float(floor)),
                               learn_projection(descriptors, 2 * CODE_LENGTH, differences))


def _units(poses: Array) -> Array:
    """Each column's deviation, but no less than a tenth of the mean one, so that mere noise is not magnified."""
    deviations = poses.std(axis=0)
    return np.maximum(deviations, 0.1 * deviations.mean() + 1e-9)


def _levels(poses: Array, kind: str) -> Array:
    columns = poses.reshape(len(poses), -1).T
    levels = np.full((len(columns), MOST_LEVELS), np.nan)
    for row, values in zip(levels, map(np.unique, columns), strict=True):
        if kind == "identity" and len(values) <= min(MOST_LEVELS, len(poses) / 5):
            row[:len(values)] = values
    return levels
