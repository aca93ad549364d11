import numpy as np

from kde_tracker.body.pose import standing
from kde_tracker.body.pulls import step_between, stepped
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.fitting.kalman import PERSISTENCE, SPEEDS, Belief


def test_the_belief_is_the_plain_kalman_filter():
    rng, seconds, eye = np.random.default_rng(0), 0.03, np.eye(N_STATE)
    root = rng.normal(0, 0.03, (2 * N_STATE, 2 * N_STATE))
    joint, velocity, shift = root @ root.T, rng.normal(size=N_STATE), rng.normal(0, 0.02, N_STATE)
    before = Belief(standing(), velocity, joint[:N_STATE, :N_STATE].copy(), joint[N_STATE:, :N_STATE].copy(),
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


def test_a_measured_velocity_is_the_plain_kalman_update():
    rng, eye = np.random.default_rng(1), np.eye(N_STATE)
    root, shift = rng.normal(0, 0.03, (2 * N_STATE, 2 * N_STATE)), rng.normal(0, 0.02, N_STATE)
    joint = root @ root.T
    before = Belief(standing(), np.zeros(N_STATE), joint[:N_STATE, :N_STATE], joint[N_STATE:, :N_STATE],
                    joint[N_STATE:, N_STATE:])
    gain = joint[:, N_STATE:] @ np.linalg.inv(joint[N_STATE:, N_STATE:] + 0.01 * eye)
    joint = joint - gain @ joint[N_STATE:]

    precision = np.linalg.inv(before.velocity_covariance)
    after = before.moved(gain[N_STATE:] @ shift, np.linalg.inv(precision + 100 * eye), precision)
    assert np.allclose(np.r_[step_between(standing(), after.pose), after.velocity], gain @ shift)
    assert np.allclose(np.block([[after.pose_covariance, after.cross_covariance.T],
                                 [after.cross_covariance, after.velocity_covariance]]), joint)
