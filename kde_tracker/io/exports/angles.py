"""A table of joint angles alone: ours, and the clinical angles of the shoulders."""

from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.clinical import SHOULDER_NAMES, shoulder_angles
from kde_tracker.body.kinematics import bone_frames, pose_of
from kde_tracker.body.skeleton import ANGLE_NAMES, TYPICAL_BONE_OFFSETS
from kde_tracker.io.tables import write_table
from kde_tracker.io.tracks import Track


def angles_in_degrees(track: Track) -> dict[str, Array]:
    """Each angle's value in every row of the track."""
    rotations = np.array([bone_frames(pose_of(state), TYPICAL_BONE_OFFSETS).rotations for state in track.states])
    degrees = np.degrees(np.hstack([track.states[:, -len(ANGLE_NAMES):], shoulder_angles(rotations)]))
    return dict(zip(ANGLE_NAMES + SHOULDER_NAMES, degrees.T, strict=True))


def write_angles(path: Path, track: Track) -> None:
    angles = angles_in_degrees(track)
    rows = zip(track.frames.tolist(), track.times - track.time_origin, *np.round(list(angles.values()), 3), strict=True)
    write_table(path, ["frame", "time", *(f"{name}_deg" for name in angles)], rows)
