"""Gauss-Newton on the silhouette misfit minus the log prior, for one person in one set of images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.colours import Evidence
from kde_tracker.appearance.layers import Layers, draw_body, layers_around
from kde_tracker.appearance.lines import Stage, find_outline, read_lines
from kde_tracker.appearance.parts import body_parts
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import Frames, bone_frames, farthest_move
from kde_tracker.body.pose import Pose
from kde_tracker.body.pulls import add_pulls, stepped
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.body.skinning import skin_vertices, vertex_normals
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.geometry.camera import project_points
from kde_tracker.tracking.algebra import solve
from kde_tracker.tracking.expectation import Expectation, ShapeBelief, expected_system

WIDE = Stage(spacing=0.03, samples=16, error=0.025, every=2, crease=0.0)
COARSE = Stage(spacing=0.018, samples=14, error=0.012, every=2, crease=0.0)
NEAR = Stage(spacing=0.013, samples=14, error=0.009, every=2, pressure=0.14, crease=0.0)
MEDIUM = Stage(spacing=0.01, samples=10, error=0.006, every=2)
FINE = Stage(spacing=0.0055, samples=8, error=0.004, every=1, pressure=0.06)
FOLLOWING, KEEPING_UP = (NEAR, FINE), (FINE,)
CATCHING = (WIDE, COARSE, COARSE, MEDIUM, FINE)
REPEATS = 1  # extra steps for stages whose step was long for their lines
LONG_STEP = 2.0  # in samples
STALE = 0.04  # metres that a joint may move before the outline is found again


@cache
def for_rig(stage: Stage, views: int) -> Stage:
    """All views share the mesh's misfit, so together they count no more than one.

    They also outvote a wrong edge, so their finest lines may be longer, and their coarse ones fewer.
    """
    return stage._replace(error=stage.error * views**0.5, samples=stage.samples + 4 * (views > 1 and stage == FINE),
                          every=stage.every + (views > 2 and stage.spacing > MEDIUM.spacing))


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
    layers: list[Layers] = field(default_factory=list)  # per sight, as last drawn
    pulls: list[Array] = field(default_factory=list)  # per sight, from the last stage
    hessian: Array = field(default_factory=lambda: np.zeros((0, 0)))  # of the whole energy, at the last stage
    moved: float = np.inf  # metres by which the last run moved the joint that it moved most

    def __post_init__(self) -> None:
        self._leads = {0.0, *(sight.lead for sight in self.sights)}

    def run(self, stages: Sequence[Stage], expectation: Expectation, shape: ShapeBelief | None = None,
            shape_stages: int = 1) -> "Fit":
        """Move the pose to the nearest minimum. With a `shape` belief, the last stages move the body too."""
        self._pose_mesh()
        self._find_outlines()
        start, repeats = self._drawn, REPEATS
        for index, stage in enumerate(stages):
            belief = shape if index >= len(stages) - shape_stages else None
            tuned = for_rig(stage, len(self.sights))
            while self._step(tuned, expectation, belief) > LONG_STEP * stage.spacing and repeats:
                repeats -= 1
        self.moved = farthest_move(start, self._posed[0.0][0])
        return self

    def redraw(self) -> "Fit":
        """Bring the layers up to date with the pose."""
        self._pose_mesh()
        self._find_outlines()
        return self

    def read_outline(self, stage: Stage) -> list[Array]:
        """Each sight's pulls for the pose as it is."""
        lines = zip(self.sights, self._outlines, self.layers, strict=True)
        return [read_lines(outline, self._posed[lead][1], body_parts(), evidence, layers, self.slot, stage)
                for (_, evidence, lead), outline, layers in lines]

    @property
    def vertices(self) -> Array:
        return self._posed[0.0][1]

    def _step(self, stage: Stage, expectation: Expectation, shape: ShapeBelief | None) -> float:
        """One Gauss-Newton step. Returns how far it moved the joint that it moved most."""
        basis, body = surface_model().basis, self.body
        before, vertices = self._posed[0.0]
        if farthest_move(self._drawn, before) > STALE:
            self._find_outlines()
        hessian, gradient = expected_system(expectation, self.pose, before, vertices, body.skin, body.joint_skin,
                                            body.height, basis, N_STATE + (len(shape.mean) if shape else 0))
        if shape:
            shape.add_to(hessian, gradient, body)
        self.pulls = self.read_outline(stage)
        for sight, pulls in zip(self.sights, self.pulls, strict=True):
            add_pulls(hessian, gradient, pulls, self._posed[sight.lead][0], body.skin, basis)
        step, self.hessian = solve(hessian, gradient), hessian
        self.pose = stepped(self.pose, step)
        if shape:
            changed = body.shape.copy()
            changed[:len(shape.mean)] += step[N_STATE:]
            self.body = Body.of_shape(changed)
        self._pose_mesh()
        return farthest_move(before, self._posed[0.0][0])

    def _pose_mesh(self) -> None:
        """The bones and vertices at the frame's time and at each sight's."""
        self._posed: dict[float, tuple[Frames, Array]] = {}
        for lead in self._leads:
            pose = stepped(self.pose, lead * self.velocity) if lead and self.velocity is not None else self.pose
            frames = bone_frames(pose, self.body.proportions.bone_offsets)
            self._posed[lead] = frames, skin_vertices(frames, self.body.skin)

    def _find_outlines(self) -> None:
        parts = body_parts()
        self._drawn, normals = self._posed[0.0][0], vertex_normals(self.vertices, parts.faces)
        self.layers, self._outlines = [], []
        for _, evidence, lead in self.sights:
            vertices = self._posed[lead][1]
            projected = project_points(evidence.camera, vertices)
            layers = layers_around(projected, evidence.camera)
            draw_body(layers, projected, parts, self.slot)
            for other in self.others:
                draw_body(layers, project_points(evidence.camera, other.vertices), parts, other.slot)
            self.layers.append(layers)
            self._outlines.append(find_outline(vertices, normals, projected, parts, evidence, layers, self.slot))
