import numpy as np
import pytest
from filmed import film, mean_error

from kde_tracker.body.pose import standing
from kde_tracker.body.pulls import step_between, stepped
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.io.footage import FrameSet
from kde_tracker.tracking import smoothing
from kde_tracker.tracking.inertia import PERSISTENCE, SPEEDS, Inertia
from kde_tracker.tracking.smoother import smooth_columns


def jitter(people, shots):
    misses = np.array([person.joints - shot.joints[0] for (person,), shot in zip(people, shots, strict=True)])
    return np.linalg.norm(np.diff(misses, 2, axis=0), axis=2).mean()


def test_inertia_is_the_plain_kalman_filter():
    rng, seconds, eye = np.random.default_rng(0), 0.03, np.eye(N_STATE)
    root = rng.normal(0, 0.03, (2 * N_STATE, 2 * N_STATE))
    joint, velocity, shift = root @ root.T, rng.normal(size=N_STATE), rng.normal(0, 0.02, N_STATE)
    before = Inertia(standing(), velocity, joint[:N_STATE, :N_STATE].copy(), joint[N_STATE:, :N_STATE].copy(),
                     joint[N_STATE:, N_STATE:].copy())
    fading = np.exp(-seconds / PERSISTENCE)
    move = np.block([[eye, seconds * np.diag(fading)], [0 * eye, np.diag(fading)]])
    kick = np.vstack([seconds * eye, eye])
    joint = move @ joint @ move.T + kick @ np.diag(SPEEDS**2 * (1 - fading**2)) @ kick.T
    gain = joint[:, :N_STATE] @ np.linalg.inv(joint[:N_STATE, :N_STATE] + 0.01 * eye)
    joint = joint - gain @ joint[:N_STATE]

    predicted = before.predicted(seconds)
    precision = np.linalg.inv(predicted.pose_covariance)
    after = predicted.corrected(stepped(predicted.pose, gain[:N_STATE] @ shift), np.linalg.inv(precision + 100 * eye),
                                precision)
    assert np.allclose(step_between(standing(), predicted.pose), seconds * fading * velocity)
    assert np.allclose(after.velocity, fading * velocity + gain[N_STATE:] @ shift)
    assert np.allclose(np.hstack([after.cross_covariance, after.velocity_covariance]), joint[N_STATE:])


def test_smoothing_keeps_slow_motion_removes_noise_and_bridges_what_was_not_seen():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.uniform(0.014, 0.02, 200))
    true = np.sin(2 * np.pi * times)[:, None]
    noisy, weights = true + rng.normal(0, 0.02, true.shape), np.ones_like(true)
    noisy[100:108], weights[100:108] = 3, 1e-7
    assert np.abs(smooth_columns(times, noisy, weights) - true).mean() < 0.011


@pytest.mark.parametrize("block", [0.3, 100])
def test_hindsight_is_steadier_and_fills_in_the_frames_before_the_start(block, monkeypatch):
    monkeypatch.setattr(smoothing, "BLOCK", block)
    walk = film()

    sets = [FrameSet(shot.frame, shot.time, shot.images if shot.frame >= 4 else {"cam01": shot.images["cam01"]},
                     {}, None) for shot in walk.shots]  # one camera alone starts no track in a rig
    tracker = walk.tracker()
    causal = [tracker.track(views.images, views.time) for views in sets]
    numbers, people = zip(*smoothing.track_smoothly(walk.tracker, lambda: sets), strict=True)
    assert numbers == tuple(range(len(walk.shots))) and not any(causal[:4])
    assert mean_error(people, walk.shots) < 0.02
    assert jitter(people[10:], walk.shots[10:]) < 0.8 * jitter(causal[10:], walk.shots[10:])
