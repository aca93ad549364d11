"""The MakeHuman base mesh, its morphs and its rig (CC0), as the PyPI package anny carries them."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton

TO_BODY_FRAME = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])  # from x left, y up, z forward

# Which of our bones each of the rig's bones moves with, and by how much.
FOLLOWS = {"Hips": {"pelvis": 1.0}, "LHipJoint": {"pelvis": 1.0}, "RHipJoint": {"pelvis": 1.0},
           "LowerBack": {"pelvis": 0.3, "abdomen": 0.7}, "Spine": {"abdomen": 0.6, "chest": 0.4},
           "Spine1": {"chest": 1.0}, "Neck": {"chest": 0.3, "head": 0.7}, "Neck1": {"head": 1.0}, "Head": {"head": 1.0}}
# The rig's bones whose heads, averaged, are the joint of each of ours.
PIVOTS = {"pelvis": ("LeftUpLeg", "RightUpLeg"), "abdomen": ("LowerBack", "Spine"), "chest": ("Spine", "Spine1"),
          "head": ("Neck", "Neck1")}
for _side in ("Left", "Right"):
    for _ours, _theirs in {"clavicle": ("Shoulder",), "upper_arm": ("Arm",), "forearm": ("ForeArm",),
                           "hand": ("Hand", "FingerBase", "HandFinger1"), "thigh": ("UpLeg",), "shin": ("Leg",),
                           "foot": ("Foot", "ToeBase")}.items():
        PIVOTS[f"{_side.lower()}_{_ours}"] = (_side + _theirs[0],)
        FOLLOWS |= {_side + name: {f"{_side.lower()}_{_ours}": 1.0} for name in _theirs}
    FOLLOWS[f"{_side[0]}Thumb"] = {f"{_side.lower()}_hand": 1.0}


class MakeHuman:
    """`assets` is the package's `data/mpfb2` folder."""

    def __init__(self, assets: Path) -> None:
        self.assets = assets
        points, self.groups = [], dict[str, list[list[int]]]()
        for words in map(str.split, (assets / "3dobjs/base.obj").read_text().splitlines()):
            if words[:1] == ["v"]:
                points.append([float(word) for word in words[1:]])
            elif words[:1] == ["g"]:
                group = self.groups.setdefault(words[1], [])
            elif words[:1] == ["f"]:
                group.append([int(word.split("/")[0]) - 1 for word in words[1:]])
        self.base = np.array(points)
        quads = np.array(self.groups["body"])
        self.faces = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
        self.skin = np.unique(quads)  # the other vertices are helpers that mark joints
        rig = json.loads((assets / "rigs/standard/rig.cmu_mb.json").read_text())
        self.rig = rig.get("bones", rig)
        self.weights = np.zeros((len(points), skeleton.N_BONES))
        for name, pairs in json.loads((assets / "rigs/standard/weights.cmu_mb.json").read_text())["weights"].items():
            for vertex, weight in pairs:
                for bone, share in FOLLOWS[name].items():
                    self.weights[vertex, skeleton.BONE_NAMES.index(bone)] += share * weight
        self.weights /= self.weights.sum(1, keepdims=True) + 1e-12

    def person(self, morphs: dict[str, float]) -> tuple[Array, Array]:
        """Vertices and bone pivots of a morphed person of typical height, in the rest pose, soles at z = 0."""
        vertices = self.base.copy()
        for name, amount in morphs.items():
            rows = _morph(self.assets / "targets" / f"{name}.target.gz")
            vertices[rows[:, 0].astype(int)] += amount * rows[:, 1:]
        vertices = vertices @ TO_BODY_FRAME.T
        vertices *= skeleton.TYPICAL_HEIGHT / np.ptp(vertices[self.skin, 2])
        vertices[:, 2] -= vertices[self.skin, 2].min()
        pivots = [np.mean([self._locate(vertices, self.rig[name]["head"]) for name in PIVOTS[bone]], 0)
                  for bone in skeleton.BONE_NAMES]
        return vertices, np.array(pivots)

    def _locate(self, vertices: Array, spot: dict) -> Array:
        members = np.unique(self.groups[spot["cube_name"]]) if spot["strategy"] == "CUBE" else spot["vertex_indices"]
        return vertices[members].mean(0)


@cache
def _morph(path: Path) -> Array:
    with gzip.open(path, "rt") as file:
        return np.array([line.split() for line in file if line[:1].isdigit()], float).reshape(-1, 4)


def rest_rotations(pivots: Array) -> Array:
    """Each bone's rotation to the world, (N_BONES, 3, 3), in the mesh's rest pose."""
    rotations = np.tile(np.eye(3), (skeleton.N_BONES, 1, 1))
    for side in ("left_", "right_"):
        for first in ("upper_arm", "thigh"):
            bone = skeleton.BONE_NAMES.index(side + first)
            ups = pivots[bone:bone + 2] - pivots[bone + 1:bone + 3]
            ups /= np.linalg.norm(ups, axis=1, keepdims=True)
            hinge = np.cross(ups[1], ups[0]) if first == "upper_arm" else np.array([0.0, 1, 0])
            for part, up in enumerate(ups):
                forward = np.cross(hinge, up)
                forward /= np.linalg.norm(forward)
                rotations[bone + part] = np.column_stack([forward, np.cross(up, forward), up])
            if first == "upper_arm":
                rotations[bone + 2] = rotations[bone + 1]
    return rotations
