"""Our skeleton as animation tools want it: a tree of named joints with local rotations, y up and facing z."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.kinematics import bone_frames
from kde_tracker.body.pose import Motion, Pose, Proportions
from kde_tracker.motion.clips import ANGLE, SIDES, clip_frames, joint_angles

FILE_AXES = [1, 2, 0]  # the armature's x, y and z are our y, z and x
STILL = 0.0002  # metres; an offset that moves less counts as fixed

# The names of HumanIK and Mixamo, which retargeting tools know.
_LIMB_NAMES = {"clavicle": "Shoulder", "shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand", "hand": "HandMiddle1",
               "hip": "UpLeg", "knee": "Leg", "ankle": "Foot", "toe": "ToeBase"}
HUMANOID_NAMES = {"pelvis": "Hips", "abdomen": "Spine", "chest": "Spine1", "neck": "Neck", "head": "Head"} | {
    side + ours: side[:-1].title() + usual for side in SIDES for ours, usual in _LIMB_NAMES.items()}


class Node(NamedTuple):
    """A joint of the armature. At rest its axes are the file's."""

    name: str
    parent: int  # -1 for the root
    bone: int  # ours, with which it turns
    offsets: Array  # (frames or 1, 3), metres, in the parent's frame; for the root, its path
    rotations: Array  # (frames, 3, 3), to the parent's frame

    @property
    def slides(self) -> bool:
        return self.parent < 0 or bool(np.abs(self.offsets - self.offsets[-1]).max() > STILL)


def t_pose() -> Pose:
    """Upright with the hips at the origin, the arms level to the sides and the palms down."""
    angles = np.zeros(skeleton.N_ANGLES)
    raised = joint_angles("left_upper_arm", np.array([[[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]]))[0]
    for first in (ANGLE[side + "shoulder_elevation"] for side in SIDES):
        angles[first:first + 3] = raised
    return Pose(np.zeros(3), np.eye(3), angles)


def armature(motion: Motion, proportions: Sequence[Proportions], humanoid: bool = False) -> list[Node]:
    """The nodes, depth first. `proportions` has one entry, or one for each frame.

    A bone takes the name of the joint centre at its origin, if any, and other centres hang from it. At rest the arms
    hang; a `humanoid` has `HUMANOID_NAMES`, and rests in a T-pose.
    """
    rest = np.tile(np.eye(3), (skeleton.N_BONES, 1, 1))
    if humanoid:
        rest = bone_frames(t_pose(), skeleton.TYPICAL_BONE_OFFSETS).rotations
    turned = (clip_frames(motion).rotations @ rest.transpose(0, 2, 1))[..., FILE_AXES, :][..., FILE_AXES]
    bone_offsets = np.array([person.bone_offsets for person in proportions])
    joint_offsets = np.array([person.joint_offsets for person in proportions])
    nodes: list[Node] = []

    def add(name: str, parent: int, bone: int, offsets: Array) -> None:
        rotations = turned[:, bone]
        if parent >= 0:
            above = nodes[parent].bone
            offsets, rotations = offsets @ rest[above].T, turned[:, above].transpose(0, 2, 1) @ rotations
        nodes.append(Node(HUMANOID_NAMES[name] if humanoid else name, parent, bone, offsets[:, FILE_AXES], rotations))

    def descend(bone: int, parent: int) -> None:
        own, index = np.flatnonzero(bone == skeleton.JOINT_BONES).tolist(), len(nodes)
        centre = next((joint for joint in own if not skeleton.TYPICAL_JOINT_OFFSETS[joint].any()), None)
        add(skeleton.BONE_NAMES[bone] if centre is None else skeleton.JOINT_NAMES[centre], parent, bone,
            bone_offsets[:, bone] if bone else motion.positions)
        for child in np.flatnonzero(bone == skeleton.PARENTS).tolist():
            descend(child, index)
        for joint in own:
            if joint != centre:
                add(skeleton.JOINT_NAMES[joint], index, bone, joint_offsets[:, joint])

    descend(0, -1)
    return nodes
