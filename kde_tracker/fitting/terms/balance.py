"""The balance term: people are upright, above their legs, and face along their path. One camera needs this help.

Spreads count once in a thirtieth of a second. Each term has heavy tails, since people also sit, lie and sidestep.
"""

import math
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import Frames
from kde_tracker.body.pulls import PULL_COLUMNS, add_pulls, set_pull
from kde_tracker.body.skeleton import BONE_NAMES
from kde_tracker.body.skinning import Skin, skin_vertices
from kde_tracker.body.surface import surface_model
from kde_tracker.compiled import kernel
from kde_tracker.fitting.optimiser import Posed, System

HEADING_SPREAD, TILT_SPREAD = 0.38, 0.15  # radians
WALKING_SPEED = 0.6  # metres a second from which people are going somewhere
SWAY = 0.045  # metres by which the belly is off the point between the calves, at any pace
# One vertex, whose weights make it the way from that point to the belly.
LEAN = Skin(np.array([[BONE_NAMES.index(name) for name in ("abdomen", "left_shin", "right_shin")]], np.int32),
            np.array([[1, -0.5, -0.5]], np.float32), np.array([[[0.02, 0, 0], [0, 0, -0.18], [0, 0, -0.18]]]))


class BalanceTerm(NamedTuple):
    seconds: float  # for which it counts
    velocity: Array  # metres a second; only x and y are read

    def add(self, system: System, posed: Posed) -> None:
        # As a global of the kernel, LEAN would be read-only, and `add_pulls` would be compiled twice.
        _add_balance(system.hessian, system.gradient, posed.frames, surface_model().joint_basis, self.seconds,
                     self.velocity, LEAN)


@kernel
def travelling(velocity: Array) -> float:
    """From 0 for somebody who stays on the spot to 1 for somebody who walks or runs."""
    hurry = (math.hypot(velocity[0], velocity[1]) / WALKING_SPEED) ** 4
    return hurry / (1 + hurry)


@kernel
def _add_balance(hessian: Array, gradient: Array, frames: Frames, basis: Array, seconds: float, velocity: Array,
                 lean: Skin) -> None:
    pelvis = frames.rotations[0]
    up_x, up_y, up_z = pelvis[0, 2], pelvis[1, 2], max(pelvis[2, 2], 0.0)
    turn = (math.atan2(velocity[1], velocity[0]) - math.atan2(pelvis[1, 0], pelvis[0, 0]) + math.pi / 2) % math.pi
    turn -= math.pi / 2  # going backwards is as good
    share = 30 * seconds * up_z
    facing = share * up_z * travelling(velocity) / (HEADING_SPREAD**2 + 0.7 * turn**2)
    upright = share / (TILT_SPREAD**2 + 0.5 * (up_x**2 + up_y**2))
    for axis, weight, angle in ((3, upright, up_y), (4, upright, -up_x), (5, facing, turn)):
        gradient[axis] += weight * angle
        hessian[axis, axis] += weight

    off, pulls = skin_vertices(frames, lean), np.empty((2, PULL_COLUMNS))
    off_x, off_y = off[0, 0], off[0, 1]
    balance = share / (SWAY**2 + 0.2 * (off_x**2 + off_y**2))
    set_pull(pulls, 0, 0, (1.0, 0.0, 0.0), -off_x, balance)
    set_pull(pulls, 1, 0, (0.0, 1.0, 0.0), -off_y, balance)
    add_pulls(hessian, gradient, pulls, frames, lean, basis)
