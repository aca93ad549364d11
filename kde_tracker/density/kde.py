"""Kernel density estimation with isotropic or adaptive anisotropic Gaussian kernels (Brox et al., 2007)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.density import lowrank
from kde_tracker.density.kernels import Neighbourhoods, log_kernels, log_sum
from kde_tracker.density.mixture import Mixture
from kde_tracker.density.neighbours import NeighbourIndex, Progress
from kde_tracker.density.tuning import NARROWEST, LeftOut, Widths, tune
from kde_tracker.errors import InputError

KERNELS = ("anisotropic", "isotropic")
BANDWIDTH_RULES = ("nearest", "leave-one-out")
EXACT_UP_TO = 4096  # distinct samples
MAX_VALUE = 1e15
_LONE_BANDWIDTH = 0.1  # of a single sample, in units of the scale
_TUNING_QUERIES = 200


def _table(values: Any, what: str, width: int | None = None, gaps: bool = False) -> Array:
    try:
        table = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"the {what} are not an array of numbers; give one row per point") from None
    if table.ndim != 2 or 0 in table.shape or table.shape[1] != (width or table.shape[1]):
        raise InputError(f"the {what} have shape {table.shape}; give (points, {width or 'dimensions'}), not empty")
    if not ((np.abs(table) <= MAX_VALUE) | (gaps & np.isnan(table))).all():
        raise InputError(f"the {what} hold NaN or values beyond {MAX_VALUE:g}; remove or rescale those rows")
    return table


class KernelDensity:
    """A density over the rows of any array.

    Sample i's covariance is `alpha` times the identity, plus (if anisotropic) the mean of (x_j - x_i)(x_j - x_i)^T over
    its nearest neighbours j, weighted by a Gaussian of width `bandwidth`. An isotropic kernel's `alpha` is the square
    of its bandwidth. Both are in units of `scale`; densities and gradients are in the data's own units.

    kernel: one of `KERNELS`.
    bandwidth: a number; "nearest" for the mean distance to the nearest neighbour, with alpha a fifth of that; or
        "leave-one-out" to choose both by likelihood.
    alpha: a number, to override the rule.
    scale: each column's unit, as one number or (dimensions,); by default its standard deviation.
    neighbours: how many of them shape each kernel.
    manifold: the dimension of the surface that the samples lie near. Each kernel then keeps only that many directions
        and is centred on the surface. 0 keeps them all, as in the paper. By default it is 0, unless leave-one-out on
        at most `EXACT_UP_TO` samples prefers 1 or 2.
    exact: sum every kernel, however many. Otherwise, beyond `EXACT_UP_TO` samples, a query sums the near kernels and
        an evenly drawn share of the rest, in time that grows as the root of their number.

    >>> density = KernelDensity().fit([[0.0, 0.0], [1.0, 1.1], [2.0, 1.9]])
    >>> bool(density.score([[1.5, 1.5]]) > density.score([[0.0, 2.0]]))
    True
    """

    def __init__(self, kernel: str = "anisotropic", bandwidth: float | str = "nearest", alpha: float | None = None,
                 scale: float | Array | None = None, neighbours: int = 12, manifold: int | None = None,
                 exact: bool = False) -> None:
        if kernel not in KERNELS:
            raise InputError(f"the kernel is '{kernel}'; choose one of {', '.join(KERNELS)}")
        if bandwidth not in BANDWIDTH_RULES if isinstance(bandwidth, str) else not 0 < bandwidth < np.inf:
            raise InputError(f"the bandwidth is {bandwidth}; give a positive number or {' or '.join(BANDWIDTH_RULES)}")
        if alpha is not None and (kernel == "isotropic" or not 0 < alpha < np.inf):
            raise InputError(f"alpha is {alpha}; give a positive number, and only for anisotropic kernels")
        if not 1 <= neighbours <= 64 or not 0 <= (manifold or 0) <= neighbours:
            raise InputError(f"neighbours is {neighbours} and manifold {manifold}; give 1 to 64, and 0 up to as many")
        self.kernel, self.bandwidth, self.alpha, self.scale = kernel, bandwidth, alpha, scale
        self.neighbours, self.manifold, self.exact = neighbours, manifold, exact

    def __getattr__(self, name: str) -> Any:
        if name in ("kernels_", "scale_", "rows_"):
            raise InputError("this density has no samples yet; call fit first")
        raise AttributeError(name)

    def fit(self, samples: Any, progress: Progress | None = None) -> "KernelDensity":
        """Learn from `samples`, (n, dimensions). Repeated rows become one kernel of greater weight."""
        samples = _table(samples, "samples")
        varying = np.ptp(samples, axis=0) > 0
        scale = np.where(varying, samples.std(axis=0), 1.0) if self.scale is None else np.asarray(self.scale, float)
        if scale.shape not in ((), varying.shape) or not ((scale > 0) & np.isfinite(scale)).all():
            raise InputError(f"the scale must be one positive number or {len(varying)} of them")
        self.scale_ = scale * np.ones(len(varying))
        scaled = np.ascontiguousarray(samples / self.scale_ + 0.0)  # adding zero makes -0.0 equal to 0.0 as bytes
        _, self.rows_, counts = np.unique(scaled.view(f"V{scaled[0].nbytes}")[:, 0], return_index=True,
                                          return_counts=True)
        order = np.argsort(self.rows_)
        self.rows_, self.weights_ = self.rows_[order], counts[order] / len(samples)  # of each kernel
        scaled = scaled[self.rows_]
        self._indexes = {np.ones(len(varying), bool).tobytes(): NeighbourIndex(scaled)}
        self._drawn = np.random.default_rng(0).permutation(len(scaled))[:self._near_count()]
        shaping = min(self.neighbours, len(scaled) - 1) * (self.kernel == "anisotropic")
        self._around = Neighbourhoods(scaled, *next(iter(self._indexes.values())).neighbours(shaping + 1, progress))
        self.bandwidth_, self.alpha_, self.manifold_ = self._choose_widths()
        self.kernels_ = self._around.shape(np.arange(len(scaled)), self.bandwidth_, self.manifold_)
        return self

    def _choose_widths(self) -> Widths:
        (count, size), isotropic = self._around.samples.shape, self.kernel == "isotropic"
        nearest = np.sqrt(self._around.squares[np.isfinite(self._around.squares[:, 0]), 0])
        by_rule = max(float(nearest.mean()), NARROWEST) if len(nearest) else _LONE_BANDWIDTH
        bandwidth = by_rule if isinstance(self.bandwidth, str) else float(self.bandwidth)
        if self.bandwidth != "leave-one-out" or count < 3:
            return Widths(bandwidth, bandwidth**2 if isotropic else self.alpha or bandwidth / 5, self.manifold or 0)
        manifolds = [self.manifold or 0]
        if self.manifold is None and not isotropic and 8 <= count <= EXACT_UP_TO:
            manifolds += range(1, min(size, 3))
        left_out = self._left_out(np.unique(np.linspace(0, count - 1, _TUNING_QUERIES).astype(int)), 128)
        return tune(left_out, Widths(bandwidth, self.alpha or bandwidth**2 / size, 0), self.alpha is None, isotropic,
                    manifolds)

    def _left_out(self, tested: Array, near: int | None = None) -> LeftOut:
        return LeftOut(self._around, self.weights_, tested, list(self._kernel_sets(self._around.samples[tested], near)))

    def leave_one_out(self) -> Array:
        """Each distinct sample's log density once it and its copies are taken from the sum and from every shape."""
        if len(self.rows_) < 2:
            raise InputError("leaving one out needs two distinct samples; give more")
        widths, everything = Widths(self.bandwidth_, self.alpha_, self.manifold_), np.arange(len(self.rows_))
        return np.concatenate([self._left_out(part).scores(widths) for part in np.array_split(
            everything, len(everything) // 256 + 1)]) - np.log(self.scale_).sum()

    def _near_count(self) -> int:
        return int(4 * len(self.rows_) ** 0.5)

    def _kernel_sets(self, scaled: Array, near: int | None = None) -> Iterator[tuple[Array, Array]]:
        """For each query, the kernels to sum and their log weights. All queries have NaN in the same columns."""
        count, known = len(self.rows_), ~np.isnan(scaled[0])
        if self.exact or count <= (EXACT_UP_TO if near is None else 2 * near) or not known.any():
            yield from [(np.arange(count), np.log(self.weights_))] * len(scaled)
            return
        if known.tobytes() not in self._indexes:  # keep the full index and the latest partial one
            self._indexes = dict([next(iter(self._indexes.items())),
                                  (known.tobytes(), NeighbourIndex(self._around.samples[:, known]))])
        for start in range(0, len(scaled), 256):
            for found in self._indexes[known.tobytes()].candidates(scaled[start:start + 256, known],
                                                                   near or self._near_count()):
                found = found[found >= 0]
                far = np.setdiff1d(self._drawn[:near], found, assume_unique=True)
                stands_for = (count - len(found)) / max(len(far), 1)
                yield np.concatenate([found, far]), np.log(np.concatenate([self.weights_[found],
                                                                           stands_for * self.weights_[far]]))

    def _log_kernels(self, query: Array, chosen: Array, pulls: Array | None = None) -> Array:
        known = ~np.isnan(query)
        constant = -0.5 * known.sum() * np.log(2 * np.pi * self.alpha_) - np.log(self.scale_[known]).sum()
        return constant + log_kernels(self.kernels_, chosen, np.where(known, query, 0), known / self.alpha_,
                                      np.empty((0, 0)) if pulls is None else pulls)

    def _scaled(self, points: Any, gaps: bool = False) -> Array:
        return _table(points, "queries", len(self.scale_), gaps) / self.scale_

    def score_samples(self, points: Any) -> Array:
        """The log density at each row of `points`, (n, dimensions)."""
        scaled = self._scaled(points)
        return np.array([log_sum(self._log_kernels(query, chosen) + log_weights)
                         for query, (chosen, log_weights) in zip(scaled, self._kernel_sets(scaled), strict=True)])

    def score(self, points: Any) -> float:
        """The total log likelihood of `points`."""
        return float(self.score_samples(points).sum())

    def gradient(self, points: Any) -> Array:
        """The gradient of the log density at each row of `points`, (n, dimensions)."""
        scaled, gradients = self._scaled(points), []
        for query, (chosen, log_weights) in zip(scaled, self._kernel_sets(scaled), strict=True):
            pulls = np.zeros((len(chosen), len(query)))
            terms = self._log_kernels(query, chosen, pulls=pulls) + log_weights
            gradients.append(np.average(pulls, axis=0, weights=np.exp(terms - terms.max())))
        return np.array(gradients) / self.scale_

    def covariances(self) -> tuple[Array, Array]:
        """Each kernel's centre, (kernels, dimensions), and covariance matrix, in the data's units."""
        spreads = self.kernels_.spreads(slice(None)) * self.scale_
        return (self.kernels_.points[self.kernels_.centres] * self.scale_,
                np.diag(self.alpha_ * self.scale_**2) + spreads.transpose(0, 2, 1) @ spreads)

    def _mixture(self, query: Array, free: Array, components: int) -> Mixture:
        """Over the `free` columns, from the kernels that weigh most at `query`, given its other columns."""
        chosen, log_weights = next(self._kernel_sets(query[None]))
        best = np.argsort(-self._log_kernels(query, chosen) - log_weights, kind="stable")[:components]
        chosen, log_weights, scale = chosen[best], log_weights[best], self.scale_[free]
        means, precisions = np.empty((len(best), len(scale))), np.empty((len(best), len(scale), len(scale)))
        constants = np.empty(len(best))
        centres = self.kernels_.points[self.kernels_.centres[chosen]]
        for place, (sample, spread) in enumerate(zip(centres, self.kernels_.spreads(chosen), strict=True)):
            factor, latent = np.empty((len(spread), len(spread))), np.empty(len(spread))
            residual = np.where(free, 0, query - sample)
            log_weights[place] += lowrank.observe(spread, residual, ~free / self.alpha_, factor, latent)
            means[place], left = (sample + latent @ spread)[free] * scale, np.ascontiguousarray(spread[:, free] * scale)
            lowrank.narrow(left, factor)
            constants[place] = lowrank.invert(left, 1 / (self.alpha_ * scale**2), factor, latent, precisions[place])
        log_weights -= log_weights.max()
        return Mixture(log_weights - log_sum(log_weights) + constants - len(scale) * np.log(2 * np.pi) / 2, means,
                       precisions)

    def condition(self, point: Any, components: int = 256) -> Mixture:
        """The density of the columns that are NaN in `point`, (dimensions,), given the rest: its heaviest kernels."""
        query = self._scaled([point], gaps=True)[0]
        if not np.isnan(query).any():
            raise InputError("no column is left to predict; put NaN in the columns that are unknown")
        return self._mixture(query, np.isnan(query), components)

    def modes(self, starts: Any = None, components: int = 256) -> Array:
        """The distinct modes, highest first, reached from `starts`, (n, dimensions), by default up to 64 samples."""
        scaled = self._around.samples[::len(self.rows_) // 64 + 1] if starts is None else self._scaled(starts)
        everything = np.ones(len(self.scale_), bool)
        found: list[Array] = []
        for point in scaled:
            for _ in range(50):  # the kernels that matter change as the point moves
                mixture = self._mixture(point, everything, components)
                before, point = point, mixture.climb(point * self.scale_) / self.scale_
                if ((point - before) ** 2).sum() < 1e-6 * self.alpha_:
                    break
            if all(((point - other) ** 2).sum() > 0.01 * self.alpha_ for other in found):
                found.append(point)
        peaks = np.array(found) * self.scale_
        return peaks[np.argsort(-self.score_samples(peaks))]

    def sample(self, count: int = 1, random_state: int | np.random.Generator | None = None) -> Array:
        """(count, dimensions) draws."""
        rng = np.random.default_rng(random_state)
        chosen = rng.choice(len(self.rows_), count, p=self.weights_)
        draws = rng.normal(self.kernels_.points[self.kernels_.centres[chosen]], self.alpha_**0.5)
        for start in range(0, count, 1024):
            spreads = self.kernels_.spreads(chosen[start:start + 1024])
            draws[start:start + 1024] += np.einsum("nk,nkd->nd", rng.standard_normal(spreads.shape[:2]), spreads)
        return draws * self.scale_
