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
SETTLED = 2e-4  # a step's length at which a climb ends, in squared deviations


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

    def scaled(self, factor: float) -> "Kernels":
        """These kernels with their deviations multiplied by `factor`."""
        return self._replace(precisions=self.precisions / np.float32(factor**2))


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
                moved += float((step / pull) ** 2 * pull / density)
                for mode in range(len(known)):
                    gaps[mode] += (position[point, axis] - known[mode, point, axis]) ** 2 * pull / density
        for mode in range(len(known)):
            if gaps[mode] < separation * separation * points:
                return False
        if moved < SETTLED * points:
            break
    return True


@kernel
def _climb_from_seeds(kernels: Kernels, starts: Array, positions: Array, order: Array, known: Array, supports: Array,
                      separation: float) -> int:
    """Fill `known` and `supports` with distinct modes, and return their number."""
    found, reached = 0, math.exp(-0.5 * separation * separation)
    for seed in order:
        position, pending = positions[seed], found < len(known)
        for mode in range(found):
            pending &= supports[mode, starts[seed]] < reached * kernels.weights[starts[seed]]
        if pending and _climb(kernels, position, known[:found], separation, MAX_STEPS):
            for point in range(position.shape[0]):
                for axis in range(position.shape[1]):
                    known[found, point, axis] = position[point, axis]
            for i, value in enumerate(kernel_values(kernels, position)):
                supports[found, i] = value
            found += 1
    return found


@kernel
def densities(kernels: Kernels, positions: Array) -> Array:
    """The sum of the kernels at each of the float32 `positions`."""
    sums = np.zeros(len(positions))
    for i in range(len(positions)):
        for value in kernel_values(kernels, positions[i]):
            sums[i] += value
    return sums


def find_modes(kernels: Kernels, most: int | None = None, seeds: int | None = None,
               separation: float = 1.0, chances: Array | None = None) -> list[Mode]:
    """The distinct modes, highest first: all of them, or the first `most` that are reached.

    Climbs start from `seeds` kernels (default: from all), drawn evenly by weight or by `chances`, the densest first.
    Modes nearer to each other than `separation` deviations count as one.
    """
    total = float(kernels.weights.sum())
    if not total > 0:
        return []
    starts = np.flatnonzero(kernels.weights)
    if seeds is not None and seeds < len(starts):
        running = np.cumsum(kernels.weights if chances is None else chances, dtype=float)
        starts = np.searchsorted(running, (np.arange(seeds) + 0.5) * running[-1] / seeds)
    positions = np.ascontiguousarray(kernels.centres[:, :, starts].transpose(2, 0, 1))
    known = np.empty_like(positions[:most])
    supports = np.empty((len(known), len(kernels.weights)), np.float32)
    order = np.argsort(-densities(kernels, positions), kind="stable")
    found = _climb_from_seeds(kernels, starts, positions, order, known, supports, float(separation))
    heights = supports[:found].sum(axis=1, dtype=float)
    total = max(total, heights.sum())
    return [Mode(known[i].astype(float), float(heights[i] / total), supports[i]) for i in np.argsort(-heights)]


def climb_each_point(kernels: Kernels, mode: Mode, narrowing: float, steps: int = 5) -> Array:
    """Move each point of `mode` to the nearest peak of its own density, under deviations scaled by `narrowing`.

    Kernels weigh what they gave to the mode. This composes a position from kernels that are each right in part.
    """
    position = mode.position.astype(np.float32)
    _climb_apart(kernels.scaled(narrowing)._replace(weights=mode.support), position, steps)
    return position.astype(float)


@kernel
def _climb_apart(kernels: Kernels, position: Array, steps: int) -> None:
    nothing = np.empty((0, 1, position.shape[1]), np.float32)
    for i in range(len(position)):
        _climb(Kernels(kernels.centres[i:i + 1], kernels.precisions[i:i + 1], kernels.weights), position[i:i + 1],
               nothing, 0.0, steps)
