"""A box along the world's axes."""

import re
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import InputError


class Box(NamedTuple):
    low: Array  # (3,), metres, along its own axes
    high: Array
    axes: Array = np.eye(3)  # (3, 3): its axes, as rows

    @classmethod
    def parse(cls, text: str) -> "Box":
        """From two opposite corners, as six numbers."""
        try:
            corners = np.array(re.findall(r"[^\s,;()\[\]]+", text), float).reshape(2, 3)
        except ValueError:
            corners = np.zeros((2, 3))
        if not (corners[0] < corners[1]).all():
            raise InputError(f"the workspace is '{text}'; give six numbers in metres, the least x, y and z and then "
                             "the greatest, such as -2,-2,0,2,2,2.5")
        return cls(*corners)

    def distance(self, points: Array) -> float:
        """Metres from the nearest of `points`, (n, 3), to the box; 0 if one is inside."""
        local = points @ self.axes.T
        return float(np.linalg.norm(local - local.clip(self.low, self.high), axis=1).min())

    def crossed_by(self, origin: Array, rays: Array) -> Array:
        """Whether each ray, (..., 3), from `origin` passes through the box."""
        steps = (np.array([self.low, self.high]) - self.axes @ origin) / (rays @ self.axes.T + 1e-12)[..., None, :]
        return np.maximum(steps.min(-2).max(-1), 0) < steps.max(-2).min(-1)
