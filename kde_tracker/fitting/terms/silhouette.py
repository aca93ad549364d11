"""The silhouette term: the mesh's outline is pulled to the edges between the person's colours and the room's."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.agreement import Agreement, measure_agreement
from kde_tracker.appearance.colours import Evidence
from kde_tracker.appearance.layers import Layers, draw_body, layers_around
from kde_tracker.appearance.lines import Stage, find_outline, read_lines
from kde_tracker.appearance.parts import body_parts
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import farthest_move
from kde_tracker.body.pulls import VERTEX, WEIGHT, add_pulls, stepped
from kde_tracker.body.skinning import vertex_normals
from kde_tracker.body.surface import surface_model
from kde_tracker.fitting.optimiser import Posed, System
from kde_tracker.geometry.camera import Camera, project_points

WIDE = Stage(spacing=0.03, samples=16, error=0.025, every=2, crease=0.0)
COARSE = Stage(spacing=0.018, samples=14, error=0.012, every=2, crease=0.0)
NEAR = Stage(spacing=0.013, samples=14, error=0.009, every=2, pressure=0.14, crease=0.0)
MEDIUM = Stage(spacing=0.01, samples=10, error=0.006, every=2)
FINE = Stage(spacing=0.0055, samples=8, error=0.004, every=1, pressure=0.06)
ROUGH = Stage(spacing=0.018, samples=10, error=0.012, every=2, pressure=0.0, crease=0.0)
# From a pose that is within a centimetre or two, a few, and a decimetre or two.
KEEPING_UP, FOLLOWING, CATCHING = (FINE,), (NEAR, FINE), (WIDE, COARSE, COARSE, MEDIUM, FINE)
STALE = 0.04  # metres that a joint may move before the outline is found again
ON_EDGE = 0.008  # metres: a line lies on an edge if it is about this sure of it
STRIDE = 5  # of the layer cells that are read for the agreement


@cache
def for_rig(stage: Stage, views: int) -> Stage:
    """All views share the mesh's misfit, so together they count no more than one.

    They also outvote a wrong edge, so their finest lines may be longer, and their coarse ones fewer.
    """
    return stage._replace(error=stage.error * views**0.5, samples=stage.samples + 4 * (views > 1 and stage == FINE),
                          every=stage.every + (views > 2 and stage.spacing > MEDIUM.spacing))


class Sight(NamedTuple):
    """One camera's image of a frame."""

    view: int
    evidence: Evidence
    lead: float  # seconds by which it was taken after the frame's time
    camera: Camera  # as it then stood
    depth: Array  # as measured, even if it is too doubtful to be among the evidence


class SilhouetteTerm:
    """Of the person whose colours are in `slot`.

    others: the vertices of everybody else, by slot. They may hide this person, or stand behind them.
    velocity: (N_STATE,), carries a pose to the time of each sight.
    weights: (views, N_JOINTS), how far the outline near each joint counts in each view.
    """

    def __init__(self, sights: Sequence[Sight], slot: int, others: Mapping[int, Array], velocity: Array, weights: Array
                 ) -> None:
        self.sights, self.slot, self._others, self._velocity, self._weights = sights, slot, others, velocity, weights
        self.layers: list[Layers] = []  # per sight, as last drawn
        self.pulls: list[Array] = []  # per sight, from the last step, before they are weighted
        self._drawn: Posed | None = None

    def add(self, system: System, posed: Posed) -> None:
        assert system.stage
        if self._drawn is None or farthest_move(self._drawn.frames, posed.frames) > STALE:
            self.draw(posed)
        self.pulls = self._read(posed, for_rig(system.stage, len(self.sights)))
        self.add_pulls(system, posed)

    def add_pulls(self, system: System, posed: Posed, which: slice = slice(None)) -> None:
        """Add the pulls that were last read, in all sights or in some."""
        for sight, pulls in zip(self.sights[which], self.pulls[which], strict=True):
            weighted = pulls.copy()
            weighted[:, WEIGHT] *= self._weights[sight.view, body_parts().joints[pulls[:, VERTEX].astype(int)]]
            add_pulls(system.hessian, system.gradient, weighted, self.at(sight, posed).frames, posed.body.skin,
                      surface_model().basis)

    def at(self, sight: Sight, posed: Posed) -> Posed:
        """The body at the time of a sight."""
        return Posed(stepped(posed.pose, sight.lead * self._velocity), posed.body) if sight.lead else posed

    def draw(self, posed: Posed) -> None:
        """Bring the layers and the outline up to date."""
        parts = body_parts()
        self._drawn, self.normals = posed, vertex_normals(posed.vertices, parts.faces)
        self.layers, self._outlines = [], []
        for sight in self.sights:
            vertices, camera = self.at(sight, posed).vertices, sight.evidence.camera
            projected = project_points(camera, vertices)
            layers = layers_around(projected, camera)
            draw_body(layers, projected, parts, self.slot)
            for slot, other in self._others.items():
                draw_body(layers, project_points(camera, other), parts, slot)
            self.layers.append(layers)
            self._outlines.append(
                find_outline(vertices, self.normals, projected, parts, sight.evidence, layers, self.slot))

    def agreement(self) -> Agreement:
        """What the images say of the body as it was last drawn and read."""
        edge_weight = 1 / (ON_EDGE**2 + 4 * for_rig(FINE, len(self.sights)).error ** 2)
        return Agreement([
            measure_agreement(sight.evidence, layers, self.slot, STRIDE, pulls, body_parts(), edge_weight)
            for sight, layers, pulls in zip(self.sights, self.layers, self.pulls, strict=True)])

    def likeness(self, posed: Posed) -> float:
        """The share of the outline with an edge within a few centimetres.

        Blur and loose clothes leave it above a half; furniture, and a wrong pose, fall below.
        """
        weights = np.concatenate([pulls[:, WEIGHT] for pulls in self._read(posed, ROUGH)])
        return np.count_nonzero(weights > 0.1 * ROUGH.every / ROUGH.error**2) / max(len(weights), 20)

    def _read(self, posed: Posed, stage: Stage) -> list[Array]:
        return [read_lines(outline, self.at(sight, posed).vertices, body_parts(), sight.evidence, layers, self.slot,
                           stage)
                for sight, outline, layers in zip(self.sights, self._outlines, self.layers, strict=True)]
