"""Points that several cameras see at one moment: marks of the silhouette, and frontier points.

A plane through two cameras that just touches a body touches it at one point, the frontier point, which lies on the
outline in both images. It is the one exact correspondence that two silhouettes have.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.calibration.epipolar import plane_angles, plane_axes, wrapped
from kde_tracker.calibration.walk.outline import CENTROID, HEAD, Outlines
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import intersect_rays

MAX_INSTANTS = 600
MAX_SPAN = np.radians(150)  # about the baseline; past this, the baseline all but runs through the body
MIN_SINE = 0.05  # of a ray's angle with the baseline


class Rays(NamedTuple):
    """Unit rays in one camera's frame, (..., 3), NaN where there is none, and their change per second."""

    directions: Array
    rates: Array

    def in_world(self, camera: Camera, delay: float = 0.0) -> Array:
        """The rays `delay` seconds earlier, world frame."""
        return (self.directions - delay * self.rates) @ camera.rotation


class Frontier(NamedTuple):
    """The frontier points of one pair of cameras."""

    pair: tuple[int, int]
    rays: tuple[Rays, Rays]  # each (n, 3)
    side: Array  # (n,), -1 where the plane is the first, about the baseline, to touch the body; +1 where the last
    upper: Array  # (n,), bool: nearer to the head than to the feet


def instants_of(outlines: Sequence[Outlines], offsets: Array, most: int = MAX_INSTANTS) -> Array:
    """Times on the common clock, spread over the frames in which the cameras saw somebody."""
    times = np.unique(np.concatenate([each.times + offset for each, offset in zip(outlines, offsets, strict=True)]))
    times = times[np.unique(np.round((times - times[0]) / np.median(np.diff(outlines[0].times))), return_index=True)[1]]
    return times[::len(times) // most + 1]


def sampled(times: Array, rays: Array, wanted: Array) -> Rays:
    """The nearest frame's rays, carried on to the `wanted` times.

    Interpolation would average two frames' noise, and so favour offsets of half a frame.
    """
    period = np.median(np.diff(times))
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, wanted)
    before, after = np.maximum(nearest - 1, 0), np.minimum(nearest + 1, len(times) - 1)
    lead, span = wanted - times[nearest], times[after] - times[before]
    column = (slice(None), *[None] * (rays.ndim - 1))
    lead = np.where((np.abs(lead) < 0.6 * period) & (span < 3.5 * period), lead, np.nan)
    rates = (rays[after] - rays[before]) / span[column]
    return Rays(rays[nearest] + lead[column] * rates, np.nan_to_num(rates))


def matched_marks(outlines: Sequence[Outlines], offsets: Array, instants: Array) -> list[Rays]:
    """Each camera's rays to the head and the centroid, (n_instants, 2, 3)."""
    return [sampled(each.times + offset, each.marks[:, [HEAD, CENTROID]], instants)
            for each, offset in zip(outlines, offsets, strict=True)]


def frontiers(cameras: Sequence[Camera], outlines: Sequence[Outlines], offsets: Array,
              instants: Array) -> list[Frontier]:
    """Every pair's frontier points, as the present poses of the `cameras` put them."""
    found = []
    for a, b in combinations(range(len(cameras)), 2):
        axes = plane_axes(cameras[a].centre, cameras[b].centre, cameras[a].rotation[2])
        both = [sampled(outlines[i].times + offsets[i], _touching(axes, cameras[i], outlines[i]), instants)
                for i in (a, b)]
        known = np.isfinite(both[0].directions + both[1].directions).all(axis=2)
        middle = sampled(outlines[a].times + offsets[a], outlines[a].hulls.mean(axis=1), instants).directions
        upper = both[0].directions[..., 1] < middle[:, None, 1]  # the image is upright
        first, second = (Rays(each.directions[known], each.rates[known]) for each in both)
        found.append(Frontier((a, b), (first, second), np.broadcast_to([-1, 1], known.shape)[known], upper[known]))
    return found


def _touching(axes: Array, camera: Camera, outlines: Outlines) -> Array:
    """The hull's first and last points about the baseline, (n, 2, 3), in the camera's frame."""
    rays = outlines.hulls @ camera.rotation
    angles, sines = plane_angles(axes, rays)
    angles = wrapped(angles - plane_angles(axes, rays.mean(axis=1))[0][:, None])
    frames, ends = np.arange(len(rays))[:, None], np.column_stack([angles.argmin(axis=1), angles.argmax(axis=1)])
    sound = (np.ptp(angles, axis=1) < MAX_SPAN)[:, None] & (~outlines.cut & (sines > MIN_SINE))[frames, ends]
    return np.where(sound[..., None], outlines.hulls[frames, ends], np.nan)


def frontier_points(cameras: Sequence[Camera], frontier: Frontier) -> Array:
    """World points, (n, 3); NaN where the two rays are too near parallel to place one."""
    pair = [cameras[i] for i in frontier.pair]
    rays = np.stack([each.in_world(camera) for each, camera in zip(frontier.rays, pair, strict=True)], axis=1)
    points, _ = intersect_rays(np.array([camera.centre for camera in pair]), rays)
    return np.where(np.linalg.norm(np.cross(rays[:, 0], rays[:, 1]), axis=1, keepdims=True) > 0.15, points, np.nan)
