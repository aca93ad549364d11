import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.board_scene import random_rig
from kde_tracker.calibration.check.images import check_images
from kde_tracker.calibration.check.rig import check_rig
from kde_tracker.cli.main import main
from kde_tracker.geometry.rig import in_world, nudged
from kde_tracker.io.calibration import write_calibration
from kde_tracker.io.video_writer import VideoWriter
from kde_tracker.synthetic.scene import make_scene

CAMERAS = random_rig(np.random.default_rng(0), (0, 90), (640, 360), distance=4)


def room(seed, size=(640, 360)):
    return cv2.resize(np.random.default_rng(seed).integers(30, 220, (18, 32, 3), np.uint8), size,
                      interpolation=cv2.INTER_NEAREST)


def faults(findings):
    return "\n".join(" ".join(finding) for finding in findings if finding.level != "ok")


@pytest.fixture
def check(tmp_path, capsys):
    """Run the command on two still videos, the second as described."""
    def check(cameras=CAMERAS, size=(640, 360), fps=30, frames=6):
        write_calibration(tmp_path / "rig.toml", cameras)
        for name, image, rate, count in (("cam01", room(1), 30, 6), ("cam02", room(2, size), fps, frames)):
            with VideoWriter(tmp_path / f"{name}.mp4", rate) as video:
                for _ in range(count):
                    video.write(image)
        status = main(["check", str(tmp_path), "--calibration", str(tmp_path / "rig.toml")])
        return status, " ".join(capsys.readouterr().out.split())

    return check


def test_a_sound_set_up_passes_and_a_still_scene_cannot_tell_offsets(check):
    status, report = check()
    assert status == 0 and "errors: 0, warnings: 0" in report and "cannot tell for cam02: too little moves" in report


@pytest.mark.parametrize(("options", "status", "message"), [
    ({"cameras": [each.resized((1280, 720)) for each in CAMERAS]}, 0, "1280x720 and is rescaled to 640x360"),
    ({"cameras": [each.resized((1280, 720)) for each in CAMERAS], "size": (640, 480)}, 1, "1280x720.*640x480"),
    ({"size": (360, 640)}, 1, "quarter turn"),
    ({"fps": 60, "frames": 12}, 0, "warning frame rates: cam01 30 fps, cam02 60 fps"),
    ({"frames": 3}, 0, "warning lengths: cam01 0.20 s, cam02 0.10 s"),
    ({"cameras": [CAMERAS[0], replace(CAMERAS[1], name="b")]}, 1, "no camera 'cam02'.*ok frame rates"),
])
def test_a_fault_of_the_footage_is_named(check, options, status, message):
    result = check(**options)
    assert result[0] == status and re.search(message, result[1]), result


def test_a_calibration_in_millimetres_is_flagged_without_footage(tmp_path, capsys):
    path = tmp_path / "rig.toml"
    write_calibration(path, CAMERAS)
    assert main(["check", "--calibration", str(path)]) == 0
    path.write_text(re.sub(r"translation = .*", "translation = [0, 900, 4000]", path.read_text()))
    assert main(["check", "--calibration", str(path)]) == 1
    assert "4.1 km from the origin. Translations are read as metres" in capsys.readouterr().out


@pytest.mark.parametrize(("cameras", "message"), [
    ([in_world(each, np.eye(3), scale=10) for each in CAMERAS], "warning units"),
    ([in_world(each, np.diag([1.0, -1, -1])) for each in CAMERAS],
     r"^warning world up seems to be \[0.0, 0.0, -1.0\][^\n]*$"),
    ([in_world(each, CAMERAS[0].rotation, CAMERAS[0].centre) for each in CAMERAS], "not on the floor[^\n]*$"),
    ([CAMERAS[0], nudged(CAMERAS[1], np.array([0, np.pi, 0, 0, 0, 0]))], "error overlap"),
    (random_rig(np.random.default_rng(0), (0, 12), (640, 480), distance=4), "depth will be poor"),
    ([each.resized((160, 90)) for each in CAMERAS], "pixels tall in cam01"),
])
def test_a_fault_of_the_rig_is_named(cameras, message):
    assert re.search(message, faults(check_rig(cameras)))


@pytest.mark.parametrize(("background", "message"), [
    (cv2.convertScaleAbs(room(1), alpha=0.8), "^$"),
    (np.roll(room(1), 4, axis=1), "a has moved by 4 pixels"),
    (room(3), "error.*of a is unlike its background; take it again"),
    (room(1, (640, 480)), "another shape"),
])
def test_a_background_is_compared_with_the_footage(background, message):
    image = room(1)
    image[60:340, 200:300] = (20, 20, 200)  # a person
    assert re.search(message, faults(check_images({"a": [image]}, {"a": background})))


def test_swapped_backgrounds_and_blank_or_moving_views_are_named():
    assert "that of b fits it" in faults(check_images({"a": [room(1)]}, {"a": room(2), "b": room(1)}))
    assert "shows nothing" in faults(check_images({"a": [room(1) * 0]}, {}))
    assert "moves by 3 pixels" in faults(check_images({"a": [room(1), np.roll(room(1), 3, axis=0)]}, {}))


def test_a_late_video_is_found_and_the_printed_option_mends_it(tmp_path, capsys):
    scene = make_scene(["circling"], seconds=4, fps=20, size=(400, 300), cameras=2)
    write_calibration(tmp_path / "rig.toml", scene.cameras)
    shots = list(scene)
    for name, kept in (("cam01", shots[3:]), ("cam02", shots[:-3])):
        with VideoWriter(tmp_path / f"{name}.mp4", 20) as video:
            for shot in kept:
                video.write(shot.images[name])
    command = ["check", str(tmp_path), "--calibration", str(tmp_path / "rig.toml")]
    main(command)
    report = capsys.readouterr().out
    assert "late in cam02" in report, report
    option = re.search(r"--offset cam02=(\S+)", report)
    deviation = float(re.search(r"\+- (\S+) frames", report)[1]) / 20
    assert abs(float(option[1]) + 0.15) < 3 * deviation < 0.1
    assert main([*command, *option[0].split()]) == 0
    assert "--offset" not in capsys.readouterr().out
