"""Hand-made patch descriptors. None is invariant to rotation, because the pose depends on it."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.voting.patches import Patches, Pyramid

Descriptor = Callable[[Pyramid, Patches], Array]  # gives (n, length) float32

CELLS, CELL_SIDE = 4, 4  # a gradient descriptor has CELLS x CELLS histograms, each over CELL_SIDE^2 samples
BINS = 8
LANES = 64  # patches that are pooled side by side, in vector registers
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


DESCRIPTORS: dict[str, Descriptor] = {"sift": sift, "edges": edges, "intensity": intensity, "silhouette": silhouette}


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
