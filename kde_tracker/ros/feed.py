"""A subscription to an image topic that takes the transport and reliability of whoever publishes it."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from kde_tracker.io.topics import COMPRESSED
from kde_tracker.ros.inbox import Inbox
from kde_tracker.ros.settings import RigSettings

SILENCE = 0.2  # seconds without a message, after which a topic's publishers are looked at again
DOUBT = 1.0  # seconds without a message, after which every transport on offer is tried
TRIAL = 5  # messages by which the transports are then judged
KINDS = {"raw": Image, "compressed": CompressedImage}


class Channel(NamedTuple):
    topic: str
    transport: str
    reliable: bool


class Feed:
    """Of several transports it takes the first that flows, and a raw one before a compressed one."""

    def __init__(self, node: Node, inbox: Inbox, topic: str, settings: RigSettings, depth: int,
                 callback: Callable[[Any], None]) -> None:
        self.heard = self._looked = -math.inf
        self.trouble = ""  # why nothing arrives, as far as the ROS graph tells
        self._node, self._inbox, self._settings, self._depth, self._callback = node, inbox, settings, depth, callback
        topic = node.resolve_topic_name(topic)  # as in image_transport, a remapping moves both
        self._topics = [topic] if topic.endswith(COMPRESSED) else [topic, topic + COMPRESSED]
        self._subscriptions: dict[Channel, Any] = {}
        self._tally: Counter[Channel] = Counter()
        self._stamps: deque[Any] = deque(maxlen=4 * TRIAL)  # of the images passed on during a trial
        self._opened = time.monotonic()
        self.follow_publishers(self._opened)

    def follow_publishers(self, listened: float) -> None:
        """`listened` is when the inbox was last read: an idle node hears nothing, whatever flows."""
        if len(self._subscriptions) > 1 and (most := max(self._tally.values(), default=0)) >= TRIAL:
            self._take([channel for channel in self._subscriptions if 2 * self._tally[channel] > most][:1])
        elif min(listened - self.heard, time.monotonic() - self._looked) >= SILENCE:
            self._looked = time.monotonic()
            channels = self._on_offer()
            self._take(channels if listened - max(self.heard, self._opened) > DOUBT else
                       [channel for channel in channels if channel in self._subscriptions] or channels[:1])

    def _on_offer(self) -> list[Channel]:
        """The channels that are published, best first, or else the usual one. It also sets `trouble`."""
        wish, offers = self._settings.reliability, {}
        for topic in self._topics:
            publishers = self._node.get_publishers_info_by_topic(topic)
            for transport, kind in KINDS.items():
                reliable = [publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE for publisher in publishers
                            if publisher.topic_type == f"sensor_msgs/msg/{kind.__name__}"]
                if reliable and self._settings.transport in ("auto", transport):
                    asked = wish == "reliable" or (wish == "auto" and all(reliable))
                    offers[Channel(topic, transport, asked)] = reliable
                    break  # a node can have a topic in one type only
        if not offers:
            compressed = self._settings.transport == "compressed" or (
                self._settings.transport == "auto" and self._topics[0].endswith(COMPRESSED))
            usual = Channel(self._topics[-compressed], "compressed" if compressed else "raw", wish != "best_effort")
            self.trouble = f"nobody publishes {usual.transport} images on {usual.topic}"
            return [usual]
        best = next(iter(offers))
        if best.reliable and not any(offers[best]):
            self.trouble = (f"{best.topic} is published best effort, but the parameter reliability is 'reliable'; use "
                            "'auto'")
        else:
            self.trouble = f"nothing arrives on {' or '.join(channel.topic for channel in offers)}"
            if not best.reliable:
                self.trouble += "; large best-effort images need the profile large_images.xml in the publisher"
        return list(offers)

    def _take(self, channels: list[Channel]) -> None:
        if channels == list(self._subscriptions):
            return
        for channel in self._subscriptions.keys() - set(channels):
            self._inbox.unsubscribe(self._subscriptions[channel])
        self._subscriptions = {channel: self._subscriptions.get(channel) or self._subscribe(channel)
                               for channel in channels}
        self._tally.clear()

    def _subscribe(self, channel: Channel) -> Any:
        policy = ReliabilityPolicy.RELIABLE if channel.reliable else ReliabilityPolicy.BEST_EFFORT
        return self._inbox.subscribe(KINDS[channel.transport], channel.topic,
                                     QoSProfile(depth=self._depth, reliability=policy), partial(self._receive, channel))

    def _receive(self, channel: Channel, message: Any) -> None:
        self.heard = time.monotonic()
        if len(self._subscriptions) > 1:  # an image may come by both
            self._tally[channel] += 1
            if message.header.stamp in self._stamps:
                return
            self._stamps.append(message.header.stamp)
        self._callback(message)
