import shutil
import sqlite3
import tempfile
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from kde_tracker.body.pose import Proportions
from kde_tracker.body.skeleton import N_STATE, STATE_NAMES
from kde_tracker.body.urdf import urdf
from kde_tracker.errors import InputError
from kde_tracker.io.bags.cameras import bag_cameras
from kde_tracker.io.bags.joint_states import write_joint_states
from kde_tracker.io.bags.reading import is_bag
from kde_tracker.io.sources import find_sources

K = np.array([50.0, 0, 8, 0, 50, 6, 0, 0, 1])
P = np.array([40.0, 0, 7, 0, 0, 40, 5, 0, 0, 0, 1, 0])


def record(folder, topics, storage="mcap", stamps=(10.0, 10.1, 10.2), damaged=(), compression="none"):
    """A bag whose n-th image on each topic is filled with 10 n."""
    ros1 = storage == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    path = folder / ("take.bag" if ros1 else "take")

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    def message(topic, index, stamp):
        time = make("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9))
        header = make("std_msgs/Header", *[0] * ros1, time, "optical")
        pixels = np.full((12, 16, 3), 10 * index, np.uint8)
        if topic.endswith("camera_info"):
            return make("sensor_msgs/CameraInfo", header, 12, 16, "plumb_bob", np.full(5, 0.1), K, np.eye(3).ravel(), P,
                        0, 0, make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False))
        if topic.endswith("compressed"):
            return make("sensor_msgs/CompressedImage", header, "png", cv2.imencode(".png", pixels)[1].ravel())
        data = pixels.ravel()[:9 if index in damaged else None]
        return make("sensor_msgs/Image", header, 12, 16, "rgb8", 0, 48, data)

    writer = rosbag1.Writer(path) if ros1 else rosbag2.Writer(
        path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    if not ros1:
        writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {topic: writer.add_connection(topic, message(topic, 0, 0).__msgtype__, typestore=store)
                       for topic in topics}
        for index, stamp in enumerate(stamps):
            for topic, connection in connections.items():
                serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
                writer.write(connection, (1000 + index) * 10**8,
                             serialize(message(topic, index, stamp), connection.msgtype))
    return path


def levels(camera):
    return [(round(time, 6), int(image[0, 0, 0])) for time, image in camera.frames()]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_every_frame_of_every_camera_is_found(tmp_path, storage):
    path = record(tmp_path, ["/rig/left/image_raw", "/rig/left/image_raw/compressed", "/rig/left/camera_info",
                             "/rig/left/overlay", "/rig/left/depth/image_raw", "/rig/right/image_raw/compressed"],
                  storage)
    cameras = bag_cameras(path)
    assert is_bag(path) and not is_bag(tmp_path)
    assert {name: camera.topic for name, camera in cameras.items()} == {
        "left": "/rig/left/image_raw", "right": "/rig/right/image_raw/compressed"}
    np.testing.assert_array_equal(cameras["left"].info.k, K)
    assert cameras["right"].info is None
    for camera in cameras.values():
        assert camera.count == 3 and len(list(camera.frames(step=2))) == 2
        assert levels(camera) == levels(camera) == [(10.0, 0), (10.1, 10), (10.2, 20)]


@pytest.mark.parametrize(("storage", "name"), [("mcap", "take.mcap"), ("sqlite3", "take.db3")])
def test_a_bags_file_is_read_without_its_folder(tmp_path, storage, name):
    file = (record(tmp_path, ["/a/image_raw"], storage) / name).rename(tmp_path / name)
    assert len(levels(bag_cameras(file)["a"])) == 3


@pytest.mark.parametrize(("topics", "names"), [
    (["/image_raw"], ["camera"]), (["/lab/cam01/image_raw"], ["cam01"]), (["/left", "/right"], ["left", "right"]),
    (["/a/color/image_raw", "/b/color/image_raw"], ["a", "b"]), (["/a/x/image", "/b/y/image"], ["x", "y"]),
    (["/a/x/image", "/b/x/image", "/b/y/image"], ["a_x", "b_x", "b_y"])])
def test_camera_names(tmp_path, topics, names):
    assert list(bag_cameras(record(tmp_path, topics))) == names


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("compression", ["none", "file", "message"])
@pytest.mark.parametrize("closed", [True, False])
def test_a_bag_is_read_as_its_recorder_left_it_and_unpacked_once(tmp_path, monkeypatch, storage, compression, closed):
    path = record(tmp_path, ["/a/image_raw", "/b/image_raw"], storage, compression=compression)
    if not closed:
        (path / "metadata.yaml").unlink()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    sources = find_sources([f"a={path}", f"b={path}"])
    assert [[image[0, 0, 0] for _, image in source.frames()] for source in sources.values()] == [[0, 10, 20]] * 2
    assert len(list(scratch.glob("*/*"))) == (compression == "file")
    del sources
    assert not list(scratch.iterdir())


def test_the_parts_of_an_unclosed_bag_are_read_in_order_with_their_journal(tmp_path):
    (folder := tmp_path / "bag").mkdir()
    for part in (2, 10):
        (tmp_path / str(part)).mkdir()
        file = record(tmp_path / str(part), ["/a/image_raw"], "sqlite3", stamps=[part]) / "take.db3"
        with closing(sqlite3.connect(file)) as database:
            database.executescript("CREATE TABLE kept AS SELECT * FROM messages; DELETE FROM messages; "
                                   "PRAGMA journal_mode = WAL; INSERT INTO messages SELECT * FROM kept;")
            for ending in (".db3", ".db3-wal"):
                shutil.copy(file.with_suffix(ending), folder / f"bag_{part}{ending}")
    assert levels(bag_cameras(folder)["a"]) == [(2, 0), (10, 0)]


def rewritten(path, out, **options):
    """The messages of an mcap bag, a chunk each, among topics whose definitions are of no use."""
    with (path / "take.mcap").open("rb") as source, out.open("wb") as file:
        writer = McapWriter(file, chunk_size=1, **options)
        writer.start("ros2")
        events = writer.register_channel("/reset/_service_event", "cdr", writer.register_schema(
            "std_srvs/srv/Trigger_Event", "ros2msg", b"---\nbool success\nstring message\n"))
        writer.register_channel("/odd", "protobuf", writer.register_schema("odd/msg/Odd", "unknown", b""))
        images = writer.register_channel("/a/image_raw", "cdr", writer.register_schema(
            "sensor_msgs/msg/Image", "ros2msg", b""))
        for _, _, message in make_reader(source).iter_messages():
            for channel, data in ((events, b"\0\1\0\0"), (images, message.data)):
                writer.add_message(channel, message.log_time, data, message.log_time)
        writer.finish()
    return out


def test_topics_that_are_not_used_do_not_matter(tmp_path):
    assert len(levels(bag_cameras(rewritten(record(tmp_path, ["/a/image_raw"]), tmp_path / "all.mcap"))["a"])) == 3


@pytest.mark.parametrize("compression", list(CompressionType))
def test_an_mcap_file_that_ends_anywhere_gives_its_whole_images_and_is_named(tmp_path, caplog, compression):
    path = record(tmp_path, ["/a/image_raw"], stamps=range(1, 21))
    data = rewritten(path, tmp_path / "all.mcap", compression=compression).read_bytes()
    for end in range(len(data) // 3, len(data) // 3 + 900, 23):
        (cut := tmp_path / f"{end}.mcap").write_bytes(data[:end])
        found = levels(bag_cameras(cut)["a"])
        assert 3 < len(found) < 20 and found == [(i + 1, 10 * i) for i in range(len(found))]
        assert f"{cut} ends early" in caplog.text


def test_any_topic_can_be_chosen_and_named(tmp_path):
    path = record(tmp_path, ["/x/front", "/x/image_raw/compressed", "/x/image_rect"])
    cameras = bag_cameras(path, ["left=/x/front", "right=/x/image_raw"])
    assert {name: camera.topic for name, camera in cameras.items()} == {
        "left": "/x/front", "right": "/x/image_raw/compressed"}
    with pytest.raises(InputError, match="would both be camera 'x'"):
        bag_cameras(path, ["/x/image_raw", "/x/image_rect"])
    with pytest.raises(InputError, match="timed by its own clock"):
        find_sources([f"a={path}"], ["/x/front"])["a"].set_rate(60)


def test_rectified_images_take_the_rectified_calibration(tmp_path):
    info = bag_cameras(record(tmp_path, ["/a/image_rect_color", "/a/camera_info"]))["a"].info
    assert list(info.k) == [40, 0, 7, 0, 40, 5, 0, 0, 1] and not info.d.any()


def test_disordered_and_damaged_images_are_left_out_with_a_warning(tmp_path, caplog):
    path = record(tmp_path, ["/a/image_raw"], stamps=(1, 3, 2, 3, 4, 5), damaged=[4])
    assert levels(bag_cameras(path)["a"]) == [(1, 0), (3, 10), (5, 50)]
    assert "2 images whose stamps" in caplog.text and "1 unreadable" in caplog.text


def test_empty_stamps_give_way_to_the_recording_time(tmp_path):
    assert levels(bag_cameras(record(tmp_path, ["/a/image_raw"], stamps=(0, 0, 0)))["a"]) == [
        (0, 0), (0.1, 10), (0.2, 20)]


def test_errors_name_the_cause(tmp_path):
    path = record(tmp_path, ["/a/camera_info", "/a/mask"])
    with pytest.raises(InputError, match=r"no camera images.*/a/camera_info"):
        bag_cameras(path)
    with pytest.raises(InputError, match=r"no images on /b.*/a/mask"):
        bag_cameras(path, ["/b"])
    with pytest.raises(InputError, match="no bag at"):
        bag_cameras(tmp_path / "absent.bag")
    file = path / "take.mcap"
    file.write_bytes(file.read_bytes()[:900])
    with pytest.raises(InputError, match="not a readable bag"):
        bag_cameras(path)


def people_at(time, ids, proportions=Proportions()):  # noqa: B008
    return [SimpleNamespace(id=id, time=time, state=np.arange(N_STATE) + id, velocity=np.ones(N_STATE),
                            proportions=proportions) for id in ids]


def test_a_bag_of_joint_states_reads_back(tmp_path):
    for _ in range(2):  # the second replaces the first
        write_joint_states(tmp_path / "states", [people_at(0.5, [0, 1]), [], people_at(1.5, [1])], "map")
    found = {}
    with AnyReader([tmp_path / "states"]) as reader:
        for connection, _, data in reader.messages():
            found.setdefault(connection.topic, []).append(reader.deserialize(data, connection.msgtype))
    assert [(state.header.stamp.sec, state.position[0]) for state in found["/joint_states"]] == [(0, 0), (1, 1)]
    assert found["/joint_states"][0].name == list(STATE_NAMES)
    assert [state.name[0] for state in found["/humans/bodies/person1/joint_states"]] == ["root_x_person1"] * 2
    assert [text.data for text in found["/robot_description"]] == [urdf(Proportions(), "map")]
    assert [path.name for path in tmp_path.iterdir()] == ["states"]


def test_a_recording_is_never_overwritten(tmp_path):
    path = record(tmp_path, ["/a/image_raw"])
    with pytest.raises(InputError, match="give a new name"):
        write_joint_states(path, [people_at(0, [0])])
    assert bag_cameras(path)["a"].count == 3
