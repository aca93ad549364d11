"""Virtual markers: bony landmarks and clusters on the skin of our mesh, and the joint centres."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import JOINT_NAMES, N_ANGLES, PARENTS, TYPICAL_HEIGHT, Vector
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.io.tracks import Track
from kde_tracker.motion.clips import BONE, clip_frames

AHEAD, BEHIND, OUTWARD, INWARD, UP = (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1)
UPRIGHT = Pose(np.zeros(3), np.eye(3), np.zeros(N_ANGLES))


class Landmark(NamedTuple):
    """Where a ray from inside the body leaves the skin, with all angles zero. It is then fixed to one bone."""

    name: str
    bone: str
    joint: str  # from which the ray's start is measured
    start: Vector  # metres, for a typical person
    direction: Vector | None  # None for the joint centre itself


_MIDLINE = (Landmark("C7", "chest", "neck", (0, 0, -0.04), BEHIND),
            Landmark("CLAV", "chest", "neck", (0, 0, -0.11), AHEAD),
            Landmark("STRN", "chest", "chest", (0.02, 0, 0.02), AHEAD),
            Landmark("T10", "chest", "chest", (0.02, 0, 0.02), BEHIND))
# On the left. Most names are those of the Rajagopal model's own markers.
_SIDED = (
    Landmark("FHD", "head", "head", (0, 0.045, 0.02), AHEAD), Landmark("BHD", "head", "head", (0, 0.04, 0.02), BEHIND),
    Landmark("ACR", "clavicle", "shoulder", (0, -0.01, 0), UP),
    Landmark("UA1", "upper_arm", "elbow", (0, 0, 0.12), OUTWARD),
    Landmark("LEL", "upper_arm", "elbow", (0, 0, 0), OUTWARD), Landmark("MEL", "upper_arm", "elbow", (0, 0, 0), INWARD),
    Landmark("FAradius", "hand", "wrist", (0, 0, 0), AHEAD), Landmark("FAulna", "hand", "wrist", (0, 0, 0), BEHIND),
    Landmark("FIN", "hand", "hand", (0, 0, 0.015), OUTWARD),
    Landmark("ASI", "pelvis", "pelvis", (0, 0.115, 0.085), AHEAD),
    Landmark("PSI", "pelvis", "pelvis", (0, 0.045, 0.105), BEHIND),
    Landmark("TH1", "thigh", "knee", (0, 0, 0.24), OUTWARD), Landmark("TH2", "thigh", "knee", (0, 0, 0.16), AHEAD),
    Landmark("LFC", "thigh", "knee", (0, 0, 0), OUTWARD), Landmark("MFC", "thigh", "knee", (0, 0, 0), INWARD),
    Landmark("TB1", "shin", "ankle", (0, 0, 0.26), OUTWARD), Landmark("TB2", "shin", "ankle", (0, 0, 0.18), AHEAD),
    Landmark("LMAL", "shin", "ankle", (0, 0, 0), OUTWARD), Landmark("MMAL", "shin", "ankle", (0, 0, 0), INWARD),
    Landmark("CAL", "foot", "ankle", (0, 0, -0.04), BEHIND), Landmark("TOE", "foot", "toe", (0, 0, 0), UP),
    Landmark("MT5", "foot", "toe", (-0.03, 0, 0), OUTWARD),
    Landmark("SJC", "upper_arm", "shoulder", (0, 0, 0), None), Landmark("EJC", "forearm", "elbow", (0, 0, 0), None),
    Landmark("WJC", "hand", "wrist", (0, 0, 0), None), Landmark("HJC", "thigh", "hip", (0, 0, 0), None),
    Landmark("KJC", "shin", "knee", (0, 0, 0), None), Landmark("AJC", "foot", "ankle", (0, 0, 0), None))


def _on_side(mark: Landmark, side: str, sign: int) -> Landmark:
    def mirrored(vector: Vector) -> Vector:
        return vector[0], sign * vector[1], vector[2]

    bone = mark.bone if mark.bone in BONE else f"{side}_{mark.bone}"
    joint = mark.joint if mark.joint in JOINT_NAMES else f"{side}_{mark.joint}"
    return Landmark(side[0].upper() + mark.name, bone, joint, mirrored(mark.start),
                    mark.direction and mirrored(mark.direction))


LANDMARKS = _MIDLINE + tuple(_on_side(mark, *side) for side in (("left", 1), ("right", -1)) for mark in _SIDED)
MARKER_NAMES = tuple(mark.name for mark in LANDMARKS)
_BONES = np.array([BONE[mark.bone] for mark in LANDMARKS])


def upright_markers(body: Body) -> Array:
    """(markers, 3), metres from the point between the hips, with all angles zero."""
    model, joints = surface_model(), joint_centres(UPRIGHT, body.proportions)
    triangles, owners = body.vertices(UPRIGHT)[model.faces], model.bones[model.faces, 0]
    markers = []
    for mark, bone in zip(LANDMARKS, _BONES, strict=True):
        place = joints[JOINT_NAMES.index(mark.joint)] + np.multiply(mark.start, body.height / TYPICAL_HEIGHT)
        if mark.direction:  # hanging arms touch the trunk, so only the skin of neighbouring bones counts
            near = np.isin(owners, [bone, PARENTS[bone], *np.flatnonzero(bone == PARENTS)]).any(axis=1)
            place = _exit(place, np.array(mark.direction, float), triangles[near])
        markers.append(place)
    return np.array(markers)


def _exit(start: Array, direction: Array, triangles: Array) -> Array:
    """Where a line leaves a surface nearest to `start`; if it misses, the vertex nearest to `start`."""
    corners = triangles - start
    # The volumes that the line spans with each edge are the crossing's barycentric coordinates, unscaled.
    shares = np.cross(np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)) @ direction
    crossed = (shares >= 0).all(axis=1) & (shares.sum(axis=1) > 0)
    points = corners.reshape(-1, 3)
    if crossed.any():
        points = np.einsum("tc,tci->ti", shares[crossed], corners[crossed]) / shares[crossed].sum(1, keepdims=True)
    return start + points[np.linalg.norm(points, axis=1).argmin()]


def marker_paths(track: Track, body: Body) -> Array:
    """(frames, markers, 3), metres, world frame, at every frame of `Track.evenly`.

    Each marker keeps its place beside its landmark's joint, also while the lengths are still being measured.
    """
    anchors = [JOINT_NAMES.index(mark.joint) for mark in LANDMARKS]
    local = upright_markers(body) - joint_centres(UPRIGHT, body.proportions)[anchors]
    rotations, paths = clip_frames(track.motion()).rotations, track.evenly(track.joints)[0][:, anchors]
    for marker, bone in enumerate(_BONES):
        paths[:, marker] += rotations[:, bone] @ local[marker]
    return paths
