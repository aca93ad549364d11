"""The region term over a person's whole silhouette: how well a pose explains an image."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.compiled import kernel
from kde_tracker.silhouette.colours import Evidence, covering_ratio, light_at, read_pixel
from kde_tracker.silhouette.layers import EMPTY, Layers, region_of, segment_of, slot_of
from kde_tracker.silhouette.parts import N_SEGMENTS

# The columns of an agreement: image area in pixels, then the parts of it that speak for and against the segment,
# then the sum of the log ratios over that area.
AREA, FOR, AGAINST, LOG_RATIO = range(4)
CLEAR_RATIO = 2.5


@kernel
def measure_agreement(evidence: Evidence, layers: Layers, slot: int, stride: int) -> Array:
    """The agreement, (N_SEGMENTS, 4), of what is visible of one person, from every `stride`-th cell."""
    cells, agreement = layers.cells, np.zeros((N_SEGMENTS, 4))
    area = stride * layers.pitch**2
    for row in range(cells.shape[0]):
        for column in range(3 * row % stride, cells.shape[1], stride):
            entry, behind = cells[row, column, 0], cells[row, column, 1]
            if entry == EMPTY or slot_of(entry) != slot:
                continue
            x, y = layers.left + column * layers.pitch, layers.top + row * layers.pitch
            colour, as_room = read_pixel(evidence, x, y, light_at(evidence, x, y))
            ratio = covering_ratio(evidence, slot, region_of(entry), EMPTY if slot_of(behind) == slot else behind,
                                   colour, as_room)
            segment = segment_of(entry)
            agreement[segment, AREA] += area
            agreement[segment, FOR] += area * (ratio > CLEAR_RATIO)
            agreement[segment, AGAINST] += area * (ratio < 1 / CLEAR_RATIO)
            agreement[segment, LOG_RATIO] += area * math.log(ratio)
    return agreement
