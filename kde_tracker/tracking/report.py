"""A track as users see it: in their own world frame, with velocities and how sure each number is."""

import math
from collections.abc import Sequence

import numpy as np

from kde_tracker.appearance.parts import JOINT_SEGMENTS
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres, state_of
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import N_JOINTS, STATE_NAMES
from kde_tracker.geometry.camera import Camera, project_points
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.track import Track

# The filter takes each frame's errors for independent, which they are not, and the mesh for exact. So its deviations
# are widened, and get a floor for the mismatch of body and mesh (metres or radians) that grows with its roughness.
# One camera also errs in depth in ways that last.
WIDENING, LONE_WIDENING = 1.15, 2.0
MISMATCH = np.array([0.006 if name[-2:] in ("_x", "_y", "_z") else np.radians(1.0) for name in STATE_NAMES])
LONE_MISMATCH = 3 * MISMATCH


def report(person: int, track: Track, cameras: Sequence[Camera], upright_to_world: Array, previous: Person | None
           ) -> Person:
    """`cameras` are in the upright world, as the track is. `previous` keeps the root's angles from wrapping."""
    inertia, proportions, placed = track.inertia, track.body.proportions, cameras[0].placed
    joints = joint_centres(inertia.pose, proportions)
    projected = ((camera.name, project_points(camera.packed, joints)) for camera in cameras)
    pixels = {name: points[:, :2] for name, points in projected if points[0, 2] > 0}
    origin = 0.0 if placed else inertia.pose.position
    position, rotation, angles = inertia.pose
    pose = Pose(upright_to_world @ position * placed, upright_to_world @ rotation, angles)
    state = state_of(pose, previous.state if previous else None)
    velocity, variances = inertia.velocity.copy(), inertia.pose_covariance.diagonal().copy()
    velocity[:3], variances[:3] = upright_to_world @ velocity[:3] * placed, upright_to_world**2 @ variances[:3] * placed
    velocity[3:6] = _turning_rates(state[3], state[4], *(upright_to_world @ velocity[3:6]).tolist())
    variances[3:6] = variances[5], *[(variances[3] + variances[4]) / 2] * 2
    seen = np.zeros(N_JOINTS, bool) if track.hidden else track.verdict.seen_segments[JOINT_SEGMENTS]
    widening, mismatch = (WIDENING, MISMATCH) if len(track.fit.sights) > 1 else (LONE_WIDENING, LONE_MISMATCH)
    deviation = np.sqrt(widening**2 * variances + (track.form.roughness**2 * mismatch) ** 2)
    return Person(person, track.time, state, velocity, deviation,
                  (joints - origin) @ upright_to_world.T, seen, proportions, track.shape is None, placed, pixels)


def _turning_rates(yaw: float, pitch: float, about_x: float, about_y: float, about_z: float) -> list[float]:
    """The rates of yaw, pitch and roll, from the angular velocity in the world frame."""
    level = math.cos(pitch) if abs(math.cos(pitch)) > 1e-3 else 1e-3
    roll_rate = (about_x * math.cos(yaw) + about_y * math.sin(yaw)) / level
    return [about_z + roll_rate * math.sin(pitch), about_y * math.cos(yaw) - about_x * math.sin(yaw), roll_rate]
