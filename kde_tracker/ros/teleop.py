"""The topics for a robot's arms."""

from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from kde_tracker.body.urdf import body_id
from kde_tracker.ros.messages import joint_state, pose_message
from kde_tracker.teleoperation.arms import ARM_JOINTS, ARM_POINTS, ArmFollower
from kde_tracker.tracking.person import Person

DEPTH = 10


class TeleopTopics:
    def __init__(self, node: Node, speed: float) -> None:
        self._follower = ArmFollower(speed)
        self._angles = node.create_publisher(JointState, "teleop/arms", DEPTH)
        self._poses = [node.create_publisher(PoseStamped, f"teleop/{name}", DEPTH) for name in ARM_POINTS]

    def publish(self, stamp: Any, person: Person) -> None:
        if not any(publisher.get_subscription_count() for publisher in (self._angles, *self._poses)):
            return
        arms, name = self._follower.follow(person), body_id(person.id)
        self._angles.publish(joint_state(Header(stamp=stamp, frame_id=name), list(ARM_JOINTS), arms.angles))
        for publisher, pose in zip(self._poses, arms.poses, strict=True):
            if publisher.get_subscription_count():
                publisher.publish(pose_message(Header(stamp=stamp, frame_id=f"body_chest_{name}"), pose))
