"""The floor in a depth image: a large plane, roughly level, with nothing below it."""

import numpy as np

from kde_tracker.appearance.depth import NOISE
from kde_tracker.arrays import Array
from kde_tracker.geometry.camera import Camera

POINTS, TRIALS = 2500, 300
FARTHEST = 7.0  # metres
THICKNESS = 0.02  # metres, beside the noise
LEAST_SHARE, MOST_BELOW = 0.04, 0.02  # of the points: on the floor, and under it
PITCH_RANGE, MOST_ROLL = np.radians([-25, 65]), np.radians(25)  # of the camera; its pitch is positive downward
HEIGHT_RANGE = (0.15, 5.0)  # metres, of the camera


def find_floor(depth: Array, camera: Camera) -> tuple[Array, float] | None:
    """The floor's upward normal in the optical frame, and the camera's height above it; None if it is not in view."""
    step = max(round((depth.size / POINTS) ** 0.5), 1)
    rows, columns = np.nonzero((depth[::step, ::step] > 0) & (depth[::step, ::step] < 1000 * FARTHEST))
    if len(rows) < LEAST_SHARE * POINTS:
        return None
    pixels = (step * np.column_stack([columns, rows]) + 0.5) * camera.size[0] / depth.shape[1] - 0.5
    points = camera.rays(pixels) * 0.001 * depth[step * rows, step * columns, None]
    # Planes through near neighbours in the list, which are in the same few rows of the image.
    rng = np.random.default_rng(0)
    corners = points[(rng.integers(len(points), size=(TRIALS, 1))
                      + rng.integers(-len(points) // 10, len(points) // 10, (TRIALS, 3))).clip(0, len(points) - 1)]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    heights = -(normals * corners[:, 0]).sum(1)
    normals, heights = normals * np.sign(heights)[:, None], np.abs(heights)
    # Noise lies along the line of sight, so only part of it is across the plane.
    gaps = (points @ normals.T + heights) / (THICKNESS + NOISE * points[:, 2:] * heights)
    pitches, rolls = np.arcsin(-normals[:, 2]), np.arctan2(normals[:, 0], -normals[:, 1])
    possible = ((PITCH_RANGE[0] < pitches) & (pitches < PITCH_RANGE[1]) & (np.abs(rolls) < MOST_ROLL)
                & (HEIGHT_RANGE[0] < heights) & (heights < HEIGHT_RANGE[1]) & ((gaps < -3).mean(0) < MOST_BELOW))
    # A level slice through a wall is a single row of points. The floor goes on above and below each of its own.
    grid = np.zeros((rows.max() + 1, columns.max() + 1, TRIALS), bool)
    grid[rows, columns] = np.abs(gaps) < 1
    shares = possible * (grid[:-2] & grid[1:-1] & grid[2:]).sum((0, 1)) / len(points)
    if shares.max() < LEAST_SHARE:
        return None
    on_floor = np.abs(gaps[:, shares.argmax()]) < 1
    for _ in range(3):
        centre = points[on_floor].mean(0)
        normal = np.linalg.svd(points[on_floor] - centre, full_matrices=False)[2][2]
        on_floor = np.abs((points - centre) @ normal) < THICKNESS
    return -np.sign(normal @ centre) * normal, abs(float(normal @ centre))
