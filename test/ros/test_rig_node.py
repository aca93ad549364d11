"""A node's `Rig`, in the test's own process, before other people's drivers."""

import time

import cv2
import numpy as np
import pytest
import rclpy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from kde_tracker.ros.messages import image_message, jpeg_message
from kde_tracker.ros.rig import Rig
from kde_tracker.ros.settings import RigSettings

PICTURE = np.zeros((48, 64, 3), np.uint8)
PICTURE[:, :32] = 255


@pytest.fixture
def rig_of(probe):
    def rig_of(**settings):
        context = rclpy.Context()  # a DDS participant of its own, as in another process
        context.init(args=[], initialize_logging=False)
        probe.callback(context.shutdown)
        node = rclpy.create_node("listener", namespace=probe.namespace, context=context)
        probe.callback(node.destroy_node)
        rig = Rig(node, RigSettings(**settings))
        rig.subscribe(8)
        return rig

    return rig_of


def listen(probe, rig, publishers, enough=bool):
    """The images that `rig` gives while `publishers` send, until there are `enough`."""
    heard = []

    def send():
        header = Header(stamp=probe.node.get_clock().now().to_msg())
        messages = {Image: image_message(header, PICTURE), CompressedImage: jpeg_message(header, PICTURE, 90),
                    CameraInfo: CameraInfo(width=64, height=48, k=[70.0, 0.0, 32.0, 0.0, 70.0, 24.0, 0.0, 0.0, 1.0])}
        for publisher in publishers:
            publisher.publish(messages[publisher.msg_type])
        heard.extend(rig.decode(rig.next_views(0.02))[0].values())
        rig.follow_publishers()

    probe.until(lambda: enough(heard), patience=60, meanwhile=send)
    return heard


@pytest.mark.parametrize(("topic", "kind"), [("color/front", Image), ("color/jpeg", CompressedImage)])
def test_any_topic_is_a_camera_with_the_camera_info_beside_it(probe, rig_of, topic, kind):
    rig = rig_of(cameras=f"left={probe.namespace}/{topic}")
    info, images = probe.node.create_publisher(CameraInfo, "color/camera_info", 1), probe.node.create_publisher(
        kind, topic, 1)
    listen(probe, rig, [info, images], lambda heard: heard and rig.cameras["left"].matrix[0, 0] == 70)


def test_a_silent_raw_topic_gives_way_to_a_compressed_one_that_flows(probe, rig_of):
    raw = probe.node.create_publisher(Image, "camera/image_raw", 1)
    compressed = probe.node.create_publisher(CompressedImage, "camera/image_raw/compressed", 1)
    rig = rig_of()
    listen(probe, rig, [compressed], lambda heard: heard and not raw.get_subscription_count())
    listen(probe, rig, [raw], lambda heard: heard and not compressed.get_subscription_count())


def test_where_both_flow_raw_is_taken_and_no_image_comes_twice(probe, rig_of):
    raw = probe.node.create_publisher(Image, "camera/image_raw", 1)
    compressed = probe.node.create_publisher(CompressedImage, "camera/image_raw/compressed", 1)
    rig = rig_of()
    listen(probe, rig, [], lambda _: raw.get_subscription_count() and compressed.get_subscription_count())
    time.sleep(0.3)  # for the subscriptions to learn of the match too
    listen(probe, rig, [raw, compressed], lambda heard: heard and not compressed.get_subscription_count())
    assert raw.get_subscription_count() and {reason for _, reason in rig.matcher.dropped} <= {"skipped"}


def test_mirrored_images_and_their_backgrounds_are_flipped_back(probe, rig_of):
    cv2.imwrite(str(probe.folder / "camera.png"), PICTURE)
    rig = rig_of(mirrored=True, backgrounds=str(probe.folder))
    image, *_ = listen(probe, rig, [probe.node.create_publisher(Image, "camera/image_raw", 1)])
    assert np.array_equal(image, PICTURE[:, ::-1]) and np.array_equal(rig.backgrounds["camera"], image)
