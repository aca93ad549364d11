"""Where a lone fixed camera stands and how long its lens is, from somebody who was tracked as if it were level.

They stand on the floor, on average upright, and their planted feet stay. The last holds only with the right focal
length, since that sets how far they seem to come toward the camera.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.fitting.terms.contact import FEET, FOOT_HEIGHTS
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import over_floor
from kde_tracker.offline.stance import stances
from kde_tracker.tracking.report import Estimate

LEAST_TIME = 0.3  # seconds for which feet must be seen
CORRELATION_TIME = 0.5  # seconds within which errors are alike
SOLE, SLIP, LEAN = 0.02, 0.05, 0.05  # deviations: metres over the floor, metres in a stance, radians on average
LENS, TILT = 0.1, np.radians([3.0, 15.0])  # of a guessed focal length, as a share; of the camera's roll and pitch
STANDING = 0.8  # the least cosine between the way from feet to trunk and the image's up
_TRUNK = [JOINT_NAMES.index(name) for name in ("pelvis", "chest", "left_knee", "right_knee", "neck")]
_MASSES = np.array([0.35, 0.3, 0.1, 0.1, 0.15])
_CLEARANCES = np.full(len(JOINT_NAMES), 0.06)  # metres from each joint down to a floor that it rests on
_CLEARANCES[FEET] = FOOT_HEIGHTS


def find_ground(estimates: Sequence[Estimate], lens_known: bool) -> Camera | None:
    """The camera above the floor, from one person's `estimates` in order of time. None if no feet were seen."""
    estimates = [estimate for estimate in estimates if estimate.seen[FEET].any()]
    gaps = np.diff([estimate.time for estimate in estimates])
    if len(gaps) < 2 or np.median(gaps) * len(gaps) < LEAST_TIME:
        return None
    camera, share = estimates[0].cameras[0], min(np.median(gaps) / CORRELATION_TIME, 1) ** 0.5
    tracked = np.array([joint_centres(estimate.pose, estimate.body.proportions) for estimate in estimates])
    planted = list(stances(estimates, tracked[:, FEET]))
    tracked = tracked @ camera.rotation.T

    def up_of(tilt: Array) -> Array:
        return np.array([tilt[0], -1, -tilt[1]]) / np.linalg.norm([*tilt, 1])

    def residuals(unknowns: Array) -> Array:
        """Of the tangents of roll and pitch, the camera's height, and the logarithm of the lens's stretch."""
        up, centres = up_of(unknowns[:2]), tracked[:, 0] * (1, 1, np.exp(unknowns[3]))
        joints = centres[:, None] + (tracked - tracked[:, :1]) @ _turns(tracked[:, 0], centres).swapaxes(1, 2)
        soles = (joints @ up - _CLEARANCES).min(1) + unknowns[2]
        axes = _MASSES @ joints[:, _TRUNK] - joints[:, FEET].mean(1)
        standing = -axes[:, 1] > STANDING * np.linalg.norm(axes, axis=1)
        lean = np.cross(axes[standing].sum(0), up) / (np.linalg.norm(axes[standing].sum(0)) + 1e-9)
        slips = [joints[frames.stop - 1, FEET[foot]] - joints[frames.start, FEET[foot]] for foot, frames in planted]
        return np.concatenate([share * np.arcsinh(soles / SOLE), np.arcsinh(np.ravel(slips) / SLIP) / 2, lean / LEAN,
                               unknowns[:2] / TILT, [unknowns[3] / (LENS / 10 if lens_known else LENS)]])

    found = least_squares(residuals, [0, 0, np.median(tracked[..., 1].max(1)), 0]).x
    stretch = np.exp(found[3])
    lens = camera.matrix * np.array([[stretch, 1, 1], [1, stretch, 1], [1, 1, 1]])
    return over_floor(replace(camera, matrix=lens), up_of(found[:2]), float(found[2]))


def grounded(estimate: Estimate, camera: Camera) -> Estimate:
    """The `estimate`, which was made with a level camera, as it looks the same to the `camera` that was found."""
    level, (position, rotation, angles) = estimate.cameras[0], estimate.pose
    stretch = np.diag([1, 1, camera.matrix[0, 0] / level.matrix[0, 0]]) @ level.rotation
    turn = camera.rotation.T @ _turns(level.rotation @ position, stretch @ position) @ level.rotation
    move = camera.rotation.T @ stretch
    velocity = np.concatenate([move @ estimate.velocity[:3], turn @ estimate.velocity[3:6], estimate.velocity[6:]])
    return estimate._replace(pose=Pose(camera.centre + move @ position, turn @ rotation, angles), velocity=velocity,
                             cameras=[camera])


def _turns(starts: Array, ends: Array) -> Array:
    """The least rotations, (..., 3, 3), from the directions of `starts` to those of `ends`."""
    starts, ends = (points / np.linalg.norm(points, axis=-1, keepdims=True) for points in (starts, ends))
    turn = ends[..., :, None] * starts[..., None, :] - starts[..., :, None] * ends[..., None, :]
    return np.eye(3) + turn + turn @ turn / (1 + (starts * ends).sum(-1))[..., None, None]
