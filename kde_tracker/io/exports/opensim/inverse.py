"""The model's coordinates for a track: the weighted least squares on markers that OpenSim's inverse kinematics solves.

Copying our angles would not do. The model's knee and ankle have oblique axes, and its trunk is one piece.
"""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Motion
from kde_tracker.io.exports.opensim.model import AT, CARRIERS, COORDINATES, SIDES, WEIGHTS, ScaledModel, place_segments
from kde_tracker.io.exports.trc import WORLD_TO_OPENSIM
from kde_tracker.motion.clips import ANGLE, BONE, clip_frames

STEPS = 12
DAMPING = 3e-4  # square metres per square radian: keeps a step short in gimbal lock
CHUNK = 500  # frames that are solved at once


def coordinates_for(model: ScaledModel, motion: Motion, markers: Array) -> Array:
    """(frames, len(COORDINATES)), radians and metres. `markers` is (frames, markers, 3), in our world frame."""
    coordinates, targets = _first_guess(model, motion), markers @ WORLD_TO_OPENSIM.T
    for start in range(0, len(motion), CHUNK):
        for _ in range(STEPS):
            step = _gauss_newton_step(model, coordinates[start:start + CHUNK], targets[start:start + CHUNK])
            coordinates[start:start + CHUNK] += step
            if np.abs(step).max() < 1e-4:
                break
    return coordinates


def _gauss_newton_step(model: ScaledModel, coordinates: Array, targets: Array) -> Array:
    placed, used = place_segments(coordinates, model.scales), np.flatnonzero(WEIGHTS)
    misses = np.empty((len(coordinates), len(used), 3))
    jacobian = np.zeros((len(coordinates), len(COORDINATES), len(used), 3))
    for column, marker in enumerate(used):
        rotations, origins, twists = placed[CARRIERS[marker]]
        point, weight = origins + rotations @ model.markers[marker], np.sqrt(WEIGHTS[marker])
        misses[:, column] = weight * (targets[:, marker] - point)
        for coordinate, spin, velocity in twists:
            jacobian[:, coordinate, column] += weight * (velocity + np.cross(spin, point))
    rows = jacobian.reshape(*jacobian.shape[:2], -1)
    normal = rows @ rows.transpose(0, 2, 1) + DAMPING * np.eye(len(COORDINATES))
    return np.linalg.solve(normal, rows @ misses.reshape(len(misses), -1, 1))[..., 0].clip(-0.5, 0.5)


def _first_guess(model: ScaledModel, motion: Motion) -> Array:
    """Each of the model's bodies turned like our bone."""
    turned = WORLD_TO_OPENSIM @ clip_frames(motion).rotations @ WORLD_TO_OPENSIM.T
    pelvis = turned[:, BONE["pelvis"]]
    torso = turned[:, BONE["chest"]] @ Rotation.from_euler("z", model.upright[AT["lumbar_extension"]]).as_matrix()
    coordinates = np.tile(model.upright, (len(motion), 1))
    coordinates[:, :3] = motion.positions @ WORLD_TO_OPENSIM.T + pelvis @ model.upright[:3]

    def ball(first: str) -> Array:
        return coordinates[:, AT[first]:AT[first] + 3]

    ball("pelvis_tilt")[:] = np.unwrap(_ball_angles(np.eye(3)[None], pelvis), axis=0)
    ball("lumbar_extension")[:] = _ball_angles(pelvis, torso)
    for ending, prefix, sign in SIDES:
        ball("hip_flexion" + ending)[:] = _ball_angles(pelvis, turned[:, BONE[prefix + "thigh"]]) * (1, sign, sign)
        arm = _ball_angles(torso, turned[:, BONE[prefix + "upper_arm"]])
        ball("arm_flex" + ending)[:] = _plainer(arm) * (1, sign, sign)
        for theirs, ours in (("knee_angle", "knee_flexion"), ("ankle_angle", "ankle_flexion"),
                             ("elbow_flex", "elbow_flexion"), ("pro_sup", "forearm_pronation")):
            coordinates[:, AT[theirs + ending]] += motion.angles[:, ANGLE[prefix + ours]]
    return coordinates


def _ball_angles(parent: Array, child: Array) -> Array:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # in gimbal lock the angles are not unique, but they are right
        return Rotation.from_matrix(parent.transpose(0, 2, 1) @ child).as_euler("ZXY")


def _plainer(angles: Array) -> Array:
    """Of the two triples for each rotation the smaller, so that an arm that rises sideways only abducts."""
    both = np.stack([angles, (angles * (1, -1, 1)) % (2 * np.pi) - np.pi])
    return both[(np.abs(both) @ (1, 0.5, 1)).argmin(axis=0), np.arange(len(angles))]
