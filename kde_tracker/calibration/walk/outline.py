"""What calibration keeps of each silhouette: a few marks, and the convex hull."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.geometry.camera import Camera

CROWN, HEAD, CENTROID, FOOT = range(4)
HULL_POINTS = 64
HEAD_SHARE = 0.07  # of the figure's height: from the crown to about the eyes, where a head is nearly a ball
BORDER = 2  # pixels; a figure this near the image's edge is cut by it


class Outlines(NamedTuple):
    """One camera's silhouettes. Points are unit rays in the camera's frame."""

    times: Array  # (n,), seconds, rising
    marks: Array  # (n, 4, 3): CROWN, HEAD, CENTROID and FOOT; NaN where the image's edge cuts the figure
    hulls: Array  # (n, HULL_POINTS, 3), with repeats
    cut: Array  # (n, HULL_POINTS), bool: the point is on the image's edge, so not on the person's outline


def outlines_of(camera: Camera, figures: Iterable[tuple[float, Array]]) -> Outlines:
    """From times and the pixels, (n, 2), of an upright person."""
    times, points, cuts = [], [], []
    for time, pixels in figures:
        hull = cv2.convexHull(pixels.astype(np.int32)).reshape(-1, 2)
        hull = hull[np.linspace(0, len(hull), HULL_POINTS, endpoint=False).astype(int)]
        cut = ((hull < BORDER) | (hull >= np.array(camera.size) - BORDER)).any(axis=1)
        centroid = pixels.mean(axis=0)
        axis = np.linalg.eigh(np.cov(pixels.T))[1][:, 1]
        axis *= np.copysign(1, -axis[1])  # towards the head
        along = (pixels - centroid) @ axis
        head_depth = along.max() - HEAD_SHARE * np.ptp(along)
        head = pixels[along >= head_depth].mean(axis=0)
        marks = np.array([centroid + along.max() * axis, head, centroid, centroid + along.min() * axis])
        rays = camera.rays(np.vstack([marks, hull]))
        rays[[CROWN, CENTROID, FOOT]] *= np.nan if cut.any() else 1
        rays[HEAD] *= np.nan if ((hull[cut] - centroid) @ axis > 0).any() else 1
        times.append(time)
        points.append(rays / np.linalg.norm(rays, axis=1, keepdims=True))
        cuts.append(cut)
    stacked = np.reshape(points, (len(times), 4 + HULL_POINTS, 3))
    return Outlines(np.array(times), stacked[:, :4], stacked[:, 4:], np.reshape(cuts, (len(times), HULL_POINTS)))
