"""A depth camera with no pose and no background, replayed to the tracker; and what a robot takes from that."""

from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros_probe import stamp_of
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

from kde_tracker.io.image_messages import pose_of
from kde_tracker.ros.messages import pose_message
from kde_tracker.ros.messages import stamp_of as stamp_at
from kde_tracker.synthetic.scene import make_scene, write_case
from kde_tracker.teleoperation.arms import ARM_JOINTS


def test_a_robot_gets_place_presence_and_arms_from_a_depth_camera(probe, finder, tmp_path):
    scene = replace(make_scene(["waving"], seconds=1.0, size=(480, 360), cameras=1), depth=True)
    case, hips = write_case(tmp_path, scene), scene.figures[0].joints(0)[0]
    states, presence = probe.listen(JointState, "joint_states"), probe.listen(String, "presence", keep=lambda m: m.data)
    arms, wrists = probe.listen(JointState, "teleop/arms"), probe.listen(PoseStamped, "teleop/left_wrist")
    probe.start("kde_tracker", cameras="cam01", voting=True, teleop_speed=0.5)
    probe.until(lambda: "cannot see" in presence)
    probe.start("camera", "cam01", source=case / "videos", depth=case / "depth", loop=True, speed=0.5,
                calibration=case / "calibration.toml")
    probe.until(lambda: len(states) > 30 and len(arms) > 30 and wrists and "tracking" in presence)
    x, y, z = states[-1].position[:3]
    assert abs(z - hips[2]) < 0.08 and abs(np.hypot(x, y) - np.hypot(*(hips - scene.cameras["cam01"].centre)[:2])) < 0.1
    assert arms[0].name == list(ARM_JOINTS) and wrists[-1].header.frame_id == f"body_chest_{arms[-1].header.frame_id}"
    speeds = np.diff([one.position for one in arms], axis=0) / np.diff([stamp_of(one) / 1e9 for one in arms])[:, None]
    assert 0 < np.abs(speeds).max() < 0.51

    def follow(value):
        request = SetParameters.Request(parameters=[Parameter("follow", value=value).to_parameter_msg()])
        return probe.call(SetParameters, "kde_tracker/set_parameters", request).results[0]

    def states_in_ten_frames():
        probe.spin(0.3)
        states.clear()
        presence.clear()
        probe.until(lambda: presence.count("tracking") >= 10)
        return list(states)

    assert "nearest" in follow("tallest").reason and follow(99).successful and not states_in_ten_frames()
    assert follow("nearest").successful and states_in_ten_frames()

    # Once the camera is given poses, results are in their world.
    poses, camera = probe.node.create_publisher(PoseStamped, "cam01/pose", 100), scene.cameras["cam01"]
    pose = np.block([[camera.rotation.T, camera.centre[:, None] + [[10], [0], [0]]], [np.eye(4)[3]]])
    assert np.allclose(pose_of(pose_message(Header(), pose)), pose)
    sent = [stamp_of(states[-1]) / 1e9]

    def publish_pose():
        sent[0] = min(sent[0] + 0.05, stamp_of(states[-1]) / 1e9 + 3)
        poses.publish(pose_message(Header(stamp=stamp_at(sent[0])), pose))

    probe.until(lambda: np.linalg.norm(states[-1].position[:3] - hips - (10, 0, 0)) < 0.15, meanwhile=publish_pose)
