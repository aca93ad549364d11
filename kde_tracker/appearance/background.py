"""One camera's picture of the empty room, kept up to date."""

from collections.abc import Sequence

import cv2
import numpy as np

from kde_tracker.appearance.colours import BINS, N_BINS, PER_COLOUR, SHADOWS, UNKNOWN
from kde_tracker.appearance.light import LIGHT_CELLS, measure_light
from kde_tracker.arrays import Array, Image

OFFLINE_WIDTH = 240  # pixels along the longer side at which a clip's motion is judged
FILLED_EDGINESS = 8  # the tolerance of a pixel that was learned alone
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
        self.surroundings = np.zeros(N_BINS, np.float32)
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

    def leave_open(self, image: Image, where: Array) -> None:
        """Forget the room `where` somebody stands. Until it shows, the nearest known colour stands in for it."""
        self.pixels[where, 3] = UNKNOWN
        unknown = self.pixels[..., 3] == UNKNOWN
        self.missing = np.random.default_rng(0).permutation(np.argwhere(unknown).astype(np.int32))
        if unknown.all() or not unknown.any():
            return
        _, nearest = cv2.distanceTransformWithLabels(unknown.view(np.uint8), cv2.DIST_L1, 3,
                                                     labelType=cv2.DIST_LABEL_PIXEL)
        known = np.flatnonzero(~unknown)[nearest[unknown] - 1]
        self.pixels[unknown, :3] = cv2.blur(self.pixels, (3, 3)).reshape(-1, 4)[known, :3]
        distance = cv2.distanceTransform((~unknown).astype(np.uint8), cv2.DIST_L1, 3)
        around = image[(distance > 0) & (distance < 0.3 * len(self.missing) ** 0.5)].astype(int) >> 3
        counts = np.bincount(BINS[around @ (1 << 10, 1 << 5, 1)], minlength=N_BINS)
        self.surroundings = (counts * PER_COLOUR / max(len(around), 1)).astype(np.float32)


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
