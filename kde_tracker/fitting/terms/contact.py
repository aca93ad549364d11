"""The contact terms, which give one camera a person's distance: planted feet stay, and the body is on the floor."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pulls import PULL_COLUMNS, add_pulls, set_pull
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.surface import surface_model
from kde_tracker.compiled import kernel
from kde_tracker.fitting.optimiser import Posed, System

FLOOR_WEIGHT = 1 / 0.035**2  # one over the variance of the lowest point's height
SLIP = 0.23  # metres a second at which a planted foot may seem to move
AIRBORNE = 0.03  # metres: a body whose lowest point is much higher is hardly pulled down

FEET = np.array([JOINT_NAMES.index(side + joint) for side in ("left_", "right_") for joint in ("ankle", "toe")])
FOOT_HEIGHTS = np.array([0.075, 0.02] * 2)  # metres above the sole


class FootingTerm(NamedTuple):
    joints: Array  # (N_JOINTS, 3), in the last frame
    viewpoint: Array  # (3,), the lone camera's centre
    seconds: float  # since the last frame

    def add(self, system: System, posed: Posed) -> None:
        add_pulls(system.hessian, system.gradient, planting_pulls(posed.joints, self), posed.frames,
                  posed.body.joint_skin, surface_model().joint_basis)


class PlantedTerm(NamedTuple):
    """With hindsight, it is known where a planted foot stays."""

    places: Array  # (len(FEET), 3)
    weights: Array  # (len(FEET),): one over the variance of each, or 0 if it is not planted

    def add(self, system: System, posed: Posed) -> None:
        pulls = np.column_stack([FEET.repeat(3), np.tile(np.eye(3), (len(FEET), 1)),
                                 (self.places - posed.joints[FEET]).ravel(), self.weights.repeat(3)])
        add_pulls(system.hessian, system.gradient, pulls, posed.frames, posed.body.joint_skin,
                  surface_model().joint_basis)


class FloorTerm:
    def add(self, system: System, posed: Posed) -> None:
        add_pulls(system.hessian, system.gradient, floor_pulls(posed.vertices), posed.frames,
                  posed.body.skin, surface_model().basis)


@kernel
def planting_pulls(joints: Array, footing: FootingTerm) -> Array:
    """Pulls on the `Body.joint_skin` that hold a low foot, in depth too, if the camera sees it stand still."""
    before = footing.joints
    pulls, ground = np.empty((3 * len(FEET), PULL_COLUMNS)), np.inf
    for foot in range(len(FEET)):
        ground = min(ground, before[FEET[foot], 2] - FOOT_HEIGHTS[foot])
    for foot, joint in enumerate(FEET):
        moved2 = along = distance2 = 0.0
        for i in range(3):
            moved2 += (joints[joint, i] - before[joint, i]) ** 2
            along += (joints[joint, i] - before[joint, i]) * (before[joint, i] - footing.viewpoint[i])
            distance2 += (before[joint, i] - footing.viewpoint[i]) ** 2
        slip2 = (SLIP * footing.seconds + 0.003) ** 2
        raised = (before[joint, 2] - FOOT_HEIGHTS[foot] - ground) / AIRBORNE
        doubt = (1 + (moved2 - 0.97 * along * along / distance2) / slip2) * (1 + raised * raised)
        for i, direction in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
            set_pull(pulls, 3 * foot + i, joint, direction, before[joint, i] - joints[joint, i],
                     1 / (slip2 * doubt**2))
    return pulls


@kernel
def floor_pulls(vertices: Array) -> Array:
    """A pull that takes the lowest vertex to z = 0: firmly from below, and from above unless it is in the air."""
    lowest, pulls = 0, np.empty((1, PULL_COLUMNS))
    for vertex in range(len(vertices)):
        lowest = vertex if vertices[vertex, 2] < vertices[lowest, 2] else lowest
    height = vertices[lowest, 2]
    set_pull(pulls, 0, lowest, (0.0, 0.0, 1.0), -height, FLOOR_WEIGHT / (1 + (max(height, 0.0) / AIRBORNE) ** 2))
    return pulls
