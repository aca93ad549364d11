from types import SimpleNamespace

import pytest

from kde_tracker.offline.verdict import Judge


def verdict_on(doubt_at, frames=100, faults=()):
    """Ten frames a second; a doubt of None is a frame with no row."""
    judge = Judge()
    for frame in range(frames):
        doubt = doubt_at(frame)
        judge.note(frame, [] if doubt is None else [SimpleNamespace(id=0, time=frame / 10, doubt=doubt)])
    return judge.verdict(faults)


@pytest.mark.parametrize(("doubt_at", "told"), [
    (lambda frame: None, "nobody"), (lambda frame: 0.1, "ok"), (lambda frame: float(frame % 20 == 0), "ok"),
    (lambda frame: None if frame < 40 else 0.0, "ok"),
    (lambda frame: float(30 < frame <= 70), "doubtful: the images disagree with the pose of person 0 at 3.0 to 7.0 s"),
    (lambda frame: None if 20 < frame < 35 else 0.0, "doubtful: person 0 was lost at 2.0 to 3.5 s")])
def test_the_verdict_gives_its_reason_and_times(doubt_at, told):
    assert str(verdict_on(doubt_at)) == told


def test_a_long_trial_does_not_hide_a_bad_stretch_nor_a_good_one_a_cameras_fault():
    assert verdict_on(lambda frame: float(500 < frame <= 550), frames=5000).times == ((50.0, 55.0),)
    assert str(verdict_on(lambda frame: 0.0, faults=["cam01 is covered"])) == "doubtful: cam01 is covered"
