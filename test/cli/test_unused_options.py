import numpy as np
import pytest

from kde_tracker.cli.main import main
from kde_tracker.io.video_writer import VideoWriter


@pytest.mark.parametrize(("words", "message"), [
    ("track a.mp4 --out a.csv --topic /image_raw", "leave out --topic"),
    ("track a.mp4 --out a.csv --size 640x480", "only of a camera device"),
    ("track a.mp4 --out a.csv --pixel-format YUYV", "only of a camera device"),
    ("track a.mp4 --out a.csv --offsets a=0.1,a=0.2", "names a camera twice"),
    ("track a.mp4 --out a.csv --fps 0", "the frame rate is 0"),
    ("check --calibration a.toml --mirrored --backgrounds empty", "--backgrounds and --mirrored would have no effect"),
    ("calibrate --print-board a.pdf --out a.toml", "--out would have no effect"),
    ("calibrate a.mp4 --out a.toml --square 0.1 --paper a1", "--paper would have no effect"),
    ("calibrate a.mp4 --out a.toml --square 0.1 --backgrounds empty", "--backgrounds would have no effect"),
    ("calibrate a.mp4 --out a.toml --height 1.7 --squares 9x6", "--squares would have no effect"),
    ("prior synthesise --out a.bvh --fps 30", "--fps would have no effect"),
    ("prior synthesise --out a.bvh --start b.bvh --seed 1", "--seed would have no effect"),
    ("prior plot --out a.png --skeleton a.asf", "--skeleton would have no effect")])
def test_an_option_that_does_not_apply_is_refused(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    with VideoWriter("a.mp4", 30) as video:
        video.write(np.zeros((48, 64), np.uint8))
    assert main(words.split()) == 1 and message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
