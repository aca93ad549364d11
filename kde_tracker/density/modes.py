"""The modes of a weighted sum of Gaussian kernels, by variable-bandwidth mean shift.

A position is a set of points, (points, coordinates). Each kernel has one deviation per point, and its value is
`weight * exp(-mean over points of (distance / deviation)^2 / 2)`. Taking the mean, not the sum, lets a deviation
stand for the same tolerance whatever the number of points.
"""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel

REACH = 18.0  # squared deviations past which a kernel counts as zero
MAX_STEPS = 60
SETTLED = 1e-4  # a step's length at which a climb ends, in squared deviations


class Kernels(NamedTuple):
    """The kernel is the last axis, so that loops over kernels run in vector registers. All are float32."""

    centres: Array  # (points, coordinates, kernels)
    precisions: Array  # (points, kernels): 1 / deviation^2
    weights: Array  # (kernels,)

    @classmethod
    def around(cls, centres: Array, deviations: Array | float, weights: Array | float = 1.0) -> "Kernels":
        """Kernels at `centres`, (kernels, points, coordinates), with `deviations` broadcast to (kernels, points)."""
        precisions = np.broadcast_to(1 / np.square(deviations), centres.shape[:2])
        return cls(np.array(centres.transpose(1, 2, 0), np.float32, order="C"),
                   np.array(precisions.T, np.float32, order="C"), np.full(len(centres), weights, np.float32))


class Mode(NamedTuple):
    position: Array  # (points, coordinates)
    weight: float  # its share of all the kernels' weight; the modes' weights add up to at most 1
    support: Array  # (kernels,): each kernel's value here; their sum is the density


@kernel
def kernel_values(kernels: Kernels, position: Array) -> Array:
    """Each kernel's value, (kernels,), at a float32 `position`."""
    points, coordinates, count = kernels.centres.shape
    values = np.zeros(count, np.float32)
    for point in range(points):
        precisions = kernels.precisions[point]
        for axis in range(coordinates):
            centres, here = kernels.centres[point, axis], position[point, axis]
            for i in range(count):
                values[i] += (centres[i] - here) * (centres[i] - here) * precisions[i]
    for i in range(count):
        square = values[i] / np.float32(points)
        values[i] = kernels.weights[i] * math.exp(np.float32(-0.5) * square) if square < REACH else 0
    return values


@kernel
def _climb(kernels: Kernels, position: Array, known: Array, separation: float, steps: int) -> bool:
    """Move `position` uphill in place. False if it comes within `separation` deviations of a `known` mode."""
    points, coordinates, count = kernels.centres.shape
    gaps = np.zeros(len(known))
    for _ in range(steps):
        values = kernel_values(kernels, position)
        density, moved = np.float32(1e-30), 0.0
        for i in range(count):
            density += values[i]
        for mode in range(len(known)):
            gaps[mode] = 0
        for point in range(points):
            precisions, pull = kernels.precisions[point], np.float32(1e-30)
            for i in range(count):
                pull += values[i] * precisions[i]
            for axis in range(coordinates):
                centres, here, step = kernels.centres[point, axis], position[point, axis], np.float32(0)
                for i in range(count):
                    step += values[i] * precisions[i] * (centres[i] - here)
                position[point, axis] += step / pull
                moved += (step / pull) ** 2 * pull / density
                for mode in range(len(known)):
                    gaps[mode] += (position[point, axis] - known[mode, point, axis]) ** 2 * pull / density
        for mode in range(len(known)):
            if gaps[mode] < separation * separation * points:
                return False
        if moved < SETTLED * points:
            break
    return True


def find_modes(kernels: Kernels, most: int | None = None, seeds: int | None = None, separation: float = 1.0,
               steps: int = MAX_STEPS) -> list[Mode]:
    """The distinct modes, highest first: all of them, or the first `most` that are reached.

    Climbs start from `seeds` kernels drawn evenly by weight (default: from all), the densest first. Modes nearer to
    each other than `separation` deviations count as one.
    """
    total = float(kernels.weights.sum())
    if not total > 0:
        return []
    starts = np.flatnonzero(kernels.weights)
    if seeds is not None and seeds < len(starts):
        starts = np.unique(np.searchsorted(np.cumsum(kernels.weights, dtype=float),
                                           (np.arange(seeds) + 0.5) * total / seeds))
    positions = np.ascontiguousarray(kernels.centres[:, :, starts].transpose(2, 0, 1))
    heights = np.array([kernel_values(kernels, position).sum() for position in positions])
    pending = np.ones(len(starts), bool)
    known = np.empty_like(positions)
    supports: list[Array] = []
    for seed in np.argsort(-heights, kind="stable"):
        if len(supports) == most:
            break
        if pending[seed] and _climb(kernels, positions[seed], known[:len(supports)], float(separation), steps):
            known[len(supports)] = positions[seed]
            supports.append(kernel_values(kernels, positions[seed]))
            pending &= supports[-1][starts] < kernels.weights[starts] * math.exp(-0.5 * separation**2)
    densities = [float(support.sum()) for support in supports]
    total = max(total, sum(densities))
    return [Mode(known[i].astype(float), densities[i] / total, supports[i]) for i in np.argsort(densities)[::-1]]


def climb_each_point(kernels: Kernels, mode: Mode, narrowing: float, steps: int = 5) -> Array:
    """Move each point of `mode` to the nearest peak of its own density, under deviations scaled by `narrowing`.

    Kernels weigh what they gave to the mode. This composes a position from kernels that are each right in part.
    """
    position, nothing = mode.position.astype(np.float32), np.empty((0, 1, mode.position.shape[1]), np.float32)
    precisions = kernels.precisions / np.float32(narrowing**2)
    for point in range(len(position)):
        one = slice(point, point + 1)
        _climb(Kernels(kernels.centres[one], precisions[one], mode.support), position[one], nothing, 0.0, steps)
    return position.astype(float)
