"""Judging a fit: whether it shows a person, which parts of them are seen, and which of two fits is better."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.posture import posture_cost
from kde_tracker.body.pulls import WEIGHT
from kde_tracker.geometry.camera import CENTRE, FOCAL
from kde_tracker.silhouette.agreement import AGAINST, AREA, EDGES, FOR, LINES, LOG_RATIO, measure_agreement
from kde_tracker.silhouette.lines import Stage
from kde_tracker.silhouette.parts import body_parts
from kde_tracker.tracking.fit import FINE, Fit, for_rig

STRIDE = 5  # of the layer cells that a verdict reads
ON_EDGE = 0.008  # metres: a line lies on an edge if it is about this sure of it
IN_VIEW = 250  # layer cells, about a fifth of a person, that a camera must have in its image to have a say
UNDECIDED = 0.35
TRUNK_CELLS = 80  # of the trunk alone, to start a track
FEWEST_LINES = 40
SEEN_CELLS = 12  # that must speak for a segment
ROUGH = Stage(spacing=0.018, samples=10, error=0.012, every=2, pressure=0.0)
POSTURE_PRICE = 0.0014  # square metres of log ratio per unit of posture cost


def _agreement(fit: Fit, stride: int) -> Array:
    """(sights, N_SEGMENTS, COLUMNS), as the fit was last drawn."""
    return np.array([measure_agreement(sight.evidence, layers, fit.slot, stride, pulls, body_parts(),
                                       1 / (ON_EDGE**2 + 4 * for_rig(FINE, len(fit.sights)).error ** 2))
                     for sight, layers, pulls in zip(fit.sights, fit.layers, fit.pulls, strict=True)])


class Verdict:
    def __init__(self, fit: Fit) -> None:
        agreement = _agreement(fit, STRIDE)
        by_sight, self._by_segment = agreement.sum(1).tolist(), agreement.sum(0).tolist()
        # Per sight: the share of the silhouette that looks like this person, and of the outline that lies on an edge.
        # What is neither for nor against may be an occluder, and counts less.
        self.support = [sight[FOR] / max(sight[FOR] + sight[AGAINST] + UNDECIDED * (sight[AREA] - sight[FOR] - sight[AGAINST]),
                                         IN_VIEW) for sight in by_sight]
        self.sharpness = [sight[EDGES] / max(sight[LINES], FEWEST_LINES) for sight in by_sight]
        in_view = [support for support, sight in zip(self.support, by_sight, strict=True) if sight[AREA] >= IN_VIEW]
        self.health = sum(in_view) / max(len(in_view), 1)  # the mean support where the person should be seen
        self.outline = sum(sight[EDGES] for sight in by_sight) / max(sum(sight[LINES] for sight in by_sight), FEWEST_LINES)
        self.in_view = sum(sight[AREA] for sight in by_sight) >= IN_VIEW / 2
        self._trunk_cells = agreement[:, 0, AREA].tolist()
        self.seen_segments = (agreement[..., FOR] >= np.maximum(SEEN_CELLS, 0.4 * agreement[..., AREA])).any(0)

    @property
    def promising(self) -> bool:
        return self._holds(support=0.65, sharpness=0.04, views=2)

    @property
    def convincing(self) -> bool:
        """Whether this is a person: two cameras, or the only one, see a body of this shape there."""
        return self._holds(support=0.7, sharpness=0.14, views=2, trunk_cells=TRUNK_CELLS)

    @property
    def visible(self) -> bool:
        return self._holds(support=0.3, sharpness=0.1, views=1)

    def doubts(self, segment: int) -> bool:
        """Whether a segment lies on the room, or on no edge."""
        found = self._by_segment[segment]
        return found[AGAINST] > 0.2 * found[AREA] or found[EDGES] < 0.25 * found[LINES] + 2

    def segments_on_edges(self, share: float) -> Array:
        return np.array([found[EDGES] >= share * found[LINES] for found in self._by_segment])

    def _holds(self, support: float, sharpness: float, views: int, trunk_cells: float = 0) -> bool:
        sights = list(zip(self.support, self.sharpness, self._trunk_cells, strict=True))
        return sum(sight[0] > support and sight[1] > sharpness and sight[2] >= trunk_cells
                   for sight in sights) >= min(views, len(sights))


def likeness_to_body(fit: Fit, verdict: Verdict) -> float:
    """The share of the outline with an edge within a few centimetres.

    Blur and loose clothes leave it above a half; furniture, and a wrong pose, fall below.
    """
    if verdict.outline > 0.5:
        return verdict.outline
    weights = np.concatenate([pulls[:, WEIGHT] for pulls in fit.read_outline(ROUGH)])
    return np.count_nonzero(weights > 0.1 * ROUGH.every / ROUGH.error**2) / max(len(weights), FEWEST_LINES / 2)


def merit(fit: Fit, anchor: Array) -> float:
    """The region term per view, as log ratio times square metres at the distance of `anchor`, less the pose's oddity."""
    cell_areas = [(layers.pitch * math.dist(camera[CENTRE:CENTRE + 3], anchor) / camera[FOCAL]) ** 2
                  for layers, sight in zip(fit.redraw().layers, fit.sights, strict=True)
                  for camera in [sight.evidence.camera]]
    region_term = _agreement(fit, 1)[..., LOG_RATIO].sum(1) @ cell_areas
    return float(region_term - POSTURE_PRICE * posture_cost(fit.pose.angles)) / len(fit.sights)
