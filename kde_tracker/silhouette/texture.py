"""Small patches of the person's own surface, found again in the next image.

Outlines say little about turning on the spot, or about a limb before a body of the same colour. With three or more
cameras another view settles that; with fewer, the patches do.
"""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pulls import DIRECTION, DISTANCE, PULL_COLUMNS, VERTEX, WEIGHT, set_pull
from kde_tracker.compiled import inlined, kernel
from kde_tracker.geometry.camera import CENTRE, FOCAL, project_point
from kde_tracker.silhouette.colours import Evidence, in_image
from kde_tracker.silhouette.layers import CELL, Layers, entries_at, owner, owner_of
from kde_tracker.silhouette.parts import Parts

SPACING = 0.011  # metres between samples
PATCH, SHIFTS, LANES = 4, 7, 8  # samples along a patch's side; shifts tried along each axis; those rounded up
WINDOW = PATCH + SHIFTS - 1
MEMORY = 0.05  # seconds
GRAIN = 8.0  # grey levels of difference that mean nothing
ERROR = 0.03  # metres; large, since shading stays behind as a body turns, and neighbouring patches err alike
EVERY = 2  # only every so-manieth vertex has a patch
FACING = 0.45  # the least cosine between a vertex's normal and the way to the camera
_SHIFT = np.arange(SHIFTS) - SHIFTS // 2
_PRIOR = np.exp(-_SHIFT**2 / (2 * 1.6**2))
PRIOR_VARIANCE = float(_PRIOR @ _SHIFT**2 / _PRIOR.sum())


class Texture(NamedTuple):
    """One person as one camera has lately seen them."""

    patches: Array  # (V, 3, PATCH, PATCH), float32, around each vertex
    known: Array  # (V,), bool

    @classmethod
    def blank(cls, vertices: int) -> "Texture":
        return cls(np.zeros((vertices, 3, PATCH, PATCH), np.float32), np.zeros(vertices, bool))


@inlined
def _sample(image: Array, x: float, y: float, pitch: float, count: int, samples: Array) -> None:
    """Write a square of `count` by `count` pixels, `pitch` apart and centred on (x, y)."""
    for i in range(count):
        row = np.uint32(y + (i - (count - 1) / 2) * pitch + 0.5)
        for j in range(count):
            column = np.uint32(x + (j - (count - 1) / 2) * pitch + 0.5)
            for channel in range(3):
                samples[channel, i, j] = image[row, column, channel]


@inlined
def _window_fits(evidence: Evidence, x: float, y: float, pitch: float) -> bool:
    reach = pitch * WINDOW / 2
    return pitch > 0 and in_image(evidence, x - reach, y - reach) and in_image(evidence, x + reach, y + reach)


@kernel
def remember_patches(texture: Texture, vertices: Array, normals: Array, parts: Parts, evidence: Evidence,
                     layers: Layers, slot: int, seconds: float) -> None:
    """Blend this image, `seconds` after the last, into the patches that face the camera and are clear of any outline."""
    camera, fresh = evidence.camera, np.empty((3, PATCH, PATCH), np.float32)
    for vertex in range(0, len(vertices), EVERY):
        facing = distance2 = 0.0
        for i in range(3):
            facing += (camera[CENTRE + i] - vertices[vertex, i]) * normals[vertex, i]
            distance2 += (camera[CENTRE + i] - vertices[vertex, i]) ** 2
        share, texture.known[vertex] = min(seconds / MEMORY, 1.0) if texture.known[vertex] else 1.0, False
        if facing < FACING * math.sqrt(distance2):
            continue
        x, y, depth = project_point(camera, vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2])
        pitch, reach = SPACING * camera[FOCAL] / depth, CELL * camera[FOCAL] / depth
        clear = _window_fits(evidence, x, y, pitch)
        for right, down in ((reach, 0.0), (-reach, 0.0), (0.0, reach), (0.0, -reach)):
            clear &= owner_of(entries_at(layers, x + right, y + down)[0]) == owner(slot, parts.segments[vertex])
        if clear:
            texture.known[vertex] = True
            _sample(evidence.image, x, y, pitch, PATCH, fresh)
            for channel in range(3):
                for i in range(PATCH):
                    for j in range(PATCH):
                        texture.patches[vertex, channel, i, j] += share * (
                            fresh[channel, i, j] - texture.patches[vertex, channel, i, j])


@kernel
def match_patches(texture: Texture, vertices: Array, evidence: Evidence) -> Array:
    """Up to two pulls per patch, along the axes in which its place is clear. Their DISTANCE is from the origin."""
    camera, pulls, count = evidence.camera, np.empty((2 * len(vertices), PULL_COLUMNS)), 0
    window, misfits = np.zeros((3, WINDOW, PATCH + LANES), np.float32), np.empty((SHIFTS, LANES), np.float32)
    for vertex in range(len(vertices)):
        if not texture.known[vertex]:
            continue
        x, y, depth = project_point(camera, vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2])
        pitch = SPACING * camera[FOCAL] / depth
        if not _window_fits(evidence, x, y, pitch):
            continue
        _sample(evidence.image, x, y, pitch, WINDOW, window)
        _compare(window, texture.patches[vertex], misfits)
        mean_x, mean_y, xx, xy, yy = _moments(misfits)
        half_sum, radius = (xx + yy) / 2, math.sqrt((xx - yy) ** 2 / 4 + xy * xy + 1e-12)
        widest = math.atan2(2 * xy, xx - yy) / 2
        cosine, sine = math.cos(widest), math.sin(widest)
        for right, down, variance in ((cosine, sine, half_sum + radius), (-sine, cosine, half_sum - radius)):
            clarity = 1 - variance / PRIOR_VARIANCE
            if clarity > 0.3:
                direction = _across_ray(camera, vertices[vertex], right, down)
                distance = (right * mean_x + down * mean_y) * SPACING / max(clarity, 0.5)
                for i in range(3):
                    distance += direction[i] * vertices[vertex, i]
                set_pull(pulls, count, vertex, direction, distance, clarity**2 / (variance * SPACING**2 + ERROR**2))
                count += 1
    return pulls[:count]


@inlined
def _compare(window: Array, patch: Array, misfits: Array) -> None:
    """The squared difference at each shift, plus what noise alone would give."""
    for down in range(SHIFTS):
        for right in range(LANES):
            misfits[down, right] = 3 * PATCH**2 * GRAIN**2
        for channel in range(3):
            for i in range(PATCH):
                for right in range(LANES):
                    total = np.float32(0)
                    for j in range(PATCH):
                        difference = window[channel, down + i, right + j] - patch[channel, i, j]
                        total += difference * difference
                    misfits[down, right] += total


@inlined
def _moments(misfits: Array) -> tuple[float, float, float, float, float]:
    """The mean and the covariance of the shift, for noise of unknown size."""
    mass = x = y = xx = xy = yy = 0.0
    for down in range(SHIFTS):
        for right in range(SHIFTS):
            chance = _PRIOR[down] * _PRIOR[right] / float(misfits[down, right]) ** 5
            mass, x, y = mass + chance, x + chance * _SHIFT[right], y + chance * _SHIFT[down]
            xx, yy = xx + chance * _SHIFT[right] ** 2, yy + chance * _SHIFT[down] ** 2
            xy += chance * _SHIFT[right] * _SHIFT[down]
    x, y = x / mass, y / mass
    return x, y, xx / mass - x * x, xy / mass - x * y, yy / mass - y * y


@inlined
def _across_ray(camera: Array, point: Array, right: float, down: float) -> tuple[float, float, float]:
    """The world direction, square to the ray through `point`, that moves it this way in the image."""
    x, y, z = right * camera[0] + down * camera[3], right * camera[1] + down * camera[4], right * camera[2] + down * camera[5]
    ray_x, ray_y, ray_z = point[0] - camera[CENTRE], point[1] - camera[CENTRE + 1], point[2] - camera[CENTRE + 2]
    along = (x * ray_x + y * ray_y + z * ray_z) / (ray_x * ray_x + ray_y * ray_y + ray_z * ray_z)
    return x - along * ray_x, y - along * ray_y, z - along * ray_z


@kernel
def remaining(targets: Array, vertices: Array, tolerance: float) -> Array:
    """`match_patches`' pulls from where the vertices are now. Those that stay farther than `tolerance` fade."""
    pulls = targets.copy()
    for pull in range(len(pulls)):
        for i in range(3):
            pulls[pull, DISTANCE] -= pulls[pull, DIRECTION + i] * vertices[int(pulls[pull, VERTEX]), i]
        pulls[pull, WEIGHT] /= 1 + (pulls[pull, DISTANCE] / tolerance) ** 2
    return pulls
