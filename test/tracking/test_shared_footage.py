"""The headline bars, on footage that is not ours to ship. benchmarks/accuracy.py gives the whole table."""

import itertools

import pytest

from benchmarks import score
from benchmarks.cases import Case, scored_joints


@pytest.mark.parametrize(("name", "views", "tracked", "bars"), [
    ("rendered/walk", (), 0.95, {"angle_deg": 3.5, "joint_mm": 20}),
    ("rendered/jog_boxes20", (), 0.95, {"angle_deg": 4.5, "joint_mm": 25}),
    ("rendered/two_people", (), 0.95, {"joint_mm": 40, "id_switches": 0}),
    ("rendered/walk", ("cam01",), 0.95, {"angle_deg": 10.1, "aligned_mm": 55}),
    ("rendered/jog", ("cam01",), 0.95, {"angle_deg": 27.6, "aligned_mm": 89}),
    ("real/pose2sim_single", (), 0.9, {"joint_mm": 60}),
])
def test_the_first_seconds_meet_their_bars(shared, name, views, tracked, bars):
    case = Case(shared / "data" / name, views)
    result = scored_joints(itertools.islice(case.tracked(), 150))
    figures = score.score({frame: people for frame, people in case.truth.items() if frame in result}, result)
    assert figures["tracked"] >= tracked and figures["ghosts"] <= 0.01
    assert all(figures[name] <= bar for name, bar in bars.items()), figures
