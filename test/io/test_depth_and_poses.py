import struct
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Writer

from kde_tracker import Footage
from kde_tracker.errors import InputError
from kde_tracker.geometry.trajectory import Trajectory
from kde_tracker.io.bags.reading import message_types
from kde_tracker.io.image_messages import depth_of

DEPTH = np.random.default_rng(0).integers(500, 6000, (48, 64)).astype(np.uint16) * (np.arange(64) > 3).astype(np.uint16)
METRES = np.where(DEPTH, DEPTH / 1000, np.nan)
HEADER = SimpleNamespace(frame_id="colour")


def raw(values, encoding):
    return SimpleNamespace(header=HEADER, height=48, width=64, encoding=encoding, step=values[0].nbytes,
                           is_bigendian=values.dtype.byteorder == ">", data=values.tobytes())


def packed(values, encoding, a=0.0, b=0.0):
    return SimpleNamespace(header=HEADER, format=f"{encoding}; compressedDepth png",
                           data=struct.pack("<iff", 0, a, b) + cv2.imencode(".png", values)[1].tobytes())


@pytest.mark.parametrize("message", [
    raw(DEPTH, "16UC1"), raw(DEPTH.astype(">u2"), "mono16"), raw(METRES.astype("f4"), "32FC1"), packed(DEPTH, "16UC1"),
    packed(np.nan_to_num(10100 / METRES - 1009).astype(np.uint16), "32FC1", 10100, -1009)])
def test_each_kind_of_depth_message_gives_millimetres(message):
    assert np.abs(depth_of(message, "colour").astype(int) - DEPTH).max() <= 4
    with pytest.raises(InputError, match="not aligned"):
        depth_of(message, "another")


def write_frames(folder, frames):
    folder.mkdir()
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.png"), frame)
    return folder


def test_depth_comes_from_images_or_a_video_but_not_from_pictures(tmp_path):
    images = write_frames(tmp_path / "colour", np.zeros((3, 48, 64, 3), np.uint8))
    with av.open(str(tmp_path / "depth.mkv"), "w") as video:
        stream = video.add_stream("ffv1", 30, width=64, height=48, pix_fmt="gray16le")
        for frame in (*(av.VideoFrame.from_ndarray(DEPTH + np.uint16(n), "gray16le") for n in range(3)), None):
            video.mux(stream.encode(frame))
    for depth in (write_frames(tmp_path / "depth", [DEPTH + np.uint16(n) for n in range(3)]), tmp_path / "depth.mkv"):
        found = [views.depths["colour"] for views in Footage([images], depth=[depth], mirrored=True)]
        assert np.array_equal(found, [DEPTH[:, ::-1] + n for n in range(3)])
    with pytest.raises(InputError, match="16-bit"):
        list(Footage([images], depth=[images]))
    with pytest.raises(InputError, match="one for every frame"):
        Footage([images], depth=[write_frames(tmp_path / "short", [DEPTH])])


@pytest.mark.parametrize(("colour", "depth"), [
    ("/camera/camera/color/image_raw", "/camera/camera/aligned_depth_to_color/image_raw"),
    ("/camera/color/image_raw", "/camera/depth/image_raw"), ("/cam01/image_raw", "/cam01/depth/image_raw"),
    ("/zed/zed_node/rgb/color/rect/image", "/zed/zed_node/depth/depth_registered")])
def test_a_bag_brings_its_depth_and_poses_by_stamp(tmp_path, colour, depth):
    store = message_types()

    def new(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    def header(seconds):
        return new("std_msgs/Header", new("builtin_interfaces/Time", 5, round(seconds * 1e9)), "optical")

    def image(seconds, values, encoding):
        return new("sensor_msgs/Image", header(seconds), 48, 64, encoding, 0, values[0].nbytes,
                   values.view("u1").ravel())

    def pose(x):
        return new("geometry_msgs/PoseStamped", header(x), new(
            "geometry_msgs/Pose", new("geometry_msgs/Point", x, 0, 1), new("geometry_msgs/Quaternion", 0.6, 0, 0, 0.8)))

    topics = {colour: [image(n / 10, np.zeros((48, 64), np.uint8), "mono8") for n in range(4)],
              depth: [image(n / 10 + 0.01, DEPTH + np.uint16(n), "16UC1") for n in (0, 1, 3)],
              colour.rpartition("/")[0] + "/pose": [pose(x) for x in (0.0, 0.17, 0.34)]}
    with Writer(tmp_path / "bag", version=8) as bag:
        for topic, messages in topics.items():
            connection = bag.add_connection(topic, messages[0].__msgtype__, typestore=store)
            for number, message in enumerate(messages):
                bag.write(connection, number, store.serialize_cdr(message, message.__msgtype__))
    footage = Footage([tmp_path / "bag"])
    (name,) = footage.sources
    assert [views.depths and views.depths[name][0, 0] for views in footage] == [0, 1, None, 3]
    assert np.allclose([views.poses[name][0, 3] for views in footage], [0, 0.1, 0.2, 0.3]) and footage.locates_cameras


def test_poses_are_interpolated_but_not_made_up():
    def pose(time):
        return np.block([[cv2.Rodrigues(np.array([0, 0, time]))[0], np.full((3, 1), time)], [np.eye(4)[3]]])

    trajectory = Trajectory()
    for time in (1.0, 1.2, 1.1, 1.4, 3.0):
        trajectory.add(time, pose(time))
    assert all(np.allclose(trajectory.at(time), pose(time)) for time in (0.95, 1.1, 1.35, 3.0))
    assert all(trajectory.at(time) is None for time in (0.5, 2.0, 3.5)) and Trajectory().at(0.0) is None
