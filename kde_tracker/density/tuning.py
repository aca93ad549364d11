"""Leave-one-out likelihood, and the widths that maximise it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.density.kernels import Neighbourhoods, log_kernels, log_sum

NARROWEST = 1e-4  # bandwidth, and root of alpha, in units of the scale


class Widths(NamedTuple):
    bandwidth: float
    alpha: float
    manifold: int  # 0 keeps every direction


class LeftOut:
    """The log density at each `tested` sample, once it is taken from the sum and from every other kernel's shape.

    weights: each sample's share of the density.
    sets: for each tested sample, the kernels to sum and their log weights.
    """

    def __init__(self, around: Neighbourhoods, weights: Array, tested: Array,
                 sets: Sequence[tuple[Array, Array]]) -> None:
        self._around, self._tested, self._log_weights = around, tested, []
        codes = []  # a kernel, and 1 plus the neighbour that it must do without, or 0
        for sample, (chosen, log_weights) in zip(tested, sets, strict=True):
            others = chosen[chosen != sample]
            codes.append(others + len(weights) * (sample + 1) * (around.neighbours[others, :-1] == sample).any(axis=1))
            self._log_weights.append(log_weights[chosen != sample] - np.log1p(-weights[sample]))
        distinct, places = np.unique(np.concatenate(codes), return_inverse=True)
        self._without, self._owners = distinct // len(weights) - 1, distinct % len(weights)
        self._places = np.split(places, np.cumsum([len(part) for part in codes])[:-1])

    def scores(self, widths: Widths) -> Array:
        kernels = self._around.shape(self._owners, widths.bandwidth, widths.manifold, self._without)
        size = self._around.samples.shape[1]
        precision, no_pulls = np.full(size, 1 / widths.alpha), np.empty((0, 0))
        return np.array([log_sum(log_kernels(kernels, places, query, precision, no_pulls) + log_weights)
                         for query, places, log_weights in zip(self._around.samples[self._tested], self._places,
                                                               self._log_weights, strict=True)]
                        ) - 0.5 * size * np.log(2 * np.pi * widths.alpha)


def tune(left_out: LeftOut, start: Widths, free_alpha: bool, isotropic: bool, manifolds: Sequence[int]) -> Widths:
    """The most likely widths, searched from `start` for each manifold dimension."""
    from scipy.optimize import minimize

    def widths(logs: Array, manifold: int) -> Widths:
        bandwidth, deviation = np.exp(logs[[0, -1]].clip(np.log(NARROWEST), 50)).tolist()
        return Widths(bandwidth, deviation**2 if free_alpha else start.alpha, manifold)

    logs = np.log([start.bandwidth, start.alpha**0.5])[[1] if isotropic else [0, 1] if free_alpha else [0]]
    found = []
    for manifold in manifolds:
        best = minimize(lambda logs, manifold: -left_out.scores(widths(logs, manifold)).mean(), logs, (manifold,),
                        method="Nelder-Mead", options={"xatol": 0.05, "fatol": 0.01, "initial_simplex":
                                                       np.vstack([logs, logs + 0.5 * np.eye(len(logs))])})
        logs = best.x
        found.append((best.fun, widths(logs, manifold)))
    return min(found)[1]
