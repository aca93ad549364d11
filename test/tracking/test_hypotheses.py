"""The manager of hypotheses, with a voter that says what each test needs."""

import numpy as np
import pytest
from filmed import ScriptedVoter, error, film, follow, mean_error

from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_JOINTS
from kde_tracker.motion.forecast import MotionHistory
from kde_tracker.tracking import score
from kde_tracker.tracking.track import TrackHypothesis

LOWER_LEGS = np.array([name.endswith(("knee", "ankle", "toe")) for name in JOINT_NAMES])
MISTAKES = {"crossed legs": lambda joints: np.where(LOWER_LEGS[:, None], joints[MIRROR_JOINTS], joints),
            "turned round": lambda joints: joints[MIRROR_JOINTS]}


def mistaken(walk, mistake, start, end):
    return ScriptedVoter(walk.scene, lambda time, _,
                         joints: MISTAKES[mistake](joints) if start <= time < end else joints)


def add_rival(tracker, lead):
    """A rival whose left arm is raised."""
    (target,) = tracker.hypotheses.targets
    belief = target.leader.now.belief
    pose = belief.pose._replace(angles=belief.pose.angles + 1.5 * (np.arange(len(belief.pose.angles)) == 11))
    rival = TrackHypothesis(target.identity, belief._replace(pose=pose), tracker.hypotheses.new_predictor(),
                            tracker.frame.time)
    rival.update(tracker.frame)
    rival.score = target.leader.score + lead
    target.hypotheses.append(rival)
    return target, rival


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_track_that_starts_in_a_look_alike_pose_rights_itself(mistake):
    walk = film()
    people = follow(walk.tracker(voting=mistaken(walk, mistake, 0, 0.05)), walk.shots)
    assert mean_error(people[-20:], walk.shots[-20:]) < 0.03 and people[-1][0].id == 0


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_few_bad_looks_do_not_tear_a_good_track(mistake):
    walk = film()
    people = follow(walk.tracker(voting=mistaken(walk, mistake, 0.8, 1.15)), walk.shots)
    assert max(error(person, shot) for (person,), shot in zip(people[10:], walk.shots[10:], strict=True)) < 0.05


def test_an_overtaken_leader_stays_as_a_rival_and_the_person_keeps_their_id_and_body():
    walk = film()
    tracker = walk.tracker(voting=ScriptedVoter(walk.scene))
    follow(tracker, walk.shots[:40])
    (target,) = tracker.hypotheses.targets
    leader, body, shape = target.leader, target.identity.body, target.identity.shape
    _, rival = add_rival(tracker, score.SWITCH + 1)
    tracker.hypotheses.manage(tracker.frame)
    assert target.hypotheses == [rival, leader]
    assert rival.identity.id == 0 and rival.identity.body is body and rival.identity.shape is shape
    assert mean_error(follow(tracker, walk.shots[40:])[8:], walk.shots[48:]) < 0.02


def test_only_a_confirmed_leader_teaches_the_prior(monkeypatch):
    walk, taught, append = film(), set(), MotionHistory.append

    def noting(history, time, pose, deviation, confident):
        taught.update([history] * confident)
        append(history, time, pose, deviation, confident)

    monkeypatch.setattr(MotionHistory, "append", noting)
    tracker = walk.tracker(voting=ScriptedVoter(walk.scene))
    follow(tracker, walk.shots[:20])
    target, rival = add_rival(tracker, -1.0)
    follow(tracker, walk.shots[20:25])
    assert len(rival.states) > 1 and taught == {target.leader.predictor._history}


def test_two_people_who_stand_still_do_not_flush_what_the_prior_has_grown():
    prior, walker = film().tracker().prior, film().scene.figures[0]
    histories = [MotionHistory(prior), MotionHistory(prior)]
    for frame in range(600):
        for history, time in zip(histories, (0.0, 0.5), strict=True):
            history.append(frame / 30, walker.pose(time), confident=True)
    assert 0 < len(prior) - prior.trained <= 10


def test_somebody_whom_the_voter_no_longer_finds_is_given_up():
    walk = film(("standing",), seconds=3.0, fps=15.0)
    tracker = walk.tracker(["cam01"],
                           voting=ScriptedVoter(walk.scene, lambda time, _, joints: joints if time < 0.5 else None))
    people = [tracker.track({"cam01": shot.images["cam01"]}, shot.time) for shot in walk.shots]
    assert all(people[:8]) and not any(people[-10:])
