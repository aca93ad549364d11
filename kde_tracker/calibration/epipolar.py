"""The planes through two cameras' centres. A point lies in the same one of them for both cameras."""

import numpy as np

from kde_tracker.arrays import Array


def plane_axes(first_centre: Array, second_centre: Array, towards: Array) -> Array:
    """Rows: the baseline's direction, the direction `towards` made square to it, and the third axis."""
    baseline = (second_centre - first_centre) / np.linalg.norm(second_centre - first_centre)
    third = np.cross(baseline, towards)
    third /= max(float(np.linalg.norm(third)), 1e-12)
    return np.array([baseline, np.cross(third, baseline), third])


def plane_angles(axes: Array, rays: Array) -> tuple[Array, Array]:
    """The angle about the baseline of each unit world ray, (..., 3), and the sine of its angle with the baseline."""
    local = rays @ axes.T
    return np.arctan2(local[..., 2], local[..., 1]), np.hypot(local[..., 1], local[..., 2])


def wrapped(angles: Array) -> Array:
    """`angles` brought within half a turn of zero."""
    return (angles + np.pi) % (2 * np.pi) - np.pi
