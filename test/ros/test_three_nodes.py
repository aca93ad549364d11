"""Three camera nodes, the voter and the tracker, each in its own process, on a looping scene."""

import io
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from rcl_interfaces.srv import SetParameters
from ros_probe import Probe, stamp_of
from sensor_msgs.msg import CameraInfo, Image, JointState, PointCloud2
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, N_STATE, STATE_NAMES, STICKS
from kde_tracker.io.image_messages import image_of
from kde_tracker.io.sources import source_of
from kde_tracker.io.tracks import read_result
from kde_tracker.ros.messages import hypotheses_of
from kde_tracker.ros.node import LATCHED

CAMERAS = ("cam01", "cam02", "cam03")


@pytest.fixture(scope="module")
def rig(ros, case, tmp_path_factory):
    with Probe(tmp_path_factory.mktemp("rig")) as probe:
        common = {"calibration": case / "calibration.toml", "backgrounds": case / "backgrounds"}
        nodes = {}

        def start(name):
            if name in CAMERAS:
                nodes[name] = probe.start("camera", name, source=case / "videos" / f"{name}.mp4", loop=True, speed=0.3,
                                          calibration=common["calibration"])
            elif name == "pose_voter":
                nodes[name] = probe.start(name, niceness=0, **common)
            else:
                nodes[name] = probe.start(name, world_frame="lab", result=probe.folder / "result.csv",
                                          overlay_video=probe.folder / "overlay.mp4", cameras=CAMERAS, **common)

        def more_states(count):
            states.clear()
            probe.until(lambda: len(states) >= count)
            return list(states)

        states = probe.listen(JointState, "joint_states")
        for name in ("kde_tracker", "pose_voter", *CAMERAS):
            start(name)
        yield SimpleNamespace(probe=probe, nodes=nodes, start=start, more_states=more_states)


def test_joint_states_carry_the_images_stamps_and_the_urdf_puts_them_on_the_person(rig, case):
    yourdfpy = pytest.importorskip("yourdfpy")
    stamps = rig.probe.listen(CameraInfo, "cam01/camera_info", keep=stamp_of)
    descriptions = rig.probe.listen(String, "robot_description", LATCHED)
    rig.probe.until(lambda: stamps and descriptions)
    states = rig.more_states(40)
    assert states[0].name == list(STATE_NAMES) and states[0].header.frame_id.startswith("person")
    assert len(states[-1].velocity) == N_STATE and np.any(states[-1].velocity)
    assert np.mean([stamp_of(state) in stamps for state in states]) > 0.7
    robot = yourdfpy.URDF.load(io.BytesIO(descriptions[-1].data.encode()), load_meshes=False)
    truth = np.loadtxt(case / "truth.csv", delimiter=",", skiprows=1)[:, 3:].reshape(-1, N_JOINTS, 3)
    errors = []
    for state in states[::5]:
        robot.update_cfg(dict(zip(state.name, state.position, strict=True)))
        joints = np.array([robot.get_transform(f"body_{name}_centre", "lab")[:3, 3] for name in JOINT_NAMES])
        errors.append(np.linalg.norm(truth - joints, axis=2).mean(axis=1).min())
    assert np.median(errors) < 0.1


def test_every_other_output(rig):
    probe = rig.probe
    heard = {topic: probe.listen(kind, topic, 1) for topic, kind in {
        "skeleton": MarkerArray, "confidence": JointState, "cam02/overlay": Image, "cam02/mask": Image,
        "cam03/pose_hypotheses": PointCloud2}.items()}
    markers = probe.until(lambda: [marker for array in heard["skeleton"] for marker in array.markers if marker.points])
    cloud = probe.until(lambda: next((cloud for cloud in heard["cam03/pose_hypotheses"] if cloud.height > 1), None))
    mask = probe.until(lambda: next((mask for mask in heard["cam02/mask"] if image_of(mask).any()), None))
    probe.until(lambda: all(heard.values()))
    for messages in heard.values():
        messages.close()
    assert len(markers[0].points) == len(markers[0].colors) == 2 * len(STICKS)
    confidence = heard["confidence"][-1]
    assert min(confidence.position[:N_STATE]) > 0 and set(confidence.position[N_STATE:]) <= {0, 1}
    assert confidence.name[N_STATE] == "pelvis_seen" and len(confidence.name) == len(confidence.position)
    assert image_of(heard["cam02/overlay"][-1]).shape == (480, 640, 3)
    assert mask.header.frame_id == "cam02_optical" and 0.005 < (image_of(mask) > 0).mean() < 0.3
    weights = [hypothesis.weight for hypothesis in hypotheses_of(cloud)]
    assert cloud.width == N_JOINTS and weights == sorted(weights, reverse=True) and weights[-1] > 0


def test_each_person_has_their_own_topics(rig):
    probe, heard = rig.probe, {}

    def follow():  # the id changes when the scene loops
        for topic, _ in probe.node.get_topic_names_and_types():
            if topic.startswith("/humans/bodies/") and topic.endswith("/joint_states") and topic not in heard:
                heard[topic] = probe.listen(JointState, topic)

    topic = probe.until(lambda: next((topic for topic in heard if heard[topic]), None), meanwhile=follow)
    assert heard[topic][0].name == [f"{name}_{topic.split('/')[3]}" for name in STATE_NAMES]


def test_robot_state_publisher_is_given_the_description(rig):
    given = []
    service = rig.probe.node.create_service(SetParameters, "robot_state_publisher/set_parameters",
                                            lambda request, response: given.extend(request.parameters) or response)
    rig.probe.until(lambda: given)
    rig.probe.node.destroy_service(service)
    assert given[0].name == "robot_description" and '<link name="lab"' in given[0].value.string_value


def test_status_and_an_idle_voter(rig):
    status = rig.probe.status("kde_tracker", lambda status: status["state"] == "tracking")
    assert float(status["rate_hz"]) > 0 and float(status["latency_ms"]) > 0 and int(status["skipped"]) >= 0
    assert int(rig.probe.status("pose_voter", lambda status: status["state"] == "idle")["votes"]) > 0


@pytest.mark.parametrize("name", ["cam02", "pose_voter", "kde_tracker"])
def test_the_rest_carry_on_when_one_is_killed_and_restarted(rig, name):
    rig.more_states(5)
    rig.nodes[name].kill()
    if name == "cam02":
        rig.probe.status("kde_tracker", lambda status: "cam02: no" in status["message"])
        rig.more_states(10)
    rig.start(name)
    rig.probe.until(lambda: "ready" in rig.nodes[name].log())
    try:
        rig.probe.status("kde_tracker", lambda status: status["state"] == "tracking" and status["level"] == 0
                         and float(status["cam02_hz"]) > 0, patience=60)
    except AssertionError:
        if any("open_and_lock_file failed" in node.log() for node in rig.nodes.values()):
            pytest.xfail("Fast DDS could not take over the shared-memory port of the killed process")
        raise
    rig.more_states(10)
    assert all(node.poll() is None for node in rig.nodes.values())


def test_reset_drops_the_tracks(rig):
    rig.more_states(5)
    searching = rig.probe.listen(Bool, "searching", keep=lambda message: message.data)
    rig.probe.until(lambda: searching and not searching[-1])
    searching.clear()
    assert rig.probe.call(Trigger, "reset", Trigger.Request()).success
    rig.probe.until(lambda: True in searching)


def test_busy_nodes_end_quietly_and_close_their_files(rig):
    rig.probe.status("kde_tracker", lambda status: int(status["frames"]) > 0)
    for index, node in enumerate(rig.nodes.values()):
        node.send_signal([signal.SIGTERM, signal.SIGINT][index % 2])
    assert [node.stop() for node in rig.nodes.values()] == [0] * 5
    assert not any("Traceback" in node.log() for node in rig.nodes.values())
    results = sorted(rig.probe.folder.glob("result*.csv"))  # a restarted tracker keeps the earlier one
    assert len(results) == sum("kde_tracker" in process.args[2].split(".")[2] for process in rig.probe.processes)
    assert all(read_result(path) for path in results[:-1])
    assert source_of(sorted(rig.probe.folder.glob("overlay*.mp4"))[-1]).count > 0
