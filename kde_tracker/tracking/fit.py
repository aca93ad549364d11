"""Gauss-Newton on the silhouette misfit minus the log prior, for one person in one set of images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import Frames, bone_frames
from kde_tracker.body.pose import Pose
from kde_tracker.body.pulls import add_pulls, stepped
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.body.skinning import skin_vertices, vertex_normals
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.geometry.camera import project_points
from kde_tracker.silhouette.agreement import measure_agreement
from kde_tracker.silhouette.colours import Evidence
from kde_tracker.silhouette.layers import Layers, draw_body, layers_around
from kde_tracker.silhouette.lines import Stage, find_outline, read_lines
from kde_tracker.silhouette.parts import body_parts
from kde_tracker.silhouette.texture import Texture, match_patches, remaining, remember_patches
from kde_tracker.tracking.expectation import Expectation, ShapeBelief

# A schedule is a sequence of rounds. Each round finds the outline anew, then makes one step per stage.
Schedule = Sequence[Sequence[Stage]]
WIDE, COARSE, MEDIUM, FINE = (Stage(0.03, 16, 0.05, 2), Stage(0.018, 14, 0.03, 2), Stage(0.01, 10, 0.014, 2),
                              Stage(0.0055, 10, 0.008, 1))
FOLLOWING: Schedule = ((COARSE, MEDIUM), (MEDIUM, FINE))
CATCHING: Schedule = ((WIDE, COARSE), (COARSE, COARSE), (MEDIUM, FINE))


P=dict(err=0.035,grain=8.0,tol=1.0,renew=0.08)
class Sight(NamedTuple):
    """One camera's image of this frame."""

    view: int
    evidence: Evidence
    lead: float  # seconds by which it was taken after the frame's time


class Other(NamedTuple):
    """Somebody else, who may hide the person being fitted or stand behind them."""

    slot: int
    vertices: Array


@dataclass
class Fit:
    pose: Pose
    body: Body
    slot: int
    sights: Sequence[Sight]
    others: Sequence[Other] = ()
    velocity: Array | None = None  # (N_STATE,), carries the pose to the time of each sight
    textures: dict[int, Texture] | None = None  # by view
    layers: list[Layers] = field(default_factory=list)  # per sight, from the last round
    pulls: list[Array] = field(default_factory=list)  # per sight, from the last stage
    hessian: Array = field(default_factory=lambda: np.zeros((0, 0)))  # of the whole energy, at the last stage

    def run(self, schedule: Schedule, expectation: Expectation, shape: ShapeBelief | None = None) -> "Fit":
        """Move the pose, and with a `shape` belief also the body in the last round, to the nearest minimum."""
        parts, basis = body_parts(), surface_model().basis
        for stages in schedule:
            outlines = None
            belief = shape if stages is schedule[-1] else None
            unknowns = N_STATE + (len(belief.mean) if belief else 0)
            for stage in stages:
                posed, skin = self._posed(), self.body.skin
                if outlines is None:
                    outlines = self._find_outlines(posed)
                    targets = [(sight.lead, match_patches(self.textures[sight.view], posed[sight.lead][1],
                                                          sight.evidence, P['err'], P['grain']))
                               for sight in self.sights if stages is schedule[-1] and self.textures and sight.view in self.textures]
                hessian, gradient = np.zeros((unknowns, unknowns)), np.zeros(unknowns)
                self.pulls = []
                for sight, outline, layers in zip(self.sights, outlines, self.layers, strict=True):
                    frames, vertices = posed[sight.lead]
                    self.pulls.append(read_lines(outline, vertices, parts, sight.evidence, layers, self.slot, stage))
                    add_pulls(hessian, gradient, self.pulls[-1], frames, skin, basis)
                for lead, matches in targets:
                    frames, vertices = posed[lead]
                    add_pulls(hessian, gradient, remaining(matches, vertices, P['tol']*stage.error), frames, skin, basis)
                expectation.add_to(hessian, gradient, self.pose, self.body, *posed[0.0])
                if belief:
                    belief.add_to(hessian, gradient, self.body)
                self._take(np.linalg.solve(hessian, gradient))
                self.hessian = hessian
        return self

    def redraw(self) -> "Fit":
        """Bring the layers up to date with the pose."""
        self._find_outlines(self._posed())
        return self

    def remember_textures(self, seconds: float) -> None:
        """Renew the patches from the images, which came so many seconds after the last."""
        if self.textures is None:
            return
        parts, posed = body_parts(), self._posed()
        for sight, layers in zip(self.sights, self.layers, strict=True):
            if sight.view not in self.textures:
                self.textures[sight.view] = Texture.blank(len(self._normals))
            remember_patches(self.textures[sight.view], posed[sight.lead][1], self._normals, parts, sight.evidence,
                             layers, self.slot, min(seconds / P['renew'], 1.0))

    def agreement(self, stride: int = 1) -> Array:
        """`measure_agreement` per sight, (sights, N_SEGMENTS, 4), as last drawn."""
        return np.array([measure_agreement(sight.evidence, layers, self.slot, stride)
                         for sight, layers in zip(self.sights, self.layers, strict=True)])

    def _posed(self) -> dict[float, tuple[Frames, Array]]:
        """The bones and vertices at the frame's time and at each sight's."""
        posed = {}
        for lead in {0.0, *(sight.lead for sight in self.sights)}:
            pose = stepped(self.pose, lead * self.velocity) if lead and self.velocity is not None else self.pose
            frames = bone_frames(pose, self.body.proportions.bone_offsets)
            posed[lead] = frames, skin_vertices(frames, self.body.skin)
        return posed

    def _find_outlines(self, posed: dict[float, tuple[Frames, Array]]) -> list[Array]:
        parts, outlines = body_parts(), []
        normals = self._normals = vertex_normals(posed[0.0][1], parts.faces)
        self.layers = []
        for _, evidence, lead in self.sights:
            vertices = posed[lead][1]
            projected = project_points(evidence.camera, vertices)
            layers = layers_around(projected, evidence.camera)
            draw_body(layers, projected, parts, self.slot)
            for other in self.others:
                draw_body(layers, project_points(evidence.camera, other.vertices), parts, other.slot)
            self.layers.append(layers)
            outlines.append(find_outline(vertices, normals, projected, parts, evidence, layers, self.slot))
        return outlines

    def _take(self, step: Array) -> None:
        self.pose = stepped(self.pose, step)
        if len(step) > N_STATE:
            self.body = Body.of_shape(self.body.shape + step[N_STATE:])
