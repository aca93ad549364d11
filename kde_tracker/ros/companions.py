"""What comes with one camera's images: its depth, on whichever topic its driver uses, and its pose if it moves."""

import math
import time
from collections import deque
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from kde_tracker.appearance.inputs import checked_depth
from kde_tracker.arrays import Array
from kde_tracker.errors import InputError
from kde_tracker.geometry.trajectory import Trajectory
from kde_tracker.io.image_messages import depth_of, pose_of, seconds_of
from kde_tracker.io.topics import depth_topics, pose_topic
from kde_tracker.ros.inbox import Inbox
from kde_tracker.ros.matching import View

KEPT = 8  # depth images
LOOKING = 0.5  # seconds between looks at the graph, while no depth is used
STOPPED = 2.0  # seconds of images without depth, after which that is reported


class Companions:
    """An image waits for them up to `max_wait` seconds. After once in vain, not until they are on time again."""

    def __init__(self, node: Node, inbox: Inbox, image_topic: str, use_depth: bool, max_wait: float) -> None:
        self._node, self._inbox, self._max_wait = node, inbox, max_wait
        topic = node.resolve_topic_name(image_topic)
        self._candidates, self._topic = depth_topics(topic) * use_depth, ""
        self._subscription: Any = None
        self._depths: deque[Any] = deque(maxlen=KEPT)
        self._trajectory = Trajectory()
        self._due: dict[str, float] = {}  # the latest stamps of those that are waited for
        self._stamp = self._looked = self._used = -math.inf  # of the last image; when we last looked, and used depth
        self._depth_fault = self._pose_fault = ""
        inbox.subscribe(PoseStamped, pose_topic(topic),
                        QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT), self._take_pose)
        self.follow_publishers()

    @property
    def trouble(self) -> str:
        if self._subscription and time.monotonic() - self._used > STOPPED:
            return f"{self._topic}: depth is left out: {self._depth_fault or 'it has stopped, or comes too late'}"
        return ""

    def follow_publishers(self) -> None:
        if time.monotonic() - max(self._looked, self._used) < LOOKING:
            return
        self._looked = time.monotonic()
        topic = next((topic for topic in self._candidates if self._node.count_publishers(topic)), self._topic)
        if topic != self._topic:
            if self._subscription:
                self._inbox.unsubscribe(self._subscription)
            reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE
                           for info in self._node.get_publishers_info_by_topic(topic))
            policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
            self._topic, self._used = topic, time.monotonic()
            self._subscription = self._inbox.subscribe(CompressedImage if topic.endswith("Depth") else Image, topic,
                                                       QoSProfile(depth=KEPT, reliability=policy), self._take_depth)

    def wait(self, view: View, period: float) -> None:
        self._stamp = view.stamp
        while late := [kind for kind, stamp in self._due.items() if stamp < view.stamp - period / 2]:
            if (patience := view.arrival + self._max_wait - time.monotonic()) > 0:
                self._inbox.receive(patience)
            else:
                self._due = {kind: stamp for kind, stamp in self._due.items() if kind not in late}

    def depth(self, view: View, period: float, image: Array) -> Array | None:
        """None unless there is one that goes with the view's decoded `image`."""
        self._depth_fault = ""
        for message in self._depths:
            if abs(seconds_of(message.header.stamp) - view.stamp) <= period / 2:
                try:
                    depth = checked_depth(depth_of(message, view.image.header.frame_id), image, "it")
                except InputError as error:
                    self._depth_fault = str(error)
                else:
                    self._used = time.monotonic()
                    return depth
        return None

    def pose(self, view: View) -> Array | None:
        """None for a camera that has never had one."""
        pose = self._trajectory.at(view.stamp)
        if pose is None and (self._pose_fault or self._trajectory.latest > -math.inf):
            raise InputError(self._pose_fault or "the camera has no pose for its time; keep publishing the pose")
        return pose

    def _take_depth(self, message: Any) -> None:
        self._depths.append(message)
        self._note("depth", seconds_of(message.header.stamp))

    def _take_pose(self, message: PoseStamped) -> None:
        try:
            self._trajectory.add(seconds_of(message.header.stamp), pose_of(message))
        except InputError as error:
            self._pose_fault = str(error)
        else:
            self._pose_fault = ""
            self._note("pose", self._trajectory.latest)

    def _note(self, kind: str, stamp: float) -> None:
        if kind in self._due or stamp > self._stamp - self._max_wait / 2:
            self._due[kind] = stamp
