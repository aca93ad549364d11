import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kde_tracker.body import posture, skeleton
from kde_tracker.body.inverse import pose_through
from kde_tracker.body.kinematics import bone_frames, joint_centres, pose_of, state_of
from kde_tracker.body.pose import Pose, Proportions, standing
from kde_tracker.body.posture import add_posture
from kde_tracker.body.pulls import add_pulls, step_between, stepped
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.errors import InputError
from kde_tracker.synthetic.motion import random_motion

N = skeleton.N_STATE
SEEDS = range(4)


def random_pose(rng):
    return Pose(rng.normal(size=3), Rotation.from_rotvec(rng.normal(size=3)).as_matrix(),
                rng.uniform(skeleton.LOWER_LIMITS, skeleton.UPPER_LIMITS))


def plain_frames(pose, offsets):
    rotations, origins = [Rotation.from_matrix(pose.rotation)], [pose.position]
    for bone, parent in list(enumerate(skeleton.PARENTS))[1:]:
        origins.append(origins[parent] + rotations[parent].apply(offsets[bone]))
        rotation = rotations[parent]
        for angle in range(*skeleton.FIRST_ANGLE[bone:bone + 2]):
            rotation = rotation * Rotation.from_rotvec(skeleton.AXES[angle] * pose.angles[angle])
        rotations.append(rotation)
    return np.array([rotation.as_matrix() for rotation in rotations]), np.array(origins)


@pytest.mark.parametrize("seed", SEEDS)
def test_bones_and_skin_follow_the_plain_formula(seed):
    rng = np.random.default_rng(seed)
    pose, body = random_pose(rng), Body.random(rng)
    rotations, origins = plain_frames(pose, body.proportions.bone_offsets)
    frames = bone_frames(pose, body.proportions.bone_offsets)
    assert np.allclose(frames.rotations, rotations) and np.allclose(frames.origins, origins)
    bones, weights, local = body.skin
    carried = np.einsum("vkij,vkj->vki", rotations[bones], local) + origins[bones]
    assert np.allclose(body.vertices(pose), (weights[..., None] * carried).sum(1))


@pytest.mark.parametrize("seed", SEEDS)
def test_pulls_have_the_derivatives_of_finite_differences(seed):
    rng = np.random.default_rng(seed)
    pose, body, model = random_pose(rng), Body.random(rng), surface_model()
    vertices, directions = rng.integers(len(model.bones), size=200), rng.normal(size=(200, 3))
    distances, weights = rng.normal(size=200), rng.uniform(size=200)

    def reach(step):
        changed = Body(body.height + step[N], body.coefficients + step[N + 1:])
        return (changed.vertices(stepped(pose, step))[vertices] * directions).sum(1)

    sizes = np.r_[np.full(N, 1e-5), np.full(model.n_shape, 0.1)]  # the shape is linear, and in single precision
    jacobian = np.column_stack([(reach(step) - reach(-step)) / (2 * step.sum()) for step in np.diag(sizes)])
    hessian, gradient = np.zeros((len(sizes),) * 2), np.zeros(len(sizes))
    add_pulls(hessian, gradient, np.column_stack([vertices, directions, distances, weights]),
              bone_frames(pose, body.proportions.bone_offsets), body.skin, model.basis)
    assert np.allclose(gradient, jacobian.T @ (weights * distances), atol=1e-4)
    assert np.allclose(hessian, jacobian.T @ (weights[:, None] * jacobian), atol=1e-3)


def posture_cost(angles):
    behind = np.minimum(angles[posture.SHOULDERS] + angles[posture.SHOULDERS + 1], 0)
    away = angles - posture.REST_ANGLES
    return (away @ posture.REST_PRECISION @ away + posture.BACKWARD_PRECISION * behind @ behind) / 2


def test_the_posture_term_has_the_gradient_of_its_cost():
    angles, hessian, gradient = random_pose(np.random.default_rng(0)).angles, np.zeros((N, N)), np.zeros(N)
    add_posture(hessian, gradient, angles, 1.0)
    slopes = [(posture_cost(angles + step) - posture_cost(angles - step)) / 2e-5 for step in 1e-5 * np.eye(len(angles))]
    assert np.allclose(gradient[6:], np.negative(slopes), atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_steps_and_states_invert(seed):
    rng = np.random.default_rng(seed)
    pose, step = random_pose(rng), rng.normal(0, 0.5, N)
    assert np.allclose(step_between(pose, stepped(pose, step)), step)
    assert np.allclose(pose_of(state_of(pose)).rotation, pose.rotation)


def test_mirrored_angles_give_the_mirror_image():
    angles = random_pose(np.random.default_rng(0)).angles
    joints, mirrored = (joint_centres(standing()._replace(angles=values), Proportions())
                        for values in (angles, skeleton.MIRROR_SIGNS * angles[skeleton.MIRROR_ANGLES]))
    assert np.allclose(mirrored, joints[skeleton.MIRROR_JOINTS] * (1, -1, 1))


@pytest.mark.parametrize("axis", "xyz")
def test_the_roots_angles_neither_wrap_nor_flip_in_two_full_turns(axis):
    states = [None]
    for degrees in range(0, 721, 7):
        rotation = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
        states.append(state_of(standing()._replace(rotation=rotation), states[-1]))
    assert np.degrees(np.abs(np.diff(states[1:], axis=0)).max()) == pytest.approx(7)


@pytest.mark.parametrize("activity", ["walking", "squatting", "jumping_jacks", "reaching"])
def test_a_pose_is_found_from_its_joint_centres(activity):
    motion, body = random_motion(np.random.default_rng(1), 3, 3, activity), Body()
    for frame in range(len(motion)):
        points = joint_centres(motion.pose(frame), body.proportions)
        found = joint_centres(pose_through(points, body, 0.01), body.proportions)
        assert np.linalg.norm(found - points, axis=1).mean() < 0.015


@pytest.mark.parametrize("height", [1.2, 1.7, 2.1])
def test_a_body_is_as_tall_as_it_says(height):
    assert np.ptp(Body(height).vertices(standing())[:, 2]) == pytest.approx(height, abs=0.02)


def test_a_saved_body_comes_back_whole_and_other_files_are_refused(tmp_path):
    body = Body.random(np.random.default_rng(0))
    body.save(tmp_path / "body.npz")
    assert np.array_equal(Body.load(tmp_path / "body.npz").shape, body.shape)
    Body(17.0).save(tmp_path / "giant.npz")
    (tmp_path / "text.npz").write_text("height: 1.7")
    for name, cause in (("giant", "possible body"), ("text", "not a readable body"), ("absent", "no body file")):
        with pytest.raises(InputError, match=cause):
            Body.load(tmp_path / f"{name}.npz")
