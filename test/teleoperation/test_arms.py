from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kde_tracker import JOINT_NAMES, STATE_NAMES, Person
from kde_tracker.body.kinematics import bone_frames, joint_centres, pose_of
from kde_tracker.body.pose import Proportions
from kde_tracker.body.skeleton import BONE_NAMES, LOWER_LIMITS, N_JOINTS, N_STATE, UPPER_LIMITS
from kde_tracker.errors import InputError
from kde_tracker.teleoperation.arms import ARM_JOINTS, ARM_POINTS, SPEED, ArmFollower, shoulder_angles
from kde_tracker.teleoperation.choice import Choice


def person_at(time, state):
    return Person(0, time, state, 0 * state, 0 * state, joint_centres(pose_of(state), Proportions()),
                  np.ones(N_JOINTS, bool), Proportions(), True, True, {})


def random_state(rng):
    return np.r_[rng.normal(0, 1, 6), rng.uniform(LOWER_LIMITS, UPPER_LIMITS)]


def test_elbows_and_wrists_are_where_the_person_has_them():
    rng = np.random.default_rng(0)
    for person in (person_at(0.0, random_state(rng)) for _ in range(30)):
        frames, chest = bone_frames(pose_of(person.state), person.proportions.bone_offsets), BONE_NAMES.index("chest")
        places = ArmFollower().follow(person).poses[:, :3, 3] @ frames.rotations[chest].T + frames.origins[chest]
        assert np.allclose(places, person.joints[list(map(JOINT_NAMES.index, ARM_POINTS))], atol=1e-6)


def test_a_bent_elbow_of_a_hanging_arm_is_one_positive_angle():
    state = np.where(np.array(STATE_NAMES) == "right_elbow_flexion", 1.0, 0.0)
    assert np.allclose(ArmFollower().follow(person_at(0.0, state)).angles, np.array(ARM_JOINTS) == "right_elbow")


@pytest.mark.parametrize("miss", [0.0, 0.02, -0.1])
def test_an_arm_that_rises_through_the_t_pose_has_no_jump(miss):
    angles = None
    for roll in np.linspace(0, 2.8, 60):
        rotation = Rotation.from_euler("ZX", [miss, roll]).as_matrix()
        before, angles = angles, shoulder_angles(rotation, angles)
        assert before is None or np.abs(angles - before).max() < 0.3
        assert Rotation.from_matrix(Rotation.from_euler("YXZ", angles).as_matrix() @ rotation.T).magnitude() < 0.15


def test_a_correction_becomes_a_move_at_a_bounded_speed_even_after_a_gap():
    follower, rng = ArmFollower(), np.random.default_rng(1)
    corrected = np.zeros(N_STATE)
    moves = [follower.follow(person_at(0.0, random_state(rng))),
             *(follower.follow(person_at(5 + frame / 30, corrected)) for frame in range(60))]
    steps = np.abs(np.diff([arms.angles for arms in moves], axis=0)).max(1)
    assert steps[0] <= 0.1 * SPEED + 1e-9 and steps[1:].max() <= SPEED / 30 + 1e-9 and np.allclose(moves[-1].angles, 0)


def test_the_choice_of_whom_to_follow():
    def pair(first, second):
        return [replace(person_at(0.0, np.zeros(N_STATE)), id=number, distance=distance)
                for number, distance in ((4, first), (2, second))]

    nearest = Choice("Nearest")
    assert [nearest.among(pair(*distances)).id for distances in ((3, 2), (1.9, 2), (1.5, 2))] == [2, 2, 4]
    assert [Choice(rule).among(pair(3, 2)).id for rule in ("longest", 2, "person2")] == [4, 2, 2]
    assert Choice(7).among(pair(3, 2)) is None
    with pytest.raises(InputError, match="nearest"):
        Choice("tallest")
