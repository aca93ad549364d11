"""What is known of a person's shape. Each frame's evidence on it is added up with the pose marginalised out."""

from dataclasses import dataclass

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import N_STATE, TYPICAL_HEIGHT
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.fitting.algebra import solve

HEIGHT_SPREAD = 0.15  # metres
KNOWN_HEIGHT_SPREAD = 0.001


@dataclass
class ShapeBelief:
    """A Gaussian belief about `Body.shape`."""

    mean: Array
    precision: Array

    @classmethod
    def of_anybody(cls, height: float = 0.0) -> "ShapeBelief":
        """The population's; with a `height` in metres, that of people so tall."""
        precision = np.eye(surface_model().n_shape)
        precision[0, 0] = (KNOWN_HEIGHT_SPREAD if height else HEIGHT_SPREAD) ** -2
        return cls(Body(height or TYPICAL_HEIGHT).shape, precision)

    @property
    def of_height(self) -> "ShapeBelief":
        """A belief that lets only the height change."""
        return ShapeBelief(self.mean[:1], self.precision[:1, :1])

    def add_to(self, hessian: Array, gradient: Array, body: Body) -> None:
        hessian[N_STATE:, N_STATE:] += self.precision
        gradient[N_STATE:] += self.precision @ (self.mean - body.shape[:len(self.mean)])

    def after(self, hessian: Array, fitted: Body, share: float) -> "ShapeBelief":
        """The belief with a `share` of the evidence of a fit that started from this one, whatever the pose was."""
        coupling = hessian[N_STATE:, :N_STATE]
        posterior = hessian[N_STATE:, N_STATE:] - coupling @ solve(hessian[:N_STATE, :N_STATE], coupling.T)
        precision = self.precision + share * (posterior - self.precision)
        return ShapeBelief(self.mean + share * solve(precision, posterior @ (fitted.shape - self.mean)),
                           precision)
