"""From a track to its estimate in one frame, and from that to a person as users see them, in their own world."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres, state_of
from kde_tracker.body.pose import Pose
from kde_tracker.body.posture import REST_ANGLES
from kde_tracker.body.skeleton import ANGLE_NAMES
from kde_tracker.body.surface import Body
from kde_tracker.geometry.camera import Camera, project_points
from kde_tracker.tracking import claims
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.track import TrackHypothesis

TWISTS = np.array([name.endswith("shoulder_rotation") for name in ANGLE_NAMES])
TWISTING_SPEED = 14.0  # radians a second; only a throw is faster


class Estimate(NamedTuple):
    """In the upright world, as the track is. Coordinates are those of `body.pulls`."""

    id: int
    time: float
    pose: Pose
    velocity: Array  # (N_STATE,)
    covariance: Array  # (N_STATE, N_STATE): what this frame's images leave open
    variances: Array  # (N_STATE,): what is claimed
    seen: Array
    body: Body
    settled: bool
    on_floor: bool
    doubt: float
    cameras: Sequence[Camera]


def estimate_of(track: TrackHypothesis, cameras: Sequence[Camera], misplacement: Array) -> Estimate:
    """`misplacement`, (3,), is one deviation in metres of what the calibration adds to the root's position."""
    identity, belief, covariance = track.identity, track.now.belief, claims.covariance(track)
    assert identity.id is not None
    variances = claims.variances(track, covariance)
    variances[:3] += misplacement**2
    return Estimate(identity.id, track.now.time, belief.pose, belief.velocity, covariance, variances,
                    claims.seen_joints(track, cameras), identity.body, identity.shape is None, identity.on_floor,
                    track.doubt, cameras)


class Reporter:
    """Takes one frame's estimates after another, and keeps each person's angles continuous."""

    def __init__(self, upright_to_world: Array) -> None:
        self._upright_to_world = upright_to_world
        self._last: dict[int, Person] = {}

    def __call__(self, estimates: Iterable[Estimate]) -> list[Person]:
        self._last = {one.id: _person(one, self._upright_to_world, self._last.get(one.id)) for one in estimates}
        return list(self._last.values())


def _person(estimate: Estimate, upright_to_world: Array, previous: Person | None) -> Person:
    (position, rotation, angles), cameras, proportions = estimate.pose, estimate.cameras, estimate.body.proportions
    behind, placed = _twist_still_due(angles, previous, estimate.time), cameras[0].placed
    angles = np.where(claims.UNMEASURED[6:], REST_ANGLES, angles - behind)
    joints = joint_centres(Pose(position, rotation, angles), proportions)
    projected = ((camera.name, project_points(camera.packed, joints)) for camera in cameras)
    pixels = {name: points[:, :2] for name, points in projected if points[0, 2] > 0}
    state = state_of(Pose(upright_to_world @ position * placed, upright_to_world @ rotation, angles),
                     previous.state if previous else None)
    velocity, variances = estimate.velocity * ~claims.UNMEASURED, estimate.variances.copy()
    velocity[:3], variances[:3] = upright_to_world @ velocity[:3] * placed, upright_to_world**2 @ variances[:3] * placed
    velocity[3:6] = _turning_rates(state[3], state[4], *(upright_to_world @ velocity[3:6]).tolist())
    variances[3:6] = variances[5], *[(variances[3] + variances[4]) / 2] * 2
    variances[6:] += behind**2
    return Person(estimate.id, estimate.time, state, velocity, np.sqrt(variances),
                  (joints - position * (not placed)) @ upright_to_world.T, estimate.seen, proportions, estimate.settled,
                  placed, pixels, estimate.doubt, math.dist(position, cameras[0].centre))


def _twist_still_due(angles: Array, previous: Person | None, time: float) -> Array:
    """An outline hardly shows how a straight arm is twisted, so a correction can be large. It is spread over frames."""
    if previous is None:
        return np.zeros_like(angles)
    steps, most = angles - previous.state[6:], TWISTING_SPEED * (time - previous.time)
    return TWISTS * (steps - steps.clip(-most, most))


def _turning_rates(yaw: float, pitch: float, about_x: float, about_y: float, about_z: float) -> list[float]:
    """The rates of yaw, pitch and roll, from the angular velocity in the world frame."""
    level = math.cos(pitch) if abs(math.cos(pitch)) > 1e-3 else 1e-3
    roll_rate = (about_x * math.cos(yaw) + about_y * math.sin(yaw)) / level
    return [about_z + roll_rate * math.sin(pitch), about_y * math.cos(yaw) - about_x * math.sin(yaw), roll_rate]
