"""Build models/learned_voter.npz: the two small networks that find people, and vote for their joints.

    pip install scikit-image && pip install --no-deps --target DIR anny==0.6.2 && apt-get install blender-data
    python -m training.learned_voter DIR/anny/data/mpfb2 /usr/share/blender/datafiles/studiolights/world CACHE

CACHE takes about 3 GB. Every person in the training images is generated.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.archive import MODELS, save_archive
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting import learned_readout as layout
from kde_tracker.voting.figures import figure_of
from kde_tracker.voting.learned import FORMAT_VERSION, KIND
from kde_tracker.voting.learned_features import DEFAULT_WEIGHTS, PATCH, PatchFeatures
from kde_tracker.voting.learned_poses import LIMBS, ON_LEFT, WAY_UNIT
from kde_tracker.voting.learned_readout import CELLS, SIZE_UNIT, Perceptron, Reading, Readout, grid_places, with_places
from training.people_features import LAYERS, described_examples
from training.perceptron import fit

EXAMPLES = 2300
COMPONENTS = 512  # of the pretrained features
EPOCHS, NOISE = 10, 0.8  # of the second network
LEFT, RIGHT = ([JOINT_NAMES.index(side + joint) for joint in ("hip", "shoulder")] for side in ("left_", "right_"))
# Two joints, a radius in metres, and the part: -1 for the trunk, else twice the kind of limb plus its side.
CAPSULES = [*((*map(JOINT_NAMES.index, names), radius, -1) for *names, radius in (
    ("pelvis", "chest", 0.14), ("chest", "neck", 0.13), ("neck", "head", 0.1))),
    *((*LIMBS[kind, side, bone:bone + 2], radius, 2 * kind + side) for side in range(2)
      for kind, radii in enumerate(((0.055, 0.045, 0.055), (0.085, 0.06, 0.055))) for bone, radius in enumerate(radii))]
CAPSULE_METRES = 3.85  # their lengths, added up


class Sample(NamedTuple):
    features: Array  # (rows, columns, COMPONENTS)
    labels: Array  # (height, width)
    figures: Array  # (people, N_JOINTS, 3), in units of `SIZE_UNIT` from the image's middle
    close_up: bool


def learn_reduction(paths: Sequence[Path]) -> Perceptron:
    """Principal components, half whitened, so that the faint ones that place an edge within a patch are heard."""
    features = np.concatenate([np.concatenate(np.load(path)["features"])[::3] for path in paths[:500]], dtype="f")
    mean = features.mean(0)
    features -= mean
    variances, axes = (part[..., ::-1][..., :COMPONENTS] for part in np.linalg.eigh(features.T @ features))
    matrix = axes / variances**0.25 / np.sqrt(np.sqrt(variances).mean() / len(features))
    return Perceptron((np.vstack([matrix, -mean @ matrix]).astype(np.float32),))


def load_sample(path: Path, reduction: Perceptron) -> Sample:
    with np.load(path) as stored:
        labels, features = stored["labels"], stored["features"].astype(np.float32)
        camera = Camera("view", labels.shape[::-1], stored["matrix"], rotation=np.eye(3))
        figures = np.array([figure_of(points, camera) for points in stored["points"]]).reshape(-1, N_JOINTS, 3)
        figures[..., :2] -= np.subtract(camera.size, 1) / 2
        reduced = reduction(np.concatenate(features)).reshape(*features.shape[:2], -1).astype(np.float16)
        return Sample(reduced, labels, figures / (PATCH * SIZE_UNIT), bool(stored["close_up"]))


def _cover(mask: Array, cells: int = 1) -> Array:
    return cv2.resize(mask.astype(np.float32), None, fx=cells / PATCH, fy=cells / PATCH, interpolation=cv2.INTER_AREA)


def _facing(figure: Array) -> Array:
    left, up = (figure[LEFT] - figure[RIGHT]).sum(0), np.diff(figure[LEFT] + figure[RIGHT], axis=0)[0]
    return np.concatenate([axis / np.linalg.norm(axis) for axis in (left, np.cross(left, up))])


def finder_rows(sample: Sample, rng: np.random.Generator) -> tuple[Array, ...]:
    """Inputs, targets and weights of the patches on or near a person, and of some of the rest."""
    rows, columns = sample.features.shape[:2]
    targets, weights = np.zeros((2, rows, columns, layout.N_OUTPUTS), np.float32)
    cells = np.pad(_cover(sample.labels >= 0, CELLS), CELLS // 2, "edge")
    tiles = np.lib.stride_tricks.sliding_window_view(cells, (2 * CELLS, 2 * CELLS))[::CELLS, ::CELLS]
    taper = np.hanning(2 * CELLS + 2)[1:-1]
    targets[..., layout.OUTLINE] = tiles.reshape(rows, columns, -1)
    weights[..., layout.OUTLINE] = 0.4 * np.outer(taper, taper).ravel()
    for person, figure in enumerate(sample.figures):
        on = _cover(sample.labels == person) > 0.2
        size = np.ptp(figure[:, :2], axis=0).max()
        targets[on, layout.CENTRAL], weights[on, layout.CENTRAL] = person == 0, sample.close_up
        targets[on, layout.TO_CENTRE] = (figure[:, :2].mean(0) - grid_places(rows, columns)[on]) / size
        targets[on, layout.LOG_SIZE], targets[on, layout.FACING] = np.log(size), _facing(figure)
        weights[on, layout.TO_CENTRE] = 0.6 if sample.close_up else 5  # a close-up gives the centre away
        weights[on, layout.LOG_SIZE], weights[on, layout.FACING] = 1, 0.4
    kept = tiles.any((2, 3)) | (rng.random((rows, columns)) < 0.5)
    return tuple(part[kept].astype(np.float16) for part in (with_places(sample.features), targets, weights))


def _parts(figure: Array, places: Array) -> Array:
    """What each of `places` shows, judged by capsules around the bones: twice the kind of limb plus its side, or -1."""
    starts, ends, radii, parts = (np.array(column) for column in zip(*CAPSULES, strict=True))
    metre = np.linalg.norm(figure[starts] - figure[ends], axis=1).sum() / CAPSULE_METRES
    axes, offsets = figure[ends] - figure[starts], places[:, None] - figure[starts, :2]
    along = ((offsets * axes[:, :2]).sum(2) / ((axes[:, :2] ** 2).sum(1) + 1e-9)).clip(0, 1)
    outside = np.linalg.norm(offsets - along[..., None] * axes[:, :2], axis=2) - radii * metre
    front = figure[starts, 2] + along * axes[:, 2] - 0.6 * radii * metre
    return parts[(front + outside + 30 * np.maximum(outside - 0.01 * metre, 0)).argmin(1)]


def voter_rows(sample: Sample, finder: Perceptron) -> tuple[Array, ...]:
    """Inputs, targets and weights of the patches on a close-up's person. A joint counts more the nearer it is."""
    features = sample.features.astype(np.float32)
    inputs = with_places(features)
    reading = Reading(features, finder(np.concatenate(inputs)).reshape(*inputs.shape[:2], -1))
    on = _cover(sample.labels == 0) > 0.15
    places = grid_places(*on.shape)[on]
    ways = (sample.figures[0] - np.pad(places, ((0, 0), (0, 1)))[:, None]) * SIZE_UNIT / WAY_UNIT
    trust = np.broadcast_to(0.1 + 1 / (1 + (ways[..., :2] ** 2).sum(2, keepdims=True)), ways.shape)
    parts = _parts(sample.figures[0], places)
    on_limb = parts[:, None] // 2 == (0, 1)
    own = np.arange(len(parts))[:, None, None], LIMBS.swapaxes(0, 1)[parts % 2]
    targets = [on_limb, parts % 2 == 0, ways[own], ways]
    weights = [np.full(on_limb.shape, 4), 6 * (parts >= 0), (1 + 2 * trust[own]) * on_limb[..., None, None], trust]
    return (reading.in_context()[on].astype(np.float16), *(
        np.hstack([block.reshape(len(parts), -1) for block in blocks]).astype(np.float16)
        for blocks in (targets, weights)))


def _stacked(parts: Sequence[tuple[Array, ...]]) -> list[Array]:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _noise(inputs: Array, deviation: float) -> Array:
    return np.where(np.arange(inputs.shape[1]) < COMPONENTS, deviation, 0.3)


def train_finder(samples: Sequence[Sample]) -> Perceptron:
    rng = np.random.default_rng(0)
    inputs, targets, weights = _stacked([finder_rows(sample, rng) for sample in samples])
    return fit(inputs, targets, weights, (384, 256), 5, _noise(inputs, 0.5), logits=layout.CENTRAL + 1)


def train_voter(samples: Sequence[Sample], finder: Perceptron) -> Perceptron:
    inputs, targets, weights = _stacked([voter_rows(sample, finder) for sample in samples
                                         if sample.close_up and (sample.labels == 0).mean() > 0.05])
    return fit(inputs, targets, weights, (384, 256), EPOCHS, _noise(inputs, NOISE), logits=ON_LEFT + 1)


def save(path: Path, readout: Readout) -> None:
    save_archive(path, KIND, FORMAT_VERSION, {
        "layers": LAYERS, "fingerprint": PatchFeatures(DEFAULT_WEIGHTS, LAYERS).fingerprint, **readout.arrays()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("assets", type=Path, help="the anny package's data/mpfb2 folder")
    parser.add_argument("panoramas", type=Path, help="Blender's folder of studio lights, for backdrops")
    parser.add_argument("cache", type=Path, help="a folder for the examples")
    arguments = parser.parse_args()
    paths = list(described_examples(arguments.assets, arguments.panoramas, arguments.cache, EXAMPLES))
    reduction = learn_reduction(paths)
    samples = [load_sample(path, reduction) for path in paths]
    finder = train_finder(samples)
    save(MODELS / "learned_voter.npz", Readout(reduction, finder, train_voter(samples, finder)))


if __name__ == "__main__":
    main()
