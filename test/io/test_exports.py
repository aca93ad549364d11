"""Each export is opened by a reader that is not ours, and must give the tracked joint centres to 1 mm."""

import io
import resource
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import yaml
from result_samples import SETTLING, joints_of, tracked, write_result

from kde_tracker.body.skeleton import JOINT_NAMES, STATE_NAMES
from kde_tracker.cli.main import main
from kde_tracker.io.tracks import read_result
from kde_tracker.render.plots import plot_angles

FRAMES = [*range(3, 30), *range(33, 50), *range(80, 90)]  # with a short gap and a long one
ROWS = np.subtract(FRAMES, FRAMES[0])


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


def read_bvh(path):
    bvhio = pytest.importorskip("bvhio")
    root = bvhio.readAsHierarchy(str(path))
    nodes = {node.Name: node for node, _, _ in root.layout()}
    joints = []
    for frame in range(bvhio.readAsBvh(str(path)).FrameCount):
        root.loadPose(frame)
        joints.append([list(nodes[name].PositionWorld) for name in JOINT_NAMES])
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
