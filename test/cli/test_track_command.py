"""`kde-tracker track` with the real tracker, on a generated scene."""

import ctypes
import os
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Writer

from kde_tracker.body.surface import Body
from kde_tracker.cli.main import main
from kde_tracker.io.bags.reading import message_types
from kde_tracker.io.calibration import info_from_camera, read_calibration, write_calibration
from kde_tracker.io.sources import open_source, source_of
from kde_tracker.io.tracks import read_result
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.recording import track_recording
from kde_tracker.render.overlay import LEFT, RIGHT
from kde_tracker.synthetic.scene import make_scene, write_case
from kde_tracker.tracking.tracker import Tracker

FRAMES = 36
RIG = "--calibration calibration.toml --backgrounds backgrounds"


@pytest.fixture(scope="module")
def scene():
    return make_scene(seconds=FRAMES / 30, size=(480, 360), cameras=3)


@pytest.fixture(scope="module")
def original(tmp_path_factory, scene):
    folder = tmp_path_factory.mktemp("case")
    write_case(folder, scene, masks=True)
    return folder


@pytest.fixture
def case(original, tmp_path, monkeypatch):
    """A copy of the case, as the working folder."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "case"))
    return tmp_path / "case"


def track(words):
    return main(["track", *words.split()])


def assert_follows(scene, path, rate=1):
    (found,) = read_result(path)
    truth = np.array([scene.shot(frame * rate).joints[0] for frame in found.frames[-9::4]])
    assert len(found) > 0.7 * FRAMES / rate and np.linalg.norm(found.joints[-9::4] - truth, axis=2).mean() < 0.1
    return found


def on_frame(monkeypatch, number, action):
    """Do `action` just before the tracker gets that frame."""
    real = Tracker.track

    def track_after_action(self, images, time, **options):
        if round(time * 30) == number:
            action()
        return real(self, images, time, **options)

    monkeypatch.setattr(Tracker, "track", track_after_action)


def test_the_command_and_the_function_give_the_same_file_and_an_overlay(case, scene, capsys):
    assert track(f"videos {RIG} --overlay seen.mp4 --out a.csv") == 0
    found = assert_follows(scene, "a.csv")
    assert f"tracked 1 person in {len(found)} of {FRAMES} frames" in capsys.readouterr().err
    summary = track_recording("videos", "b.csv", calibration="calibration.toml", backgrounds="backgrounds")
    assert (case / "a.csv").read_bytes() == (case / "b.csv").read_bytes() and summary.rows == {0: len(found)}
    pictures = [image for _, image in open_source("seen.mp4")]
    assert len(pictures) == FRAMES and not list(case.glob("*partial*"))
    for colour in (LEFT, RIGHT):
        assert (np.abs(pictures[-1] - np.array(colour)).max(axis=2) < 50).sum() > 50


def test_smoothing_fills_in_the_first_frames(case, scene):
    assert track(f"videos {RIG} --smooth --overlay seen.mp4 --out a.csv") == 0
    assert list(assert_follows(scene, "a.csv").frames) == list(range(FRAMES)) and source_of("seen.mp4").count == FRAMES


def test_masks_need_no_background(case, scene):
    assert track("videos --calibration calibration.toml --masks masks --out a.csv") == 0
    assert_follows(scene, "a.csv")


def test_a_saved_body_and_prior_are_used_again(case, scene):
    assert track(f"videos {RIG} --save-body body.npz --save-prior prior.npz --out a.csv") == 0
    body = Body.load("body.npz")
    assert body.height == pytest.approx(scene.figures[0].body.height, abs=0.1) and MotionPrior.load("prior.npz")
    assert track(f"videos {RIG} --body body.npz --prior prior.npz --out b.csv") == 0
    np.testing.assert_allclose(assert_follows(scene, "b.csv").proportions[0].bone_offsets,
                               body.proportions.bone_offsets, atol=3e-4)


def test_image_folders_at_another_size_and_rate(case, scene, capsys):
    for name in scene.cameras:
        (case / "images" / name).mkdir(parents=True)
        for number, (_, image) in enumerate(list(open_source(f"videos/{name}.mp4"))[::2]):
            cv2.imwrite(f"images/{name}/{number}.png", cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA))
    assert track(f"images --fps 15 {RIG} --out a.csv") == 0
    found = assert_follows(scene, "a.csv", rate=2)
    np.testing.assert_allclose(found.times, found.frames / 15, atol=1e-6)
    assert "calibrated at 480x360; the calibration is rescaled for its 320x240 images" in capsys.readouterr().err


def write_bag(path, cameras):
    store = message_types()
    types = {name.split("/")[-1]: kind for name, kind in store.types.items()}
    with Writer(path, version=8) as writer:
        for name, camera in cameras.items():
            images, infos = (writer.add_connection(f"/rig/{name}/{leaf}", f"sensor_msgs/msg/{kind}", typestore=store)
                             for leaf, kind in (("image_raw", "Image"), ("camera_info", "CameraInfo")))
            fields = {key: np.array(value) if isinstance(value, list) else value
                      for key, value in info_from_camera(camera).items()}
            for time, image in open_source(f"videos/{name}.mp4"):
                stamp = 1_700_000_000 * 10**9 + round(time * 1e9)
                header = types["Header"](types["Time"](*divmod(stamp, 10**9)), name)
                for connection, message in (
                        (images, types["Image"](header, *image.shape[:2], "bgr8", 0, image.strides[0], image.ravel())),
                        (infos, types["CameraInfo"](header, binning_x=0, binning_y=0, **fields,
                                                    roi=types["RegionOfInterest"](0, 0, 0, 0, False)))):
                    writer.write(connection, stamp, store.serialize_cdr(message, connection.msgtype))


def test_a_bag_keeps_its_stamps_and_gives_a_lone_camera_its_lens(case, scene, capsys):
    write_bag(case / "bag", scene.cameras)
    assert track(f"bag {RIG} --out a.csv") == 0
    found = assert_follows(scene, "a.csv")
    np.testing.assert_allclose(found.times - 1.7e9, found.frames / 30, atol=2e-6)
    assert track("bag --backgrounds backgrounds --out b.csv") == 1
    assert "several cameras need poses" in capsys.readouterr().err
    assert track("bag --topic /rig/cam02/image_raw --backgrounds backgrounds --hip-centred --out b.csv") == 0
    assert not read_result("b.csv")[0].placed


@pytest.mark.parametrize("option", ["", "--smooth"])
def test_one_fixed_camera_without_calibration_finds_the_floor_and_the_way_gone(case, scene, capsys, option):
    figure = scene.figures[0]
    assert track(f"videos/cam01.mp4 --backgrounds backgrounds --height {figure.body.height} {option} --out a.csv") == 0
    found = read_result("a.csv")[0]
    true = np.array([figure.joints(time) for time in found.times])
    assert found.placed and np.abs(found.joints[..., 2] - true[..., 2]).mean() < 0.05
    assert np.linalg.norm(found.joints[-1, 0] - found.joints[5, 0]) == pytest.approx(
        np.linalg.norm(true[-1, 0] - true[5, 0]), abs=0.15)
    assert "the scale is from the given height" in capsys.readouterr().err


def test_a_camera_that_moves_stays_hip_centred_and_says_so(case, capsys):
    (case / "panned").mkdir()
    for frame, (_, image) in zip(range(12), open_source("videos/cam01.mp4"), strict=False):
        cv2.imwrite(f"panned/{frame}.png", np.roll(image, 3 * frame, 1))
    assert track("panned --out a.csv") == 0
    found, log = read_result("a.csv")[0], capsys.readouterr().err
    assert not found.placed and not found.joints[:, 0].any() and "hip-centred" in log and "verdict: " in log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_rows_and_the_earlier_result(case, monkeypatch, capsys, number):
    (case / "a.csv").write_text("earlier")
    on_frame(monkeypatch, 25, lambda: os.kill(os.getpid(), number))
    assert track(f"videos {RIG} --overlay seen.mp4 --out a.csv") == 130
    assert (case / "a.csv").read_text() == "earlier" and "a.partial.csv" in capsys.readouterr().err
    assert read_result("a.partial.csv")[0].frames[-1] == 24 and len(list(open_source("seen.mp4"))) == 25


def test_an_interrupt_that_lands_in_a_callback_from_the_compiler_is_not_lost(case, monkeypatch, capsys):
    def compile_slowly():
        ctypes.CFUNCTYPE(None)(lambda: signal.default_int_handler(signal.SIGINT, None))()
        raise RuntimeError("no compiled object yet")

    on_frame(monkeypatch, 0, compile_slowly)
    assert track(f"videos {RIG} --out a.csv") == 130 and "Traceback" not in capsys.readouterr().err


def test_a_full_disk_leaves_a_readable_result(case, monkeypatch, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    on_frame(monkeypatch, FRAMES - 1, lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (os.path.getsize("a.partial.csv") + 2000, limits[1])))
    monkeypatch.setattr("kde_tracker.io.results.FLUSH_SECONDS", 1e9)
    try:
        status = track(f"videos {RIG} --out a.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and len(read_result("a.csv")[0]) == 1 and "error: a.partial.csv: " in capsys.readouterr().err


def test_a_video_that_is_cut_short_leaves_the_others_to_finish(case, scene, capsys):
    path = case / "videos" / "cam02.mp4"
    os.truncate(path, path.stat().st_size * 9 // 10)
    assert track(f"videos {RIG} --out a.csv") == 0
    assert assert_follows(scene, "a.csv").frames[-1] == FRAMES - 1
    assert "cam02.mp4 is cut short" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["", "--smooth"])
def test_when_the_only_video_is_cut_short_the_run_fails_and_keeps_its_rows(case, capsys, option):
    os.truncate("videos/cam01.mp4", os.path.getsize("videos/cam01.mp4") * 9 // 10)
    assert track(f"videos/cam01.mp4 {RIG} --out a.csv {option}") == 1
    assert 5 < len(read_result("a.csv")[0]) < FRAMES and "error: videos/cam01.mp4 is cut" in capsys.readouterr().err


@pytest.mark.parametrize(("words", "message"), [
    (f"videos/cam09.mp4 {RIG}", "no file or folder 'videos/cam09.mp4'"),
    (f"truth.csv {RIG}", "cannot open truth.csv"),
    (f"side=videos/cam01.mp4 {RIG}", "the calibration has no camera 'side'"),
    ("videos --backgrounds backgrounds", "several cameras (cam01, cam02, cam03) need a calibration"),
    ("videos --calibration wide.toml", "calibrated at 640x360, but its images are 480x360"),
    ("videos --calibration calibration.toml --backgrounds absent", "there is no folder absent"),
    (f"videos {RIG} --prior truth.csv", "not a readable prior"),
    (f"videos {RIG} --height 175", "height is 175.0; give a value from 0 to 2.5 m"),
    (f"videos {RIG} --offsets cam7=0.1", "cannot offset 'cam7'"),
    (f"videos {RIG} --overlay seen.gif", "end its name in one of .mp4"),
    (f"videos {RIG} --overlay videos/cam01.mp4", "is an input"),
    (f"videos {RIG} --out calibration.toml", "is an input"),
    (f"videos {RIG} --save-body backgrounds/cam01.jpg", "is an input"),
    (f"videos {RIG} --out absent/a.csv", "there is no folder absent"),
    (f"--out videos/cam01.mp4 videos/cam02.mp4 {RIG}", "is no result file"),
    (f"--overlay videos/cam01.mp4 videos/cam02.mp4 {RIG}", "named like a camera's recording"),
    ("rtsp://admin:hunter2@127.0.0.1:9/live --smooth", "a live source"),
])
def test_a_mistake_gets_one_message_and_changes_no_file(case, capsys, words, message):
    (case / "a.csv").write_text("earlier")
    write_calibration("wide.toml", [replace(camera, size=(640, 360))
                                    for camera in read_calibration("calibration.toml").values()])
    before = {path: path.read_bytes() for path in case.rglob("*.*")}
    assert track(f"--out a.csv {words}") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and message in line
    assert {path: path.read_bytes() for path in case.rglob("*.*")} == before


def test_a_wrong_command_line_does_not_repeat_a_password(capsys):
    with pytest.raises(SystemExit, match="2"):
        track("a.mp4 --out a.csv rtsp://admin:hunter2@127.0.0.1/live")
    assert "unrecognized arguments: rtsp://127.0.0.1/..." in capsys.readouterr().err


def test_help_loads_no_heavy_library():
    code = ("import sys; from kde_tracker.cli.main import build_parser; build_parser(['track', 'export', 'plot']); "
            "print({'numba', 'scipy', 'av', 'cv2', 'matplotlib'} & set(sys.modules))")
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
