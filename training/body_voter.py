"""Make kde_tracker/models/voter.npz from generated silhouettes: `python -m training.body_voter`."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from kde_tracker.archive import MODELS, save_archive
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import TYPICAL_HEIGHT
from kde_tracker.voting import body
from kde_tracker.voting.boosting import boost, calibrated
from kde_tracker.voting.database import PatchDatabase
from kde_tracker.voting.index import cluster
from kde_tracker.voting.mappings import PoseMapping
from kde_tracker.voting.patches import SCALE_STEP, Patches, Pyramid, join_patches
from kde_tracker.voting.places import Place
from kde_tracker.voting.projection import Projection, learn_projection
from kde_tracker.voting.sites import MOST_PAIRS, matching_differences, relative_targets, site_database
from training.silhouettes import (
    PIXELS_PER_METRE,
    Silhouette,
    clothed,
    clutter,
    damaged,
    random_poses,
    silhouettes,
    tumbling_poses,
)

PLACE_MAPPING = PoseMapping("image", floor=0.08, growth=0.12)
FIGURE_MAPPING = PoseMapping("image", floor=0.03, growth=0.15)
CODE_LENGTH = 32
KEPT_PLACES, KEPT_FIGURES = 0.2, 0.3  # shares of the patches that boosting keeps
STORED_SPREAD = 24  # figures are stored as whole numbers at this size, so in steps of about 2 cm
PLACE_ERROR = 0.05  # of the place that the second round is given, in spreads


def place_database(samples: Iterable[Silhouette], rng: np.random.Generator) -> PatchDatabase:
    """Corner patches that vote for a place, and patches of clutter, which draw such queries away and cast no vote."""
    clean, noisy, found, poses = [], [], [], []
    for sample, previous in _with_previous(samples):
        foreground = clothed(sample.labels, rng)
        pyramid = Pyramid(foreground)
        found.append(_corners(pyramid, rng))
        clean.append(body.describe(pyramid, found[-1], 0.0))
        noisy.append(body.describe(Pyramid(damaged(sample.labels, previous, rng)), found[-1], 0.0))
        poses.append(np.rint(Place.of(foreground).ends()))
    examples = np.repeat(np.arange(len(found)), [len(patches.sizes) for patches in found])
    descriptors, patches, places = np.concatenate(clean), join_patches(found), np.array(poses, np.float32)
    differences = matching_differences(descriptors, relative_targets(places[examples], patches, PLACE_MAPPING),
                                       examples, rng, np.concatenate(noisy))
    projection = learn_projection(descriptors, CODE_LENGTH, differences)
    people = boost(PatchDatabase.build(descriptors, patches, examples, places, PLACE_MAPPING, projection), KEPT_PLACES)
    empty = (Pyramid(clutter(rng)) for _ in range(len(people.codes) // 180))
    decoys = np.concatenate([body.describe(pyramid, _corners(pyramid, rng), 0.0) for pyramid in empty])
    return calibrated(people, np.arange(len(places)), 0.5).with_decoys(decoys)


def _with_previous(samples: Iterable[Silhouette]) -> Iterator[tuple[Silhouette, Array]]:
    return ((sample, previous.labels) for previous, sample in pairwise(samples))


def _corners(pyramid: Pyramid, rng: np.random.Generator) -> Patches:
    size = body.CORNER_SIZE * TYPICAL_HEIGHT * PIXELS_PER_METRE * SCALE_STEP ** rng.uniform(-1, 1)
    patches = body.corners(pyramid, np.array([size]))
    return Patches(np.rint(patches.centres), np.rint(patches.sizes))  # whole numbers pack well


def _figure_examples(samples: Iterable[Silhouette], rng: np.random.Generator,
                     damage: int) -> tuple[Array, list[Array], Array]:
    """Descriptors, (sites, examples, length); those of the first `damage` examples damaged; and the figures."""
    clean, figures = [], []
    noisy: list[Array] = []
    for sample, previous in _with_previous(samples):
        foreground = clothed(sample.labels, rng)
        place = Place.of(foreground)._replace(elevation=sample.elevation)
        clean.append(body.describe(Pyramid(foreground), place.patches(), place.elevation).astype(np.float16))
        if len(noisy) < damage:
            noisy.append(_describe_near(damaged(sample.labels, previous, rng), place, PLACE_ERROR, rng))
        figures.append((sample.figure - [place.centre.real, place.centre.imag, 0]) / place.spread)
    return np.stack(clean, axis=1), noisy, np.clip(np.rint(np.array(figures, np.float32) * STORED_SPREAD), -127, 127)


def _stored_sites(count: int) -> list[Array]:
    """The patches' centres and sizes, (sites, count, ...), which are the same for every stored figure."""
    return [np.repeat(values[:, None], count, axis=1) for values in Place(0, STORED_SPREAD).patches()[:2]]


def figure_database(samples: Iterable[Silhouette], rng: np.random.Generator) -> PatchDatabase:
    """Patches at the sites that vote for the joints."""
    descriptors, noisy, poses = _figure_examples(samples, rng, MOST_PAIRS)
    (centres, sizes), queries = _stored_sites(len(poses)), np.stack(noisy, axis=1)
    projections = []
    for site, described in enumerate(descriptors):
        targets = relative_targets(poses, Patches(centres[site], sizes[site]), FIGURE_MAPPING)
        differences = matching_differences(described, targets, np.arange(len(poses)), rng, queries[site])
        projections.append(learn_projection(described, CODE_LENGTH, differences))
    database = boost(site_database(descriptors, centres, sizes, poses, FIGURE_MAPPING, projections), KEPT_FIGURES)
    return calibrated(database, np.arange(len(database.poses)), 1.0)


def with_rare_figures(known: PatchDatabase, samples: Iterable[Silhouette], rng: np.random.Generator) -> PatchDatabase:
    """Add every patch of these samples. They are too few to shape the projections, or to be left to boosting."""
    descriptors, _, poses = _figure_examples(samples, rng, 0)
    rare = site_database(descriptors, *_stored_sites(len(poses)), poses, FIGURE_MAPPING,
                         [Projection(*one) for one in zip(*known.projection, strict=True)])
    codes = np.concatenate([known.codes, rare.codes])
    sites = np.concatenate([part.sites_of(np.arange(len(part.codes))) for part in (known, rare)])
    centroids, cells = cluster(codes, sites, len(descriptors))
    return replace(known, poses=np.concatenate([known.poses, poses]), codes=codes, centroids=centroids, cells=cells,
                   examples=np.append(known.examples, rare.examples + len(known.poses)),
                   patches=join_patches([known.patches, rare.patches]), gates=np.append(known.gates, rare.gates))


def _describe_near(foreground: Array, place: Place, error: float, rng: np.random.Generator) -> Array:
    across, down, growth = rng.normal(0, error, 3)
    tilt = rng.normal(0, 0.05 if rng.random() < 0.8 else 0.25)  # an uncalibrated camera is taken to be level
    moved = place._replace(centre=place.centre + complex(across / 2, down) * place.spread,
                           spread=place.spread * np.exp(0.7 * growth))
    return body.describe(Pyramid(foreground), moved.patches(), place.elevation + tilt)


def save(path: Path, places: PatchDatabase, figures: PatchDatabase) -> None:
    arrays = places.arrays("places_") | figures.arrays("figures_")
    arrays["figures_poses"] = figures.poses.astype(np.int8)
    save_archive(path, body.KIND, body.FORMAT_VERSION, arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=MODELS / "voter.npz")
    parser.add_argument("--silhouettes", type=int, default=72_000, help="How many to draw for the joints' votes.")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    figures = figure_database(silhouettes(random_poses(arguments.silhouettes, rng), rng), rng)
    places = place_database(silhouettes(random_poses(arguments.silhouettes // 8, rng), rng), rng)
    rng = np.random.default_rng(1)
    save(arguments.out, places,
         with_rare_figures(figures, silhouettes(tumbling_poses(arguments.silhouettes // 18, rng), rng), rng))


if __name__ == "__main__":
    main()
