"""The pose whose joint centres come nearest to given points."""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import bone_frames, place_joints
from kde_tracker.body.pose import Pose
from kde_tracker.body.posture import REST_ANGLES, add_posture
from kde_tracker.body.pulls import add_pulls, stepped
from kde_tracker.body.skeleton import ANGLE_NAMES, JOINT_NAMES, N_JOINTS, N_STATE
from kde_tracker.body.surface import Body, surface_model

STEPS = 7
MAX_TURN = 0.7  # radians per step
_AT = {name: index for index, name in enumerate(JOINT_NAMES)}


def pose_through(points: Array, body: Body, error: float | Array = 0.03) -> Pose:
    """`points` is (N_JOINTS, 3), world frame; `error` is their standard deviation in metres, for all or for each."""
    pose, proportions = _first_guess(points), body.proportions
    pulls = np.column_stack([np.arange(N_JOINTS).repeat(3), np.tile(np.eye(3), (N_JOINTS, 1)), np.zeros(3 * N_JOINTS),
                             (np.ones(N_JOINTS) / error**2).repeat(3)])
    for _ in range(STEPS):
        frames = bone_frames(pose, proportions.bone_offsets)
        pulls[:, 4] = (points - place_joints(frames, proportions.joint_offsets)).ravel()
        hessian, gradient = np.eye(N_STATE), np.zeros(N_STATE)
        add_pulls(hessian, gradient, pulls, frames, body.joint_skin, surface_model().basis)
        add_posture(hessian, gradient, pose.angles, 1.0)
        pose = stepped(pose, np.linalg.solve(hessian, gradient).clip(-MAX_TURN, MAX_TURN))
    return pose


def _first_guess(points: Array) -> Pose:
    """The trunk from the hips and shoulders, and the arms raised to the elbows, where descent might go astray."""
    up = points[_AT["neck"]] - points[_AT["pelvis"]]
    left = sum(points[_AT[f"left_{joint}"]] - points[_AT[f"right_{joint}"]] for joint in ("hip", "shoulder"))
    outer, _, inner = np.linalg.svd(np.column_stack([np.cross(left, up), left, up]))
    rotation = outer @ np.diag([1, 1, np.linalg.det(outer @ inner)]) @ inner
    angles = REST_ANGLES.copy()
    for side, sign in (("left_", 1), ("right_", -1)):
        x, y, z = (points[_AT[side + "elbow"]] - points[_AT[side + "shoulder"]]) @ rotation
        elevation = math.atan2((x + sign * y) / math.sqrt(2), -z)
        angles[ANGLE_NAMES.index(side + "shoulder_elevation")] = elevation + math.tau * (elevation < -2)
    return Pose(points[_AT["pelvis"]].copy(), rotation, angles)
