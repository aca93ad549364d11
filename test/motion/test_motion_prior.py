from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.prior.offline import strides
from kde_tracker.archive import save_archive
from kde_tracker.body.pose import Motion, standing
from kde_tracker.body.skeleton import N_ANGLES
from kde_tracker.errors import InputError
from kde_tracker.motion.clips import ANGLE, SIDES, clip_frames, excerpt, resample, soles
from kde_tracker.motion.forecast import MotionHistory
from kde_tracker.motion.prior import BLOCK_ROWS, BLOCK_SNIPPETS, BLOCKS, MotionPrior
from kde_tracker.motion.snippets import CHANNELS
from kde_tracker.motion.synthesis import synthesise
from kde_tracker.synthetic.motion import random_motion

LEGS = [ANGLE[side + name] for side in SIDES for name in ("hip_flexion", "knee_flexion")]


def clip(activity, seconds=4, fps=60, seed=99):
    return random_motion(np.random.default_rng(seed), seconds, fps, activity)


@pytest.fixture(scope="module")
def default():
    return MotionPrior.default()


@pytest.fixture(scope="module")
def runners():
    return MotionPrior.fit([clip("running", 2, 120, seed) for seed in range(4)])


def history_of(prior, motion, frames, **options):
    history = MotionHistory(prior)
    for frame in frames:
        history.append(frame / motion.fps, motion.pose(frame), **options)
    return history


def leg_error(forecast, motion, frame):
    return np.degrees(np.abs(forecast.pose.angles - motion.angles[frame])[LEGS].mean())


def errors(prior, motion, known, ahead):
    """Mean leg errors of the forecast and of standing still, from the frames `known(last)` before each."""
    lasts = np.linspace(0.6 * motion.fps, len(motion) - ahead - 1, 20).astype(int)
    return np.mean([(leg_error(history_of(prior, motion, known(last)).forecast((last + ahead) / motion.fps), motion,
                               last + ahead),
                     np.degrees(np.abs(motion.angles[last] - motion.angles[last + ahead])[LEGS].mean()))
                    for last in lasts], axis=0)


@pytest.mark.parametrize("fps", [10, 24, 60, 240])
def test_any_frame_rate(default, fps):
    forecast, still = errors(default, clip("walking", 3, fps), lambda last: range(last + 1), 1)
    assert forecast < 0.35 * still


@pytest.mark.parametrize("known", [lambda last: range(last - 1, last + 1), lambda last: range(last - 5, last + 1),
                                   lambda last: [last - gap for gap in (30, 29, 22, 21, 20, 11, 10, 3, 0)]])
def test_first_frames_and_dropped_frames(default, known):
    forecast, still = errors(default, clip("running"), known, 2)
    assert forecast < 0.4 * still


@pytest.mark.parametrize(("activity", "frames"), [("running", 15), ("walking", 15), ("walking", 45)])
def test_it_keeps_stepping_through_a_gap(default, activity, frames):
    forecast, still = errors(default, clip(activity), lambda last: range(last + 1), frames)
    assert forecast < 0.4 * still


@pytest.mark.parametrize("activity", ["standing", "walking", "running", "turning", "sitting", "squatting", "reaching"])
def test_the_default_knows_everyday_motion(default, activity):
    motion = clip(activity, 5, 30)
    assert np.mean([history_of(default, motion, range(last - 10, last)).forecast(last / 30).familiarity
                    for last in range(10, 150, 10)]) > 0.7


def test_other_motion_is_unfamiliar(runners):
    assert history_of(runners, clip("sitting"), range(150)).forecast(2.5).familiarity < 0.1


@pytest.mark.parametrize("ahead", [1, 20])
def test_the_forecast_is_consistent_and_the_same_anywhere(default, ahead):
    motion, turn = clip("running"), Rotation.from_rotvec([0, 0, 2]).as_matrix()
    moved = replace(motion, positions=motion.positions @ turn.T + 50, rotations=turn @ motion.rotations)
    here, there = (history_of(default, version, range(41)).forecast((40 + ahead) / 60) for version in (motion, moved))
    assert np.allclose(here.mean, there.mean, atol=1e-4)
    assert np.allclose(here.pose.position, motion.positions[40] + motion.rotations[40] @ here.mean[:3])
    assert np.allclose(here.pose.rotation, motion.rotations[40] @ Rotation.from_rotvec(here.mean[3:6]).as_matrix())
    assert np.linalg.norm(here.pose.position - motion.positions[40 + ahead]) < 0.01 * ahead
    log_weights, _, precisions = here.mixture
    assert np.linalg.eigvalsh(precisions).min() > 0
    assert np.exp(log_weights - np.linalg.slogdet(precisions / (2 * np.pi))[1] / 2).sum() == pytest.approx(1, abs=0.01)


def test_a_doubted_limb_does_not_lead_the_match(default):
    motion, leg = clip("walking"), slice(ANGLE["left_hip_flexion"], ANGLE["left_ankle_flexion"])
    stuck, deviation = replace(motion, angles=motion.angles.copy()), np.full(N_ANGLES, 0.02)
    stuck.angles[:, leg], deviation[leg] = [0.2, 0, 0, 0.4], 0.5

    def error(**options):
        mixtures = {last: history_of(default, stuck, range(last), **options).forecast(last / 60).mixture
                    for last in range(40, 110, 5)}
        return np.mean([np.abs((mixture.weights() @ mixture.means)[6:] - motion.angles[last])[LEGS[:2]]
                        for last, mixture in mixtures.items()])

    assert error(deviation=deviation) < 0.6 * error()


def test_own_repeated_motion_joins_the_prior_and_is_saved(runners, tmp_path):
    motion, grown = clip("marching", 6), runners.copy()
    frozen = history_of(grown, motion, range(300)).forecast(320 / 60)
    assert len(grown) == len(runners)
    learned = history_of(grown, motion, range(300), confident=True).forecast(320 / 60)
    assert len(grown) > len(runners) and leg_error(learned, motion, 320) < 0.5 * leg_error(frozen, motion, 320)
    grown.save(tmp_path / "grown.npz")
    again = history_of(MotionPrior.load(tmp_path / "grown.npz"), motion, range(300)).forecast(320 / 60)
    assert np.allclose(again.mean, learned.mean, atol=1e-4)


def test_growth_is_bounded_and_standing_adds_little(runners):
    prior, rng = runners.copy(), np.random.default_rng(0)
    history = MotionHistory(prior)
    for frame in range(700):
        history.append(frame / 30, standing(), confident=True)
    assert len(prior) == len(runners) + BLOCK_SNIPPETS
    for _ in range(BLOCKS + 20):
        prior.grow(rng.normal(size=(BLOCK_ROWS, CHANNELS)))
    assert len(prior) == len(prior.copy()) == len(runners) + BLOCKS * BLOCK_SNIPPETS


@pytest.mark.parametrize("kernel", ["anisotropic", "isotropic"])
@pytest.mark.parametrize("bandwidth", ["nearest", "leave-one-out"])
def test_a_motionless_or_tiny_clip_and_a_far_query(kernel, bandwidth):
    still = Motion(*(np.repeat(part[None], 60, axis=0) for part in standing()), 30)
    assert np.allclose(history_of(MotionPrior.fit([still], kernel, bandwidth), still, range(20)).forecast(0.7).mean, 0)
    for motion in (still, clip("walking", 0.5)):
        far = replace(still, angles=still.angles + 50)
        forecast = history_of(MotionPrior.fit([motion], kernel, bandwidth), far, range(1)).forecast(0.03)
        assert all(np.isfinite(part).all() for part in (*forecast.pose, forecast.variance, *forecast.mixture))
        assert forecast.familiarity < 0.01


def test_a_leading_t_pose_is_cut_off():
    motion = clip("walking", 2, 120)
    plain = MotionPrior.fit([excerpt(motion, 1, len(motion))])
    motion.angles[0, ANGLE["left_shoulder_elevation"]] = 1.5
    assert np.array_equal(MotionPrior.fit([motion]).library.rows, plain.library.rows)


def test_a_repeated_time_replaces_the_pose_and_bad_calls_are_refused(default):
    motion = clip("walking")
    history = history_of(default, motion, range(30))
    history.append(0.5, motion.pose(33))
    history.append(0.5, motion.pose(30))
    plain = history_of(default, motion, range(31))
    assert np.allclose(history.forecast(0.52).mean, plain.forecast(0.52).mean, atol=1e-3)
    for call in (lambda: history.append(0.4, standing()), lambda: history.forecast(0.1),
                 lambda: history.append(0.6, standing()._replace(position=np.full(3, np.nan))),
                 lambda: MotionHistory(default).forecast(0), lambda: MotionPrior.fit([clip("walking", 0.2)])):
        with pytest.raises(InputError):
            call()


@pytest.mark.parametrize(("name", "change"), [("anchors", lambda a: a + 10**6), ("ends", lambda a: a * 0),
                                              ("keys", lambda a: a[:-1]), ("mean", lambda a: a * np.nan),
                                              ("cell_sizes", lambda a: a + 1), ("angle_names", lambda a: a[::-1])])
def test_a_damaged_file_is_refused(runners, tmp_path, name, change):
    runners.save(tmp_path / "prior.npz")
    arrays = dict(np.load(tmp_path / "prior.npz"))
    del arrays["kind"], arrays["format_version"]
    save_archive(tmp_path / "prior.npz", "prior", 1, arrays | {name: change(arrays[name])})
    with pytest.raises(InputError, match="make it again"):
        MotionPrior.load(tmp_path / "prior.npz")


def test_synthesis_keeps_running_upright_on_the_floor(runners):
    start = clip("running", 2, 120, 0)
    made = synthesise(runners, 30, 60, start)
    assert len(made) == 1800
    assert np.abs(strides([made]) / strides([resample(start, 60)]).mean(axis=0) - 1).max() < 0.15
    assert made.rotations[:, 2, 2].min() > 0.9 and abs(soles(clip_frames(made))[-200:, ..., 2].min()) < 0.03
