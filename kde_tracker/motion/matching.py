"""The compiled heart of the prior: find the kernels near a history, and condition them on it."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.density.lowrank import observe
from kde_tracker.motion.snippets import CHANNELS, HISTORY_SIZE, HISTORY_WEIGHTS, LAGS, N_PARTS, PARTS

PROBED_CELLS = 6
CANDIDATES = 32  # found by their keys, then compared in full
KEPT = 12  # of those, conditioned
# The noise that a kernel allows in a history, as shares of: alpha, the mean square by which that body part misses
# the nearest snippet, and the tracker's own variance; then a floor. Alpha by the paper's rule would drown the spread.
_ALPHA_SHARE, _MISMATCH_SHARE, _DOUBT_SHARE, _NOISE_FLOOR = 0.04, 0.04, 0.15, 2e-4
# The coordinates of a history err together, so likelihoods are tempered, the more the worse even the best kernel fits.
_SHARPNESS, _GOOD_FIT = 4.0, 5.0
_DOUBTFUL = 0.01  # a weighted coordinate with this variance is trusted by half
_UNSEEN = (0.2 * HISTORY_WEIGHTS.ravel()) ** 2 + 1e-9  # and with this one, of 0.2 radians, steers the search by half
_PART_SIZES = np.bincount(PARTS, (HISTORY_WEIGHTS**2).sum(axis=0))
_ONE_CELL, _NO_RESIDUAL = np.zeros(1, np.int64), np.zeros(HISTORY_SIZE, np.float32)


class Library(NamedTuple):
    """A prior's kernels, sorted into cells by their keys. The last cell holds those that were added while tracking."""

    rows: Array  # (rows, CHANNELS), float32
    anchors: Array  # (kernels,), int32: the row of each snippet's last known pose
    ends: Array  # (kernels, k), int32: its neighbours' anchors
    lengths: Array  # (kernels, k), float32: the roots of their weights
    keys: Array  # (kernels, key length), float32: the leading principal components of the history
    centres: Array  # (cells - 1, key length), float32
    cell_starts: Array  # (cells + 1,)
    mean: Array  # (HISTORY_SIZE,), float32
    axes: Array  # (key length, HISTORY_SIZE), float32
    firmness: Array  # (key length, key length), float32: how strongly a key is held to the mean where little is known
    alpha: float


class Match(NamedTuple):
    weights: Array  # (kept,), summing to 1
    latents: Array  # (kept, k), where along its spread each kernel explains the history best
    factors: Array  # (kept, k, k), as `lowrank.observe` gives them
    residual: Array  # (HISTORY_SIZE,), what they leave unexplained, on average


def _key(library: Library, history: Array, doubt: Array) -> Array:
    """The history's principal components; if parts of it are in doubt, those that fit the rest best."""
    if doubt.max() < _DOUBTFUL:
        return library.axes @ (history - library.mean)
    trusted = library.axes * (1 / (1 + (doubt / _UNSEEN) ** 2)).astype(np.float32)
    return np.linalg.solve(trusted @ library.axes.T + library.firmness, trusted @ (history - library.mean))


def match(library: Library, history: Array, doubt: Array, exhaustive: bool) -> tuple[Array, Match]:
    """The kernels that explain a weighted `history` best, and how.

    doubt: the variance of each of its coordinates; huge for the lags that it does not reach yet.
    """
    key, cells = _key(library, history, doubt), len(library.centres)
    probed = _nearest(library.centres, np.array([0, cells]), _ONE_CELL, key, cells if exhaustive else PROBED_CELLS)
    found = _nearest(library.keys, library.cell_starts, np.append(probed, cells), key, CANDIDATES)
    residuals, precision, whitened = _compare(library.rows, library.anchors, found, history, doubt, library.alpha)
    places = _nearest(whitened, np.array([0, len(found)]), _ONE_CELL, _NO_RESIDUAL, KEPT)
    kept = found[places]
    return kept, Match(*_condition(library.rows, library.ends, library.lengths, kept, history, residuals[places],
                                   precision))


@kernel
def _nearest(points: Array, starts: Array, cells: Array, key: Array, count: int) -> Array:
    """Up to `count` of the points in these cells, nearest `key` first. Cell i is points[starts[i]:starts[i + 1]]."""
    nearest, squares, found = np.empty(count, np.int64), np.empty(count), 0
    for cell in cells:
        for index in range(starts[cell], starts[cell + 1]):
            square = np.float32(0)
            for d in range(len(key)):
                square += (points[index, d] - key[d]) * (points[index, d] - key[d])
            if found < count or square < squares[count - 1]:
                found += found < count
                place = found - 1
                while place > 0 and squares[place - 1] > square:
                    nearest[place], squares[place] = nearest[place - 1], squares[place - 1]
                    place -= 1
                nearest[place], squares[place] = index, square
    return nearest[:found]


@kernel
def history_at(rows: Array, anchor: int, history: Array) -> None:
    """Write one of `snippets.histories`."""
    for c in range(CHANNELS):
        history[c] = HISTORY_WEIGHTS[0, c] * rows[anchor, c]
    for lag in range(1, len(LAGS)):
        earlier, part = rows[anchor - LAGS[lag]], history[lag * CHANNELS:]
        for c in range(CHANNELS):
            part[c] = HISTORY_WEIGHTS[lag, c] * (earlier[c] - rows[anchor, c])


@kernel
def trust(doubt: float) -> float:
    """From 1 for a coordinate of the history that was seen well, to 0 for one that was not seen."""
    return 1 / (1 + doubt / _DOUBTFUL)


@kernel
def _compare(rows: Array, anchors: Array, found: Array, history: Array, doubt: Array,
             alpha: float) -> tuple[Array, Array, Array]:
    """The history less each candidate's; one over each coordinate's noise; and the former in units of that noise."""
    shape = (len(found), HISTORY_SIZE)
    residuals, whitened = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for place in range(len(found)):
        history_at(rows, anchors[found[place]], residuals[place])
        for d in range(HISTORY_SIZE):
            residuals[place, d] = history[d] - residuals[place, d]
    mismatch, precision = np.zeros(N_PARTS), np.empty(HISTORY_SIZE, np.float32)
    for d in range(HISTORY_SIZE):
        part = PARTS[d % CHANNELS]
        mismatch[part] += residuals[0, d] * residuals[0, d] * trust(doubt[d]) / _PART_SIZES[part]
    for d in range(HISTORY_SIZE):
        precision[d] = 1 / (_ALPHA_SHARE * alpha + _MISMATCH_SHARE * mismatch[PARTS[d % CHANNELS]]
                            + _DOUBT_SHARE * doubt[d] + _NOISE_FLOOR)
    for place in range(len(found)):
        for d in range(HISTORY_SIZE):
            whitened[place, d] = residuals[place, d] * math.sqrt(precision[d])
    return residuals, precision, whitened


@kernel
def _condition(rows: Array, ends: Array, lengths: Array, kept: Array, history: Array, residuals: Array,
               precision: Array) -> tuple[Array, Array, Array, Array]:
    """The arrays of a `Match`. Each kernel's residual becomes what is left once its spread has done its best."""
    count, rank = len(kept), ends.shape[1]
    weights, latents, factors = np.empty(count), np.empty((count, rank)), np.empty((count, rank, rank))
    spread, best = np.empty((rank, HISTORY_SIZE), np.float32), -1e300
    for n in range(count):
        index, residual = kept[n], residuals[n]
        for j in range(rank):
            history_at(rows, ends[index, j], spread[j])
            length = lengths[index, j]
            for d in range(HISTORY_SIZE):
                spread[j, d] = length * (spread[j, d] - history[d] + residual[d])
        weights[n] = observe(spread, residual, precision, factors[n], latents[n])
        best = max(best, weights[n])
        for j in range(rank):
            along = np.float32(latents[n, j])
            for d in range(HISTORY_SIZE):
                residual[d] -= along * spread[j, d]
    total, unexplained = 0.0, np.zeros(HISTORY_SIZE)
    for n in range(count):
        weights[n] = math.exp((weights[n] - best) * _SHARPNESS / (_GOOD_FIT - best))
        total += weights[n]
    for n in range(count):
        weights[n] /= total
        for d in range(HISTORY_SIZE):
            unexplained[d] += weights[n] * residuals[n, d]
    return weights, latents, factors, unexplained
