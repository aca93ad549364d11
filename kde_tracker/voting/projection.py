"""A learned linear map from descriptors to short byte codes, whose distances say more about the pose."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array

CODE_RANGE = 3.5  # deviations of the widest axis that fit on either side of a byte's middle


class Projection(NamedTuple):
    """Either one map, or one per site along a first axis."""

    matrix: Array  # ([sites,] descriptor length, code length), float32
    offset: Array  # ([sites,] code length), float32

    def encode(self, descriptors: Array, sites: Array | None = None) -> Array:
        descriptors = np.asarray(descriptors, np.float32)
        if sites is None:
            codes = descriptors @ self.matrix + self.offset
        elif np.array_equal(sites, np.arange(len(self.matrix))):  # one of each: no need to copy the matrices
            codes = (descriptors[:, None] @ self.matrix)[:, 0] + self.offset
        else:
            codes = (descriptors[:, None] @ self.matrix[sites])[:, 0] + self.offset[sites]
        return np.clip(np.rint(codes), 0, 255).astype(np.uint8)


def learn_projection(descriptors: Array, length: int, differences: Array | None = None,
                     shrinkage: float = 0.1) -> Projection:
    """The `length` directions in which `descriptors` vary most, measured against their `differences`.

    `differences` are between descriptors that should match; this is then linear discriminant analysis, with their
    covariance moved toward a sphere by `shrinkage`. Without them it is principal component analysis.
    """
    mean = descriptors.mean(axis=0, dtype=float).astype(np.float32)
    centred = np.asarray(descriptors, np.float32) - mean
    whitening = np.eye(len(mean))
    if differences is not None and len(differences):
        variances, axes = np.linalg.eigh((differences.T @ differences).astype(float) / len(differences))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + shrinkage * variances.mean() + 1e-9)
    variances, axes = np.linalg.eigh(whitening.T @ (centred.T @ centred) @ whitening / len(centred))
    variances, axes = np.maximum(variances[::-1][:length], 1e-9), axes[:, ::-1][:, :length]
    matrix = np.zeros((len(mean), length), np.float32)
    matrix[:, :axes.shape[1]] = whitening @ axes * 127 / (CODE_RANGE * np.sqrt(variances[0]))
    return Projection(matrix, 128 - mean @ matrix)
