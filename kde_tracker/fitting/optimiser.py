"""Gauss-Newton on a sum of terms, for one person at one time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from kde_tracker.appearance.lines import Stage
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import Frames, bone_frames, farthest_move, place_joints
from kde_tracker.body.pose import Pose
from kde_tracker.body.pulls import stepped
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.body.skinning import skin_vertices
from kde_tracker.body.surface import Body
from kde_tracker.fitting.algebra import solve
from kde_tracker.fitting.shape import ShapeBelief

LONG_STEP = 2.0  # samples of a stage's lines; the first step that goes further is repeated


@dataclass(frozen=True, eq=False)
class Posed:
    """A body in a pose. Points are in metres, in the world frame."""

    pose: Pose
    body: Body

    @cached_property
    def frames(self) -> Frames:
        return bone_frames(self.pose, self.body.proportions.bone_offsets)

    @cached_property
    def joints(self) -> Array:
        return place_joints(self.frames, self.body.proportions.joint_offsets)

    @cached_property
    def vertices(self) -> Array:
        return skin_vertices(self.frames, self.body.skin)


class System(NamedTuple):
    """The normal equations of one step. The unknowns are those of `body.pulls`."""

    hessian: Array
    gradient: Array  # of the log density, so it points the way to go
    stage: Stage | None = None  # how finely the images are read

    @classmethod
    def empty(cls, unknowns: int = N_STATE, stage: Stage | None = None) -> "System":
        return cls(np.zeros((unknowns, unknowns)), np.zeros(unknowns), stage)


class Term(Protocol):
    def add(self, system: System, posed: Posed) -> None:
        """Add this term's part, linearised at `posed`."""


class Fit(NamedTuple):
    posed: Posed
    hessian: Array  # of the whole energy, at the last step


def minimise(terms: Sequence[Term], posed: Posed, stages: Sequence[Stage | None], shape: ShapeBelief | None = None,
             shape_stages: int = 1) -> Fit:
    """One step per stage toward the nearest minimum. With a `shape` belief, the last steps move the body too."""
    repeats = 1
    for index, stage in enumerate(stages):
        while True:
            before = posed
            posed, hessian = _step(terms, posed, stage, shape if index >= len(stages) - shape_stages else None)
            if not (stage and repeats and farthest_move(before.frames, posed.frames) > LONG_STEP * stage.spacing):
                break
            repeats -= 1
    return Fit(posed, hessian)


def _step(terms: Sequence[Term], posed: Posed, stage: Stage | None, shape: ShapeBelief | None) -> Fit:
    system, body = System.empty(N_STATE + (len(shape.mean) if shape else 0), stage), posed.body
    for term in terms:
        term.add(system, posed)
    if shape:
        shape.add_to(system.hessian, system.gradient, body)
    step = solve(system.hessian, system.gradient)
    if shape:
        changed = body.shape.copy()
        changed[:len(shape.mean)] += step[N_STATE:]
        body = Body.of_shape(changed)
    return Fit(Posed(stepped(posed.pose, step), body), system.hessian)
