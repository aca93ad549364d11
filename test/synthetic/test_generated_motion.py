import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kde_tracker.body import skeleton
from kde_tracker.motion.clips import ANGLE, BONE, angles_of, clip_frames, joint_angles, mirror, resample, soles
from kde_tracker.motion.snippets import root_twist, unbroken
from kde_tracker.synthetic.motion import ACTIVITIES, random_motion


@pytest.mark.parametrize("activity", ACTIVITIES)
def test_motion_is_smooth_within_limits_and_on_the_floor(activity):
    motion = random_motion(np.random.default_rng(3), 4, 60, activity)
    sole = soles(clip_frames(motion))
    assert len(motion) == 240 and len(unbroken(motion)) == 1
    assert np.allclose(motion.angles, motion.angles.clip(skeleton.LOWER_LIMITS, skeleton.UPPER_LIMITS))
    assert sole[..., 2].min() > -0.025
    if activity in ("cartwheel", "push_ups", "crawling", "kneeling", "sitting_low", "lying"):
        lowest = clip_frames(motion).origins[..., 2].min(axis=1)
        assert lowest.min() > 0.03 and lowest.max() < 0.25
    else:
        assert sole[..., 2].min() < 0.005
        slip = 60 * np.linalg.norm(np.gradient(sole[..., :2], axis=0), axis=-1)[sole[..., 2] < 0.004]
        assert np.median(slip) < 0.1


@pytest.mark.parametrize(("activity", "slowest", "fastest"), [("walking", 0.6, 2), ("running", 1.5, 5.5)])
def test_gaits_go_forward_with_arms_against_legs(activity, slowest, fastest):
    for seed in range(4):
        motion = random_motion(np.random.default_rng(seed), 3, 30, activity)
        forward = (np.diff(motion.positions, axis=0) * motion.rotations[1:, :, 0]).sum(axis=1).mean() * 30
        hip, arm = motion.angles[:, [ANGLE["left_hip_flexion"], ANGLE["left_shoulder_elevation"]]].T
        assert slowest < forward < fastest and np.corrcoef(hip, arm)[0, 1] < -0.5


def test_angles_are_recovered_from_rotations():
    motion = random_motion(np.random.default_rng(0), 3, 10, "gesturing")
    rotations = clip_frames(motion).rotations
    for bone in skeleton.BONES[1:]:
        relative = rotations[:, BONE[bone.parent]].transpose(0, 2, 1) @ rotations[:, BONE[bone.name]]
        assert np.allclose(joint_angles(bone.name, relative), motion.angles[:, angles_of(bone.name)])


def test_mirroring_reflects_every_joint_and_resampling_keeps_the_poses():
    motion = random_motion(np.random.default_rng(0), 2, 60, "circling")
    assert np.allclose(clip_frames(mirror(motion)).origins[:, skeleton.MIRROR_BONES] * [1, -1, 1],
                       clip_frames(motion).origins)
    assert np.allclose(resample(motion, 20).angles, motion.angles[::3])


def test_root_twist_is_the_rotation_vector_and_the_slide_halfway():
    start, turn, twist = Rotation.from_rotvec([0.3, -1, 2]), np.array([0.2, 0.5, -0.4]), np.empty(6)
    slide = (start * Rotation.from_rotvec(turn / 2)).apply([1, 2, 3])
    root_twist(np.ones(3), start.as_matrix(), 1 + slide, (start * Rotation.from_rotvec(turn)).as_matrix(), twist)
    assert np.allclose(twist, [1, 2, 3, *turn])
