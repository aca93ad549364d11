import cv2
import numpy as np
import pytest

from kde_tracker.appearance.layers import draw_body, layers_around
from kde_tracker.appearance.parts import body_parts
from kde_tracker.body.pose import standing
from kde_tracker.body.posture import REST_ANGLES
from kde_tracker.body.pulls import step_between, stepped
from kde_tracker.body.skeleton import N_JOINTS, N_STATE
from kde_tracker.body.skinning import skin_vertices, vertex_normals
from kde_tracker.body.surface import Body
from kde_tracker.fitting.optimiser import Posed, System, minimise
from kde_tracker.fitting.terms import balance, votes
from kde_tracker.fitting.terms.flow import follow_patches
from kde_tracker.fitting.terms.motion import MotionTerm
from kde_tracker.geometry.camera import project_points
from kde_tracker.tracking.warm_up import stand
from kde_tracker.voting.hypothesis import Hypothesis

BODY, CAMERA = Body(), stand().camera
REST = standing()._replace(angles=REST_ANGLES)


def slopes(cost, pose):
    return np.array([(cost(Posed(stepped(pose, step), BODY)) - cost(Posed(stepped(pose, -step), BODY))) / 2e-6
                     for step in 1e-6 * np.eye(N_STATE)])


def system_of(term, pose):
    system = System.empty()
    term.add(system, Posed(pose, BODY))
    assert np.linalg.eigvalsh(system.hessian).min() > -1e-6 and np.abs(system.gradient).max() > 1
    return system


def vote_for(pose):
    joints = Posed(pose, BODY).joints
    return votes.Vote.of(Hypothesis(joints @ CAMERA.rotation.T + CAMERA.translation, CAMERA.project(joints), 1.0,
                                    np.tile((0.02, 0.05), (N_JOINTS, 1))), CAMERA)


@pytest.mark.parametrize("seed", range(3))
def test_the_balance_term_has_the_gradient_of_its_heavy_tailed_costs(seed):
    pose, velocity = stepped(standing(), np.random.default_rng(seed).normal(0, 0.03, N_STATE)), np.array([1.0, 0.1])

    def cost(posed):
        off, (ahead, _, up) = skin_vertices(posed.frames, balance.LEAN)[0, :2], posed.pose.rotation.T
        turn = np.arctan2(velocity[1], velocity[0]) - np.arctan2(ahead[1], ahead[0])
        terms = ((1, off @ off, balance.SWAY, 0.2), (1, up[:2] @ up[:2], balance.TILT_SPREAD, 0.5),
                 (balance.travelling(velocity), turn**2, balance.HEADING_SPREAD, 0.7))
        return sum(share * np.log(spread**2 + tail * square) / (2 * tail) for share, square, spread, tail in terms)

    # The turns are taken to be about an upright pelvis.
    assert np.allclose(system_of(balance.BalanceTerm(1 / 30, velocity), pose).gradient, -slopes(cost, pose), 0.02, 0.05)


@pytest.mark.parametrize("seed", range(3))
def test_the_votes_term_has_the_gradient_of_its_log_likelihood(seed):
    pose, vote = stepped(REST, np.random.default_rng(seed).normal(0, 0.04, N_STATE)), vote_for(REST)
    expected = slopes(vote.log_likelihood, pose)[6:] / votes.CORRELATION  # the root also feels the voted distance
    found = system_of(votes.VotesTerm.of(vote, Posed(pose, BODY)), pose).gradient[6:]
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


def test_votes_alone_give_the_pose_and_a_stray_one_does_not_spoil_it():
    true = stepped(REST, np.random.default_rng(0).normal(0, 0.15, N_STATE))
    vote, start = vote_for(true), Posed(REST, BODY)
    vote.points[7] += (0, 1, 1)
    fit = minimise([votes.VotesTerm.of(vote, start), MotionTerm(REST, np.eye(N_STATE))], start, [None] * 20)
    assert np.linalg.norm(fit.posed.joints - Posed(true, BODY).joints, axis=1).mean() < 0.02


def test_the_flow_measures_a_step():
    before, step = Posed(REST, BODY), np.r_[0, 0.03, -0.02, np.zeros(N_STATE - 3)]
    image = cv2.resize(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8), CAMERA.size)
    shift = np.diff(CAMERA.project(np.array([REST.position, REST.position + step[:3]])), axis=0)[0]
    moved = cv2.warpAffine(image, np.column_stack([np.eye(2), shift]), CAMERA.size)
    projected = project_points(CAMERA.packed, before.vertices)
    layers = layers_around(projected, CAMERA.packed)
    draw_body(layers, projected, body_parts(), 0)
    flow = follow_patches((CAMERA.packed,) * 2, (image, moved), (before.vertices, before.vertices),
                          vertex_normals(before.vertices, body_parts().faces), layers, 0, np.ones(N_JOINTS))
    fit = minimise([flow, MotionTerm(REST, np.diag(np.r_[np.ones(3), np.full(N_STATE - 3, 1e4)]))], before, [None] * 4)
    assert step_between(REST, fit.posed.pose)[1:3] == pytest.approx(step[1:3], abs=0.004)
