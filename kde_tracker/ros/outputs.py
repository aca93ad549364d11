"""What the tracker node publishes. Nothing is made for a topic that has no subscriber."""

import time
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Proportions
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.urdf import body_id, body_topic, joint_names, urdf
from kde_tracker.render.overlay import draw_people
from kde_tracker.ros.messages import image_message, joint_state, skeleton_markers
from kde_tracker.ros.node import LATCHED
from kde_tracker.ros.teleop import TeleopTopics
from kde_tracker.tracking.person import Person

STATE_DEPTH = 10
LINGER = 5.0  # seconds that a lost person's topics stay
DESCRIBE_PERIOD = 1.0  # seconds between descriptions while the lengths are still being fitted


class BodyTopics:
    """The joint states, confidence and description of one person: the one with this id, or else the followed one."""

    def __init__(self, node: Node, world_frame: str, person_id: int | None = None) -> None:
        topics = ["joint_states", "confidence", "robot_description"] if person_id is None else [
            body_topic(person_id, leaf) for leaf in ("joint_states", "confidence", "urdf")]
        self._node, self._world_frame, self._person_id = node, world_frame, person_id
        self._states = node.create_publisher(JointState, topics[0], STATE_DEPTH)
        self._confidence = node.create_publisher(JointState, topics[1], STATE_DEPTH)
        self._description = node.create_publisher(String, topics[2], LATCHED)
        self._names = joint_names(person_id)
        self._confidence_names = self._names + [f"{name}_seen" for name in JOINT_NAMES]
        self.proportions = Proportions()  # as they should be described now
        self.updated = time.monotonic()
        self._described: Proportions | None = None
        self._measured = -DESCRIBE_PERIOD

    def publish(self, header: Header, person: Person) -> None:
        if self._states.get_subscription_count():
            self._states.publish(joint_state(header, self._names, person.state, person.velocity))
        if self._confidence.get_subscription_count():
            self._confidence.publish(
                joint_state(header, self._confidence_names, np.concatenate([person.deviation, person.seen])))
        self.updated = time.monotonic()
        if person.settled or self.updated - self._measured >= DESCRIBE_PERIOD:
            self.proportions, self._measured = person.proportions, self.updated

    def describe(self) -> None:
        if self._described is not self.proportions and self._description.get_subscription_count():
            self._described = self.proportions
            self._description.publish(String(data=urdf(self.proportions, self._world_frame, self._person_id)))

    def close(self) -> None:
        for publisher in (self._states, self._confidence, self._description):
            self._node.destroy_publisher(publisher)


class Outputs:
    def __init__(self, node: Node, camera_names: Sequence[str], world_frame: str, teleop_speed: float) -> None:
        self._node, self._world_frame = node, world_frame
        self._teleop = TeleopTopics(node, teleop_speed)
        self._presence = node.create_publisher(String, "presence", STATE_DEPTH)
        self._leader = BodyTopics(node, world_frame)
        self._bodies: dict[int, BodyTopics] = {}
        self._markers = node.create_publisher(MarkerArray, "skeleton", STATE_DEPTH)
        self._drawn: set[int] = set()
        self._overlays = {name: node.create_publisher(Image, f"{name}/overlay", 1) for name in camera_names}
        self._masks = {name: node.create_publisher(Image, f"{name}/mask", 1) for name in camera_names}
        self._state_publisher: Any = node.create_client(SetParameters, "robot_state_publisher/set_parameters")
        self._handed_over: Proportions | None = None
        self._request: Any = None

    def publish_people(self, stamp: Any, people: Sequence[Person], followed: Person | None) -> None:
        header = Header(stamp=stamp, frame_id=self._world_frame)
        if followed:
            self._leader.publish(Header(stamp=stamp, frame_id=body_id(followed.id)), followed)
            self._teleop.publish(stamp, followed)
        for person in people:
            if person.id not in self._bodies:
                self._bodies[person.id] = BodyTopics(self._node, self._world_frame, person.id)
            self._bodies[person.id].publish(header, person)
        present = {person.id for person in people}
        if (present or self._drawn) and self._markers.get_subscription_count():
            self._markers.publish(skeleton_markers(header, people, sorted(self._drawn - present)))
        self._drawn = present

    def publish_presence(self, presence: str) -> None:
        self._presence.publish(String(data=presence))

    def publish_view(self, name: str, header: Header, image: Array, people: Sequence[Person], tracker: Any) -> None:
        if self._overlays[name].get_subscription_count():
            canvas = image.copy() if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
            self._overlays[name].publish(image_message(header, draw_people(canvas, name, people)))
        if self._masks[name].get_subscription_count():
            self._masks[name].publish(image_message(header, tracker.mask(name)))

    def upkeep(self) -> None:
        """Bring the descriptions up to date, and close the topics of people who have gone."""
        for body in (self._leader, *self._bodies.values()):
            body.describe()
        for person_id, body in list(self._bodies.items()):
            if person_id not in self._drawn and time.monotonic() - body.updated > LINGER:
                self._bodies.pop(person_id).close()
        if not self._state_publisher.service_is_ready():
            self._handed_over = None  # if it is restarted, it has the typical lengths again
        elif self._handed_over is not self._leader.proportions:
            if self._request:
                self._request.cancel()
            self._handed_over = self._leader.proportions
            description = Parameter("robot_description", value=urdf(self._handed_over, self._world_frame))
            self._request = self._state_publisher.call_async(
                SetParameters.Request(parameters=[description.to_parameter_msg()]))
