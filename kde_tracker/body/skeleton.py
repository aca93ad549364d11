"""The skeleton: bones, their hinge angles, and the named joint centres.

Every frame is x forward, y left, z up. With all angles zero the person stands upright, arms hanging, palms inward,
and every bone's frame is parallel to the pelvis's. A bone turns about its angles' axes in turn, each axis carried
along by the turns before it, exactly as a chain of revolute joints in a URDF does.
"""

from typing import NamedTuple

import numpy as np

Vector = tuple[float, float, float]


class Angle(NamedTuple):
    name: str
    axis: Vector
    limits_deg: tuple[float, float]
    positive: str  # what a positive value does


class Bone(NamedTuple):
    name: str
    parent: str
    offset: Vector  # its joint in the parent's frame, metres, for a typical person of `TYPICAL_HEIGHT`
    angles: tuple[Angle, ...]


class Joint(NamedTuple):
    name: str
    bone: str
    offset: Vector  # in that bone's frame, metres, for a typical person


TYPICAL_HEIGHT = 1.7  # metres
TYPICAL_PELVIS_HEIGHT = 0.895  # metres above the floor, standing
_DIAGONAL = 0.5**0.5


def _spine(name: str, flexion: tuple[float, float], bend: float, twist: float) -> tuple[Angle, ...]:
    return (Angle(f"{name}_flexion", (0, 1, 0), flexion, "bends forward"),
            Angle(f"{name}_bend", (1, 0, 0), (-bend, bend), "leans to the right"),
            Angle(f"{name}_twist", (0, 0, 1), (-twist, twist), "turns to the left"))


_TRUNK = (
    Bone("pelvis", "", (0, 0, 0), ()),
    Bone("abdomen", "pelvis", (-0.025, 0, 0.168), _spine("lumbar", (-35, 60), 35, 30)),
    Bone("chest", "abdomen", (0.002, 0, 0.145), _spine("thorax", (-25, 40), 30, 40)),
    Bone("head", "chest", (0.036, 0, 0.277), _spine("neck", (-55, 60), 45, 80)),
)
# The shoulder's first axis lies diagonally, so that gimbal lock falls at the two edges of the arm's reach (level,
# 45 degrees across the chest or behind the back), not at the T-pose, straight ahead or overhead.
_LEFT = (
    Bone("clavicle", "chest", (0.045, 0.023, 0.175), (
        Angle("clavicle_elevation", (1, 0, 0), (-12, 40), "shrugs"),
        Angle("clavicle_protraction", (0, 0, -1), (-25, 30), "moves the shoulder forward"))),
    Bone("upper_arm", "clavicle", (-0.005, 0.149, -0.022), (
        Angle("shoulder_elevation", (_DIAGONAL, -_DIAGONAL, 0), (-80, 200), "raises the arm forward and outward"),
        Angle("shoulder_sweep", (-_DIAGONAL, -_DIAGONAL, 0), (-88, 88), "moves the arm forward and inward"),
        Angle("shoulder_rotation", (0, 0, -1), (-170, 150), "turns the arm inward"))),
    Bone("forearm", "upper_arm", (0, 0, -0.243), (Angle("elbow_flexion", (0, -1, 0), (0, 155), "bends the elbow"),)),
    Bone("hand", "forearm", (0, 0, -0.238), (
        Angle("forearm_pronation", (0, 0, -1), (-90, 90), "turns the palm backward"),
        Angle("wrist_flexion", (-1, 0, 0), (-70, 70), "bends the hand toward the palm"))),
    Bone("thigh", "pelvis", (0, 0.108, 0), (
        Angle("hip_flexion", (0, -1, 0), (-45, 140), "raises the thigh forward"),
        Angle("hip_abduction", (1, 0, 0), (-30, 80), "moves the leg outward"),
        Angle("hip_rotation", (0, 0, -1), (-60, 50), "turns the leg inward"))),
    Bone("shin", "thigh", (0, 0, -0.397), (Angle("knee_flexion", (0, 1, 0), (0, 160), "bends the knee"),)),
    Bone("foot", "shin", (0, 0, -0.422), (
        Angle("ankle_flexion", (0, -1, 0), (-60, 45), "raises the toes"),
        Angle("ankle_rotation", (0, 0, -1), (-35, 35), "turns the toes inward"))),
)
_TRUNK_JOINTS = (Joint("pelvis", "pelvis", (0, 0, 0)), Joint("chest", "chest", (0, 0, 0)),
                 Joint("neck", "head", (0, 0, 0)), Joint("head", "head", (0.02, 0, 0.11)))
_LEFT_JOINTS = (Joint("shoulder", "upper_arm", (0, 0, 0)), Joint("elbow", "forearm", (0, 0, 0)),
                Joint("wrist", "hand", (0, 0, 0)), Joint("hand", "hand", (0, 0, -0.1)),
                Joint("hip", "thigh", (0, 0, 0)), Joint("knee", "shin", (0, 0, 0)),
                Joint("ankle", "foot", (0, 0, 0)), Joint("toe", "foot", (0.14, 0, -0.055)))
_SIDES = (("left_", 1), ("right_", -1))


def _limb(bone: Bone, side: str, sign: int) -> Bone:
    """`bone` on one side. Axes are mirrored, so that equal angles give a symmetric pose."""
    parent = bone.parent if bone.parent in ("pelvis", "chest") else side + bone.parent
    angles = tuple(angle._replace(name=side + angle.name, axis=(sign * angle.axis[0], angle.axis[1],
                                                               sign * angle.axis[2])) for angle in bone.angles)
    return Bone(side + bone.name, parent, (bone.offset[0], sign * bone.offset[1], bone.offset[2]), angles)


BONES = _TRUNK + tuple(_limb(bone, side, sign) for side, sign in _SIDES for bone in _LEFT)
JOINTS = _TRUNK_JOINTS + tuple(Joint(side + joint.name, side + joint.bone, joint.offset)
                               for side, _ in _SIDES for joint in _LEFT_JOINTS)
ANGLES = tuple(angle for bone in BONES for angle in bone.angles)

BONE_NAMES = tuple(bone.name for bone in BONES)
JOINT_NAMES = tuple(joint.name for joint in JOINTS)
ANGLE_NAMES = tuple(angle.name for angle in ANGLES)
# The pelvis in the world: three slides in metres, then turns about z, the new y and the new x.
ROOT_NAMES = ("root_x", "root_y", "root_z", "root_yaw", "root_pitch", "root_roll")
STATE_NAMES = ROOT_NAMES + ANGLE_NAMES
N_BONES, N_JOINTS, N_ANGLES, N_STATE = len(BONES), len(JOINTS), len(ANGLES), len(STATE_NAMES)

PARENTS = np.array([BONE_NAMES.index(bone.parent) if bone.parent else -1 for bone in BONES])
FIRST_ANGLE = np.cumsum([0] + [len(bone.angles) for bone in BONES])  # bone b owns FIRST_ANGLE[b]:FIRST_ANGLE[b + 1]
AXES = np.array([angle.axis for angle in ANGLES], float)
LOWER_LIMITS, UPPER_LIMITS = np.radians([angle.limits_deg for angle in ANGLES]).T.copy()
JOINT_BONES = np.array([BONE_NAMES.index(joint.bone) for joint in JOINTS])
TYPICAL_BONE_OFFSETS = np.array([bone.offset for bone in BONES], float)
TYPICAL_JOINT_OFFSETS = np.array([joint.offset for joint in JOINTS], float)

# Pairs of joints that a stick figure connects.
STICKS = tuple((JOINT_NAMES.index(start), JOINT_NAMES.index(end)) for start, end in (
    ("pelvis", "chest"), ("chest", "neck"), ("neck", "head"),
    *((start.replace("*", side), side + end) for side, _ in _SIDES for start, end in (
        ("neck", "shoulder"), ("*shoulder", "elbow"), ("*elbow", "wrist"), ("*wrist", "hand"),
        ("pelvis", "hip"), ("*hip", "knee"), ("*knee", "ankle"), ("*ankle", "toe")))))


def _other_side(names: tuple[str, ...]) -> np.ndarray:
    swap = {"left": "right", "right": "left"}
    return np.array([names.index("_".join(swap.get(word, word) for word in name.split("_"))) for name in names])


# A pose's mirror image has the angles `MIRROR_SIGNS * angles[MIRROR_ANGLES]`.
MIRROR_BONES, MIRROR_JOINTS, MIRROR_ANGLES = map(_other_side, (BONE_NAMES, JOINT_NAMES, ANGLE_NAMES))
MIRROR_SIGNS = np.array([-1.0 if name.endswith(("_bend", "_twist")) else 1.0 for name in ANGLE_NAMES])
