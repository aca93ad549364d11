"""Cameras on ROS topics: what they are called, and where their CameraInfo is. Bags and nodes share these rules."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from kde_tracker.errors import InputError

# The names that image_pipeline gives one camera's images, the most useful first.
IMAGE_NAMES = ("image_raw", "image_color", "image", "image_rect_color", "image_mono", "image_rect_raw", "image_rect")
COMPRESSED = "/compressed"
# Depth topics, the best first: of RealSense, ZED, OpenNI, Orbbec and our camera node; then RealSense's unaligned one.
DEPTH_NAMES = ("aligned_depth_to_color/image_raw", "depth/depth_registered", "depth_registered/image_raw",
               "depth/image_raw", "depth/image_rect_raw")
COLOUR_STREAMS = ("color", "rgb", "rect", "raw")  # what drivers put between a camera's namespace and its images
UNNAMED = "camera"
Namespace = tuple[str, ...]


def leaf_of(topic: str) -> str:
    """The last part of an image topic, whatever its transport."""
    return topic.removesuffix(COMPRESSED).rpartition("/")[2]


def beside(topic: str, leaf: str) -> str:
    """The topic `leaf` in the namespace of an image topic."""
    return topic.removesuffix(COMPRESSED).removesuffix(leaf_of(topic)) + leaf


def depth_topics(topic: str) -> list[str]:
    """Where the depth of the colour images on an absolute `topic` may be, the best first."""
    parts = list(namespace_of(topic))
    while parts and parts[-1] in COLOUR_STREAMS:
        parts.pop()
    return ["/".join(["", *parts, name]) + transport for name in DEPTH_NAMES for transport in ("", "/compressedDepth")]


def pose_topic(topic: str) -> str:
    """Where the poses of the camera with an absolute image `topic` are, if it moves."""
    return "/".join(["", *namespace_of(topic), "pose"])


def namespace_of(topic: str) -> Namespace:
    """The parts of an image topic that say which camera it is from."""
    parts = topic.removesuffix(COMPRESSED).strip("/").split("/")
    return tuple(parts[:-1] if parts[-1] in IMAGE_NAMES else parts)


def name_topics(entries: Sequence[str]) -> dict[str, str]:
    """Image topics by camera name, from entries TOPIC or NAME=TOPIC.

    A name is the last part of the namespace: `left` for `/rig/left/image_raw`. Where those coincide, it is what tells
    the namespaces apart: `a` for `/robot/a/color/image_raw`.
    """
    pairs = [entry.rpartition("=")[::2] for entry in entries]
    spaces = [namespace_of(topic) for name, topic in pairs if not name]
    if len({space[-1:] for space in spaces}) == len(spaces):
        spaces = [space[-1:] for space in spaces]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while spaces and all(len(space) > 1 and space[end] == spaces[0][end] for space in spaces):
            spaces = [space[rest] for space in spaces]
    topics: dict[str, str] = {}
    for name, topic in pairs:
        name = name or "_".join(spaces.pop(0)) or UNNAMED
        if name in topics:
            raise InputError(f"{topics[name]} and {topic} would both be camera '{name}'; give each as NAME=TOPIC")
        topics[name] = topic
    return topics


def info_for(topic: str, message: Any) -> Any:
    """A ROS 1 or ROS 2 CameraInfo with ROS 2's field names, whose `k` and `d` describe the images on `topic`."""
    fields = ("width", "height", "distortion_model", "d", "k", "p", "binning_x", "binning_y", "roi")
    info = SimpleNamespace(**{name: getattr(message, name if hasattr(message, name) else name.upper())
                              for name in fields})
    if "rect" in leaf_of(topic).split("_"):  # `p` describes a rectified image
        info.k = info.p.reshape(3, 4)[:, :3].ravel()
        info.d, info.distortion_model = np.zeros(5), "plumb_bob"
    return info
