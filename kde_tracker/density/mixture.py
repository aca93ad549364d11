"""A small mixture of Gaussians: what a kernel density becomes once part of its vector is known."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array


class Mixture(NamedTuple):
    """The density is the sum over k of exp(log_weights[k] - (x - means[k]) @ precisions[k] @ (x - means[k]) / 2)."""

    log_weights: Array  # (k,), each with its Gaussian's normalising constant
    means: Array  # (k, d)
    precisions: Array  # (k, d, d)

    def _shares(self, point: Array) -> tuple[float, Array, Array]:
        pulls = (self.precisions @ (self.means - point)[..., None])[..., 0]
        terms = self.log_weights - 0.5 * (pulls * (self.means - point)).sum(axis=1)
        shares = np.exp(terms - terms.max())
        return float(terms.max() + np.log(shares.sum())), shares / shares.sum(), pulls

    def log_density(self, point: Array) -> float:
        return self._shares(point)[0]

    def linearise(self, point: Array) -> tuple[Array, Array]:
        """The log density's gradient, (d,), and the positive definite Gauss-Newton Hessian of its negative, (d, d)."""
        _, shares, pulls = self._shares(point)
        return shares @ pulls, np.tensordot(shares, self.precisions, 1)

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
