"""Judging a fit: whether it shows a person, which parts of them are seen, and which of two fits is better."""

import math
from collections.abc import Sequence

import numpy as np

from kde_tracker.appearance.agreement import AGAINST, AREA, EDGES, FOR, LINES, LOG_RATIO, measure_agreement, stray_area
from kde_tracker.appearance.lines import Stage
from kde_tracker.appearance.parts import body_parts
from kde_tracker.arrays import Array
from kde_tracker.body.posture import posture_cost
from kde_tracker.body.pulls import WEIGHT
from kde_tracker.body.skeleton import ANGLE_NAMES
from kde_tracker.geometry.camera import CENTRE, FOCAL
from kde_tracker.tracking.facing import lone_view_cues
from kde_tracker.tracking.fit import FINE, Fit, for_rig

STRIDE = 5  # of the layer cells that a verdict reads
ON_EDGE = 0.008  # metres: a line lies on an edge if it is about this sure of it
IN_VIEW = 250  # layer cells, about a fifth of a person, that a camera must have in its image to have a say
UNDECIDED = 0.35
TRUNK_CELLS = 80  # of the trunk alone, to start a track
PLAIN = 0.38  # the share of its outline on edges from which a fit is plainly a person
CLOSE_OUTLINE = 0.57  # and from which it needs no rougher look
FORM_TIME, BEST_TIME = 0.15, 4.0  # seconds over which a form is averaged, and over which its best is forgotten
GOOD_OUTLINE = 0.7  # the share on edges in close-fitting clothes
HIP_ABDUCTIONS = [ANGLE_NAMES.index(f"{side}_hip_abduction") for side in ("left", "right")]
CROSSED = math.radians(-26)  # their sum, from which the knees have passed one another
STRANGE = 0.12  # the familiarity of its motion that a track must keep
SLIPPED = 0.54  # the share of its best outline that a track must keep
FEWEST_LINES = 40
SEEN_CELLS = 12  # that must speak for a segment
ROUGH = Stage(spacing=0.018, samples=10, error=0.012, every=2, pressure=0.0, crease=0.0)
OUTLINE_PRIZE, ODDITY_PRICE = 0.27, 0.0065  # in the unit of `merit`
LONE_MERIT, LONE_DETAILS = 0.55, 1.8  # with one camera a wrong pose can cover as much, so details count more
POSTURE_PRICE = 0.0014  # square metres of log ratio per unit of posture cost


def _agreement(fit: Fit, stride: int) -> tuple[Array, Sequence[Array]]:
    """`measure_agreement` of every sight, as the fit was last drawn."""
    edge_weight = 1 / (ON_EDGE**2 + 4 * for_rig(FINE, len(fit.sights)).error ** 2)
    agreements, on_edges = zip(*(
        measure_agreement(sight.evidence, layers, fit.slot, stride, pulls, body_parts(), edge_weight)
        for sight, layers, pulls in zip(fit.sights, fit.layers, fit.pulls, strict=True)), strict=True)
    return np.array(agreements), on_edges


def _support(cells: Sequence[float]) -> float:
    """What is neither for nor against may be an occluder, and counts less."""
    decided = cells[FOR] + cells[AGAINST]
    return cells[FOR] / max(decided + UNDECIDED * (cells[AREA] - decided), IN_VIEW)


class Verdict:
    """What one frame's images say of a fit."""

    def __init__(self, fit: Fit) -> None:
        agreement, self.on_edges = _agreement(fit, STRIDE)
        by_sight, self._by_segment = agreement.sum(1).tolist(), agreement.sum(0).tolist()
        # Per sight: the share of the silhouette that looks like this person, and of the outline that lies on an edge.
        self.support = [_support(sight) for sight in by_sight]
        self.sharpness = [sight[EDGES] / max(sight[LINES], FEWEST_LINES) for sight in by_sight]
        in_view = [support for support, sight in zip(self.support, by_sight, strict=True) if sight[AREA] >= IN_VIEW]
        self.health = sum(in_view) / max(len(in_view), 1)  # the mean support where the person should be seen
        lines = sum(sight[LINES] for sight in by_sight)
        self.outline = sum(sight[EDGES] for sight in by_sight) / max(lines, FEWEST_LINES)  # the sharpness of all
        self.in_view = sum(sight[AREA] for sight in by_sight) >= IN_VIEW / 2
        self._trunk_cells = agreement[:, 0, AREA].tolist()
        seen = agreement[..., FOR] >= np.maximum(SEEN_CELLS, 0.4 * agreement[..., AREA])
        self.seen_segments: Array = seen.max(axis=0)

    @property
    def mostly_seen(self) -> bool:
        return 4 * int(np.count_nonzero(self.seen_segments)) >= 3 * len(self.seen_segments)

    @property
    def widely_seen(self) -> bool:
        """Whether the trunk is in the images of three cameras, or of more than half."""
        watching = sum(cells >= TRUNK_CELLS for cells in self._trunk_cells)
        return watching >= 3 or 2 * watching > len(self._trunk_cells)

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

    def _holds(self, support: float, sharpness: float, views: int, trunk_cells: float = 0) -> bool:
        sights = list(zip(self.support, self.sharpness, self._trunk_cells, strict=True))
        return sum(sight[0] > support and sight[1] > sharpness and sight[2] >= trunk_cells
                   for sight in sights) >= min(views, len(sights))


def stray_areas(fit: Fit) -> list[float]:
    """Per sight, the square metres of foreground around the person that nobody covers."""
    return [stray_area(sight.evidence, layers) for sight, layers in zip(fit.sights, fit.layers, strict=True)]


def likeness_to_body(fit: Fit, verdict: Verdict) -> float:
    """The share of the outline with an edge within a few centimetres.

    Blur and loose clothes leave it above a half; furniture, and a wrong pose, fall below.
    """
    if verdict.outline > CLOSE_OUTLINE:
        return verdict.outline
    weights = np.concatenate([pulls[:, WEIGHT] for pulls in fit.read_outline(ROUGH)])
    return np.count_nonzero(weights > 0.1 * ROUGH.every / ROUGH.error**2) / max(len(weights), FEWEST_LINES / 2)


class Form:
    """How well a track has lately fitted."""

    def __init__(self, fit: Fit, verdict: Verdict) -> None:
        self.likeness = likeness_to_body(fit, verdict)
        self._spread = 0.0  # radians between the thighs
        self.forwards = self.sideways = 0.0  # metres a second
        self._familiarity = 0.5
        self._outline, self._best_outline, self._age = verdict.outline, max(verdict.outline, 0.1), 0.0

    @property
    def roughness(self) -> float:
        """By what factor this person's outline misses the mesh more than a close-fitting one does."""
        return min(max(GOOD_OUTLINE / self._best_outline, 1.0), 3.0)

    @property
    def crossed(self) -> bool:
        return self._spread < CROSSED

    @property
    def slipping(self) -> bool:
        """Whether the fit has clearly worsened or moves strangely, as when one camera has the sides exchanged."""
        return self._outline < SLIPPED * self._best_outline or self._familiarity < STRANGE

    def update(self, fit: Fit, verdict: Verdict, familiarity: float, travel: Sequence[float], seconds: float) -> None:
        self._age += seconds
        share = min(seconds / min(FORM_TIME, self._age), 1.0)
        self.likeness += share * (likeness_to_body(fit, verdict) - self.likeness)
        self._familiarity += min(seconds / (3 * FORM_TIME), 1.0) * (familiarity - self._familiarity)
        hips = fit.pose.angles[HIP_ABDUCTIONS]
        self._spread += share * (float(hips[0] + hips[1]) - self._spread)
        self.forwards += min(seconds / (2 * FORM_TIME), 1.0) * (travel[0] - self.forwards)
        self.sideways += min(seconds / (2 * FORM_TIME), 1.0) * (travel[1] - self.sideways)
        self._outline += share * (verdict.outline - self._outline)
        self._best_outline = max(self._outline, self._best_outline * (1 - seconds / BEST_TIME))


def merit(fit: Fit, anchor: Array) -> float:
    """The region term per view, as log ratio times square metres at `anchor`, less the pose's oddity."""
    cell_areas = [(layers.pitch * math.dist(camera[CENTRE:CENTRE + 3], anchor) / camera[FOCAL]) ** 2
                  for layers, sight in zip(fit.redraw().layers, fit.sights, strict=True)
                  for camera in [sight.evidence.camera]]
    region_term = _agreement(fit, 1)[0][..., LOG_RATIO].sum(1) @ cell_areas
    return float(region_term - POSTURE_PRICE * posture_cost(fit.pose.angles)) / len(fit.sights)


def standing(fit: Fit, verdict: Verdict, anchor: Array) -> float:
    """`merit`, for fits that cast nearly the same silhouette: details and plausibility then decide."""
    details = OUTLINE_PRIZE * verdict.outline - ODDITY_PRICE * oddity(fit) / len(fit.sights)
    if len(fit.sights) > 1:
        return merit(fit, anchor) + details
    return LONE_MERIT * merit(fit, anchor) + LONE_DETAILS * (details + lone_view_cues(fit))


def oddity(fit: Fit) -> float:
    """Minus the log density of the posture and the shape."""
    return posture_cost(fit.pose.angles) + float(fit.body.coefficients @ fit.body.coefficients) / 2
