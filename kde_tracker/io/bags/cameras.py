"""The cameras in a bag."""

import logging
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.bags.reading import Bag, open_bag
from kde_tracker.io.image_messages import depth_of, image_of, pose_of, seconds_of
from kde_tracker.io.topics import (
    COMPRESSED,
    IMAGE_NAMES,
    beside,
    depth_topics,
    info_for,
    leaf_of,
    name_topics,
    namespace_of,
    pose_topic,
)

logger = logging.getLogger(__name__)

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
NOT_A_VIEW = re.compile(r"/(overlay|mask|user_mask)(/compressed)?$|(^|[/_])depth([/_]|$)|compressedDepth$")


@dataclass(frozen=True)
class BagCamera:
    """One camera of a bag."""

    bag: Bag
    name: str
    topic: str
    count: int  # of images
    info: Any  # its first CameraInfo, with ROS 2's field names, or None

    def frames(self, step: int = 1) -> Iterator[tuple[float, Image]]:
        """Each image, or every `step`-th, with its stamp in seconds, in recorded order.

        An image that is damaged, or stamped no later than the one before, is left out with a warning.
        """
        latest, disordered, damaged, fault = -np.inf, 0, 0, None
        for received, data in islice(self.bag.messages(self.topic), 0, None, step):
            try:
                message = self.bag.decoded(self.topic, data)
                image = image_of(message)
            except InputError as error:
                damaged, fault = damaged + 1, error
                continue
            time = seconds_of(message.header.stamp)
            if time == 0 and latest >= 0:  # a driver that leaves stamps empty
                time = (received - self.bag.start) * 1e-9
            if time <= latest:
                disordered += 1
                continue
            latest = time
            yield time, image
        if damaged and latest == -np.inf:
            raise InputError(f"{self.bag.path}, topic {self.topic}: {fault}")
        if damaged:
            logger.warning("%s: left out %d unreadable images (%s)", self.topic, damaged, fault)
        if disordered:
            logger.warning("%s: left out %d images whose stamps do not rise", self.topic, disordered)

    @property
    def depth_topic(self) -> str | None:
        return next((topic for topic in depth_topics(self.topic) if topic in self.bag.topics), None)

    @property
    def moves(self) -> bool:
        return self.bag.topics.get(pose_topic(self.topic), [""])[0] == "geometry_msgs/msg/PoseStamped"

    def depths(self) -> Generator[tuple[float, Array], None, None]:
        """Each usable depth image with its stamp. The first fault is told."""
        if not (topic := self.depth_topic):
            return
        frame, told = self.bag.decoded(self.topic, next(self.bag.messages(self.topic))[1]).header.frame_id, False
        for _, data in self.bag.messages(topic):
            try:
                message = self.bag.decoded(topic, data)
                yield seconds_of(message.header.stamp), depth_of(message, frame)
            except InputError as error:
                if not told:
                    logger.warning("%s: depth is left out: %s", topic, error)
                told = True

    def poses(self) -> Iterator[tuple[float, Array]]:
        topic = pose_topic(self.topic)
        for message in (self.bag.decoded(topic, data) for _, data in self.bag.messages(topic)):
            yield seconds_of(message.header.stamp), pose_of(message)


def bag_cameras(path: str | Path, topics: Sequence[str] = ()) -> dict[str, BagCamera]:
    """The bag's cameras by name: those on `topics`, or else all of them, without depth images, masks and overlays.

    `topics`, and the names, are as in `topics.name_topics`.
    """
    bag = open_bag(path)
    counts = {topic: count for topic, (kind, count) in bag.topics.items() if kind in IMAGE_TYPES}
    best = {namespace_of(topic): topic for topic in sorted(counts, key=_preference, reverse=True)
            if not NOT_A_VIEW.search(topic)}
    if not topics and not best:
        raise InputError(f"{path} has no camera images; its topics are {_listed(bag.topics)}. "
                         "Record each camera's image_raw or image_raw/compressed")
    cameras = {}
    for name, wanted in name_topics(topics or [best[space] for space in sorted(best)]).items():
        topic = next((topic for topic in (wanted, wanted + COMPRESSED) if topic in counts), None)
        if topic is None:
            raise InputError(f"{path} has no images on {wanted}; its image topics are {_listed(counts)}")
        cameras[name] = BagCamera(bag, name, topic, counts[topic], _camera_info(bag, topic))
    return cameras


def _preference(topic: str) -> tuple[int, bool, str]:
    leaf = leaf_of(topic)
    return IMAGE_NAMES.index(leaf) if leaf in IMAGE_NAMES else 0, topic.endswith(COMPRESSED), topic


def _camera_info(bag: Bag, image_topic: str) -> Any:
    for topic in (f"{image_topic.removesuffix(COMPRESSED)}/camera_info", beside(image_topic, "camera_info")):
        if topic in bag.topics and bag.topics[topic][0] == "sensor_msgs/msg/CameraInfo":
            for _, data in bag.messages(topic):
                return info_for(image_topic, bag.decoded(topic, data))
    return None


def _listed(topics: Iterable[str]) -> str:
    return ", ".join(sorted(topics)) or "none"
