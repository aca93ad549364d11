"""A small mixture of Gaussians: what a kernel density becomes once part of its vector is known."""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel


class Mixture(NamedTuple):
    """The density is the sum over k of exp(log_weights[k] - (x - means[k]) @ precisions[k] @ (x - means[k]) / 2)."""

    log_weights: Array  # (k,), each with its Gaussian's normalising constant
    means: Array  # (k, d)
    precisions: Array  # (k, d, d)

    def log_density(self, point: Array) -> float:
        return _linearise(*self, np.ascontiguousarray(point, float))[0]

    def linearise(self, point: Array) -> tuple[Array, Array]:
        """The log density's gradient, (d,), and the positive definite Gauss-Newton Hessian of its negative, (d, d)."""
        return _linearise(*self, np.ascontiguousarray(point, float))[1:]

    def climb(self, start: Array, steps: int = 200) -> Array:
        """The mode that is reached from `start`. No step lowers the density."""
        point = np.array(start, float)
        for _ in range(steps):
            gradient, hessian = self.linearise(point)
            step = np.linalg.solve(hessian, gradient)
            point += step
            if step @ gradient < 1e-12:
                break
        return point

    def weights(self) -> Array:
        """Each component's probability, (k,)."""
        masses = self.log_weights - 0.5 * np.linalg.slogdet(self.precisions)[1]
        masses = np.exp(masses - masses.max())
        return masses / masses.sum()

    def sample(self, count: int = 1, random_state: int | np.random.Generator | None = None) -> Array:
        """(count, d) draws."""
        rng = np.random.default_rng(random_state)
        chosen = rng.choice(len(self.means), count, p=self.weights())
        draws = rng.standard_normal((count, self.means.shape[1]))
        for component in np.unique(chosen):
            rows, root = chosen == component, np.linalg.cholesky(self.precisions[component])
            draws[rows] = self.means[component] + np.linalg.solve(root.T, draws[rows].T).T
        return draws


@kernel
def _linearise(log_weights: Array, means: Array, precisions: Array, point: Array) -> tuple[float, Array, Array]:
    count, size = means.shape
    pulls, terms, largest = np.empty((count, size)), np.empty(count), -math.inf
    for k in range(count):
        terms[k] = log_weights[k]
        for i in range(size):
            pull = 0.0
            for j in range(size):
                pull += precisions[k, i, j] * (means[k, j] - point[j])
            pulls[k, i] = pull
            terms[k] -= pull * (means[k, i] - point[i]) / 2
        largest = max(largest, terms[k])
    total, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
    for k in range(count):
        total += math.exp(terms[k] - largest)
    for k in range(count):
        share = math.exp(terms[k] - largest) / total
        for i in range(size):
            gradient[i] += share * pulls[k, i]
            for j in range(size):
                hessian[i, j] += share * precisions[k, i, j]
    return largest + math.log(total), gradient, hessian
