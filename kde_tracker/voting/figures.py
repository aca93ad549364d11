"""A body's pose as patches vote for it. A figure is (N_JOINTS, 3): column, row, and distance from the camera.

The distance is measured from the joints' mean and given in pixels, so a figure scales with its image as a whole.
"""

from functools import cache

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Proportions, standing
from kde_tracker.body.skeleton import MIRROR_JOINTS, STICKS
from kde_tracker.geometry.camera import Camera
from kde_tracker.voting.hypothesis import Hypothesis

_STARTS, _ENDS = np.array(STICKS).T


def _stick_length(points: Array) -> float:
    return float(np.linalg.norm(points[_STARTS] - points[_ENDS], axis=1).sum())


@cache
def _typical_length() -> float:
    return _stick_length(joint_centres(standing(), Proportions()))


def _pixels_per_radian(pixels: Array, directions: Array) -> float:
    return float(np.linalg.norm(pixels - pixels[0])) / max(float(np.linalg.norm(directions - directions[0])), 1e-9)


def figure_of(joints: Array, camera: Camera) -> Array:
    """The figure that `camera` sees of `joints`, (N_JOINTS, 3), metres, world frame."""
    pixels, offsets = camera.project(joints), joints - camera.centre
    distances = np.linalg.norm(offsets, axis=1)
    scale = _pixels_per_radian(pixels, offsets / distances[:, None])
    return np.column_stack([pixels, (distances / distances.mean() - 1) * scale])


def hypothesis_of(figure: Array, camera: Camera, weight: float) -> Hypothesis:
    """Lift `figure` to the distance at which its bones have a typical person's length."""
    pixels = np.array(figure[:, :2], float)
    directions = camera.rays(pixels)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    distances = np.maximum(1 + figure[:, 2:] / max(_pixels_per_radian(pixels, directions), 1e-6), 0.1)
    points = directions * distances
    return Hypothesis(points * _typical_length() / max(_stick_length(points), 1e-6), pixels, weight)


def reflected(figure: Array, angle: float, elevation: float) -> Array:
    """`figure` in an upright mirror that faces the camera, under this `bearing`: it faces the other way."""
    normal = np.array([np.sin(angle) * np.sin(elevation), -np.cos(angle) * np.sin(elevation), np.cos(elevation)])
    return (figure - 2 * ((figure - figure.mean(axis=0)) @ normal)[:, None] * normal)[MIRROR_JOINTS]


def bearing(camera: Camera, pixel: Array) -> tuple[float, float]:
    """At `pixel`: the turn of an upright patch (see `Patches.angle`), and how far the view looks down, in radians."""
    ray = camera.rays(pixel[None])[0] @ camera.rotation
    ray /= np.linalg.norm(ray)
    here, lower = camera.project(camera.centre + np.array([ray, ray - [0, 0, 0.01]]))
    return float(np.arctan2(here[0] - lower[0], lower[1] - here[1])), float(np.arcsin(-ray[2]))
