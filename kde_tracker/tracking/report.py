"""A track as users see it: in their own world frame, with velocities and how sure each number is."""

import math
from collections.abc import Sequence

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres, state_of
from kde_tracker.body.pose import Pose
from kde_tracker.body.posture import REST_ANGLES
from kde_tracker.geometry.camera import Camera, project_points
from kde_tracker.tracking import claims
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.track import TrackHypothesis


def report(track: TrackHypothesis, cameras: Sequence[Camera], upright_to_world: Array,
           previous: Person | None, doubt: float) -> Person:
    """`cameras` are in the upright world, as the track is. `previous` keeps the root's angles from wrapping.

    `doubt` is by how many metres the cameras disagree.
    """
    identity, belief, placed = track.identity, track.now.belief, cameras[0].placed
    assert identity.id is not None
    position, rotation, angles = belief.pose
    angles, proportions = np.where(claims.UNMEASURED[6:], REST_ANGLES, angles), identity.body.proportions
    joints = joint_centres(Pose(position, rotation, angles), proportions)
    projected = ((camera.name, project_points(camera.packed, joints)) for camera in cameras)
    pixels = {name: points[:, :2] for name, points in projected if points[0, 2] > 0}
    state = state_of(Pose(upright_to_world @ position * placed, upright_to_world @ rotation, angles),
                     previous.state if previous else None)
    velocity, variances = belief.velocity * ~claims.UNMEASURED, claims.variances(track)
    variances[:3] += doubt**2
    velocity[:3], variances[:3] = upright_to_world @ velocity[:3] * placed, upright_to_world**2 @ variances[:3] * placed
    velocity[3:6] = _turning_rates(state[3], state[4], *(upright_to_world @ velocity[3:6]).tolist())
    variances[3:6] = variances[5], *[(variances[3] + variances[4]) / 2] * 2
    return Person(identity.id, track.now.time, state, velocity, np.sqrt(variances),
                  (joints - position * (not placed)) @ upright_to_world.T, claims.seen_joints(track, cameras),
                  proportions,
                  identity.shape is None, placed, pixels)


def _turning_rates(yaw: float, pitch: float, about_x: float, about_y: float, about_z: float) -> list[float]:
    """The rates of yaw, pitch and roll, from the angular velocity in the world frame."""
    level = math.cos(pitch) if abs(math.cos(pitch)) > 1e-3 else 1e-3
    roll_rate = (about_x * math.cos(yaw) + about_y * math.sin(yaw)) / level
    return [about_z + roll_rate * math.sin(pitch), about_y * math.cos(yaw) - about_x * math.sin(yaw), roll_rate]
