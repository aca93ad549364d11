"""The region term over a person's whole silhouette: how well a pose explains an image."""

import math
from collections.abc import Sequence

import numpy as np

from kde_tracker.appearance.colours import Evidence, covering_ratios, read_pixels
from kde_tracker.appearance.depth import weigh_by_depth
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
UNDECIDED = 0.35  # the weight of a cell that is neither for nor against
FEW_CELLS, FEW_LINES = 250, 40  # about a fifth of a person; shares of less are scaled down
SEEN_CELLS = 12  # that must speak for a segment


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
    weigh_by_depth(ratios, evidence, places, covers, behind)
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


class Agreement:
    """What one frame's images say of a posed body, from each one's `measure_agreement`."""

    def __init__(self, measured: Sequence[tuple[Array, Array]]) -> None:
        self.on_edges = [shares for _, shares in measured]
        cells = np.array([agreement for agreement, _ in measured]).reshape(-1, N_SEGMENTS, COLUMNS)
        totals = cells.sum(1)
        self.areas: Array = totals[:, AREA] * CELL**2  # per image: square metres of the person that nobody hides
        self.log_ratios: Array = totals[:, LOG_RATIO] * CELL**2  # and the region term over them
        # The share of them that looks like this person. What is neither for nor against may be an occluder.
        decided = totals[:, FOR] + totals[:, AGAINST]
        self.support: Array = totals[:, FOR] / np.maximum(decided + UNDECIDED * (totals[:, AREA] - decided), FEW_CELLS)
        self.outline = float(totals[:, EDGES].sum() / max(totals[:, LINES].sum(), FEW_LINES))  # the share on edges
        self.seen_segments: Array = cells[..., FOR] >= np.maximum(SEEN_CELLS, 0.4 * cells[..., AREA])  # per image
