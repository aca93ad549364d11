"""Everything in the energy but the images: the prediction, what bodies can do, and the floor."""

from dataclasses import dataclass

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.contacts import Footing, collision_pulls, floor_pulls, joint_skin, planting_pulls
from kde_tracker.body.kinematics import Frames
from kde_tracker.body.pose import Pose
from kde_tracker.body.posture import add_posture
from kde_tracker.body.pulls import add_pulls, step_between
from kde_tracker.body.skeleton import ANGLE_NAMES, N_STATE, TYPICAL_HEIGHT
from kde_tracker.body.surface import Body, surface_model

HEIGHT_SPREAD = 0.15  # metres
KNOWN_HEIGHT_SPREAD = 0.001
LIMB_ANGLES = np.s_[6 + ANGLE_NAMES.index("left_clavicle_elevation"):N_STATE]


@dataclass
class Expectation:
    """A Gaussian belief about the pose, in steps from `mean`, and the terms that hold for any pose."""

    mean: Pose
    precision: Array  # (N_STATE, N_STATE)
    posture_weight: float  # the share of the resting posture's pull that this frame gets
    floor_weight: float = 0.0  # one over the variance of the lowest point's height, or 0 if the floor is not used
    prior: tuple[Array, Array] | None = None  # the log motion prior's gradient and negated Hessian at `mean`
    footing: Footing | None = None

    def add_to(self, hessian: Array, gradient: Array, pose: Pose, body: Body, frames: Frames, vertices: Array) -> None:
        slope, stiffness = (self.prior[0], self.precision + self.prior[1]) if self.prior else (0.0, self.precision)
        hessian[:N_STATE, :N_STATE] += stiffness
        gradient[:N_STATE] += slope + stiffness @ step_between(pose, self.mean)
        add_posture(hessian, gradient, pose.angles, self.posture_weight)
        basis = surface_model().basis
        collisions = collision_pulls(frames, body.proportions.joint_offsets, body.height)
        if len(collisions):  # only the limbs give way: moving the whole body would part nothing
            stiffness, push = np.zeros((N_STATE, N_STATE)), np.zeros(N_STATE)
            add_pulls(stiffness, push, collisions, frames, joint_skin(body.proportions.joint_offsets), basis)
            hessian[LIMB_ANGLES, LIMB_ANGLES] += stiffness[LIMB_ANGLES, LIMB_ANGLES]
            gradient[LIMB_ANGLES] += push[LIMB_ANGLES]
        if self.footing:
            offsets = body.proportions.joint_offsets
            hold, pull = np.zeros((N_STATE, N_STATE)), np.zeros(N_STATE)
            add_pulls(hold, pull, planting_pulls(frames, offsets, self.footing), frames, joint_skin(offsets), basis)
            hessian[:N_STATE, :N_STATE] += hold
            gradient[:N_STATE] += pull
        if self.floor_weight:
            add_pulls(hessian, gradient, floor_pulls(vertices, self.floor_weight), frames, body.skin, basis)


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

    def add_to(self, hessian: Array, gradient: Array, body: Body) -> None:
        hessian[N_STATE:, N_STATE:] += self.precision
        gradient[N_STATE:] += self.precision @ (self.mean - body.shape)
