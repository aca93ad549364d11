import numpy as np
import pytest
from filmed import ScriptedVoter, film, mean_error
from scipy.linalg import block_diag
from scipy.ndimage import gaussian_filter1d

from kde_tracker import Body
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, N_STATE
from kde_tracker.fitting.kalman import STILL
from kde_tracker.fitting.optimiser import Posed
from kde_tracker.io.footage import FrameSet
from kde_tracker.offline import smoothing
from kde_tracker.offline.refinement import refined, roughness, solve_joined
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.synthetic.view import aimed_camera
from kde_tracker.tracking import scheduler
from kde_tracker.tracking.report import Estimate
from kde_tracker.tracking.track import TrackHypothesis


def jitter(people, shots):
    misses = np.array([person.joints - shot.joints[0] for (person,), shot in zip(people, shots, strict=True)])
    return np.linalg.norm(np.diff(misses, 2, axis=0), axis=2).mean()


def test_the_banded_solver_agrees_with_the_dense_equations():
    rng = np.random.default_rng(0)
    roots, gradients, weights = rng.normal(size=(9, 4, 4)), rng.normal(size=(9, 4)), rng.uniform(1, 2, 4)
    hessians, penalty = roots @ roots.swapaxes(1, 2), roughness(np.cumsum(rng.uniform(0.014, 0.02, 9)))
    dense = block_diag(*hessians) + np.kron(penalty.toarray(), np.diag(weights))
    assert np.allclose(solve_joined(hessians, gradients, penalty, weights).ravel(),
                       np.linalg.solve(dense, gradients.ravel()))


def estimates_of(motion, noise=0.0, belt=0.0):
    """As one camera gives them, with `noise` metres along its line of sight; a `belt` takes a share of the way."""
    camera = aimed_camera("side", (640, 480), np.array([0, -6, 1.0]), np.array([0, 0, 1.0]), 500)
    spread = np.r_[0.005, noise + 0.005, np.full(N_STATE - 2, 0.01)] ** 2
    errors = gaussian_filter1d(np.random.default_rng(0).normal(0, 4 * noise, len(motion)), 4)[:, None] * (0, 1, 0)
    positions = motion.positions + errors - belt * (motion.positions - motion.positions[0]) * (1, 1, 0)
    return [Estimate(0, frame / motion.fps, motion.pose(frame)._replace(position=position), STILL, np.diag(spread),
                     spread, np.ones(N_JOINTS, bool), Body(), True, False, 0.0, [camera])
            for frame, position in enumerate(positions)]


def joints_of(estimates):
    return np.array([Posed(estimate.pose, estimate.body).joints for estimate in estimates])


def test_planted_feet_stay_although_a_camera_is_unsure_of_distance():
    noisy = estimates_of(random_motion(np.random.default_rng(0), 3, 30, "waving"), noise=0.05)
    before, after = (np.ptp(joints_of(estimates)[:, JOINT_NAMES.index("left_ankle")], axis=0).max()
                     for estimates in (noisy, refined(noisy)))
    assert before > 0.1 and after < 0.015


@pytest.mark.parametrize(("activity", "belt"), [("walking", 0.0), ("walking", 1.0), ("jumping", 0.0)])
def test_walks_treadmills_and_jumps_are_left_as_they_are(activity, belt):
    exact = estimates_of(random_motion(np.random.default_rng(0), 3, 30, activity), belt=belt)
    assert np.linalg.norm(joints_of(refined(exact)) - joints_of(exact), axis=2).mean() < 0.006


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
