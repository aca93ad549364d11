"""Render the learned voter's examples and describe their patches. They are kept in shards, so a run can be resumed."""

import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.voting.learned.descriptor import LENGTH, PATCH, PatchFeatures
from kde_tracker.voting.learned.head import CELLS
from training.people.studio import Example, Studio

SHARD = 250  # examples
OVERVIEW_EVERY = 9  # the other examples are windows on a person
COMPONENTS = 512  # of the pretrained features
LEAST_COVER = 1.5  # patches that somebody must fill to be voted for


class Sample(NamedTuple):
    features: Array  # (rows, columns, COMPONENTS), float16
    outline: Array  # (rows * columns, CELLS**2): how much of each cell shows a person
    covers: Array  # (people, rows * columns): how much of each patch shows each person
    figures: Array  # as in `Example`
    scales: Array
    in_view: Array  # (people, N_JOINTS): whether the joint's pixel shows that person
    overview: bool


def learn_reduction(studio: Studio, describe: PatchFeatures, path: Path) -> Array:
    """An affine map, (LENGTH + 1, COMPONENTS), to the principal components, kept at `path`.

    They are half whitened, so that the faint ones that place an edge within a patch are heard.
    """
    if not path.exists():
        features = np.concatenate([describe(studio.example(seed, False).image).reshape(-1, LENGTH)[::2]
                                   for seed in range(0, 600, 2)])
        mean = features.mean(0)
        features -= mean
        variances, axes = (part[..., ::-1][..., :COMPONENTS] for part in np.linalg.eigh(features.T @ features))
        matrix = axes / variances**0.25 / np.sqrt(np.sqrt(variances).mean() / len(features))
        with replacing(path) as draft:
            np.save(draft, np.vstack([matrix, -mean @ matrix]).astype(np.float32))
    return np.load(path)


def sample_of(example: Example, features: Array, overview: bool) -> Sample:
    rows, columns = features.shape[:2]

    def cover(mask: Array, cells: int) -> Array:
        return cv2.resize(mask.astype(np.float32), (columns * cells, rows * cells), interpolation=cv2.INTER_AREA)

    outline = cover(example.labels >= 0, CELLS).reshape(rows, CELLS, columns, CELLS).swapaxes(1, 2)
    covers, in_view = np.zeros((len(example.scales), rows * columns)), np.zeros(example.figures.shape[:2], bool)
    for person, figure in enumerate(example.figures):
        shown = (example.labels == person).view(np.uint8)
        covers[person] = cover(shown, 1).ravel()
        pixels = np.rint(figure[:, :2] * PATCH + np.subtract(shown.shape[::-1], 1) / 2).astype(int)
        across, down = (pixels + 1).clip(0, np.add(shown.shape[::-1], 1)).T
        in_view[person] = np.pad(cv2.dilate(shown, np.ones((3, 3))), 1)[down, across]
    kept = covers.sum(1) >= LEAST_COVER
    return Sample(features.astype(np.float16), outline.reshape(rows * columns, -1).astype(np.float16),
                  covers[kept].astype(np.float16), example.figures[kept].astype(np.float32),
                  example.scales[kept].astype(np.float32), in_view[kept], overview)


def write_shards(assets: Path, panoramas: Path, folder: Path, numbers: Iterable[int]) -> None:
    """Make those of these shards that `folder` lacks."""
    studio, describe = Studio(assets, panoramas), PatchFeatures()
    reduction = learn_reduction(studio, describe, folder / "reduction.npy")
    for number in numbers:
        path, samples = folder / f"{number:04}.pickle", []
        if path.exists():
            continue
        for seed in range(number * SHARD, (number + 1) * SHARD):
            overview = seed % OVERVIEW_EVERY == 0
            example = studio.example(seed, overview)
            features = describe(example.image)
            reduced = features.reshape(-1, LENGTH) @ reduction[:-1] + reduction[-1]
            samples.append(sample_of(example, reduced.reshape(*features.shape[:2], -1), overview))
        with replacing(path) as draft:
            draft.write_bytes(pickle.dumps(samples))


def read_shards(folder: Path, numbers: Iterable[int]) -> list[Sample]:
    return [sample for number in numbers for sample in pickle.loads((folder / f"{number:04}.pickle").read_bytes())]
