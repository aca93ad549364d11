"""Square patches of an image: where interest points put them, and their pixels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel

SCALE_STEP = math.sqrt(2)  # from one patch size, or pyramid level, to the next


class Patches(NamedTuple):
    centres: Array  # (n, 2), column and row
    sizes: Array  # (n,), the side in pixels
    angle: float = 0.0  # radians by which all are turned, from the image's x axis toward its y axis

    def take(self, chosen: Array) -> "Patches":
        return Patches(self.centres[chosen], self.sizes[chosen], self.angle)


def join_patches(parts: Sequence[Patches]) -> Patches:
    return Patches(np.concatenate([np.empty((0, 2)), *(part.centres for part in parts)]),
                   np.concatenate([np.empty(0), *(part.sizes for part in parts)]))


class Pyramid:
    """An image in grey, reduced by powers of `SCALE_STEP` as they are asked for."""

    def __init__(self, image: Array) -> None:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else np.ascontiguousarray(image)
        self.size = np.array(grey.shape[::-1])  # width, height
        self._levels = {0: grey}

    def level(self, number: int) -> tuple[Array, Array]:
        """The reduced image, and the full-size pixels per pixel of it, (2,), along x and y."""
        if number not in self._levels:
            source = self.level(max(number - 2, 0))[0]
            width, height = np.maximum(np.rint(self.size / SCALE_STEP**number), 1).astype(int).tolist()
            smooth = cv2.GaussianBlur(source, (3, 3), 0.5 if number == 1 else 0.8)
            self._levels[number] = cv2.resize(smooth, (width, height), interpolation=cv2.INTER_LINEAR)
        return self._levels[number], self.size / self._levels[number].shape[::-1]

    def crops(self, patches: Patches, side: int, outside: float = -1.0) -> Array:
        """Each patch as (side, side) float32 grey levels. Beyond the image lies `outside`, or if negative its edge."""
        crops = np.empty((len(patches.sizes), side, side), np.float32)
        steps = np.asarray(patches.sizes, float) / side
        centres = np.ascontiguousarray(patches.centres, float)
        numbers = _level_numbers(steps)
        for number in set(numbers.tolist()):
            image, reduction = self.level(number)
            _sample(image, reduction, centres, steps, float(patches.angle), float(outside),
                    np.flatnonzero(numbers == number), crops)
        return crops


def _level_numbers(steps: Array) -> Array:
    return np.maximum(np.rint(np.log(steps) / math.log(SCALE_STEP)), 0).astype(int)


@kernel
def _sample(image: Array, reduction: Array, centres: Array, steps: Array, angle: float, outside: float, chosen: Array,
            crops: Array) -> None:
    last_row, last_column, side = image.shape[0] - 1, image.shape[1] - 1, crops.shape[1]
    for i in chosen:
        cosine, sine = steps[i] * math.cos(angle), steps[i] * math.sin(angle)
        across_x, across_y = cosine / reduction[0], sine / reduction[1]
        for row in range(side):
            left, down = -(side - 1) / 2, row - (side - 1) / 2
            first_x = (centres[i, 0] + cosine * left - sine * down + 0.5) / reduction[0] - 0.5
            first_y = (centres[i, 1] + sine * left + cosine * down + 0.5) / reduction[1] - 0.5
            for column in range(side):
                x, y = first_x + column * across_x, first_y + column * across_y
                if outside >= 0 and not (-0.5 <= x <= last_column + 0.5 and -0.5 <= y <= last_row + 0.5):
                    crops[i, row, column] = outside
                    continue
                x, y = min(max(x, 0.0), last_column), min(max(y, 0.0), last_row)
                x0, y0 = np.uint32(x), np.uint32(y)
                x1, y1 = np.uint32(min(x0 + 1, last_column)), np.uint32(min(y0 + 1, last_row))
                upper = image[y0, x0] * (1 - (x - x0)) + image[y0, x1] * (x - x0)
                lower = image[y1, x0] * (1 - (x - x0)) + image[y1, x1] * (x - x0)
                crops[i, row, column] = upper + (lower - upper) * (y - y0)


def interest_points(pyramid: Pyramid, sizes: Sequence[float], most: int, spacing: float = 0.12,
                    faintest: float = 1e-3) -> Patches:
    """Patches of each size on the `most` strongest corners of that scale, at least `spacing` sizes apart.

    Corners are peaks of the lesser eigenvalue of Harris's matrix, down to `faintest` times the highest.
    """
    found = []
    for size in sizes:
        image, reduction = pyramid.level(int(_level_numbers(np.array(size * spacing / 4))))
        if min(image.shape) < 4:
            continue
        corners = cv2.goodFeaturesToTrack(image, most, faintest, size * spacing / reduction[0], blockSize=3)
        if corners is not None:
            found.append(Patches((corners.reshape(-1, 2) + 0.5) * reduction - 0.5, np.full(len(corners), size)))
    return join_patches(found)
