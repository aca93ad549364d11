"""A cheap test that spares the neighbour search most of an image's clutter."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array

RIDGE = 1.0  # squared code units added to each variance: codes are rounded, and an axis may be unused


class CodeGaussian(NamedTuple):
    mean: Array  # (code length,), float32
    precision: Array  # (code length, code length), float32

    @classmethod
    def fit(cls, codes: Array, weights: Array) -> "CodeGaussian":
        shares = (weights / max(weights.sum(), 1e-30)).astype(np.float32)
        mean = shares @ codes
        centred = codes - mean
        covariance = (centred.T * shares) @ centred + RIDGE * np.eye(len(mean))
        return cls(mean, np.linalg.inv(covariance).astype(np.float32))

    def squares(self, codes: Array) -> Array:
        """Each code's squared Mahalanobis distance from the mean."""
        centred = codes - self.mean
        return np.einsum("nd,nd->n", centred @ self.precision, centred)


def promising(codes: Array, references: CodeGaussian, count: int) -> Array:
    """The rows, ascending, of the `count` codes that are likeliest among the `references` as against their own image.

    The image stands for its own clutter, so the test suits backgrounds that the training never showed.
    """
    if len(codes) <= count:
        return np.arange(len(codes))
    codes = codes.astype(np.float32)
    doubts = references.squares(codes) - CodeGaussian.fit(codes, np.ones(len(codes))).squares(codes)
    return np.sort(np.argpartition(doubts, count)[:count])
