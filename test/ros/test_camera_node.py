import http.server
import signal
import threading
import time

import cv2
import numpy as np
import pytest
from rcl_interfaces.msg import Log, ParameterEvent
from rclpy.qos import QoSProfile, ReliabilityPolicy
from ros_probe import stamp_of
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Empty

from kde_tracker.io.calibration import read_calibration
from kde_tracker.io.image_messages import image_of


def numbered_images(folder, count, size=(640, 480)):
    folder.mkdir()
    for number in range(count):
        cv2.imwrite(str(folder / f"{number}.png"), np.full((size[1], size[0], 3), number, np.uint8))
    return folder


def number_and_stamp(message):
    return message.data[0], stamp_of(message)


def test_150_vga_frames_reach_a_best_effort_subscriber(probe):
    best_effort = QoSProfile(depth=150, reliability=ReliabilityPolicy.BEST_EFFORT)
    heard = probe.listen(Image, "image_raw", best_effort, number_and_stamp)
    camera = probe.start("camera", source=numbered_images(probe.folder / "images", 150), fps=30)
    probe.until(lambda: camera.poll() is not None)
    probe.spin(0.5)
    published = int(camera.log().split("has ended, after ")[1].split()[0])  # a loaded machine makes it skip some
    assert camera.returncode == 0 and len(heard) >= 0.95 * published > 30
    numbers, stamps = np.array(heard).T
    np.testing.assert_allclose((stamps - stamps[0]) * 1e-9, (numbers - numbers[0]) / 30, atol=1e-5)


def test_images_come_compressed_too_and_with_a_rescaled_calibration(probe, case):
    images = probe.listen(CompressedImage, "cam02/image_raw/compressed")
    infos = probe.listen(CameraInfo, "cam02/camera_info")
    camera = probe.start("camera", "cam02", source=numbered_images(probe.folder / "images", 9, (320, 240)), loop=True,
                         calibration=case / "calibration.toml")
    probe.until(lambda: len(images) > 20 and len(infos) > 20)
    assert image_of(images[0]).shape == (240, 320, 3) and images[0].header.frame_id == "cam02_optical"
    assert set(map(stamp_of, images)) & set(map(stamp_of, infos))
    assert np.all(np.diff([stamp_of(image) for image in images]) > 0)
    assert infos[0].k[0] == pytest.approx(read_calibration(case / "calibration.toml")["cam02"].matrix[0, 0] / 2)
    assert "rescaled the calibration from 640x480" in camera.log()
    assert float(probe.status("cam02/camera", lambda status: status["level"] == 0)["rate_hz"]) > 0


def test_a_recording_that_starts_later_falls_in_step(probe):
    source, heard = numbered_images(probe.folder / "images", 40, (64, 48)), {}
    for name in ("early", "late"):
        heard[name] = probe.listen(Image, f"{name}/image_raw", keep=number_and_stamp)
        probe.start("camera", name, source=source, loop=True)
        probe.until(lambda name=name: len(heard[name]) > 20)
    (first_number, first_stamp), (number, stamp) = heard["early"][0], heard["late"][-1]
    frames = (stamp - first_stamp) * 30e-9
    assert frames == pytest.approx(round(frames), abs=0.01) and (first_number + round(frames)) % 40 == number


def test_a_recording_waits_for_a_node_that_is_preparing_but_not_for_its_ghost(probe):
    marker, heard = probe.node.create_publisher(Empty, "preparing", 1), probe.listen(Image, "a/image_raw")
    probe.start("camera", "a", source=numbered_images(probe.folder / "images", 9, (64, 48)), loop=True)
    probe.status("a/camera", lambda status: "still loading" in status["message"],
                 meanwhile=lambda: marker.publish(Empty()))
    assert not heard
    probe.until(lambda: heard)


def test_a_stream_is_reopened_and_its_password_is_never_shown(probe):
    jpeg, connections = cv2.imencode(".jpg", np.zeros((48, 64, 3), np.uint8))[1].tobytes(), []

    class Webcam(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            connections.append(self.headers["Authorization"])
            self.send_response(200 if connections[-1] else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            for _ in range(45 if connections[-1] else 0):
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
                                 % (len(jpeg), jpeg))
                time.sleep(0.02)

        def log_message(self, *arguments):
            pass

    server = probe.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Webcam))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    probe.callback(server.shutdown)
    stamps = probe.listen(Image, "image_raw", keep=stamp_of)
    events, logged = probe.listen(ParameterEvent, "/parameter_events", keep=str), probe.listen(Log, "/rosout", keep=str)
    camera = probe.start("camera", environment={"LOGIN": "ann", "no_proxy": "127.0.0.1"},
                         source=f"http://${{LOGIN}}:hunter2@127.0.0.1:{server.server_port}/video")
    fault = probe.status("camera", lambda status: status["level"] == 2)
    probe.until(lambda: len(stamps) > 50)
    assert camera.stop() == 0 and np.all(np.diff(stamps) > 0)
    assert "Basic YW5uOmh1bnRlcjI=" in connections and "trying again" in camera.log()
    assert "hunter2" not in camera.log() + str([fault, events, logged])


@pytest.mark.parametrize(("parameters", "words"), [
    ({"source": "absent.mp4"}, ["absent.mp4"]), ({"fps": "fast"}, ["fps", "'fast'"]),
    ({"source": "WIDE", "image_width": 640, "image_height": 360}, ["only of a camera device"]),
    ({"source": "WIDE", "calibration": "CALIBRATION", "synchronise": False}, ["640x480", "640x360"])])
def test_a_wrong_set_up_ends_with_one_message(probe, case, parameters, words):
    files = {"WIDE": numbered_images(probe.folder / "wide", 2, (640, 360)), "CALIBRATION": case / "calibration.toml"}
    camera = probe.start("camera", "cam01", **{name: files.get(value, value) for name, value in parameters.items()})
    probe.until(lambda: camera.poll() is not None)
    (error,) = [line for line in camera.log().splitlines() if "[INFO]" not in line]
    assert camera.returncode == 1 and all(word in error for word in words)


def test_a_misspelt_parameter_is_pointed_out(probe, case):
    camera = probe.start("camera", source=case / "videos" / "cam01.mp4", lop=True)
    probe.until(lambda: "did you mean 'loop'" in camera.log())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("node", ["camera", "pose_voter", "kde_tracker"])
def test_a_signal_during_start_up_ends_a_node_quietly(probe, case, node, number):
    process = probe.start(node, source=case / "videos" / "cam01.mp4")
    probe.until(lambda: "[INFO]" in process.log())
    process.send_signal(number)
    probe.until(lambda: process.poll() is not None)
    assert process.returncode == 0 and all("[INFO]" in line for line in process.log().splitlines())
