"""Patch descriptors, hand-made or pretrained. None is invariant to rotation, because the pose depends on it."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.voting.patches import Patches, Pyramid

if TYPE_CHECKING:
    from kde_tracker.voting.learned.descriptor import PatchFeatures

Descriptor = Callable[[Pyramid, Patches], Array]  # gives (n, length) float32

CELLS, CELL_SIDE = 4, 4  # a gradient descriptor has CELLS x CELLS histograms, each over CELL_SIDE^2 samples
BINS = 8
LANES = 64  # patches that are pooled side by side, in vector registers
TOKENS, TOKEN_LENGTH = 400, 64  # at most, over an image, for the network; and what each is reduced to
NOISE = 2.0  # grey levels; contrast below this is not blown up by normalising


def _normalised(vectors: Array, floor: float) -> Array:
    return vectors / np.sqrt(np.einsum("nd,nd->n", vectors, vectors) + np.float32(floor**2))[:, None]


def intensity(pyramid: Pyramid, patches: Patches) -> Array:
    """16 x 16 grey levels, with zero mean and unit length."""
    levels = pyramid.crops(patches, 16).reshape(-1, 256)
    return _normalised(levels - levels.mean(axis=1, keepdims=True), NOISE * 16)


def silhouette(pyramid: Pyramid, patches: Patches) -> Array:
    """The share of foreground (white) in each of 12 x 12 cells."""
    return pyramid.crops(patches, 12, outside=0).reshape(-1, 144) / np.float32(255)


def edges(pyramid: Pyramid, patches: Patches) -> Array:
    """Histograms of edge orientation, blind to which side of an edge is brighter."""
    return np.sqrt(_normalised(_histograms(pyramid, patches, math.pi, math.inf), NOISE * 16))


def sift(pyramid: Pyramid, patches: Patches) -> Array:
    """Upright SIFT: windowed histograms of gradient direction, clipped, then square-rooted (RootSIFT)."""
    histograms = _normalised(_histograms(pyramid, patches, math.tau, 0.5), NOISE * 16)
    return np.sqrt(np.minimum(histograms, np.float32(0.2)))


def network(pyramid: Pyramid, patches: Patches) -> Array:
    """The shipped voter's descriptor, taken once over the whole image and read in each quarter of a patch."""
    tokens, cosine, sine = _token_map(pyramid), math.cos(patches.angle), math.sin(patches.angle)
    quarters = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)]) @ np.array([[cosine, sine], [-sine, cosine]]) / 4
    places = (patches.centres[:, None] + patches.sizes[:, None, None] * quarters + 0.5) / pyramid.size
    places = (places * tokens.shape[1::-1] - 0.5).clip(0, np.subtract(tokens.shape[1::-1], 1.001))
    (column, row), (across, down) = np.moveaxis(places.astype(int), 2, 0), np.moveaxis(places % 1, 2, 0)[..., None]
    blend = ((1 - down) * ((1 - across) * tokens[row, column] + across * tokens[row, column + 1])
             + down * ((1 - across) * tokens[row + 1, column] + across * tokens[row + 1, column + 1]))
    return _normalised(blend.reshape(len(places), 4 * TOKEN_LENGTH).astype(np.float32), 1e-6)


DESCRIPTORS: dict[str, Descriptor] = {"sift": sift, "edges": edges, "intensity": intensity, "silhouette": silhouette,
                                      "network": network}
# For the second round of votes. The network's patches are too coarse to refine a point by.
FINE_DESCRIPTORS = DESCRIPTORS | {"network": sift}


@cache
def _network() -> tuple["PatchFeatures", Array]:
    """With a random projection, which keeps distances. Stored voters rely on it, so its generator is the frozen one."""
    from kde_tracker.voting.learned.descriptor import LENGTH, PatchFeatures

    return PatchFeatures(), np.random.RandomState(0).standard_normal((LENGTH, TOKEN_LENGTH)).astype(np.float32)


@lru_cache(1)
def _token_map(pyramid: Pyramid) -> Array:
    """(rows, columns, TOKEN_LENGTH), over the whole image."""
    from kde_tracker.voting.learned.descriptor import PATCH

    (describe, projection), image = _network(), pyramid.image
    step = max(math.sqrt(pyramid.size.prod() / TOKENS), pyramid.size.max() / TOKENS, PATCH / 2)
    size = np.maximum(np.rint(pyramid.size / step), 2).astype(int) * PATCH
    image = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA if step > PATCH else cv2.INTER_CUBIC)
    return describe(image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)) @ projection


def _histograms(pyramid: Pyramid, patches: Patches, period: float, window: float) -> Array:
    """(n, CELLS^2 * BINS) sums of gradient magnitude, shared linearly between neighbouring cells and bins."""
    side = CELLS * CELL_SIDE
    crops = pyramid.crops(patches._replace(sizes=patches.sizes * (side + 2) / side), side + 2)
    return _pool_gradients(crops, period, *_cell_shares(window)).reshape(len(crops), CELLS**2 * BINS)


@cache
def _cell_shares(window: float) -> tuple[Array, Array]:
    """Per sample along one axis: the first of its two cells, and its weights in them under a Gaussian `window`."""
    place = (np.arange(CELLS * CELL_SIDE) + 0.5) / CELL_SIDE - 0.5
    first = np.clip(np.floor(place), 0, CELLS - 2).astype(np.uint32)
    shares = np.maximum(1 - np.abs(place[:, None] - first[:, None] - [0, 1]), 0)
    fading = np.exp(-0.5 * ((place - (CELLS - 1) / 2) / (window * CELLS)) ** 2)
    return first, (shares * fading[:, None]).astype(np.float32)


@kernel
def _pool_gradients(crops: Array, period: float, first_cells: Array, shares: Array) -> Array:
    side, real = len(first_cells), np.float32
    histograms = np.empty((len(crops), CELLS, CELLS * BINS), real)
    block = np.zeros((side + 2, side + 2, LANES), real)
    magnitudes, places = np.empty(LANES, real), np.empty(LANES, real)
    line, sums = np.empty((CELLS * BINS, LANES), real), np.empty((CELLS, CELLS * BINS, LANES), real)
    bins_per_radian = real(BINS / period)
    for first in range(0, len(crops), LANES):
        count = min(LANES, len(crops) - first)
        for i in range(count):
            for row in range(side + 2):
                for column in range(side + 2):
                    block[row, column, i] = crops[first + i, row, column]
        sums.fill(0)
        for row in range(side):
            line.fill(0)
            for column in range(side):
                for i in range(LANES):
                    dx = block[row + 1, column + 2, i] - block[row + 1, column, i]
                    dy = block[row + 2, column + 1, i] - block[row, column + 1, i]
                    # The arctangent to 0.004 rad, by a formula that vectorises.
                    ratio = min(abs(dx), abs(dy)) / (max(abs(dx), abs(dy)) + real(1e-9))
                    angle = ratio * (real(math.pi / 4) + real(0.273) * (real(1) - ratio))
                    angle = real(math.pi / 2) - angle if abs(dy) > abs(dx) else angle
                    angle = real(math.pi) - angle if dx < 0 else angle
                    place = (real(math.tau) - angle if dy < 0 else angle) * bins_per_radian
                    places[i] = place - real(BINS) if place >= BINS else place
                    magnitudes[i] = math.sqrt(dx * dx + dy * dy)
                near, far = shares[column, 0], shares[column, 1]
                for direction in range(BINS):
                    entry = first_cells[column] * BINS + direction
                    own, following = line[entry], line[entry + BINS]
                    for i in range(LANES):
                        gap = abs(places[i] - real(direction))
                        amount = max(real(1) - min(gap, real(BINS) - gap), real(0)) * magnitudes[i]
                        own[i] += amount * near
                        following[i] += amount * far
            for step in range(2):
                target, share = sums[first_cells[row] + step], shares[row, step]
                for entry in range(CELLS * BINS):
                    for i in range(LANES):
                        target[entry, i] += line[entry, i] * share
        for i in range(count):
            for cell in range(CELLS):
                for entry in range(CELLS * BINS):
                    histograms[first + i, cell, entry] = sums[cell, entry, i]
    return histograms
