"""Finding people among much short-lived foreground: snow, glitches, things that flit past the lens."""

import math

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel

CLUTTERED = 0.1  # the share of an image in the foreground from which it is sifted
RECENT = 0.12  # seconds between two images that are compared
REACH = 3  # grid points that a person may move in that time
SAME_COLOUR = 14  # grey levels


class Sieve:
    """Keeps the foreground whose colour was also nearby a moment ago."""

    def __init__(self) -> None:
        self._time = -math.inf
        self._last: tuple[Array, Array, Array] | None = None  # foreground, colours, and what was kept

    def sift(self, foreground: Array, colours: Array, time: float) -> Array:
        """The maps are `sample_foreground`'s. With no recent one to compare, a map comes back as it is."""
        last, recent = self._last, 0 < time - self._time < RECENT
        kept = np.zeros_like(foreground)
        cluttered = cv2.mean(foreground)[0] > 255 * CLUTTERED
        if cluttered and last and recent:
            _keep_steady(foreground, colours, *last, kept)
            kept = cv2.medianBlur(kept, 3)
        self._last, self._time = (foreground, colours, kept), time
        return kept.copy() if cluttered and recent else foreground.copy()


@kernel
def _keep_steady(foreground: Array, colours: Array, last_foreground: Array, last_colours: Array, last_kept: Array,
                 kept: Array) -> None:
    """Write `kept`; what is short-lived hides what was kept there before."""
    rows, columns = foreground.shape
    for row in range(rows):
        for column in range(columns):
            if foreground[row, column] < 128:
                continue
            matches = 0
            for i in range(max(row - REACH, 0), min(row + REACH + 1, rows)):
                for j in range(max(column - REACH, 0), min(column + REACH + 1, columns)):
                    alike = last_foreground[i, j] > 127
                    for channel in range(3):
                        alike &= abs(float(colours[channel, row, column]) - last_colours[channel, i, j]) < SAME_COLOUR
                    matches += alike
            kept[row, column] = 255 if matches > 1 else last_kept[row, column]
