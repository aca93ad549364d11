"""Judging a fit: whether it shows a person, which parts of them are seen, and which of two fits is better."""

from dataclasses import dataclass

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.posture import posture_cost
from kde_tracker.body.pulls import VERTEX, WEIGHT
from kde_tracker.geometry.camera import CENTRE, FOCAL
from kde_tracker.silhouette.agreement import AGAINST, AREA, FOR, LOG_RATIO
from kde_tracker.silhouette.parts import N_SEGMENTS, REGION_FIDELITY, body_parts
from kde_tracker.tracking.fit import FINE, Fit

STRIDE = 3  # of the layer cells that a verdict reads
ON_EDGE = 0.2  # the share of its greatest weight from which a line counts as lying on an edge
IN_VIEW = 250  # layer cells, about a fifth of a person, that a camera must have in its image to have a say
SEEN_CELLS = 12  # that must speak for a segment
POSTURE_PRICE = 0.003  # square metres of log ratio per unit of posture cost


@dataclass(frozen=True)
class Verdict:
    cells: Array  # (sights, N_SEGMENTS, 4): the agreement, in layer cells
    lines: Array  # (sights, N_SEGMENTS): how many lines cross the outline
    edges: Array  # (sights, N_SEGMENTS): how many of those found an edge

    @classmethod
    def of(cls, fit: Fit) -> "Verdict":
        parts = body_parts()
        lines, edges = np.empty((2, len(fit.sights), N_SEGMENTS))
        for sight, pulls in enumerate(fit.pulls):
            vertices = pulls[:, VERTEX].astype(int)
            found = pulls[:, WEIGHT] > ON_EDGE / FINE.error**2 * REGION_FIDELITY[parts.regions[vertices]]
            lines[sight] = np.bincount(parts.segments[vertices], minlength=N_SEGMENTS)
            edges[sight] = np.bincount(parts.segments[vertices], found, N_SEGMENTS)
        areas = np.array([layers.pitch**2 for layers in fit.layers])
        return cls(fit.agreement(STRIDE) / areas[:, None, None], lines, edges)

    @property
    def support(self) -> Array:
        """Per sight: the share of the silhouette that looks like this person."""
        cells = self.cells.sum(1)
        return cells[:, FOR] / np.maximum(cells[:, AREA], IN_VIEW)

    @property
    def sharpness(self) -> Array:
        """Per sight: the share of the outline that lies on an edge."""
        return self.edges.sum(1) / np.maximum(self.lines.sum(1), 40)

    @property
    def in_view(self) -> Array:
        return self.cells[:, :, AREA].sum(1) >= IN_VIEW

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

    @property
    def health(self) -> float:
        """The mean support among the cameras that should see the person."""
        return float(self.support[self.in_view].mean()) if self.in_view.any() else 0.0

    @property
    def seen_segments(self) -> Array:
        return (self.cells[:, :, FOR] >= np.maximum(SEEN_CELLS, 0.4 * self.cells[:, :, AREA])).any(0)

    @property
    def doubted_segments(self) -> Array:
        """Segments that lie on the room, or on no edge."""
        cells = self.cells.sum(0)
        return (cells[:, AGAINST] > 0.2 * cells[:, AREA]) | (self.edges.sum(0) < 0.25 * self.lines.sum(0) + 2)

    def _holds(self, support: float, sharpness: float, views: int) -> bool:
        return bool(np.count_nonzero((self.support > support) & (self.sharpness > sharpness))
                    >= min(views, len(self.cells)))


def merit(fit: Fit, anchor: Array) -> float:
    """The region term, as log ratio times square metres at the distance of `anchor`, less the pose's oddity."""
    cameras = np.array([sight.evidence.camera for sight in fit.sights])
    pixel_areas = ((cameras[:, CENTRE:CENTRE + 3] - anchor) ** 2).sum(1) / cameras[:, FOCAL] ** 2
    return float(fit.agreement()[:, :, LOG_RATIO].sum(1) @ pixel_areas) - POSTURE_PRICE * posture_cost(fit.pose.angles)
