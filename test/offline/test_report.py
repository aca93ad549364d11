import csv
from base64 import b64decode
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest

from benchmarks.study import write_motion
from kde_tracker.body.surface import Body
from kde_tracker.cli.main import main
from kde_tracker.io.results import PIXEL_COLUMNS
from kde_tracker.io.video_writer import VideoWriter
from kde_tracker.synthetic.motion import random_motion

NAME = "<script>alert(1) & {{ 7 * 7 }}\"'.csv"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    def key_frames(self):
        """By frame number."""
        return {int(image["alt"].split()[-1]): cv2.imdecode(np.frombuffer(b64decode(image["src"].split(",")[1]),
                                                                          np.uint8), cv2.IMREAD_COLOR)
                for tag, image in self.tags if tag == "img" and "jpeg" in image["src"][:20]}


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def edit(path, change):
    rows = [row | change(int(row["frame"])) for row in rows_of(path)]
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def walk(tmp_path, monkeypatch):
    """Frames 30 to 119, and a video whose grey is twice the frame's number."""
    monkeypatch.chdir(tmp_path)
    for name, first in (("footage.mp4", 0), ("overlay.mp4", 30)):
        with VideoWriter(name, 30) as video:
            for frame in range(first, 120):
                video.write(np.full((96, 128, 3), 2 * frame, np.uint8))
    return write_motion(tmp_path / "walk.csv", random_motion(np.random.default_rng(0), 4, 30, "walking"), Body(),
                        range(30))


def test_the_page_stands_alone_and_agrees_with_its_tables(tmp_path, walk):
    edit(walk, lambda frame: {"doubt": int(30 < frame <= 90)})
    assert main(["report", str(walk.rename(NAME)), "--out", "<b>.html"]) == 0
    page = Page(tmp_path / "<b>.html")
    assert NAME in page.text and "<b>_figures.csv" in page.text
    assert not {"script", "link", "iframe"} & {tag for tag, _ in page.tags}
    assert all(value.startswith("data:") for _, attributes in page.tags for name, value in attributes.items()
               if name in ("src", "href"))
    assert "doubtful The images disagree with the pose of person 0 at 1.0 to 3.0 s" in page.text
    assert "2.00 s, in doubt" in page.text and "left heel strike" in page.text
    assert len(page.key_frames()) == 6 and all(image.std() > 5 for image in page.key_frames().values())
    figures = {(row["figure"], row["side"]): float(row["value"]) for row in rows_of("<b>_figures.csv")}
    assert f"speed {figures['speed', '']:.2f} m/s cadence {figures['cadence', '']:.1f} steps/min" in page.text
    assert f"step length, m {figures['step_length', 'left']:.3f} ±" in page.text
    assert f"{figures['knee_flexion_max', 'right']:.0f} {figures['knee_flexion_range', 'right']:.0f} ankle" in page.text
    strikes = [row for row in rows_of("<b>_events.csv") if row["event"] == "heel_strike"]
    assert len(strikes) == figures["steps", ""] >= 5
    assert f"{strikes[1]['side']} {float(strikes[1]['time']):.2f}" in page.text


@pytest.mark.parametrize("words", ["--video footage.mp4", "--overlay overlay.mp4 --start 1"])
def test_key_frames_are_the_right_frames_of_a_video(tmp_path, walk, words):
    edit(walk, lambda frame: dict.fromkeys(PIXEL_COLUMNS[::2], frame) | dict.fromkeys(PIXEL_COLUMNS[1::2], 20))
    assert main(["report", "walk.csv", "--out", "walk.html", *words.split()]) == 0
    frames = Page(tmp_path / "walk.html").key_frames()
    assert len(frames) == 6
    for frame, image in frames.items():
        assert np.median(image) == pytest.approx(2 * frame, abs=4)
        assert (np.ptp(image[20, frame]) > 30) == ("--video" in words)  # the joints are drawn there, in colour


def test_a_result_with_nobody_gets_a_page_that_says_so(tmp_path, walk):
    walk.write_text(walk.read_text().splitlines()[0] + "\n")
    assert main(["report", "walk.csv", "--out", "walk.html"]) == 0
    assert "nobody Nobody was tracked" in Page(tmp_path / "walk.html").text and not rows_of("walk_figures.csv")


@pytest.mark.parametrize(("words", "message"), [
    ("--out walk.csv", "end its name in .html"),
    ("--out old.html", "old_figures.csv is a tracking result"),
    ("--out a.html --person 3", "its people are 0"),
    ("--out a.html --video footage.mp4", "has no pixels"),
    ("--out a.html --video footage.mp4 --overlay overlay.mp4", "leave out one"),
    ("--out a.html --overlay absent.mp4", "there is no file"),
    ("--out a.html --overlay overlay.mp4", "is shorter than the result"),
    ("--out a.html --overlay overlay.mp4 --start 2", "cannot have been tracked from 2 s"),
    ("--out a.html --start 1", "would have no effect")])
def test_mistakes_get_one_message_and_write_nothing(tmp_path, walk, capsys, words, message):
    (tmp_path / "old_figures.csv").write_bytes(walk.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["report", "walk.csv", *words.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and {path: path.read_bytes() for path in tmp_path.iterdir()} == before
