"""Judging a fit: whether it shows a person, which parts of them are seen, and which of two fits is better."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.posture import posture_cost
from kde_tracker.geometry.camera import CENTRE, FOCAL
from kde_tracker.silhouette.agreement import AGAINST, AREA, EDGES, FOR, LINES, LOG_RATIO, measure_agreement
from kde_tracker.silhouette.parts import body_parts
from kde_tracker.tracking.fit import FINE, Fit

STRIDE = 5  # of the layer cells that a verdict reads
ON_EDGE = 0.2  # the share of its greatest weight from which a line counts as lying on an edge
IN_VIEW = 250  # layer cells, about a fifth of a person, that a camera must have in its image to have a say
FEWEST_LINES = 40
SEEN_CELLS = 12  # that must speak for a segment
POSTURE_PRICE = 0.003  # square metres of log ratio per unit of posture cost


def _agreement(fit: Fit, stride: int) -> Array:
    """(sights, N_SEGMENTS, COLUMNS), as the fit was last drawn."""
    return np.array([measure_agreement(sight.evidence, layers, fit.slot, stride, pulls, body_parts(),
                                       ON_EDGE / FINE.error**2)
                     for sight, layers, pulls in zip(fit.sights, fit.layers, fit.pulls, strict=True)])


class Verdict:
    def __init__(self, fit: Fit) -> None:
        agreement = _agreement(fit, STRIDE)
        by_sight, self._by_segment = agreement.sum(1).tolist(), agreement.sum(0).tolist()
        # Per sight: the share of the silhouette that looks like this person, and of the outline that lies on an edge.
        self.support = [sight[FOR] / max(sight[AREA], IN_VIEW) for sight in by_sight]
        self.sharpness = [sight[EDGES] / max(sight[LINES], FEWEST_LINES) for sight in by_sight]
        in_view = [sight[FOR] / sight[AREA] for sight in by_sight if sight[AREA] >= IN_VIEW]
        self.health = sum(in_view) / max(len(in_view), 1)  # the mean support where the person should be seen
        self.seen_segments = (agreement[..., FOR] >= np.maximum(SEEN_CELLS, 0.4 * agreement[..., AREA])).any(0)

    @property
    def promising(self) -> bool:
        return self._holds(support=0.5, sharpness=0.15, views=2)

    @property
    def convincing(self) -> bool:
        """Whether this is a person: two cameras, or the only one, see a body of this shape there."""
        return self._holds(support=0.65, sharpness=0.3, views=2)

    @property
    def visible(self) -> bool:
        return self._holds(support=0.3, sharpness=0.1, views=1)

    def doubts(self, segment: int) -> bool:
        """Whether a segment lies on the room, or on no edge."""
        found = self._by_segment[segment]
        return found[AGAINST] > 0.2 * found[AREA] or found[EDGES] < 0.25 * found[LINES] + 2

    def segments_on_edges(self, share: float) -> Array:
        return np.array([found[EDGES] >= share * found[LINES] for found in self._by_segment])

    def _holds(self, support: float, sharpness: float, views: int) -> bool:
        sights = list(zip(self.support, self.sharpness, strict=True))
        return sum(sight[0] > support and sight[1] > sharpness for sight in sights) >= min(views, len(sights))


def merit(fit: Fit, anchor: Array) -> float:
    """The region term per view, as log ratio times square metres at the distance of `anchor`, less the pose's oddity."""
    cell_areas = [(layers.pitch * math.dist(camera[CENTRE:CENTRE + 3], anchor) / camera[FOCAL]) ** 2
                  for layers, sight in zip(fit.redraw().layers, fit.sights, strict=True)
                  for camera in [sight.evidence.camera]]
    region_term = _agreement(fit, 1)[..., LOG_RATIO].sum(1) @ cell_areas
    return float(region_term - POSTURE_PRICE * posture_cost(fit.pose.angles)) / len(fit.sights)
