"""Whether a figure has ever moved. One on a poster has not."""

from collections.abc import Sequence

import cv2
import numpy as np

from kde_tracker.appearance.layers import EMPTY, Layers, cells_of, sample_cells
from kde_tracker.arrays import Array, Image

STRIDE = 2  # of the layer cells that are watched
CHANGED = 28  # grey levels, in any channel
MOVED = 0.012  # the share of the watched pixels that must change
NEAR_OTHERS = np.ones((15, 15), np.uint8)  # layer cells around other people, whose passing changes pixels too


class Stillness:
    def __init__(self) -> None:
        self.moved = False
        self._first: dict[tuple[int, ...], tuple[Array, Array]] = {}  # by view and size: pixels, and their colours

    def watch(self, views: Sequence[tuple[int, Image, Layers]], slot: int) -> None:
        """Compare the pixels that the figure first covered in each view with how they then were."""
        for view, image, layers in views:
            key = (view, *image.shape)
            if key not in self._first:
                columns, rows = sample_cells(layers, slot, STRIDE, 0)[0].astype(int)
                self._first[key] = np.array([rows, columns]), image[rows, columns].astype(np.float32)
            pixels, colours = self._first[key]
            others = cv2.dilate(((layers.cells[..., 0] != EMPTY) & ~cells_of(layers, slot)).view(np.uint8), NEAR_OTHERS)
            cells = ((pixels.T - (layers.top, layers.left)) / layers.pitch).clip(0, np.subtract(others.shape, 1))
            now = image[tuple(pixels)].astype(np.float32)[clear := others[tuple(cells.astype(int).T)] == 0]
            if len(now):
                gain = np.median((now + 10) / (colours[clear] + 10))
                changed = np.abs(now - gain * colours[clear]).max(1) > CHANGED
                self.moved |= bool(np.count_nonzero(changed) > MOVED * len(colours))
