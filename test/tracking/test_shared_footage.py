"""The headline bars, on footage that is not ours to ship. benchmarks/accuracy.py gives the whole table."""

import itertools

import pytest

from benchmarks import clips, score
from benchmarks.cases import Case, scored_joints


@pytest.mark.parametrize(("name", "views", "tracked", "bars"), [
    ("rendered/walk", (), 0.95, {"angle_deg": 2.2, "joint_mm": 12}),
    ("rendered/jog_boxes20", (), 0.95, {"angle_deg": 3, "joint_mm": 16}),
    ("rendered/two_people", (), 0.95, {"joint_mm": 15, "id_switches": 0}),
    ("rendered/walk", ("cam01",), 0.95, {"angle_deg": 5, "aligned_mm": 30}),
    ("rendered/jog", ("cam01",), 0.95, {"angle_deg": 11, "aligned_mm": 55}),
    ("rendered/cobot_enter", (), 0.85, {"joint_mm": 80}),
    ("real/opencap_walk", (), 0.95, {"angle_deg": 9, "aligned_mm": 55}),
    ("real/pose2sim_single", (), 0.95, {"joint_mm": 52}),
])
def test_the_first_seconds_meet_their_bars(shared, finder, name, views, tracked, bars):
    case = Case(shared / "data" / name, views)
    result = scored_joints(itertools.islice(case.tracked(), 150))
    figures = score.score({frame: people for frame, people in case.truth.items() if frame in result}, result)
    assert figures["tracked"] >= tracked and figures["ghosts"] <= 0.01
    assert all(figures[name] <= bar for name, bar in bars.items()), figures


@pytest.mark.parametrize(("name", "poses", "wrong"), [
    ("dance", 0.75, 0.12), ("followed_runner", 0.88, 0.02), ("webcam_signing", 0.95, 0.01),
    ("desk_signing", 0.95, 0.01), ("robot_alone", None, None)])
def test_everyday_clips_meet_their_bars(shared, finder, name, poses, wrong):
    figures = next(clip for clip in clips.read_clips(shared / "data/clips") if clip.video.stem == name).score()
    assert figures["extra"] <= 0.01
    assert poses is None or (figures["poses"] >= poses and figures["seen"] >= 0.8
                             and figures["seen_wrong"] <= wrong), figures
