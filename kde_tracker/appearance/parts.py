"""The mesh, cut into the segments that can hide one another."""

from functools import cache
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import BONE_NAMES, JOINT_BONES, JOINT_NAMES
from kde_tracker.body.surface import REGIONS, surface_model

SEGMENTS = ("trunk", "head", *(side + limb for side in ("left_", "right_")
                               for limb in ("upper_arm", "forearm", "thigh", "shin")))
N_SEGMENTS, N_REGIONS = len(SEGMENTS), len(REGIONS)
BONE_SEGMENTS = np.array([SEGMENTS.index(name) if name in SEGMENTS else 0 for name in (
    name.replace("hand", "forearm").replace("foot", "shin") for name in BONE_NAMES)])
JOINT_SEGMENTS = BONE_SEGMENTS[JOINT_BONES]

# Per region: how thick the body is there (metres), and how closely real outlines follow the mesh (0 to 1).
_TRAITS = {"hair": (0.19, 0.5), "face": (0.17, 0.7), "neck": (0.13, 0.5), "chest": (0.28, 1.0), "back": (0.28, 1.0),
           "belly": (0.26, 1.0), "hips": (0.28, 1.0), "upper_arm_top": (0.11, 1.0), "upper_arm_bottom": (0.095, 1.0),
           "forearm_top": (0.085, 1.0), "forearm_bottom": (0.065, 1.0), "hand": (0.065, 0.4),
           "thigh_top": (0.18, 1.0), "thigh_bottom": (0.135, 1.0), "shin_top": (0.12, 1.0),
           "shin_bottom": (0.09, 1.0), "foot": (0.09, 0.6)}
REGION_THICKNESS, REGION_FIDELITY = np.array([_TRAITS[name] for name in REGIONS]).T.copy()


_NEAREST = {"hair": "head", "face": "head", "neck": "neck", "chest": "chest", "back": "chest", "belly": "pelvis",
            "hips": "pelvis", "upper_arm_top": "shoulder", "upper_arm_bottom": "elbow", "forearm_top": "elbow",
            "forearm_bottom": "wrist", "hand": "hand", "thigh_top": "hip", "thigh_bottom": "knee", "shin_top": "knee",
            "shin_bottom": "ankle", "foot": "toe"}
# (N_SEGMENTS, N_REGIONS): the joint that is nearest to each region of each segment.
REGION_JOINTS = np.array([[next((JOINT_NAMES.index(name) for name in (joint, f"{segment.split('_')[0]}_{joint}")
                                 if name in JOINT_NAMES), 0) for joint in map(_NEAREST.__getitem__, REGIONS)]
                          for segment in SEGMENTS])


class Parts(NamedTuple):
    faces: Array  # (F, 3), ordered by segment
    first_face: Array  # (N_SEGMENTS + 1,)
    face_regions: Array  # (F,)
    edges: Array  # (E, 2), vertex pairs
    segments: Array  # (V,)
    regions: Array  # (V,)
    joints: Array  # (V,), the joint that each vertex lies nearest to, along its own limb


@cache
def body_parts() -> Parts:
    model = surface_model()
    segments = BONE_SEGMENTS[model.bones[:, 0]]
    face_segments = np.sort(segments[model.faces])[:, 1]
    faces = model.faces[np.argsort(face_segments, kind="stable")]
    edges = np.column_stack([faces.ravel(), faces[:, [1, 2, 0]].ravel()])
    return Parts(faces, np.searchsorted(np.sort(face_segments), np.arange(N_SEGMENTS + 1)),
                 np.sort(model.regions[faces])[:, 1].copy(), edges[edges[:, 0] < edges[:, 1]], segments, model.regions,
                 REGION_JOINTS[segments, model.regions])
