"""Move the cameras until their silhouettes agree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.calibration.epipolar import plane_angles, plane_axes, wrapped
from kde_tracker.calibration.least_squares import covariance, minimise
from kde_tracker.calibration.walk.matches import Frontier, Rays
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import intersect_rays, nudged

# A camera's unknowns: turn and shift, time offset, and by how many pixels its silhouettes are too fat.
POSE, CLOCK, SWELL, PER_CAMERA = slice(0, 6), 6, 7, 8
CLOCK_SPREAD, SWELL_SPREAD = 0.1, 0.5  # seconds, pixels
# The head and the centroid are not the same points of the body from every side, and their errors last for many frames.
# They count as this many times noisier than they look.
DISTRUST = np.array([2.0, 4.0])
LEAST_NOISE, UNKNOWN_NOISE = 0.2, 50.0  # pixels
NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Estimate:
    cameras: list[Camera]
    delays: Array  # (n_cameras,), seconds to add to the offsets with which the matches were made
    swells: Array  # (n_cameras,), pixels

    def moved(self, step: Array) -> "Estimate":
        step = step.reshape(-1, PER_CAMERA)
        return Estimate([nudged(camera, change[POSE]) if change[POSE].any() else camera
                         for camera, change in zip(self.cameras, step, strict=True)],
                        self.delays + step[:, CLOCK], self.swells + step[:, SWELL])

    def frontier_errors(self, frontier: Frontier) -> Array:
        """By how many pixels, (n,), the two outlines miss touching the same plane."""
        a, b = frontier.pair
        axes = plane_axes(self.cameras[a].centre, self.cameras[b].centre, self.cameras[a].rotation[2])
        angles, per_pixel = [], []
        for i, rays in zip(frontier.pair, frontier.rays, strict=True):
            angle, sine = plane_angles(axes, rays.in_world(self.cameras[i], self.delays[i]))
            per_pixel.append(1 / (self.cameras[i].matrix[0, 0] * sine))
            angles.append(angle - frontier.side * self.swells[i] * per_pixel[-1])
        return wrapped(angles[0] - angles[1]) / np.hypot(*per_pixel)

    def mark_errors(self, marks: Sequence[Rays]) -> Array:
        """By how many pixels, (n_instants, 2, n_cameras, 2), each mark's ray misses the point where all meet."""
        points, rays = self.mark_points(marks)
        errors = []
        for i, camera in enumerate(self.cameras):
            local, seen = (points - camera.centre) @ camera.rotation.T, rays[:, :, i] @ camera.rotation.T
            errors.append((local[..., :2] / local[..., 2:] - seen[..., :2] / seen[..., 2:]) * camera.matrix[0, 0])
        return np.stack(errors, axis=2)

    def mark_points(self, marks: Sequence[Rays]) -> tuple[Array, Array]:
        """The head and the centroid, (n_instants, 2, 3), and the rays to them, (n_instants, 2, n_cameras, 3)."""
        rays = np.stack([each.in_world(camera, delay)
                         for each, camera, delay in zip(marks, self.cameras, self.delays, strict=True)], axis=2)
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        return intersect_rays(np.array([camera.centre for camera in self.cameras]), rays)[0], rays


def noise_of(errors: Array) -> float:
    """A standard deviation that outliers and NaN do not sway."""
    sizes = np.abs(errors[np.isfinite(errors)])
    return max(1.48 * float(np.median(sizes)), LEAST_NOISE) if len(sizes) > 10 else UNKNOWN_NOISE


def refine(estimate: Estimate, marks: Sequence[Rays], frontiers: Sequence[Frontier],
           free: Array) -> tuple[Estimate, Array]:
    """Fit the unknowns that are `free`, (n_cameras, PER_CAMERA) flags. Also returns their standard deviations.

    Each kind of match is weighted by how well it fits at the start, so a poor outline at the feet counts for little.
    """
    def all_frontier_errors(state: Estimate) -> Array:
        return np.concatenate([np.empty(0), *map(state.frontier_errors, frontiers)])

    def width(state: Estimate) -> float:
        return float(np.linalg.norm([camera.centre - state.cameras[0].centre for camera in state.cameras]))

    at_marks, at_frontiers, first_width = estimate.mark_errors(marks), all_frontier_errors(estimate), width(estimate)
    known = np.isfinite(at_marks)
    # Rays that meet hide part of their error: with two cameras, all of it but that across the epipolar plane.
    mark_noise = DISTRUST * [noise_of(np.linalg.norm(at_marks[:, kind], axis=-1)) for kind in range(2)]
    upper = np.concatenate([np.empty(0, bool), *(each.upper for each in frontiers)])
    frontier_noise = np.where(upper, noise_of(at_frontiers[upper]), noise_of(at_frontiers[~upper]))

    def errors(state: Estimate) -> Array:
        return np.concatenate([(state.mark_errors(marks) / mark_noise[:, None, None])[known],
                               all_frontier_errors(state) / frontier_noise, state.delays / CLOCK_SPREAD,
                               state.swells / SWELL_SPREAD, [1000 * np.log(width(state) / first_width)]])

    def moved(state: Estimate, step: Array) -> Estimate:
        return state.moved(np.eye(free.size)[:, free.ravel()] @ step)

    def jacobian(state: Estimate) -> Array:
        here = errors(state)
        return np.nan_to_num([errors(moved(state, NUDGE * step)) - here for step in np.eye(free.sum())]).T / NUDGE

    estimate, information = minimise(estimate, errors, jacobian, moved, 2 * len(free) + 1, steps=6)
    deviations = np.zeros(free.shape)
    deviations[free] = np.sqrt(np.abs(covariance(information, free.sum()).diagonal()))
    return estimate, deviations
