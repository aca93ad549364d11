"""Everything in the energy but the images: the prediction, what bodies can do, and the ground."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.carriage import NO_CARRIAGE, Carriage, add_carriage
from kde_tracker.body.contacts import NO_FOOTING, Footing, collision_pulls, floor_pulls, planting_pulls
from kde_tracker.body.kinematics import Frames
from kde_tracker.body.pose import Pose
from kde_tracker.body.posture import add_posture
from kde_tracker.body.pulls import add_pulls, step_between
from kde_tracker.body.skeleton import ANGLE_NAMES, N_STATE, TYPICAL_HEIGHT
from kde_tracker.body.skinning import Skin, skin_vertices
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.compiled import kernel
from kde_tracker.tracking.algebra import solve

HEIGHT_SPREAD = 0.15  # metres
KNOWN_HEIGHT_SPREAD = 0.001
FIRST_LIMB_ANGLE = 6 + ANGLE_NAMES.index("left_clavicle_elevation")


class Expectation(NamedTuple):
    """A quadratic log density over steps from the pose `mean`, and the weights of the terms that hold for any pose."""

    mean: Pose
    slope: Array  # (N_STATE,), its gradient at `mean`
    precision: Array  # (N_STATE, N_STATE)
    posture_weight: float  # the share of the resting posture's pull that this frame gets
    floor_weight: float  # one over the variance of the lowest point's height, or 0 if the floor is not used
    carriage: Carriage = NO_CARRIAGE
    footing: Footing = NO_FOOTING


@kernel
def expected_system(expectation: Expectation, pose: Pose, frames: Frames, vertices: Array, skin: Skin, joint_skin: Skin,
                    height: float, basis: Array, unknowns: int) -> tuple[Array, Array]:
    """The Hessian and the negated gradient of these terms at `pose`, to which the images are then added."""
    joints = skin_vertices(frames, joint_skin)
    stiffness, push = np.zeros((N_STATE, N_STATE)), np.zeros(N_STATE)
    add_pulls(stiffness, push, collision_pulls(joints, height), frames, joint_skin, basis)
    for i in range(FIRST_LIMB_ANGLE):  # only the limbs give way: moving the whole body would part nothing
        push[i] = 0
        for j in range(N_STATE):
            stiffness[i, j] = stiffness[j, i] = 0
    if expectation.footing.seconds:
        add_pulls(stiffness, push, planting_pulls(joints, expectation.footing), frames, joint_skin, basis)
    if expectation.carriage.seconds:
        add_carriage(stiffness, push, frames, basis, expectation.carriage)
    add_posture(stiffness, push, pose.angles, expectation.posture_weight)

    hessian, gradient = np.zeros((unknowns, unknowns)), np.zeros(unknowns)
    to_mean = step_between(pose, expectation.mean)
    for i in range(N_STATE):
        total = push[i] + expectation.slope[i]
        for j in range(N_STATE):
            hessian[i, j] = stiffness[i, j] + expectation.precision[i, j]
            total += expectation.precision[i, j] * to_mean[j]
        gradient[i] = total
    if expectation.floor_weight:
        add_pulls(hessian, gradient, floor_pulls(vertices, expectation.floor_weight), frames, skin, basis)
    return hessian, gradient


@dataclass
class ShapeBelief:
    """A Gaussian belief about `Body.shape`."""

    mean: Array
    precision: Array

    @classmethod
    def of_anybody(cls, height: float = 0.0) -> "ShapeBelief":
        """The population's; with a `height` in metres, that of people so tall."""
        precision = np.eye(surface_model().n_shape)
        precision[0, 0] = (KNOWN_HEIGHT_SPREAD if height else HEIGHT_SPREAD) ** -2
        return cls(Body(height or TYPICAL_HEIGHT).shape, precision)

    @property
    def of_height(self) -> "ShapeBelief":
        """A belief that lets only the height change."""
        return ShapeBelief(self.mean[:1], self.precision[:1, :1])

    def add_to(self, hessian: Array, gradient: Array, body: Body) -> None:
        hessian[N_STATE:, N_STATE:] += self.precision
        gradient[N_STATE:] += self.precision @ (self.mean - body.shape[:len(self.mean)])

    def after(self, hessian: Array, fitted: Body, share: float) -> "ShapeBelief":
        """The belief with a `share` of the evidence of a fit that started from this one, whatever the pose was."""
        coupling = hessian[N_STATE:, :N_STATE]
        posterior = hessian[N_STATE:, N_STATE:] - coupling @ solve(hessian[:N_STATE, :N_STATE], coupling.T)
        precision = self.precision + share * (posterior - self.precision)
        return ShapeBelief(self.mean + share * solve(precision, posterior @ (fitted.shape - self.mean)),
                           precision)
