import cv2
import numpy as np
import pytest

from kde_tracker.errors import CalibrationError
from kde_tracker.io.calibration import read_calibration, select_cameras
from kde_tracker.io.names import match_names

MATRIX = np.array([[900.0, 0, 655], [0, 901, 348], [0, 0, 1]])
CALISCOPE = "".join(f"""[cameras.{i}]
cam_id = {i}
rotation_count = {i}
ignore = {str(i == 2).lower()}
size = [1280, 720]
matrix = {MATRIX.tolist()}
distortions = [-0.3, 0.1, 0, 0, 0]
translation = [{i}, 0, 0]
rotation = {np.eye(3).tolist()}
""" for i in range(3))


def write_easymocap(folder, **extra):
    lenses = {f"{key}_{name}": value for name in "12" for key, value in
              {"K": MATRIX, "dist": np.array([[-0.2, 0.1, 0, 0, 0]]), **extra}.items()}
    poses = {f"{key}_{name}": value for name in "12" for key, value in
             {"R": np.array([[1.5], [0], [0]]), "T": np.array([[float(name)], [1], [4]])}.items()}
    for stem, entries in (("intri", lenses), ("extri", poses)):
        file = cv2.FileStorage(str(folder / f"{stem}.yml"), cv2.FILE_STORAGE_WRITE)
        for key, value in {"names": ["1", "2"], **entries}.items():
            file.write(key, value)
        file.release()


@pytest.mark.parametrize("name", ["", "intri.yml", "extri.yml"])
def test_easymocap_is_read_from_its_folder_or_either_file(tmp_path, name):
    write_easymocap(tmp_path, W=1300, H=700)
    camera = read_calibration(tmp_path / name)["2"]
    assert camera.size == (1300, 700) and camera.placed and list(camera.translation) == [2, 1, 4]
    assert np.array_equal(camera.matrix, MATRIX) and camera.distortion[0] == -0.2


def test_easymocap_without_a_size_takes_that_of_the_images(tmp_path):
    write_easymocap(tmp_path)
    (camera, _) = select_cameras(read_calibration(tmp_path), ["cam01", "cam02"])
    assert camera.size == (1280, 720) and np.array_equal(camera.resized((1312, 736)).matrix, MATRIX)
    assert camera.resized((640, 360)).matrix[0, 0] == 450
    with pytest.raises(CalibrationError, match="another shape"):
        camera.resized((720, 1280))


def test_half_of_an_easymocap_calibration(tmp_path):
    write_easymocap(tmp_path)
    lenses = (tmp_path / "intri.yml").rename(tmp_path / "kept")
    with pytest.raises(CalibrationError, match=r"intri\.yml beside it"):
        read_calibration(tmp_path)
    lenses.rename(tmp_path / "intri.yml")
    (tmp_path / "extri.yml").unlink()
    assert not read_calibration(tmp_path)["1"].placed


def test_caliscope_is_read_without_its_ignored_cameras(tmp_path):
    (path := tmp_path / "camera_array.toml").write_text(CALISCOPE)
    cameras = read_calibration(path)
    assert list(cameras) == ["cam_0", "cam_1"]
    assert [(camera.name, camera.translation[0]) for camera in select_cameras(cameras, ["port_1", "port_0"])] == [
        ("port_1", 1), ("port_0", 0)]


def test_the_samples_of_both_tools(shared):
    folder = shared / "data/calibrations"
    theirs = read_calibration(folder / "easymocap")
    ours = read_calibration(shared / "data/real/dome_turn/calibration.toml")
    assert len(theirs) == 23 and {camera.size for camera in theirs.values()} == {(1024, 1024)}
    for name, camera in zip(("1", "5", "13", "21"), ours.values(), strict=True):
        np.testing.assert_allclose(theirs[name].packed, camera.packed, atol=1e-5)
    cameras = read_calibration(folder / "caliscope/camera_array.toml")
    assert [(name, camera.size, camera.placed) for name, camera in cameras.items()] == [
        (f"cam_{i}", (1280, 720), True) for i in range(4)]


@pytest.mark.parametrize(("wanted", "known", "matched"), [
    ("cam01 cam02", "int_cam02_img int_cam01_img int_cam03_img", "int_cam01_img int_cam02_img"),
    ("cam1", "int_cam10_img Cam_01", "Cam_01"), ("take2_left", "left right", "left"),
    ("left far", "left far_left", "left far_left"), ("cam01", "int_cam01_img ext_cam01_img", ""),
    ("cam01_a cam01_b", "cam01", ""), ("cam01 cam02", "1 2 5", ""), ("left", "right", "")])
def test_names_match_only_where_one_match_is_possible(wanted, known, matched):
    assert list(match_names(wanted.split(), known.split(), "cameras").values()) == matched.split()
