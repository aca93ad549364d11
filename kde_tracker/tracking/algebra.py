"""Cholesky solves straight from LAPACK. At the fit's sizes they take half the time of numpy's general ones."""

import numpy as np
from scipy.linalg import lapack

from kde_tracker.arrays import Array


def solve(matrix: Array, right: Array) -> Array:
    """For a symmetric, positive definite `matrix`."""
    _, solution, failure = lapack.dposv(matrix.T, right)
    return np.linalg.lstsq(matrix, right, rcond=None)[0] if failure else solution


def inverse(matrix: Array) -> Array:
    """Of a symmetric, positive definite `matrix`."""
    factor, failure = lapack.dpotrf(matrix.T)
    if failure:  # by rounding
        return np.linalg.pinv(matrix, hermitian=True)
    root = lapack.dtrtri(factor, overwrite_c=True)[0]
    return root @ root.T
