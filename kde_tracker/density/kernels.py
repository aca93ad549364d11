"""The kernels of a density: their shapes, and their values at a point. All coordinates here are already scaled."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.density.lowrank import observe

_NEGLIGIBLE = 50.0  # a kernel this many nats below another is not evaluated


class Kernels(NamedTuple):
    """Kernel i is centred on points[centres[i]], and reaches toward points[ends[i, j]] by the share lengths[i, j]."""

    points: Array  # (any, d)
    centres: Array  # (n,)
    ends: Array  # (n, k)
    lengths: Array  # (n, k)
    reach: Array  # (n,), no less than the variance that the spread adds in any direction

    def spreads(self, chosen: Array | slice) -> Array:
        """(chosen, k, d): a kernel's covariance is alpha times the identity plus spread.T @ spread."""
        centres = self.points[self.centres[chosen], None]
        return self.lengths[chosen, :, None] * (self.points[self.ends[chosen]] - centres)


class Neighbourhoods(NamedTuple):
    samples: Array  # (n, d), distinct
    neighbours: Array  # (n, k + 1), nearest first; the last is a spare that steps in when another is left out
    squares: Array  # (n, k + 1), squared distances to them

    def shape(self, chosen: Array, bandwidth: float, manifold: int, left_out: Array | None = None) -> Kernels:
        """The kernels of the `chosen` samples, each as it would be without its sample in `left_out`, if given.

        A neighbour's weight is Gaussian in its distance, and the weights sum to 1 with the sample's own. Where the
        nearest neighbour is farther than the bandwidth, that distance takes its place. With a `manifold` dimension it
        does not, lest a far neighbour tilt the plane: a kernel then keeps that many leading directions, and its centre
        moves onto the plane that they span through the neighbourhood's mean.
        """
        ends, squares = self.neighbours[chosen], self.squares[chosen]
        dropped = np.zeros(ends.shape, bool) if left_out is None else ends == left_out[:, None]
        dropped[:, -1] |= ~dropped.any(axis=1)
        kept = np.argsort(dropped, axis=1, kind="stable")[:, :-1]
        ends, squares = np.take_along_axis(ends, kept, axis=1), np.take_along_axis(squares, kept, axis=1)
        weights = np.exp(-0.5 * squares / (bandwidth**2 if manifold else squares[:, :1].clip(bandwidth**2, 1e300)))
        weights /= 1 + weights.sum(axis=1, keepdims=True)
        plain = Kernels(self.samples, chosen, ends, np.sqrt(weights),
                        (weights * np.where(weights > 0, squares, 0)).sum(axis=1))
        return _flattened(plain, manifold) if manifold and ends.size else plain


def _flattened(plain: Kernels, manifold: int) -> Kernels:
    blocks = []
    for start in range(0, len(plain.centres), 2048):
        part = slice(start, start + 2048)
        spreads = plain.spreads(part)
        _, extents, axes = np.linalg.svd(spreads, full_matrices=False)
        extents, axes = extents[:, :manifold, None], axes[:, :manifold]
        mean = plain.lengths[part, None] @ spreads
        centres = plain.points[plain.centres[part], None] + mean - mean @ axes.transpose(0, 2, 1) @ axes
        blocks.append(np.concatenate([centres, centres + extents * axes], axis=1))
    points = np.concatenate(blocks)
    rows = np.arange(points.shape[0] * points.shape[1]).reshape(points.shape[:2])
    return Kernels(points.reshape(rows.size, -1), rows[:, 0].copy(), rows[:, 1:].copy(), np.ones(rows[:, 1:].shape),
                   plain.reach)


@kernel
def log_kernels(kernels: Kernels, chosen: Array, query: Array, precision: Array, pulls: Array) -> Array:
    """Each chosen kernel's log value at `query`, less the constant of alpha alone; -inf where it is negligible.

    precision: (d,), 1 / alpha, or 0 for a coordinate that is marginalised.
    The gradients of the logs are written to `pulls`, (len(chosen), d), unless it is empty.
    """
    points, size, rank = kernels.points, len(query), kernels.ends.shape[1]
    terms, residual, spread = np.full(len(chosen), -np.inf), np.empty(size), np.empty((rank, size))
    factor, latent, best, sharpness = np.empty((rank, rank)), np.empty(rank), -np.inf, precision.max()
    for place, index in enumerate(chosen):
        centre, square = kernels.centres[index], 0.0
        for d in range(size):
            residual[d] = query[d] - points[centre, d]
            square += precision[d] * residual[d] ** 2
        if -0.5 * square / (1 + sharpness * kernels.reach[index]) < best - _NEGLIGIBLE:
            continue
        for j in range(rank):
            end, length = kernels.ends[index, j], kernels.lengths[index, j]
            for d in range(size):
                spread[j, d] = length * (points[end, d] - points[centre, d])
        terms[place] = observe(spread, residual, precision, factor, latent)
        best = max(best, terms[place])
        for d in range(size if len(pulls) else 0):
            pulls[place, d] = -precision[d] * residual[d]
            for j in range(rank):
                pulls[place, d] += precision[d] * spread[j, d] * latent[j]
    return terms


def log_sum(terms: Array) -> float:
    return float(terms.max() + np.log(np.exp(terms - terms.max()).sum()))
