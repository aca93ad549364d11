"""Gait and repetitions, against what the generated motion's soles and knees really do."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import savgol_filter

from benchmarks.study import write_motion
from kde_tracker.body.pose import Motion, standing
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.surface import Body
from kde_tracker.io.tracks import read_result
from kde_tracker.motion.clips import ANGLE, clip_frames, excerpt, resample, soles
from kde_tracker.offline.analysis import Analysis
from kde_tracker.offline.gait import SIDES
from kde_tracker.synthetic.motion import random_motion


@pytest.fixture
def track_of(tmp_path):
    return lambda motion, gap=range(0): read_result(write_motion(tmp_path / "a.csv", motion, Body(), gap))[0]


def figures_of(track):
    return {figure.column: figure.value for figure in Analysis(track).figures}


@pytest.mark.parametrize("activity", ["walking", "circling", "running"])
def test_events_and_lengths_are_those_of_the_soles_on_the_floor(track_of, activity):
    motion = random_motion(np.random.default_rng(1), 5, 120, activity)
    sole = soles(clip_frames(motion))
    changes = np.diff((sole[..., 2].min(axis=2) < 0.005) * 1, axis=0)
    analysis = Analysis(track_of(resample(motion, 30)))
    (bout,) = analysis.bouts
    assert bout.overground and bout.running == (activity == "running")
    assert 0 <= (changes == 1).sum() - len(bout.steps) <= 1
    errors, last = [], None
    for step in bout.steps[:-1]:
        foot = SIDES.index(step.side)
        strike, off = (frames[np.abs(frames / 120 - time).argmin()] for change, time in (
            (1, step.heel_strike), (-1, step.toe_off)) for frames in [np.flatnonzero(changes[:, foot] == change) + 1])
        heel = sole[strike + 8, foot, 0, :2]
        errors.append([step.heel_strike - strike / 120, step.toe_off - off / 120, np.nan if last is None else
                       np.hypot(step.length, step.width) - np.linalg.norm(heel - last)])
        last = heel
    assert (np.nanmean(np.abs(errors), axis=0) < [0.04 if bout.running else 0.025, 0.04, 0.015]).all()
    speed = np.linalg.norm(np.diff(motion.positions[::30, :2], axis=0), axis=1).mean() * 4
    figures = figures_of(analysis.track)
    assert figures["speed_m_s"] == pytest.approx(speed, rel=0.04) and figures["step_width_m"] > 0
    assert not analysis.exercises


@pytest.mark.parametrize("activity", ["walking", "running"])
def test_a_treadmill_and_a_hip_centred_result_give_the_figures_of_the_same_gait_over_ground(track_of, activity):
    track = track_of(random_motion(np.random.default_rng(0), 6, 30, activity))
    belt = savgol_filter(track.joints[:, :1] * (1, 1, 0), 45, 2, axis=0)
    true = figures_of(track)
    for moved in (replace(track, joints=track.joints - belt),
                  replace(track, joints=track.joints - track.joints[:, :1], placed=False)):
        assert [bout.overground for bout in Analysis(moved).bouts] == [False]
        for name in ("speed_m_s", "cadence_per_min", "left_step_length_m", "right_stance_time_s"):
            assert figures_of(moved)[name] == pytest.approx(true[name], rel=0.04)


def test_a_limp_shows_as_asymmetry(track_of):
    track = track_of(random_motion(np.random.default_rng(0), 8, 30, "walking"))
    before, left = figures_of(track), np.array([name.startswith("left_") for name in JOINT_NAMES])
    ahead = np.column_stack([np.cos(track.states[:, 3]), np.sin(track.states[:, 3]), 0 * track.times])
    after = figures_of(replace(track, joints=track.joints + 0.05 * ahead[:, None] * left[:, None]))
    assert after["left_step_length_m"] - before["left_step_length_m"] == pytest.approx(0.05, abs=0.01)
    assert after["step_length_asymmetry_percent"] - before["step_length_asymmetry_percent"] == pytest.approx(
        10 / before["step_length_m"], abs=2)


def test_no_step_spans_a_gap(track_of):
    analysis = Analysis(track_of(random_motion(np.random.default_rng(0), 8, 30, "walking"), range(100, 130)))
    assert len(analysis.bouts) == 2 and np.nanmax([step.duration for step in analysis.steps]) < 0.7
    assert not [time for time, *_ in analysis.events() if 99 / 30 < time < 130 / 30]


@pytest.mark.parametrize("activity", ["squatting", "jumping_jacks", "boxing", "marching", "backing", "crawling"])
def test_other_movements_are_no_gait(track_of, activity):
    assert not Analysis(track_of(random_motion(np.random.default_rng(0), 6, 30, activity))).bouts


@pytest.mark.parametrize("frames", [1, 2, 13, 25, 40])
def test_a_very_short_track_has_only_finite_figures(track_of, frames):
    figures = figures_of(track_of(excerpt(random_motion(np.random.default_rng(0), 2, 30, "walking"), 0, frames)))
    assert np.isfinite(list(figures.values())).all() and "left_knee_flexion_range_deg" in figures


def bending(**degrees):
    """Somebody who stands, with these angles over time at 30 fps."""
    count = len(next(iter(degrees.values())))
    angles = np.radians(np.random.default_rng(0).normal(0, 1, (count, len(ANGLE))))
    for name, values in degrees.items():
        angles[:, ANGLE[name]] += np.radians(values)
    return Motion(np.tile(standing().position, (count, 1)), np.tile(np.eye(3), (count, 1, 1)), angles, 30)


def waves(count, before=15, after=15):
    return np.pad((1 - np.cos(np.arange(60 * count) * np.pi / 30)) / 2, (before, after))


@pytest.mark.parametrize("seated", [False, True])
def test_squats_and_sit_to_stands_are_counted_and_timed(track_of, seated):
    bend = 1 - waves(4) if seated else waves(4)
    analysis = Analysis(track_of(bending(left_knee_flexion=100 * bend, right_knee_flexion=90 * bend)))
    ((angle, side, repetitions),) = analysis.exercises
    assert (angle, side) == ("knee_flexion", "both")
    np.testing.assert_allclose([one.turn for one in repetitions], [1.5, 3.5, 5.5, 7.5], atol=0.07)
    figures = figures_of(analysis.track)
    assert figures["left_repetition_range_deg"] == pytest.approx(100, abs=4)
    assert figures["left_knee_flexion_range_deg"] == pytest.approx(100, abs=4)
    assert figures["repetition_range_asymmetry_percent"] == pytest.approx(10.5, abs=2)


def test_two_exercises_are_told_apart_and_a_hidden_limb_has_no_range(track_of):
    knees = 80 * waves(2, after=225)
    track = track_of(bending(left_knee_flexion=knees, right_knee_flexion=knees,
                             right_elbow_flexion=120 * waves(3, before=165)))
    assert [(angle, side, len(each)) for angle, side, each in Analysis(track).exercises] == [
        ("knee_flexion", "both", 2), ("elbow_flexion", "right", 3)]
    track.seen[:, JOINT_NAMES.index("left_wrist")] = False
    assert {"left_elbow_flexion_range_deg", "right_elbow_flexion_range_deg"} & set(figures_of(track)) == {
        "right_elbow_flexion_range_deg"}
