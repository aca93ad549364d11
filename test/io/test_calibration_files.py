from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.board_scene import random_rig
from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.calibration import (
    camera_from_info,
    has_intrinsics,
    info_from_camera,
    read_calibration,
    require_poses,
    select_cameras,
    write_calibration,
)

# Anipose numbers its tables and leaves trailing commas; Pose2Sim writes sizes as floats and four distortion terms.
TOML = """\
[cam_0]
name = "left"
size = [ 1280, 720,]
matrix = [ [ 900.0, 0.0, 639.5,], [ 0.0, 901.0, 359.5,], [ 0.0, 0.0, 1.0,],]
distortions = [ -0.1, 0.0, 0.0, 0.0, 0.0,]
rotation = [ 1.2, 1.2, -1.2,]
translation = [ 0.0, 1.0, 4.0,]

[right]
size = [ 1088.0, 1920.0]
matrix = [ [ 700.0, 0.0, 540.0], [ 0.0, 700.0, 960.0], [ 0.0, 0.0, 1.0]]
distortions = [ 0.02, -1e-05, 0.0, 0.0]
rotation = [ 1.6, 0.0, 0.0]
translation = [ 0.5, 1.0, 3.0]
fisheye = true

[charuco]
columns = 4

[metadata]
adjusted = false
error = nan
"""
YAML = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [500.0,   0.   , 320.5,
           0.   , 501.0, 240.5,
           0.   ,   0.   ,   1.     ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 0.1, 1e-05, 0.001, 0]
"""
QUALISYS = """\
<?xml version='1.0' encoding='ASCII'?>
<calibration><cameras>
  <camera active="1" serial="21375">
    <fov_video left="100" top="0" right="1919" bottom="1087"/>
    <transform x="0" y="-3000" z="1500" r11="1" r12="0" r13="0" r21="0" r22="0" r23="1" r31="0" r32="-1" r33="0"/>
    <intrinsic focalLengthU="96000" focalLengthV="96000" centerPointU="61440" centerPointV="34816"
      radialDistortion1="-0.05" radialDistortion2="0.1" radialDistortion3="0" tangentalDistortion1="0.001"
      tangentalDistortion2="0.002"/>
  </camera>
  <camera active="0" serial="21376"/>
</cameras></calibration>
"""
POINTS = np.random.default_rng(0).uniform((-1, -1, 0), (1, 1, 2), (20, 3))


@pytest.fixture
def read(tmp_path):
    def read(text, name="rig.toml"):
        (tmp_path / name).write_bytes(text.encode())
        return read_calibration(tmp_path / name)

    return read


def info(**changes):
    fields = {"width": 1280, "height": 720, "distortion_model": "plumb_bob", "d": [-0.1, 0.02, 0, 0, 0],
              "k": [900, 0, 640, 0, 900, 360, 0, 0, 1], "binning_x": 0, "binning_y": 0,
              "roi": SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)}
    return SimpleNamespace(**{**fields, **changes})


def test_anipose_and_pose2sim_tables_project_as_opencv_does(read):
    left, right = read(TOML).values()
    assert (left.name, left.size, right.name, right.size) == ("left", (1280, 720), "right", (1088, 1920))
    plain = cv2.projectPoints(POINTS, np.array([1.2, 1.2, -1.2]), np.array([0.0, 1, 4]),
                              np.array([[900, 0, 639.5], [0, 901, 359.5], [0, 0, 1]]), np.array([-0.1, 0, 0, 0]))[0]
    wide = cv2.fisheye.projectPoints(POINTS[:, None], np.array([1.6, 0, 0]), np.array([0.5, 1, 3]),
                                     np.array([[700.0, 0, 540], [0, 700, 960], [0, 0, 1]]),
                                     np.array([0.02, -1e-5, 0, 0]))[0]
    np.testing.assert_allclose(left.project(POINTS), plain[:, 0], atol=1e-6)
    np.testing.assert_allclose(right.project(POINTS), wide[:, 0], atol=1e-6)


@pytest.mark.parametrize(("text", "name"), [(TOML, "a.toml"), (YAML, "a.YML"), (QUALISYS, "a.qca.txt")])
def test_a_file_saved_on_windows_reads_the_same(read, text, name):
    saved = read("\ufeff\r\n" + text.replace("\n", " \r\n") + "\r\n\r\n", name)
    for camera in read(text, name).values():
        np.testing.assert_array_equal(saved[camera.name].packed, camera.packed)


@pytest.mark.parametrize(("old", "new", "message"), [
    ("0.0, 1.0, 4.0", "0.0, 1000.0, 4000.0", "'left' is 4.12 km from the origin.*metres.*millimetres"),
    ("0.0, 1.0, 4.0", "0.0, 100.0, 400.0", "412 m from the origin"),
    ("0.0, 1.0, 4.0", "0.0, nan, 4.0", "'left': 'translation'.*not finite"),
    ("0.0, 1.0, 4.0", "0,0, 1,0, 4,0", "6 numbers.*decimal point"),
    ("translation = [ 0.0, 1.0, 4.0,]", "", "'translation' is missing"),
    ("1.2, 1.2, -1.2", "69, 69, -69", "radians"),
    ("[ 1.2, 1.2, -1.2,]", "[[1, 0, 0], [0, 1, 0], [0, 0, -1]]", "not a rotation"),
    ("900.0", "3.6", "focal lengths.*pixels"),
    ("1280, 720", "0, 720", "image size"),
    ("1280, 720", "320, 180", "principal point"),
    ("[ 0.0, 0.0, 1.0,],]", "[ 639.5, 359.5, 1.0,],]", "row by row"),
    ("0.02, -1e-05, 0.0, 0.0", "0.02, 0, 0, 0, 0.1", "at most 4"),
    ("fisheye = true", 'fisheye = "false"', "without quotes"),
    ('"left"', '"right"', "2 cameras are named 'right'"),
    ("[right]", "[cam_0]", "not valid TOML.*line 9"),
    ("adjusted = false", 'unit = "feet"', "m, cm, mm"),
    (TOML, "", "0 cameras"),
])
def test_a_fault_is_named(read, old, new, message):
    with pytest.raises(CalibrationError, match=f"rig.toml: .*{message}"):
        read(TOML.replace(old, new))


def test_a_stated_unit_is_converted(read):
    text = TOML.replace("0.0, 1.0, 4.0", "0, 1000, 4000").replace("0.5, 1.0, 3.0", "500, 1000, 3000")
    np.testing.assert_allclose(read(text + 'unit = "mm"')["right"].centre, read(TOML)["right"].centre)
    with pytest.raises(CalibrationError, match="mm of each other"):
        read(TOML + 'unit = "mm"')


def test_zeros_for_every_pose_mean_no_poses(read):
    text = TOML
    for pose in ("1.2, 1.2, -1.2", "0.0, 1.0, 4.0", "1.6, 0.0, 0.0", "0.5, 1.0, 3.0"):
        text = text.replace(pose, "0.0, 0.0, 0.0")
    cameras = read(text)
    with pytest.raises(CalibrationError, match="none for 'left', 'right'"):
        select_cameras(cameras, cameras)
    assert len(select_cameras(cameras, cameras, need_poses=False)) == 2


def test_an_absent_camera_lists_the_names(read):
    assert [camera.name for camera in select_cameras(read(TOML), ["right", "left"])] == ["right", "left"]
    with pytest.raises(CalibrationError, match="no camera 'cam01'; its cameras are left, right"):
        select_cameras(read(TOML), ["left", "cam01"])


def test_ros_files_are_named_by_stem_in_a_folder_and_one_serves_any_input(read, tmp_path):
    read(YAML, "b.yaml")
    (camera,) = select_cameras(read(YAML, "a.yaml"), ["video"])
    assert (camera.name, camera.size, camera.placed) == ("video", (640, 480), False)
    np.testing.assert_array_equal(camera.distortion, [-0.2, 0.1, 1e-5, 0.001, 0])
    assert list(read_calibration(tmp_path)) == ["a", "b"]


def test_an_echoed_camera_info_is_read(read):
    text = "height: 480\nwidth: 640\nd: []\nk:\n" + "".join(f"- {x}\n" for x in (500, 0, 320, 0, 500, 240, 0, 0, 1))
    assert read(text + "binning_x: 2\nbinning_y: 2\n---\n" + text, "a.yaml")["a"].matrix[0, 0] == 250


def test_a_qualisys_camera_looks_where_it_points(read):
    (camera,) = read(QUALISYS, "a.qca.txt").values()
    assert (camera.name, camera.size) == ("21375", (1820, 1088))
    np.testing.assert_allclose(camera.centre, (0, -3, 1.5))
    np.testing.assert_allclose(camera.project([[0, 0, 1.5], [0.03, 0, 1.56]]), [[860, 544], [875, 514]], atol=0.01)


def test_the_qualisys_sample_matches_its_conversion_by_pose2sim(shared):
    folder = shared / "data/real/pose2sim_single"
    ours, theirs = read_calibration(folder / "Calib.qca.txt"), read_calibration(folder / "calibration.toml")
    for field in ("rotation", "translation", "matrix", "size"):
        np.testing.assert_allclose(getattr(ours["cam03"], field), getattr(theirs["cam03"], field), atol=1e-6)


@pytest.mark.parametrize(("text", "name", "message"), [
    ("a: [1", "a.yaml", "not valid YAML"), ("rate: 30", "a.yaml", "no image_width"), ("<a>", "a.qca.txt", "valid XML"),
    ("[" * 5000, "a.yaml", "not valid YAML"), ("a = " + "[" * 5000, "a.toml", "not valid TOML"),
    (" " * (1 << 21), "a.toml", "too large"), ("{}", "a.json", "give a .toml"),
    (QUALISYS.replace("fov_video", "fov"), "a.qca.txt", "<fov_video>: 'left' is missing"),
], ids=lambda value: value[:12])
def test_other_files_are_refused(read, text, name, message):
    with pytest.raises(CalibrationError, match=message):
        read(text, name)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.text(min_size=1, max_size=8).filter(lambda name: name == name.strip()), st.booleans(), st.booleans())
def test_what_is_written_reads_back(tmp_path_factory, name, fisheye, placed):
    path = tmp_path_factory.mktemp("rig") / "rig.toml"
    camera = replace(random_rig(np.random.default_rng(0), [40], (640, 480), fisheye)[0], name=name, placed=placed)
    write_calibration(path, [camera], {"doubts": ['a "quoted" one']})
    back = read_calibration(path)[name]
    assert (back.placed, back.fisheye) == (placed, fisheye)
    np.testing.assert_allclose(back.rays(POINTS[:, :2] * 100), camera.rays(POINTS[:, :2] * 100))
    if placed:
        np.testing.assert_allclose(back.project(POINTS), camera.project(POINTS))


@pytest.mark.parametrize(("model", "terms"), [("plumb_bob", 5), ("rational_polynomial", 8), ("equidistant", 4)])
def test_camera_info_survives_a_round_trip(model, terms):
    message = info(distortion_model=model, d=list(np.linspace(0.01, 0.02, terms)))
    camera = camera_from_info("cam", message)
    fields = info_from_camera(camera)
    assert camera.fisheye == (model == "equidistant")
    assert [fields[key] for key in ("distortion_model", "d", "k")] == [model, message.d, message.k]


def test_the_roi_is_cut_before_binning():
    roi = SimpleNamespace(x_offset=200, y_offset=100, width=800, height=600)
    whole, part = camera_from_info("cam", info()), camera_from_info("cam", info(roi=roi, binning_x=2, binning_y=4))
    points = POINTS - (4, 0, 1)
    assert part.size == (400, 150)
    np.testing.assert_allclose(part.project(points), (whole.project(points) - (200, 100)) / (2, 4))
    with pytest.raises(CalibrationError, match="unbinned"):
        camera_from_info("cam", info(roi=roi, width=900))


def test_an_unknown_distortion_model_is_named():
    with pytest.raises(CalibrationError, match=r"'omni'.*plumb_bob"):
        camera_from_info("cam", info(distortion_model="omni"))


def test_an_all_zero_camera_info_serves_one_camera_but_not_several(caplog):
    camera = camera_from_info("cam", info(k=np.zeros(9), d=[], width=0, height=0, distortion_model=""), (640, 480))
    assert "uncalibrated" in caplog.text and "kde-tracker calibrate" in caplog.text
    assert (camera.size, camera.placed, has_intrinsics(camera)) == ((640, 480), False, False)
    assert not any(info_from_camera(camera)["k"])
    require_poses([camera])
    with pytest.raises(CalibrationError, match=r"'cam' \(uncalibrated\)"):
        require_poses([camera, Camera.uncalibrated("other", (640, 480))])
