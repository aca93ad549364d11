"""Square patches of an image: where interest points put them, and their pixels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel

SCALE_STEP = math.sqrt(2)  # from one patch size, or pyramid level, to the next
BLUR = 0.5  # the deviation of a smooth pyramid's blur, in the sampling steps that each level serves


class Patches(NamedTuple):
    centres: Array  # (n, 2), column and row
    sizes: Array  # (n,), the side in pixels
    angle: float = 0.0  # radians by which all are turned, from the image's x axis toward its y axis

    def take(self, chosen: Array) -> "Patches":
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Patches(self.centres.take(rows, axis=0), self.sizes[rows], self.angle)


def join_patches(parts: Sequence[Patches]) -> Patches:
    return Patches(np.concatenate([np.empty((0, 2)), *(part.centres for part in parts)]),
                   np.concatenate([np.empty(0), *(part.sizes for part in parts)]))


class Pyramid:
    """An image in grey, reduced by powers of `SCALE_STEP` as they are asked for."""

    def __init__(self, image: Array) -> None:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else np.ascontiguousarray(image)
        self.size = np.array(grey.shape[::-1])  # width, height
        self._levels, self.image = {0: grey}, image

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
            chosen = np.flatnonzero(numbers == number)
            if patches.angle == 0 and outside < 0:
                _sample_upright(image, reduction, centres, steps, chosen, crops)
            else:
                _sample(image, reduction, centres, steps, float(patches.angle), float(outside), chosen, crops)
        return crops


class SmoothPyramid(Pyramid):
    """A pyramid that keeps two or three pixels per sampling step, so that a crop moves with the image.

    A plain pyramid keeps one. It aliases, and its crops change with where the object falls on its grid.
    """

    def __init__(self, image: Array) -> None:
        super().__init__(image)
        self._octaves = {0: self._levels[0]}
        self._blurred: dict[int, Array] = {}

    def level(self, number: int) -> tuple[Array, Array]:
        octave = max(number - 2, 0) // 2
        if octave not in self._octaves:
            finer = self.level(2 * octave)[0]
            even = cv2.copyMakeBorder(finer, 0, finer.shape[0] % 2, 0, finer.shape[1] % 2, cv2.BORDER_REPLICATE)
            self._octaves[octave] = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        if number not in self._blurred:
            inherited = BLUR**2 + 1 / 16 if octave else 0  # the variance of the finer level's blur and of the halving
            deviation = math.sqrt((BLUR * SCALE_STEP**number / 2**octave) ** 2 - inherited)
            taps = cv2.getGaussianKernel(2 * round(3 * deviation) + 1, deviation, cv2.CV_32F)
            self._blurred[number] = cv2.sepFilter2D(self._octaves[octave], cv2.CV_32F, taps, taps)
        return self._blurred[number], np.full(2, 2.0**octave)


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


@kernel
def _sample_upright(image: Array, reduction: Array, centres: Array, steps: Array, chosen: Array, crops: Array) -> None:
    """As `_sample`, and faster: all rows of an upright crop read the same columns."""
    side, real = crops.shape[1], np.float32
    before, after = np.empty((2, side), np.uint32), np.empty((2, side), np.uint32)
    shares = np.empty((2, side), real)
    for i in chosen:
        for axis in range(2):
            last = image.shape[1 - axis] - 1
            for sample in range(side):
                place = (centres[i, axis] + steps[i] * (sample - (side - 1) / 2) + 0.5) / reduction[axis] - 0.5
                place = min(max(place, 0.0), last)
                before[axis, sample], after[axis, sample] = int(place), min(int(place) + 1, last)
                shares[axis, sample] = place - int(place)
        for row in range(side):
            y0, y1, down = before[1, row], after[1, row], shares[1, row]
            for column in range(side):
                x0, x1, across = before[0, column], after[0, column], shares[0, column]
                upper = real(image[y0, x0]) + (real(image[y0, x1]) - real(image[y0, x0])) * across
                lower = real(image[y1, x0]) + (real(image[y1, x1]) - real(image[y1, x0])) * across
                crops[i, row, column] = upper + (lower - upper) * down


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
