"""One camera's picture of the empty room, kept up to date."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from kde_tracker.appearance.colours import SHADOWS, UNKNOWN
from kde_tracker.appearance.light import LIGHT_CELLS, measure_light
from kde_tracker.arrays import Array, Image

OFFLINE_WIDTH = 240  # pixels along the longer side at which a clip's motion is judged
FILLED_EDGINESS = 8  # the tolerance of a pixel that was learned alone
SHUFFLE = 1_000_000_007  # a prime, whose multiples visit the missing pixels in a scattered order
SHIFT_WIDTH, LEAST_SHIFT = 256, 0.8  # pixels at which a shift is measured; and the least one there that counts
SHIFT_PEAK = 0.3  # of the phase correlation, from 0 to 1
GREY_SHADOWS = 0.012
CHANGED = 24  # grey levels
MAX_OCCUPANCY = 0.38  # the share of a clip during which a place may be covered and still be taken for the room


class Background:
    def __init__(self, image: Image) -> None:
        self.pixels = _with_tolerance(image)
        self.local_light = np.ones((LIGHT_CELLS, LIGHT_CELLS, 3), np.float32)
        self.light = self.local_light.copy()  # exposure times local light
        # Without colour, any darker clothes would pass for a shadow.
        self.shadows = SHADOWS if np.ptp(image[::8, ::8], axis=2).mean() > 1 else GREY_SHADOWS
        self.noise = 3.0  # grey levels
        self.blind = False  # True while the image has nothing to do with the room: covered, blank or turned away
        self.missing = np.empty((0, 2), np.int32)  # rows and columns that are still UNKNOWN

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def room(self) -> Array:
        """`pixels` with the four bytes of each as one number."""
        return self.pixels.view(np.uint32).reshape(self.pixels.shape[:2])

    def follow_light(self, image: Image) -> None:
        """Measure this image's exposure and noise."""
        self.noise, self.blind = measure_light(image, self.pixels, self.local_light, self.light)

    def shift_in(self, image: Image) -> Array | None:
        """The pixels, across and down, by which the whole room has moved in `image`; None if it plainly has not."""
        size = [2 * round(side * SHIFT_WIDTH / 2 / max(self.size)) for side in self.size]
        room, now = (cv2.resize(picture, size)[..., 1].astype(np.float32) for picture in (self.pixels, image))
        shift, peak = cv2.phaseCorrelate(room, now)
        return np.multiply(shift, self.size) / size if peak > SHIFT_PEAK and math.hypot(*shift) > LEAST_SHIFT else None

    def shift(self, pixels: Array) -> None:
        """Move the room in the image, in place."""
        self.pixels[:] = cv2.warpAffine(self.pixels, np.column_stack([np.eye(2), pixels]), self.size,
                                        borderMode=cv2.BORDER_REPLICATE)

    def fill_in(self, image: Image, pixels: Array) -> None:
        """Take the room from `image` at these `missing` pixels."""
        rows, columns = pixels.T
        light = self.light[rows * LIGHT_CELLS // len(image), columns * LIGHT_CELLS // image.shape[1]]
        self.pixels[rows, columns, :3] = np.minimum(image[rows, columns] / light + 0.5, 255)
        self.pixels[rows, columns, 3] = FILLED_EDGINESS

    def forget_filled(self) -> None:
        self.missing = self.missing[self.pixels[self.missing[:, 0], self.missing[:, 1], 3] == UNKNOWN]

    def absorb(self, image: Image, where: Array) -> None:
        """Take `image` for the room wherever the coarse mask `where` is set."""
        mask = cv2.resize(where.astype(np.uint8), self.size, interpolation=cv2.INTER_NEAREST)
        left, top, width, height = cv2.boundingRect(mask)
        box = np.s_[top:top + height, left:left + width]
        rows, columns = (np.arange(start, start + count) * LIGHT_CELLS // size
                         for start, count, size in zip((top, left), (height, width), mask.shape, strict=True))
        unlit = cv2.convertScaleAbs(image[box] / self.light[rows][:, columns])
        np.copyto(self.pixels[box], _with_tolerance(unlit), where=mask[box][..., None] > 0)

    def leave_open(self, where: Array) -> None:
        """Forget the room `where` somebody stands, by a coarse mask. The nearest known colour stands in for it."""
        mask = cv2.resize(where.astype(np.uint8), self.size, interpolation=cv2.INTER_NEAREST)
        left, top, width, height = cv2.boundingRect(mask)
        left, top = max(left - 2, 0), max(top - 2, 0)
        box = np.s_[top:top + height + 4, left:left + width + 4]
        pixels = self.pixels[box]
        opened = (mask[box] > 0) & (pixels[..., 3] != UNKNOWN)
        pixels[..., 3][opened] = UNKNOWN
        places = np.argwhere(opened) + np.array([top, left])
        order = np.arange(len(places)) * SHUFFLE % max(len(places), 1)
        self.missing = np.concatenate([self.missing, places[order].astype(np.int32)])
        unknown = pixels[..., 3] == UNKNOWN
        if opened.any() and not unknown.all():
            _, nearest = cv2.distanceTransformWithLabels(unknown.view(np.uint8), cv2.DIST_L1, 3,
                                                         labelType=cv2.DIST_LABEL_PIXEL)
            pixels[opened, :3] = cv2.blur(pixels, (3, 3))[~unknown][nearest[opened] - 1, :3]


def _with_tolerance(image: Image) -> Array:
    """`image` with a fourth channel that is high on its edges, where blur and compression change pixels most."""
    edges = cv2.morphologyEx(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return cv2.merge([image, cv2.convertScaleAbs(edges, alpha=0.4)])


def estimate_background(frames: Sequence[Image]) -> Image | None:
    """The empty room from frames spread over a clip, or None if people stay too long in one place to tell."""
    if len(frames) < 5:
        return None
    shrink = min(1.0, OFFLINE_WIDTH / max(frames[0].shape))
    small = np.array([cv2.resize(frame, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
                      for frame in frames], np.float32).reshape(len(frames), round(frames[0].shape[0] * shrink), -1, 3)
    room = np.median(small, axis=0)
    exposures = np.median((small[:, ::3, ::3] + 1) / (room[::3, ::3] + 1), axis=(1, 2))
    changed = np.abs(small / exposures[:, None, None] - room).max(3) > CHANGED
    typical_area = np.median(changed.sum((1, 2)))
    lingering = np.count_nonzero(changed.mean(0) > MAX_OCCUPANCY)
    if typical_area < 0.002 * changed[0].size or lingering > 0.05 * typical_area:
        return None
    levelled = [cv2.transform(frame, np.diag(1 / exposure)) for frame, exposure in zip(frames, exposures, strict=True)]
    for sweep in range(len(levelled)):  # an odd-even sorting network: many times faster than np.median on bytes
        for i in range(sweep % 2, len(levelled) - 1, 2):
            levelled[i], levelled[i + 1] = cv2.min(levelled[i], levelled[i + 1]), cv2.max(levelled[i], levelled[i + 1])
    return levelled[len(levelled) // 2]
