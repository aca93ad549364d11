"""Gaussians whose covariance is a diagonal plus a few outer products, handled through the Woodbury identity.

A kernel is its sample plus `spread.T @ latent` plus independent noise, where `latent` is standard normal and `spread`
has a row per neighbour. Only matrices of neighbours by neighbours are ever factorised.
"""

import math

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel


@kernel
def observe(spread: Array, residual: Array, precision: Array, factor: Array, latent: Array) -> float:
    """The log likelihood of `residual`, (d,), less the constant that the noise alone would give.

    spread: (k, d). precision: (d,), the noise's inverse variance; 0 leaves a coordinate unobserved.
    Writes the latent's posterior: its mean to `latent`, (k,), and its precision's Cholesky factor to `factor`, (k, k).
    """
    rank, size = spread.shape
    misfit, zero = 0.0, residual[0] - residual[0]  # sums stay in the inputs' precision, so that they vectorise
    total = zero
    for d in range(size):
        total += precision[d] * residual[d] * residual[d]
    misfit += total
    determinant = 1.0
    for i in range(rank):
        for j in range(i + 1):
            total = zero
            for d in range(size):
                total += precision[d] * spread[i, d] * spread[j, d]
            entry = total + (1.0 if i == j else 0.0)
            for m in range(j):
                entry -= factor[i, m] * factor[j, m]
            factor[i, j] = math.sqrt(max(entry, 1.0)) if i == j else entry / factor[j, j]
        total = zero
        for d in range(size):
            total += precision[d] * spread[i, d] * residual[d]
        entry = total + 0.0
        for m in range(i):
            entry -= factor[i, m] * latent[m]
        latent[i] = entry / factor[i, i]
        misfit -= latent[i] ** 2
        determinant *= factor[i, i]
    for i in range(rank - 1, -1, -1):
        for m in range(i + 1, rank):
            latent[i] -= factor[m, i] * latent[m]
        latent[i] /= factor[i, i]
    return -0.5 * max(misfit, 0.0) - math.log(determinant)


@kernel
def narrow(spread: Array, factor: Array) -> None:
    """Turn `spread`, (k, d), in place into what is left of it once `observe` has given `factor`."""
    for i in range(len(spread)):
        for m in range(i):
            for d in range(spread.shape[1]):
                spread[i, d] -= factor[i, m] * spread[m, d]
        for d in range(spread.shape[1]):
            spread[i, d] /= factor[i, i]


@kernel
def invert(spread: Array, precision: Array, factor: Array, latent: Array, inverse: Array) -> float:
    """Write the inverse of diag(1 / precision) + spread.T @ spread to `inverse`; return half its log determinant.

    `spread`, `factor` and `latent` are overwritten.
    """
    rank, size = spread.shape
    observe(spread, precision, precision, factor, latent)  # only the factor is wanted
    narrow(spread, factor)
    half_log_determinant = 0.0
    for i in range(rank):
        half_log_determinant -= math.log(factor[i, i])
        for d in range(size):
            spread[i, d] *= precision[d]
    for row in range(size):
        half_log_determinant += 0.5 * math.log(precision[row])
        for d in range(size):
            inverse[row, d] = 0.0
        inverse[row, row] = precision[row]
        for i in range(rank):
            entry = float(spread[i, row])
            for d in range(size):
                inverse[row, d] -= entry * spread[i, d]
    return half_log_determinant
