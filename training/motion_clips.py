"""Recorded clips for the shipped prior, from Gazebo 11's actors.

They are copyright Open Source Robotics Foundation, under the Apache License 2.0.
They draw on the CMU Graphics Lab Motion Capture Database (mocap.cs.cmu.edu), created with funding from NSF EIA-0196217.
"""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Motion
from kde_tracker.io.mocap import read_motion
from kde_tracker.io.mocap.capture import Capture
from kde_tracker.io.mocap.naming import match_joints
from kde_tracker.io.mocap.retarget import retarget

ACTOR_FPS = 120.0  # the files' stamps say 24
GAIT_CLIPS = ("walk", "run")
OTHER_CLIPS = ("sit_down", "stand_up", "sitting", "stand", "talk_a", "talk_b")


def _matrices(text: str | None) -> Array:
    return np.array((text or "").split(), float).reshape(-1, 4, 4)


def read_actor(path: Path) -> Motion:
    """One of Gazebo's COLLADA actors, whose joints each have a matrix per frame."""
    document = ElementTree.parse(path).getroot()
    animated = {}
    for animation in document.iterfind(".//{*}animation"):
        for channel in animation.iterfind("{*}channel"):
            output = animation.findall("{*}source/{*}float_array")[1]
            animated[channel.attrib["target"].split("/")[0]] = _matrices(output.text)
    nodes = [(document.findall(".//{*}node[@type='JOINT']")[0], -1)]
    rest: list[Array] = []
    posed: list[Array] = []
    for joint, (node, parent) in enumerate(nodes):  # the list grows as children are found
        own = _matrices(node.findtext("{*}matrix"))[0]
        moving = animated.get(node.attrib["id"], own)
        rest.append(own if parent < 0 else rest[parent] @ own)
        posed.append(moving if parent < 0 else posed[parent] @ moving)
        nodes += [(child, joint) for child in node.iterfind("{*}node")]
    at_rest, frames = np.array(rest), np.stack(posed, axis=1)
    capture = Capture(path, [node.attrib["name"] for node, _ in nodes], [parent for _, parent in nodes],
                      at_rest[:, :3, 3], frames[..., :3, 3], frames[..., :3, :3] @ np.linalg.inv(at_rest[:, :3, :3]),
                      ACTOR_FPS)
    return retarget(capture, match_joints(capture, {}), ACTOR_FPS, None, None)


def recorded_clips(gazebo: Path) -> dict[str, Motion]:
    """By name. `gazebo` is that package's media/models folder."""
    clips = {name: read_actor(gazebo / f"{name}.dae") for name in GAIT_CLIPS + OTHER_CLIPS}
    return clips | {"signal": read_motion(gazebo / "cmu-13_26.bvh")}
