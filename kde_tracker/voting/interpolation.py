"""Mixing a patch's neighbours so that their codes add up to its own."""

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel


@kernel
def mixed_supports(gaps: Array, supports: Array, bounds: Array, ridge: float) -> Array:
    """Reweigh the votes of each patch, rows `bounds[i]:bounds[i + 1]`, by ridge regression.

    `gaps`, (votes, code length), run from the patch's code to each vote's. Under the new weights they nearly cancel.
    """
    length, mixes = gaps.shape[1], np.zeros(len(gaps), np.float32)
    moments, slopes = np.empty((length, length)), np.empty(length)
    for patch in range(len(bounds) - 1):
        first, end, total, trace = bounds[patch], bounds[patch + 1], 1e-30, 0.0
        moments.fill(0)
        slopes.fill(0)
        for vote in range(first, end):
            total += supports[vote]
        for vote in range(first, end):
            for a in range(length):
                weighted = gaps[vote, a] * supports[vote] / total
                slopes[a] += weighted
                trace += weighted * gaps[vote, a]
                for b in range(length):
                    moments[a, b] += weighted * gaps[vote, b]
        for a in range(length):
            moments[a, a] += ridge * trace + 0.1
        for pivot in range(length):  # Gaussian elimination; the matrix is positive definite
            row = moments[pivot].copy()
            for a in range(pivot + 1, length):
                factor = moments[a, pivot] / row[pivot]
                slopes[a] -= factor * slopes[pivot]
                for b in range(length):
                    moments[a, b] -= factor * row[b]
        for a in range(length - 1, -1, -1):
            for b in range(a + 1, length):
                slopes[a] -= moments[a, b] * slopes[b]
            slopes[a] /= moments[a, a]
        mixed = 1e-300
        for vote in range(first, end):
            lag = 0.0
            for a in range(length):
                lag += gaps[vote, a] * slopes[a]
            mixes[vote] = supports[vote] * (1 - lag)
            mixed += mixes[vote]
        for vote in range(first, end):
            mixes[vote] *= total / mixed
    return mixes
