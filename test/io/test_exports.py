"""Each export is opened by a reader that is not ours, and must give the tracked joint centres to 1 mm."""

import io
import json
import resource
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import c3d
import cv2
import numpy as np
import pytest
import yaml
from result_samples import SETTLING, joints_of, tracked, write_result
from scipy.spatial.transform import Rotation

from kde_tracker.body.clinical import SHOULDER_NAMES
from kde_tracker.body.kinematics import joint_centres, pose_of
from kde_tracker.body.skeleton import JOINT_NAMES, STATE_NAMES
from kde_tracker.body.surface import Body
from kde_tracker.cli.main import main
from kde_tracker.io.exports.bodies import body_of, body_with
from kde_tracker.io.mocap.armature import HUMANOID_NAMES
from kde_tracker.io.tracks import read_result
from kde_tracker.motion.clips import joint_angles
from kde_tracker.render.plots import plot_angles

FRAMES = [*range(3, 30), *range(33, 50), *range(80, 90)]  # with a short gap and a long one
ROWS = np.subtract(FRAMES, FRAMES[0])
HUMANOID = [HUMANOID_NAMES[name] for name in JOINT_NAMES]


@pytest.fixture(scope="module")
def people():
    return tracked(0, FRAMES), tracked(2, range(40, 100), "reaching")


@pytest.fixture
def result(tmp_path, people):
    return write_result(tmp_path / "take.csv", *people)


def run(*words):
    return main([str(word) for word in words])


def worst_mm(found, person):
    return 1000 * np.linalg.norm(found - joints_of(person), axis=2).max()


def read_bvh(path, names=JOINT_NAMES):
    bvhio = pytest.importorskip("bvhio")
    root = bvhio.readAsHierarchy(str(path))
    nodes = {node.Name: node for node, _, _ in root.layout()}
    joints = []
    for frame in range(bvhio.readAsBvh(str(path)).FrameCount):
        root.loadPose(frame)
        joints.append([list(nodes[name].PositionWorld) for name in names])
    return np.array(joints)[..., [2, 0, 1]] / 100


def test_bvh_has_a_file_per_person_and_bridges_gaps(tmp_path, result, people, capsys):
    assert run("export", result, "--out", tmp_path / "take.bvh") == 0
    joints = read_bvh(tmp_path / "take_person0.bvh")
    assert worst_mm(joints[ROWS], people[0]) < 1 and worst_mm(read_bvh(tmp_path / "take_person2.bvh"), people[1]) < 1
    np.testing.assert_allclose(joints[28, 0], (joints[26, 0] + joints[30, 0]) / 2, atol=1e-4)
    np.testing.assert_allclose(joints[60], joints[46], atol=1e-4)
    assert "person 0 was not tracked in 33 frames" in capsys.readouterr().err


def test_bvh_with_fixed_lengths_moves_only_the_root(tmp_path, result, people):
    assert run("export", result, "--person", 2, "--fixed-lengths", "--out", tmp_path / "rigid.bvh") == 0
    assert (tmp_path / "rigid.bvh").read_text().count("Xposition") == 1
    np.testing.assert_allclose(read_bvh(tmp_path / "rigid.bvh")[SETTLING:], joints_of(people[1])[SETTLING:], atol=5e-4)


def test_a_humanoid_bvh_rests_in_a_t_pose_and_moves_the_same(tmp_path, result, people):
    assert run("export", result, "--person", 2, "--t-pose", "--out", tmp_path / "a.bvh") == 0
    assert worst_mm(read_bvh(tmp_path / "a.bvh", HUMANOID), people[1]) < 1
    root = pytest.importorskip("bvhio").readAsHierarchy(str(tmp_path / "a.bvh"))
    root.loadRestPose()
    assert_t_pose({node.Name: np.array(node.PositionWorld) / 100 for node, _, _ in root.layout()})


def assert_t_pose(places):
    for side, sign in (("Left", 1), ("Right", -1)):
        arm, leg, foot = (places[side + end] - places[side + start] for start, end in (
            ("Arm", "Hand"), ("UpLeg", "Foot"), ("Foot", "ToeBase")))
        assert sign * arm[0] > 0.999 * np.linalg.norm(arm) and -leg[1] > 0.999 * np.linalg.norm(leg) and foot[2] > 0.1


class Glb:
    """A player of binary glTF, as its specification has it."""

    def __init__(self, path):
        data = path.read_bytes()
        magic, version, size, length = struct.unpack("<4s3I", data[:16])
        assert (magic, version, size) == (b"glTF", 2, len(data))
        self.json, self.blob = json.loads(data[20:20 + length]), data[28 + length:]

    def array(self, index):
        accessor = self.json["accessors"][index]
        view = self.json["bufferViews"][accessor["bufferView"]]
        return np.frombuffer(self.blob[view["byteOffset"]:][:view["byteLength"]], {5126: "<f4", 5123: "<u2"}[
            accessor["componentType"]]).reshape(accessor["count"], -1)

    def posed(self, frame=None):
        """Each node's place by name, and the skin's vertices; with no frame, at rest."""
        nodes, (animation,), (skin,) = [dict(node) for node in self.json["nodes"]], *map(self.json.get, (
            "animations", "skins"))
        for channel in animation["channels"] * (frame is not None):
            values = self.array(animation["samplers"][channel["sampler"]]["output"])
            nodes[channel["target"]["node"]][channel["target"]["path"]] = values[frame].astype(float)
        world, waiting = {}, [(index, np.eye(4)) for index in self.json["scenes"][0]["nodes"]]
        for index, parent in waiting:
            local = np.eye(4)
            local[:3, :3] = Rotation.from_quat(nodes[index].get("rotation", (0, 0, 0, 1))).as_matrix()
            local[:3, 3] = nodes[index].get("translation", 0)
            world[index] = parent @ local
            waiting += [(child, world[index]) for child in nodes[index].get("children", ())]
        moves = np.array([world[joint] for joint in skin["joints"]]) @ self.array(
            skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
        points, joints, weights = (self.array(self.json["meshes"][0]["primitives"][0]["attributes"][name])
                                   for name in ("POSITION", "JOINTS_0", "WEIGHTS_0"))
        vertices = np.einsum("vk,vkij,vj->vi", weights, moves[joints], np.insert(points, 3, 1, axis=1))
        return {nodes[index]["name"]: matrix[:3, 3] for index, matrix in world.items()}, vertices[:, :3]


def test_gltf_has_the_skinned_body_in_a_t_pose_and_moves_it(tmp_path, result, people):
    body = body_with(people[0][89].proportions)
    body = replace(body, coefficients=body.coefficients + 3 * (np.arange(len(body.coefficients)) == 9))  # a belly
    body.save(tmp_path / "body.npz")
    assert run("export", result, "--person", 0, "--body", tmp_path / "body.npz", "--out", tmp_path / "a.glb") == 0
    glb = Glb(tmp_path / "a.glb")
    places, vertices = glb.posed()
    assert_t_pose(places)
    assert abs(vertices[:, 1].min()) < 1e-4 and abs(vertices[:, 1].max() - body.height) < 0.08
    joints = np.array([[places[name] for name in HUMANOID] for places, _ in map(glb.posed, ROWS)])
    assert worst_mm(joints[..., [2, 0, 1]], people[0]) < 1
    misses = np.linalg.norm(glb.posed(46)[1][:, [2, 0, 1]] - body.vertices(pose_of(people[0][49].state)), axis=1)
    assert misses.mean() < 0.002 and misses.max() < 0.04
    np.testing.assert_allclose(glb.array(glb.json["animations"][0]["samplers"][0]["input"])[-1], 86 / 30, atol=1e-4)


def test_a_body_is_recovered_from_a_results_lengths(tmp_path):
    body = Body.random(np.random.default_rng(5))
    person = replace(tracked(0, [0])[0], proportions=body.proportions)
    person = replace(person, joints=joint_centres(pose_of(person.state), body.proportions))
    found = body_of(read_result(write_result(tmp_path / "a.csv", {0: person}))[0])
    assert abs(found.height - body.height) < 0.003
    np.testing.assert_allclose(found.proportions.bone_offsets, body.proportions.bone_offsets, atol=5e-4)


@pytest.mark.filterwarnings("ignore:No analog data")
def test_c3d_has_joints_and_markers_and_marks_gaps(tmp_path, result, people):
    assert run("export", result, "--person", 0, "--out", tmp_path / "a.c3d") == 0
    with (tmp_path / "a.c3d").open("rb") as file:
        reader = c3d.Reader(file)
        numbers, points = map(np.array, zip(*(frame[:2] for frame in reader.read_frames()), strict=True))
    names = [name.strip() for name in reader.point_labels]
    assert reader.point_rate == pytest.approx(30) and reader.get("POINT:UNITS").string_value == "mm"
    assert list(numbers[(points[:, :, 3] >= 0).any(axis=1)] - 1) == FRAMES
    metres = points[ROWS, :, :3] / 1000
    assert worst_mm(metres[:, [names.index(name) for name in JOINT_NAMES]], people[0]) < 1
    to_knee = np.linalg.norm(metres[:, names.index("LLFC")] - metres[:, names.index("left_knee")], axis=1)
    assert to_knee.min() > 0.03 and np.ptp(to_knee) < 0.001


@pytest.mark.parametrize(("raised", "twist", "expected"), [
    ((0, -70, 0), 0, (70, 0, 0, 70, 90)), ((0, 40, 0), 0, (-40, 0, 0, 40, -90)), ((90, 0, 0), 0, (0, 90, 0, 90, 0)),
    ((150, 0, 0), -20, (0, 150, -20, 150, 0)), ((90, 0, 0), 60, (0, 90, 60, 90, 0))])
def test_clinical_shoulder_angles_are_what_a_goniometer_reads(tmp_path, raised, twist, expected):
    arm = Rotation.from_rotvec(np.radians(raised)) * Rotation.from_rotvec(np.radians([0, 0, -twist]))
    person = tracked(0, [0])[0]
    for side in ("left", "right"):
        first = STATE_NAMES.index(f"{side}_clavicle_elevation")
        person.state[first:first + 5] = 0, 0, *joint_angles("left_upper_arm", arm.as_matrix()[None])[0]
    assert run("export", write_result(tmp_path / "a.csv", {0: person}), "--out", tmp_path / "angles.csv") == 0
    row = np.genfromtxt(tmp_path / "angles.csv", delimiter=",", names=True)
    np.testing.assert_allclose([row[f"{name}_deg"] for name in SHOULDER_NAMES], expected * 2, atol=0.01)
    assert row["left_knee_flexion_deg"] == pytest.approx(np.degrees(person.state[STATE_NAMES.index(
        "left_knee_flexion")]), abs=0.001)


def test_trc_is_y_up_and_leaves_gaps_empty(tmp_path, result, people):
    table = pytest.importorskip("trc").TRCData()
    assert run("export", result, "--person", 0, "--out", tmp_path / "take.trc") == 0
    table.load(str(tmp_path / "take.trc"))
    assert (table["DataRate"], table["Units"], table["Markers"]) == (30, "m", list(JOINT_NAMES))
    x, y, z = np.array([table[frame + 1][1] for frame in FRAMES]).transpose(2, 0, 1)
    assert worst_mm(np.stack([x, -z, y], axis=2), people[0]) < 1
    cells = np.genfromtxt(tmp_path / "take.trc", delimiter="\t", skip_header=6, usecols=range(62))
    np.testing.assert_allclose(cells[:, 1], np.arange(3, 90) / 30, atol=1e-5)
    assert list(np.flatnonzero(np.isfinite(cells[:, 2:]).any(axis=1))) == list(ROWS)
    rows = (tmp_path / "take.trc").read_text().splitlines()[6:]
    assert {len(row.removesuffix("\t").split("\t")) for row in rows} == {62}  # as OpenSim counts the cells


def read_bag(path):
    """Each (topic, message), as a stock Humble finds them: in sqlite3, with metadata of version 8 or less."""
    decoders = pytest.importorskip("mcap_ros2.decoder").DecoderFactory()
    metadata = yaml.safe_load((path / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert metadata["storage_identifier"] == "sqlite3" and metadata["version"] <= 8
    with closing(sqlite3.connect(path / metadata["relative_file_paths"][0])) as database:
        for topic, key, kind, definition, data in database.execute(
                "SELECT name, topic_id, type, encoded_message_definition, data FROM messages JOIN topics ON topic_id = "
                "topics.id JOIN message_definitions ON topic_type = type ORDER BY messages.id"):
            schema = SimpleNamespace(id=key, name=kind, encoding="ros2msg", data=definition.encode())
            yield topic, decoders.decoder_for("cdr", schema)(data)


def test_the_bag_poses_its_own_urdf(tmp_path, result, people):
    yourdfpy = pytest.importorskip("yourdfpy")
    assert run("export", result, "--out", tmp_path / "states #1") == 0
    stamps, joints = [], []
    for topic, message in read_bag(tmp_path / "states #1"):
        if topic == "/robot_description":
            robot = yourdfpy.URDF.load(io.StringIO(message.data), load_meshes=False)
        if topic != "/joint_states":
            continue
        robot.update_cfg(dict(zip(message.name, message.position, strict=True)))
        stamps.append(message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec)
        joints.append([robot.get_transform(f"body_{name}_centre", "world")[:3, 3] for name in JOINT_NAMES])
    leader = dict(sorted((people[1] | people[0]).items()))
    np.testing.assert_allclose(stamps, np.divide(list(leader), 30), atol=1e-5)
    assert worst_mm(np.array(joints), leader) < 1


def test_a_plot_shows_the_angle_and_its_band_and_breaks_at_gaps(result):
    track = read_result(result)[0]
    (axes,) = plot_angles(track, ["left_knee"]).axes
    index = STATE_NAMES.index("left_knee_flexion")
    angle, deviation = np.degrees([track.states[:, index], track.deviations[:, index]])
    drawn = axes.lines[0].get_ydata()
    np.testing.assert_allclose(drawn[np.isfinite(drawn)], angle)
    assert np.isfinite(axes.lines[1].get_ydata()).sum() == track.seen[:, JOINT_NAMES.index("left_ankle")].sum()
    bands = axes.collections[0].get_paths()
    assert len(bands) == 3 and max(band.vertices[:, 1].max() for band in bands) == (angle + 2 * deviation).max()


def test_each_person_gets_a_plot(tmp_path, result):
    assert run("plot", result, "--angles", "knee", "root_yaw", "--out", tmp_path / "angles.png") == 0
    assert all(cv2.imread(str(tmp_path / f"angles_person{i}.png")).std() > 10 for i in (0, 2))


@pytest.mark.parametrize(("words", "message"), [
    ("export take.csv --out take.fbx", "end its name in .bvh or .trc"),
    ("export take.csv --out take.csv --format trc", "is an input"),
    ("export take.csv --out take.csv --format bag", "is not a bag"),
    ("export take.csv --out take.trc --person 1", "its people are 0, 2"),
    ("export take.csv --out absent/take.trc", "there is no folder absent"),
    ("export absent.csv --out take.trc", "absent.csv"),
    ("export nobody.csv --out take.trc", "nobody was tracked"),
    ("export take.csv --out take.trc --fixed-lengths", "leave out --fixed-lengths"),
    ("export take.csv --out take.bvh --world-frame map", "leave out --world-frame"),
    ("export take.csv --out take.bvh --up north", "choose one of x, y, z"),
    ("export take.csv --out take.glb --t-pose", "leave out --t-pose"),
    ("export take.csv --out take.c3d --surface-markers", "leave out --surface-markers"),
    ("export take.csv --out take.trc --mass 70", "--mass is for trc with --surface-markers"),
    ("export take.csv --out take.trc --surface-markers --mass 70000", "from 5 to 400 kg"),
    ("export take.csv --out take.trc --surface-markers --model take.csv", "cannot read the model take.csv"),
    ("export take.csv --out take.bvh --body body.npz", "leave out --body"),
    ("export take.csv --out take.glb --body body.npz", "choose with --person"),
    ("export take.csv --out take.glb --body body.npz --person 0", "there is no body file"),
    ("export take.csv --out nobody.csv --person 0", "is a tracking result"),
    ("plot take.csv --out take.doc", ".png"),
    ("plot take.csv --out take.png --angles tail", "no angle's name contains 'tail'")])
def test_mistakes_get_one_message_and_write_nothing(tmp_path, result, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    write_result(tmp_path / "nobody.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("command", "name"), [("export", "a.bvh"), ("export", "a.trc"), ("export", "states"),
                                               ("export", "a.mot"), ("export", "a.c3d"), ("export", "a.glb"),
                                               ("plot", "a.png"), ("plot", "a.svg")])
def test_a_full_disk_names_the_file_and_leaves_none(tmp_path, result, capsys, command, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        status = run(command, result, "--person", 2, "--out", tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (line,) = capsys.readouterr().err.splitlines()
    assert status == 1 and str(tmp_path / name) in line and "make room" in line
    assert list(tmp_path.iterdir()) == [result]
