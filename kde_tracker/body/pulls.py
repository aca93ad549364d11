"""Pulls on points of the body, and the Gauss-Newton system that they make.

Every term that acts on a place, be it an image edge, the floor or a voted joint, is a pull: "this vertex should move
this far along this direction". The unknowns are a step of the root (translation, then a small rotation about the
pelvis, both in the world frame), of the angles, and optionally of `Body.shape`.
"""

import math

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import Frames, turn
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import FIRST_ANGLE, N_ANGLES, N_BONES, N_STATE, PARENTS
from kde_tracker.body.skinning import INFLUENCES, Skin, carried_point
from kde_tracker.compiled import inlined, kernel

# The columns of an array of pulls: a vertex, a unit direction (world frame), metres, and one over their variance.
VERTEX, DIRECTION, DISTANCE, WEIGHT, PULL_COLUMNS = 0, 1, 4, 5, 6


@inlined
def set_pull(pulls: Array, row: int, vertex: int, direction: tuple[float, float, float], distance: float,
             weight: float) -> None:
    pulls[row, VERTEX], pulls[row, DISTANCE], pulls[row, WEIGHT] = vertex, distance, weight
    pulls[row, DIRECTION], pulls[row, DIRECTION + 1], pulls[row, DIRECTION + 2] = direction


@kernel
def add_pulls(hessian: Array, gradient: Array, pulls: Array, frames: Frames, skin: Skin, basis: Array) -> None:
    """Add J'WJ to `hessian` and J'Wd to `gradient`. Unknowns past N_STATE are the shape, with this `basis`."""
    unknowns, origins, axes = len(gradient), frames.origins, frames.axes
    origin_by_shape = _origins_by_shape(frames, basis, unknowns - N_STATE)
    row = np.empty(unknowns)
    for pull in range(len(pulls)):
        if pulls[pull, WEIGHT] == 0:
            continue
        vertex = int(pulls[pull, VERTEX])
        for i in range(unknowns):
            row[i] = 0
        for influence in range(INFLUENCES):
            share, bone = skin.weights[vertex, influence], skin.bones[vertex, influence]
            if share == 0:
                break
            x, y, z = carried_point(frames, skin, vertex, influence)
            force_x, force_y = share * pulls[pull, DIRECTION], share * pulls[pull, DIRECTION + 1]
            force_z = share * pulls[pull, DIRECTION + 2]
            if unknowns > N_STATE:
                point, turned = vertex * INFLUENCES + influence, frames.rotations
                for i, force in enumerate((force_x, force_y, force_z)):
                    local = turned[bone, 0, i] * force_x + turned[bone, 1, i] * force_y + turned[bone, 2, i] * force_z
                    for mode in range(np.uint32(unknowns - N_STATE)):
                        row[N_STATE + mode] += force * origin_by_shape[bone, i, mode] + local * basis[point, i, mode]
            while bone >= 0:  # each joint between the bone and the root feels the force's torque
                arm_x, arm_y, arm_z = x - origins[bone, 0], y - origins[bone, 1], z - origins[bone, 2]
                torque = (arm_y * force_z - arm_z * force_y, arm_z * force_x - arm_x * force_z,
                          arm_x * force_y - arm_y * force_x)
                for angle in range(np.uint32(FIRST_ANGLE[bone]), np.uint32(FIRST_ANGLE[bone + 1])):
                    row[6 + angle] += (axes[angle, 0] * torque[0] + axes[angle, 1] * torque[1]
                                       + axes[angle, 2] * torque[2])
                bone = PARENTS[bone]
            row[0], row[1], row[2] = row[0] + force_x, row[1] + force_y, row[2] + force_z
            row[3], row[4], row[5] = row[3] + torque[0], row[4] + torque[1], row[5] + torque[2]
        for i in range(unknowns):
            if row[i] != 0:
                weighted = pulls[pull, WEIGHT] * row[i]
                gradient[i] += weighted * pulls[pull, DISTANCE]
                for j in range(unknowns):
                    hessian[i, j] += weighted * row[j]


@kernel
def _origins_by_shape(frames: Frames, basis: Array, modes: int) -> Array:
    """How each bone's origin moves with the shape, (N_BONES, 3, modes)."""
    slopes = np.zeros((N_BONES, 3, modes))
    for bone in range(1, N_BONES):
        parent, point = PARENTS[bone], len(basis) - N_BONES + bone
        for i in range(3):
            for mode in range(modes):
                slopes[bone, i, mode] = slopes[parent, i, mode]
                for j in range(3):
                    slopes[bone, i, mode] += frames.rotations[parent, i, j] * basis[point, j, mode]
    return slopes


@kernel
def stepped(pose: Pose, step: Array) -> Pose:
    """`pose` after a step of the first N_STATE unknowns."""
    position, rotation, angles = np.empty(3), pose.rotation.copy(), np.empty(N_ANGLES)
    for i in range(3):
        position[i] = pose.position[i] + step[i]
    for i in range(N_ANGLES):
        angles[i] = pose.angles[i] + step[6 + i]
    angle = math.sqrt(step[3] ** 2 + step[4] ** 2 + step[5] ** 2 + 1e-30)
    x = (rotation[0, 0] * step[3] + rotation[1, 0] * step[4] + rotation[2, 0] * step[5]) / angle
    y = (rotation[0, 1] * step[3] + rotation[1, 1] * step[4] + rotation[2, 1] * step[5]) / angle
    z = (rotation[0, 2] * step[3] + rotation[1, 2] * step[4] + rotation[2, 2] * step[5]) / angle
    turn(rotation, x, y, z, angle)
    return Pose(position, rotation, angles)


@kernel
def step_between(start: Pose, end: Pose) -> Array:
    """The step, (N_STATE,), that takes `start` to `end`, for root rotations of less than half a turn."""
    step = np.zeros(N_STATE)
    cosine = -0.5
    for i in range(3):
        step[i] = end.position[i] - start.position[i]
        j, k = (i + 1) % 3, (i + 2) % 3
        for axis in range(3):
            cosine += end.rotation[i, axis] * start.rotation[i, axis] / 2
            step[3 + i] += (end.rotation[k, axis] * start.rotation[j, axis]
                            - end.rotation[j, axis] * start.rotation[k, axis]) / 2
    sine = math.sqrt(step[3] ** 2 + step[4] ** 2 + step[5] ** 2 + 1e-30)
    for i in range(3, 6):
        step[i] *= math.atan2(sine, cosine) / sine
    for i in range(N_ANGLES):
        step[6 + i] = end.angles[i] - start.angles[i]
    return step
