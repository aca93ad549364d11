"""Whether a figure has ever moved. One on a poster has not."""

import cv2
import numpy as np

from kde_tracker.appearance.colours import Evidence
from kde_tracker.appearance.depth import IN_FRONT, depths_at
from kde_tracker.appearance.layers import EMPTY, Layers, cells_of, sample_cells
from kde_tracker.arrays import Array

STRIDE = 2  # of the layer cells that are watched
CHANGED, DARK = 28, 10  # grey levels: in any channel; and added to all, so that black has a gain too
MOVED = 0.012  # the share of the watched pixels that must change
NEAR_OTHERS = np.ones((15, 15), np.uint8)  # layer cells around other people, whose passing changes pixels too


class Stillness:
    def __init__(self) -> None:
        self.moved = False
        self._first: dict[tuple[int, ...], tuple[Array, Array, Array]] = {}  # by view and size: pixels, as they were

    def watch(self, view: int, evidence: Evidence, layers: Layers, slot: int) -> None:
        """Compare the pixels that the figure first covered in a view with how they then were, in colour and depth."""
        key = (view, *evidence.image.shape)
        pixels = self._first[key][0] if key in self._first else sample_cells(layers, slot, STRIDE, 0)[0].T.astype(int)
        colours = evidence.image[pixels[:, 1], pixels[:, 0]] + np.float32(DARK)
        depths = depths_at(evidence, pixels.astype(float, order="C"))
        _, first_colours, first_depths = self._first.setdefault(key, (pixels, colours, depths))
        others = cv2.dilate(((layers.cells[..., 0] != EMPTY) & ~cells_of(layers, slot)).view(np.uint8), NEAR_OTHERS)
        columns, rows = ((pixels - (layers.left, layers.top)) / layers.pitch).astype(int).T
        clear = others[rows.clip(0, len(others) - 1), columns.clip(0, others.shape[1] - 1)] == 0
        if clear.any():
            gain = np.median(colours[clear] / first_colours[clear])
            changed = (np.abs(colours - gain * first_colours).max(1) > CHANGED) | (
                (np.abs(depths - first_depths) > 2 * IN_FRONT) & (depths * first_depths > 0))
            self.moved |= bool(np.count_nonzero(changed & clear) > MOVED * len(pixels))
