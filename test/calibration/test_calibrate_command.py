import re
import zlib

import numpy as np
import pytest

from benchmarks.board_scene import BoardScene, random_rig, rig_errors
from kde_tracker.cli.main import main
from kde_tracker.geometry.board.pattern import Board
from kde_tracker.io.calibration import read_calibration
from kde_tracker.io.video_writer import VideoWriter


def test_a_rendered_rig_is_recovered_to_a_centimetre(tmp_path, capsys):
    rng = np.random.default_rng(0)
    scene = BoardScene(rng, Board(7, 5, 0.14), random_rig(rng, (0, 70), (640, 480), distance=2.6))
    for camera, delay in zip(scene.cameras, (0, 0.5), strict=True):
        with VideoWriter(tmp_path / f"{camera.name}.mp4", 10) as video:
            for _, image in scene.frames(camera, np.arange(0, scene.seconds, 0.1), delay):
                video.write(image)
    assert main(["calibrate", str(tmp_path), "--square", "0.14", "--out", str(tmp_path / "rig.toml")]) == 0
    errors = rig_errors(list(read_calibration(tmp_path / "rig.toml").values()), scene.cameras)
    assert errors["position_mm"] < 10 and errors["rotation_deg"] < 0.3, errors
    assert float(re.search(r"--offset cam02=(\S+)", capsys.readouterr().out)[1]) == pytest.approx(0.5, abs=0.003)


def test_a_walker_gives_the_poses(shared, tmp_path):
    case = shared / "data/rendered/walk"
    assert main(["calibrate", *(str(case / f"videos/cam0{i}.mp4") for i in (1, 2)), "--height", "1.65",
                 "--intrinsics", str(case / "calibration.toml"), "--out", str(tmp_path / "rig.toml")]) == 0
    found, true = (list(read_calibration(path).values())[:2]
                   for path in (tmp_path / "rig.toml", case / "calibration.toml"))
    errors = rig_errors(found, true, scale=True)
    assert errors["position_mm"] < 40 and errors["rotation_deg"] < 0.7, errors


def test_the_board_is_printed_at_its_true_size(tmp_path, capsys):
    assert main(["calibrate", "--print-board", str(tmp_path / "board.pdf"), "--paper", "A4"]) == 0
    assert "--squares 7x5 --square 0.036 --markers 4x4" in capsys.readouterr().err
    pdf, points_per_mm = (tmp_path / "board.pdf").read_bytes(), 72 / 25.4
    page = re.search(rb"MediaBox \[ 0 0 (\S+) (\S+) \]", pdf).groups()
    np.testing.assert_allclose(np.array(page, float) / points_per_mm, (297, 210), atol=0.01)
    drawing = zlib.decompress(re.search(rb"stream\n(.*?)\nendstream", pdf, re.DOTALL)[1])
    corners = np.array(re.findall(rb"(\S+) (\S+) l\n", drawing), float) / points_per_mm
    corners = corners[((corners > 1) & (corners < (296, 209))).all(axis=1)]  # not those of the page
    np.testing.assert_allclose(np.ptp(corners, axis=0), (7 * 36, 5 * 36), atol=0.01)


@pytest.mark.parametrize(("words", "message"), [
    ("", "--print-board"),
    ("cam.mp4 --out rig.toml", "either --square"),
    ("cam.mp4 --out cam.mp4 --square 0.05", "end its name in .toml"),
    ("cam.mp4 --out rig.toml --square 50", "in metres"),
    ("cam.mp4 --out rig.toml --square 0.05", "'cam' found the 7x5 ChArUco board with 4x4 markers in 0 images"),
    ("cam.mp4 --out rig.toml --height 1.7", "two or more cameras"),
    ("cam.mp4 other=cam.mp4 --out rig.toml --height 1.7", "no intrinsics for cam, other"),
    ("--print-board board.pdf --square 0.1", "do not fit on a3"),
    ("--print-board board.png", ".pdf"),
])
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    with VideoWriter("cam.mp4", 30) as video:
        video.write(np.zeros((48, 64), np.uint8))
    assert main(["calibrate", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["cam.mp4"]
