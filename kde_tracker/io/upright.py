"""Turning a result into a world with z up. A result stays in its calibration's world, and does not say which is up."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import pose_of, state_of
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.errors import InputError
from kde_tracker.geometry.rig import UP, rotation_to_up, upright_rotation
from kde_tracker.io.calibration import read_calibration
from kde_tracker.io.mocap.retarget import UP_AXES
from kde_tracker.io.tracks import Track

log = logging.getLogger(__name__)

# The usual height of the lowest joint in metres, in a world with its origin on the floor.
STANDING_BAND, LYING_BAND = (-0.04, 0.08), (-0.05, 0.2)
RESTING = 0.1  # metres by which that height varies while somebody lies
LEAN = 8.0  # degrees by which people stand off the vertical, on average
_NECK, _ANKLES = JOINT_NAMES.index("neck"), [JOINT_NAMES.index(f"{side}_ankle") for side in ("left", "right")]


def rotation_for(result: str | Path, tracks: Sequence[Track], up: str | None = None,
                 calibration: str | Path | None = None) -> Array:
    """The rotation, (3, 3), from the world of `result` to one with z up.

    It follows from the axis `up`, such as "-y", or from the `calibration`, or else from all the file's `tracks`.
    """
    if up is not None and calibration is not None:
        raise InputError("both an up axis and a calibration say which way is up; give one of them")
    if up is not None:
        if up not in UP_AXES:
            raise InputError(f"the up axis is '{up}'; choose one of {', '.join(UP_AXES)}")
        return rotation_to_up(UP_AXES[up])
    placed = [track.joints for track in tracks if track.placed]
    if calibration is not None:
        if not placed:
            raise InputError(f"{result} has no world positions, so a calibration does not apply; leave it out")
        return upright_rotation(list(read_calibration(calibration).values()))
    direction = _up_from_people(np.concatenate(placed)) if placed else UP
    if not np.array_equal(direction, UP):
        name = next((name for name, axis in UP_AXES.items() if np.array_equal(axis, direction)),
                    "({:.2f}, {:.2f}, {:.2f})".format(*direction))
        log.warning("judged by the people in it, up is %s in %s, so it is turned upright; to say otherwise, give --up",
                    name, result)
    return rotation_to_up(direction)


def turned(track: Track, rotation: Array) -> Track:
    """`track` in the world where the old point x is at `rotation @ x`. The root's deviations are left as they are."""
    if np.array_equal(rotation, np.eye(3)):
        return track
    states: list[Array] = []
    for position, pelvis, angles in map(pose_of, track.states):
        states.append(state_of(Pose(rotation @ position, rotation @ pelvis, angles), states[-1] if states else None))
    return replace(track, joints=track.joints @ rotation.T, states=np.array(states))


def _up_from_people(joints: Array) -> Array:
    """A unit vector, from joint centres, (rows, N_JOINTS, 3).

    People mostly stand, so it is the axis nearest to their bodies. If that has no floor under them and another has,
    they lie on that one, or stand on their hands. With no floor at all, the world may be tilted, like a camera's frame.
    """
    body = (joints[:, _NECK] - joints[:, _ANKLES].mean(axis=1)).mean(axis=0)
    body /= max(float(np.linalg.norm(body)), 1e-9)
    axes = sorted(UP_AXES.values(), key=lambda axis: -axis[2])  # z first
    standing = max(axes, key=lambda axis: axis @ body)

    def has_floor(axis: Array, band: tuple[float, float], spread: float) -> bool:
        low, middle, high = np.percentile((joints @ axis).min(axis=1), [25, 50, 75])
        return bool(band[0] < middle < band[1] and high - low < spread)

    if standing[2] == 1 or has_floor(standing, STANDING_BAND, np.inf):
        return standing
    for axis in axes:
        if has_floor(axis, LYING_BAND, RESTING):
            return axis
    return standing if standing @ body > np.cos(np.radians(LEAN)) else body
