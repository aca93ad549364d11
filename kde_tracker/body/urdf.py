"""The skeleton as a URDF whose movable joints are `skeleton.STATE_NAMES`, the root's six included."""

import math
from collections.abc import Iterable
from xml.etree import ElementTree as xml

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.pose import Proportions

ROOT_AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 1), (0, 1, 0), (1, 0, 0))
REACH = 1000.0  # metres; a URDF demands limits on sliding joints
LIMB_RADIUS, TRUNK_RADIUS = 0.035, 0.07  # metres, of the drawn rods
# Metres, of the collision shapes on each link, which enclose a typical body. The pelvis has no name.
GIRTHS = {"": 0.17, "abdomen": 0.19, "chest": 0.16, "head": 0.14, "clavicle": 0.09, "upper_arm": 0.07, "forearm": 0.06,
          "hand": 0.1, "thigh": 0.11, "shin": 0.1, "foot": 0.09}
COLOURS = {"left": (1.0, 0.5, 0.15), "right": (0.2, 0.55, 1.0), "middle": (0.85, 0.85, 0.85)}  # RGB


def body_id(person_id: int) -> str:
    """A person's name in topics, joints and links. REP 155 wants it to start with a letter."""
    return f"person{person_id}"


def body_topic(person_id: int, leaf: str) -> str:
    return f"/humans/bodies/{body_id(person_id)}/{leaf}"


def side_of(name: str) -> str:
    """The key in `COLOURS` for a bone or a joint."""
    return name.split("_")[0] if name.startswith(("left", "right")) else "middle"


def joint_names(person_id: int | None = None) -> list[str]:
    """The names in a `JointState`: plain, or ending in this person's id."""
    return [name + _suffix(person_id) for name in skeleton.STATE_NAMES]


def urdf(proportions: Proportions, world_frame: str = "world", person_id: int | None = None) -> str:
    """The description of one body.

    The pelvis is the link `body`, a bone `body_left_shin`, and a joint centre `body_left_knee_centre`.
    With a `person_id`, every name but `world_frame` ends in that person's id.
    """
    robot = _Robot(world_frame, _suffix(person_id))
    parent = None
    for index, (name, axis) in enumerate(zip(skeleton.ROOT_NAMES, ROOT_AXES, strict=True)):
        child = "body" if name == skeleton.ROOT_NAMES[-1] else f"body_{name}"
        kind, limits = ("prismatic", (-REACH, REACH)) if index < 3 else ("continuous", None)
        robot.add_joint(name, kind, parent, child, axis=axis, limits=limits)
        parent = child
    for bone, offset in zip(skeleton.BONES[1:], proportions.bone_offsets[1:], strict=True):
        parent = _link(bone.parent)
        robot.add_rod(parent, offset, bone.name)
        for index, angle in enumerate(bone.angles):
            child = _link(bone.name if angle is bone.angles[-1] else angle.name)
            robot.add_joint(angle.name, "revolute", parent, child, offset * (index == 0), angle.axis,
                            np.radians(angle.limits_deg))
            parent = child
    for joint, offset in zip(skeleton.JOINTS, proportions.joint_offsets, strict=True):
        robot.add_joint(f"{joint.name}_centre", "fixed", _link(joint.bone), f"body_{joint.name}_centre", offset)
        robot.add_rod(_link(joint.bone), offset, joint.bone)
    xml.indent(robot.root)
    return xml.tostring(robot.root, encoding="unicode") + "\n"


class _Robot:
    """A URDF under construction. Its root link, the world, goes by `None`."""

    def __init__(self, world_frame: str, suffix: str) -> None:
        self.root, self._suffix = xml.Element("robot", name="human" + suffix), suffix
        for name, colour in COLOURS.items():
            xml.SubElement(xml.SubElement(self.root, "material", name=name), "color", rgba=_numbers([*colour, 1]))
        self._links: dict[str | None, xml.Element] = {None: xml.SubElement(self.root, "link", name=world_frame)}

    def add_joint(self, name: str, kind: str, parent: str | None, child: str, offset: Iterable[float] = (0, 0, 0),
                  axis: Iterable[float] | None = None, limits: Iterable[float] | None = None) -> None:
        self._links[child] = xml.SubElement(self.root, "link", name=child + self._suffix)
        joint = xml.SubElement(self.root, "joint", name=name + self._suffix, type=kind)
        xml.SubElement(joint, "parent", link=self._links[parent].attrib["name"])
        xml.SubElement(joint, "child", link=child + self._suffix)
        xml.SubElement(joint, "origin", xyz=_numbers(offset))
        if axis is not None:
            xml.SubElement(joint, "axis", xyz=_numbers(axis))
        if limits is not None:
            lower, upper = _numbers(limits).split()
            xml.SubElement(joint, "limit", lower=lower, upper=upper, effort="0", velocity="100")

    def add_rod(self, link: str, end: Array, bone_name: str) -> None:
        """Draw a rod from the link's origin to `end`, in the colour of that bone's side, in a collision capsule."""
        length = float(np.linalg.norm(end))
        if length < LIMB_RADIUS:
            return
        side = side_of(bone_name)
        visual = xml.SubElement(self._links[link], "visual")
        tilt = (0, math.atan2(math.hypot(end[0], end[1]), end[2]), math.atan2(end[1], end[0]))
        xml.SubElement(visual, "origin", xyz=_numbers(end / 2), rpy=_numbers(tilt))
        xml.SubElement(xml.SubElement(visual, "geometry"), "cylinder", length=_numbers([length]),
                       radius=str(TRUNK_RADIUS if side == "middle" else LIMB_RADIUS))
        xml.SubElement(visual, "material", name=side)
        radius = str(GIRTHS[link.removeprefix("body").removeprefix("_left").removeprefix("_right").lstrip("_")])
        for at, shape, sizes in ((end / 2, "cylinder", {"length": _numbers([length])}), (end, "sphere", {})):
            collision = xml.SubElement(self._links[link], "collision")
            xml.SubElement(collision, "origin", xyz=_numbers(at), rpy=_numbers(tilt))
            xml.SubElement(xml.SubElement(collision, "geometry"), shape, sizes, radius=radius)


def _link(bone_name: str) -> str:
    return "body" if bone_name == "pelvis" else f"body_{bone_name}"


def _suffix(person_id: int | None) -> str:
    return "" if person_id is None else "_" + body_id(person_id)


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value + 0.0:.7g}" for value in values)
