"""The tracker and the voter, fed by the test in place of a camera driver."""

import itertools
import signal

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from rclpy.qos import qos_profile_sensor_data
from ros_probe import Probe, stamp_of
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, JointState, PointCloud2
from std_msgs.msg import Header

from kde_tracker.io.sources import open_source
from kde_tracker.ros.messages import cloud_message, image_message, jpeg_message
from kde_tracker.voting.fitting import fit_voter

PERIOD = 33_333_333  # nanoseconds
SHRUNK = (320, 240)  # the test's own DDS settings are the default ones, which lose large best-effort images


class Driver:
    """Publishes cam01's frames forward and back, and sees each that the tracker uses by its overlay."""

    def __init__(self, probe, case):
        self.probe, self.now = probe, 10 * 10**9
        self.frames, self.masks = ([cv2.resize(image, SHRUNK) for _, image in open_source(case / kind / "cam01.mp4")]
                                   for kind in ("videos", "masks"))
        self._order = itertools.cycle([*range(len(self.frames)), *range(len(self.frames) - 2, 0, -1)])
        self.used = probe.listen(Image, "cam01/overlay", keep=stamp_of)
        self.states = probe.listen(JointState, "joint_states")
        self.publisher = None
        self.publish_as(Image, 100)

    def publish_as(self, kind, qos):
        if self.publisher:
            self.probe.node.destroy_publisher(self.publisher)
        topic = "cam01/image_raw" if kind is Image else "cam01/image_raw/compressed"
        self.publisher = self.probe.node.create_publisher(kind, topic, qos)

    def next_message(self):
        self.now, self.index = self.now + PERIOD, next(self._order)
        header = Header(stamp=Time(sec=self.now // 10**9, nanosec=self.now % 10**9))
        image = self.frames[self.index]
        return image_message(header, image) if self.publisher.msg_type is Image else jpeg_message(header, image, 90)

    def send(self):
        self.publisher.publish(self.next_message())

    def until_tracked(self, send=None):
        since = self.now
        self.states.clear()
        self.probe.until(lambda: any(since < stamp_of(state) <= self.now for state in self.states),
                         meanwhile=send or self.send)

    def answered(self, message):
        self.publisher.publish(message)
        self.probe.until(lambda: stamp_of(message) in self.used)


def lone_tracker(probe, case, **parameters):
    return probe.start("kde_tracker", **{"cameras": "cam01", "calibration": case / "calibration.toml",
                                         "backgrounds": case / "backgrounds", "voting": True} | parameters)


@pytest.fixture(scope="module")
def running(ros, case, tmp_path_factory):
    with Probe(tmp_path_factory.mktemp("lone")) as probe:
        driver = Driver(probe, case)
        driver.tracker = lone_tracker(probe, case, use_sim_time=True)
        probe.until(lambda: "ready" in driver.tracker.log())
        yield driver


@pytest.fixture
def driver(running):
    running.until_tracked()
    yield running
    assert running.tracker.poll() is None


@pytest.mark.parametrize(("kind", "qos"), [(Image, qos_profile_sensor_data), (CompressedImage, qos_profile_sensor_data),
                                           (CompressedImage, 10), (Image, 100)],
                         ids=["raw best effort", "jpeg best effort", "jpeg reliable", "raw reliable"])
def test_any_publisher_is_followed(driver, kind, qos):
    driver.publish_as(kind, qos)
    driver.until_tracked()


def test_smaller_images_are_tracked_with_a_rescaled_calibration(driver):
    assert driver.tracker.log().count("from 640x480 to 320x240") == 1


def test_a_looping_bag_resets_once_and_is_tracked_on(driver):
    driver.now += 2 * 10**9
    driver.until_tracked()
    before = driver.tracker.log().count("jumped back")
    driver.now = 10 * 10**9
    driver.until_tracked()
    assert driver.tracker.log().count("jumped back") == before + 1


def test_swapped_and_repeated_stamps_are_skipped_with_no_reset(driver):
    before = driver.tracker.log().count("jumped back")
    first, second, third = (driver.next_message() for _ in range(3))
    driver.used.clear()
    driver.answered(second)
    driver.publisher.publish(first)
    driver.publisher.publish(second)
    driver.answered(third)
    assert [stamp for stamp in driver.used if stamp >= stamp_of(first)] == [stamp_of(second), stamp_of(third)]
    assert driver.tracker.log().count("jumped back") == before
    assert int(driver.probe.status("kde_tracker")["rejected"]) >= 2


def test_a_tracker_that_falls_behind_takes_the_newest_frame_and_counts_the_rest(driver):
    driver.answered(driver.next_message())
    before = int(driver.probe.status("kde_tracker", lambda status: status["state"] == "waiting for images")["skipped"])
    burst = [driver.next_message() for _ in range(90)]
    driver.used.clear()
    for message in burst[:-1]:
        driver.publisher.publish(message)
    driver.answered(burst[-1])
    driver.probe.status("kde_tracker", lambda status: int(status["skipped"]) > before)
    assert len(driver.used) < len(burst)


@pytest.mark.parametrize(("change", "words"), [({"encoding": "32FC1"}, "'32FC1' is not supported"),
                                               ({"height": 999}, "cannot be read"), ({"height": 180}, "320x180")])
def test_a_bad_frame_is_reported_and_outlived(driver, change, words):
    def send_bad_frame():
        message = driver.next_message()
        for field, value in change.items():
            setattr(message, field, value)
        driver.publisher.publish(message)

    driver.probe.until(lambda: words in driver.tracker.log(), meanwhile=send_bad_frame)
    driver.until_tracked()
    assert driver.tracker.log().count(words) == 1


def test_bad_hypotheses_are_reported_and_outlived(driver):
    publisher = driver.probe.node.create_publisher(PointCloud2, "cam01/pose_hypotheses", 1)
    driver.probe.until(lambda: "left out hypotheses" in driver.tracker.log(),
                       meanwhile=lambda: publisher.publish(cloud_message(Header(), [np.zeros((3, 6))])))
    driver.until_tracked()


def test_ages_are_measured_in_simulated_time(driver):
    clock = driver.probe.node.create_publisher(Clock, "/clock", 1)

    def send():
        message = driver.next_message()
        clock.publish(Clock(clock=Time(sec=message.header.stamp.sec + 100, nanosec=message.header.stamp.nanosec)))
        driver.publisher.publish(message)

    driver.probe.status("kde_tracker", lambda status: abs(float(status["age_ms"]) - 100_000) < 2000, meanwhile=send)


def test_nobody_is_published_in_an_empty_room(driver, case):
    room = cv2.resize(cv2.imread(str(case / "backgrounds" / "cam01.jpg")), SHRUNK)
    for _ in range(45):
        driver.answered(image_message(driver.next_message().header, room))
    assert stamp_of(driver.states[-1]) < driver.now - 10 * PERIOD


def test_a_qos_mismatch_is_named_with_its_remedy(probe, case):
    Driver(probe, case).publish_as(Image, qos_profile_sensor_data)
    tracker = lone_tracker(probe, case, reliability="reliable")
    probe.status("kde_tracker", lambda status: "best effort, but the parameter reliability" in status["message"])
    tracker.send_signal(signal.SIGTERM)
    assert tracker.wait(60) == 0


def test_an_all_zero_camera_info_gives_angles_and_no_world_position(probe, case):
    driver, info = Driver(probe, case), probe.node.create_publisher(CameraInfo, "cam01/camera_info", 1)
    tracker = lone_tracker(probe, case, calibration="")
    driver.until_tracked(lambda: (info.publish(CameraInfo()), driver.send()))
    assert "uncalibrated" in tracker.log()
    assert not any(driver.states[-1].position[:3]) and any(driver.states[-1].position[6:])


def test_users_masks_drive_the_voter_and_the_fit_without_a_background(probe, case):
    driver, masks = Driver(probe, case), probe.node.create_publisher(Image, "cam01/user_mask", 10)
    lone_tracker(probe, case, backgrounds="", user_masks=True, voting=False)
    probe.start("pose_voter", cameras="cam01", calibration=case / "calibration.toml", user_masks=True, niceness=0)

    def send():
        message = driver.next_message()
        driver.publisher.publish(message)
        masks.publish(image_message(message.header, np.uint8(driver.masks[driver.index][..., 0] > 127)))

    driver.until_tracked(send)


def test_a_users_own_voter_publishes_its_image_points(probe):
    def picture(left, top):
        image = np.zeros((120, 160), np.uint8)
        image[top:top + 48, left:left + 48] = texture
        return image, [[left, top], [left + 47, top], [left + 20, top + 47]]

    texture = np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    images, poses = zip(*(picture(20 + 7 * step, 20 + 3 * step) for step in range(10)), strict=True)
    fit_voter(images, np.array(poses, float)).save(probe.folder / "voter.npz")
    publisher, (image, points) = probe.node.create_publisher(Image, "camera/image_raw", 1), picture(71, 24)
    clouds = probe.listen(PointCloud2, "camera/pose_hypotheses")
    probe.start("pose_voter", voter=probe.folder / "voter.npz", niceness=0)
    probe.until(lambda: clouds, meanwhile=lambda: publisher.publish(
        image_message(Header(stamp=probe.node.get_clock().now().to_msg()), image)))
    table = np.frombuffer(clouds[0].data, "<f4").reshape(clouds[0].height, 3, 6)
    np.testing.assert_allclose(table[0, :, 3:5], points, atol=4)
    assert np.isnan(table[..., :3]).all()


@pytest.mark.parametrize(("parameters", "words"), [
    ({"cameras": "cam01, cam09"}, "no camera 'cam09'"), ({"cameras": ["a", "b"], "calibration": ""}, "calibrate"),
    ({"prior": "absent.npz"}, "absent.npz"), ({"result": "absent/result.csv"}, "no folder absent")])
def test_a_wrong_set_up_ends_the_tracker_with_one_message(probe, case, parameters, words):
    tracker = lone_tracker(probe, case, **parameters)
    probe.until(lambda: tracker.poll() is not None)
    assert tracker.returncode == 1 and words in tracker.log() and len(tracker.log().splitlines()) == 1
