"""The region term over a person's whole silhouette: how well a pose explains an image."""

import math

import numpy as np

from kde_tracker.appearance.colours import UNEXPLAINED, Evidence, covering_ratios, read_pixels
from kde_tracker.appearance.layers import CELL, EMPTY, Layers, sample_cells, segment_of, slot_of
from kde_tracker.appearance.parts import N_REGIONS, N_SEGMENTS, REGION_FIDELITY, Parts
from kde_tracker.arrays import Array
from kde_tracker.body.pulls import DISTANCE, VERTEX, WEIGHT
from kde_tracker.compiled import kernel

# The columns of an agreement. Layer cells: all that are visible, those that speak for the segment and against it, and
# the sum of their log ratios. Then lines across its outline: all, and those that lie on an edge.
AREA, FOR, AGAINST, LOG_RATIO, LINES, EDGES, COLUMNS = range(7)
CLEAR_RATIO = 2.5
NEAR = 0.012  # metres from an edge within which a line lies on it


@kernel
def measure_agreement(evidence: Evidence, layers: Layers, slot: int, stride: int, pulls: Array, parts: Parts,
                      edge_weight: float) -> tuple[Array, Array]:
    """The agreement, (N_SEGMENTS, COLUMNS), of what is visible of one person, from every `stride`-th cell.

    Of the lines' `pulls`, those with at least `edge_weight` count as on an edge. Also returns the share of
    such lines around each region of each segment, (N_SEGMENTS, N_REGIONS); a region with none takes its segment's.
    """
    agreement = np.zeros((N_SEGMENTS, COLUMNS))
    places, covers, behind, _ = sample_cells(layers, slot, stride, 0)
    for i in range(len(behind)):
        behind[i] = EMPTY if slot_of(behind[i]) == slot else behind[i]
    ratios = covering_ratios(evidence, read_pixels(evidence, places), covers, behind)
    for i in range(len(ratios)):
        segment = segment_of(covers[i])
        agreement[segment, AREA] += stride
        agreement[segment, FOR] += stride * (ratios[i] > CLEAR_RATIO)
        agreement[segment, AGAINST] += stride * (ratios[i] < 1 / CLEAR_RATIO)
        agreement[segment, LOG_RATIO] += stride * math.log(ratios[i])
    shares, lines = np.zeros((N_SEGMENTS, N_REGIONS)), np.zeros((N_SEGMENTS, N_REGIONS))
    for pull in range(len(pulls)):
        segment, region = parts.segments[int(pulls[pull, VERTEX])], parts.regions[int(pulls[pull, VERTEX])]
        on_edge = pulls[pull, WEIGHT] > edge_weight * REGION_FIDELITY[region] and abs(pulls[pull, DISTANCE]) < NEAR
        agreement[segment, LINES] += 1
        agreement[segment, EDGES] += on_edge
        lines[segment, region] += 1
        shares[segment, region] += on_edge
    for segment in range(N_SEGMENTS):
        usual = agreement[segment, EDGES] / (agreement[segment, LINES] + 1)
        for region in range(N_REGIONS):
            shares[segment, region] = (shares[segment, region] + usual) / (lines[segment, region] + 1)
    return agreement, shares


@kernel
def stray_area(evidence: Evidence, layers: Layers) -> float:
    """Square metres of foreground in the layers that is on nobody, nor next to them. Every fourth cell is read."""
    cells = layers.cells
    places, count = np.empty((2, cells.size // 8 + 1), np.float32), 0
    for row in range(2, cells.shape[0] - 2, 2):
        for column in range(2, cells.shape[1] - 2, 2):
            places[0, count], places[1, count] = layers.left + column * layers.pitch, layers.top + row * layers.pitch
            count += min(cells[row - 2, column, 0], cells[row + 2, column, 0], cells[row, column, 0],
                         cells[row, column - 2, 0], cells[row, column + 2, 0]) == EMPTY
    stray = 0
    for as_room in read_pixels(evidence, places[:, :count].copy()).as_room:
        stray += 0 <= as_room < UNEXPLAINED
    return stray * (2 * CELL) ** 2
