import numpy as np
import pytest
from filmed import ScriptedVoter, film, mean_error

from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.io.footage import FrameSet
from kde_tracker.offline import smoothing
from kde_tracker.offline.smoother import smooth_columns
from kde_tracker.tracking import scheduler
from kde_tracker.tracking.track import TrackHypothesis


def jitter(people, shots):
    misses = np.array([person.joints - shot.joints[0] for (person,), shot in zip(people, shots, strict=True)])
    return np.linalg.norm(np.diff(misses, 2, axis=0), axis=2).mean()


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


def test_a_newcomer_is_followed_backwards_among_the_others_as_they_then_stood(monkeypatch):
    pair, met = film(("marching", "waving"), seconds=1.0), []
    update = TrackHypothesis.update

    def noting(track, frame, *options):
        if frame.time < 0:
            met.extend((-frame.time, vertices)
                       for slot, vertices in frame.bodies.items() if slot != track.identity.slot)
        return update(track, frame, *options)

    monkeypatch.setattr(TrackHypothesis, "update", noting)
    monkeypatch.setattr(scheduler, "SEARCH_INTERVALS", ((0.2, 0.2), (0.2, 0.2)))
    voter = ScriptedVoter(pair.scene, lambda time, figure, joints: None if figure == 0 and time < 0.5 else joints)
    sets = [FrameSet(shot.frame, shot.time, shot.images, {}, None) for shot in pair.shots]
    people = [people for _, people in smoothing.track_smoothly(lambda: pair.tracker(voting=voter), lambda: sets)]
    assert all(len(found) == 2 for found in people) and len(met) > 10
    for time, vertices in met:
        hands = pair.scene.figures[1].joints(time)[[JOINT_NAMES.index("left_hand"), JOINT_NAMES.index("right_hand")]]
        assert np.linalg.norm(vertices[:, None] - hands, axis=2).min(0).max() < 0.1
