"""How each camera of a rig is off, in its aim and its clock, judged from one person's outline in all of them.

A turn of a camera moves the body rigidly in that view alone, and an error of its clock moves it along its velocity.
So both follow from the view's own normal equations, with the pose and the height marginalised out.
"""

from collections.abc import Iterator

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.fitting.algebra import inverse, solve
from kde_tracker.fitting.optimiser import System
from kde_tracker.fitting.shape import HEIGHT_SPREAD
from kde_tracker.tracking.claims import ANY_POSE
from kde_tracker.tracking.track import TrackHypothesis

TURN, LAG = slice(3), 3  # the unknowns: a rotation vector about the camera's centre, world frame; seconds
MEMORY = 0.5  # seconds over which the evidence is averaged
PRIOR = np.diag(np.array([0.05, 0.05, 0.05, 0.05]) ** -2.0)  # of the unknowns
ANYBODY = np.pad(ANY_POSE, (0, 1)) + np.diag(np.r_[np.zeros(N_STATE), HEIGHT_SPREAD**-2])


def equations(track: TrackHypothesis) -> Iterator[tuple[int, Array, Array]]:
    """For each view of the latest frame: its index, and the Hessian and gradient of its unknowns."""
    silhouette, belief = track.silhouette, track.now.belief
    systems = [System.empty(N_STATE + 1) for _ in silhouette.sights]
    for index, system in enumerate(systems):
        silhouette.add_pulls(system, track.now.posed, slice(index, index + 1))
    covariance = inverse(sum((system.hessian for system in systems), ANYBODY))
    step = covariance @ sum(system.gradient for system in systems)
    for sight, system in zip(silhouette.sights, systems, strict=True):
        moves = np.zeros((N_STATE + 1, 4))  # of the body in this view, per unit of each unknown
        moves[:3, TURN] = np.cross(np.eye(3), belief.pose.position - sight.camera.centre).T
        moves[3:6, TURN], moves[:N_STATE, LAG] = np.eye(3), belief.velocity
        coupling = system.hessian @ moves
        yield (sight.view, moves.T @ coupling - coupling.T @ covariance @ coupling,
               moves.T @ system.gradient - coupling.T @ step)


class Misalignment:
    """One camera's `equations`, averaged over time."""

    def __init__(self) -> None:
        self._hessian, self._gradient = np.zeros((4, 4)), np.zeros(4)

    def add(self, hessian: Array, gradient: Array, seconds: float) -> None:
        share = min(seconds / MEMORY, 1.0)
        self._hessian += share * (hessian - self._hessian)
        self._gradient += share * (gradient - self._gradient)

    @property
    def step(self) -> Array:
        """The correction that fits best."""
        return solve(self._hessian + PRIOR, self._gradient)

    @property
    def gain(self) -> float:
        """Twice the log likelihood that it would add to a frame."""
        return float(self._gradient @ self.step)

    def exceeds(self, turn: float, lag: float) -> bool:
        """Whether the step has more than so many radians, or seconds."""
        return bool(np.linalg.norm(self.step[TURN]) > turn or abs(self.step[LAG]) > lag)

    def take(self, step: Array) -> None:
        """Note that the camera has been corrected by `step`."""
        self._gradient -= self._hessian @ step
