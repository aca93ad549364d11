from dataclasses import replace

import cv2
import numpy as np
import pytest

from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import LEVEL_ROTATION, Camera, project_points
from kde_tracker.geometry.raster import rasterise
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.voting.body import BodyVoter
from kde_tracker.voting.figures import bearing, figure_of, hypothesis_of, reflected


def camera_at(down_deg=15.0, roll_deg=0.0, distance=4.0):
    roll, down = (cv2.Rodrigues(np.radians(turn))[0] for turn in ([0, 0, roll_deg], [down_deg, 0, 0]))
    rotation = roll @ down @ LEVEL_ROTATION
    return replace(Camera.uncalibrated("a", (960, 720)), rotation=rotation, placed=True,
                   translation=[0, 0, distance] - rotation @ [0, 0, 0.9])


def walker(seed, x=0.0, y=0.0):
    rng = np.random.default_rng(seed)
    pose = random_motion(rng, 1, 10, "walking").pose(5)
    turn = cv2.Rodrigues(np.array([0, 0, rng.uniform(0, 6.3)]))[0]
    return pose._replace(position=np.array([x, y, pose.position[2]]), rotation=turn @ pose.rotation)


def foreground_of(poses, camera):
    depths = np.full((180, 240), np.inf, np.float32)
    for pose in poses:
        rasterise(project_points(camera.resized((240, 180)).packed, Body().vertices(pose)), surface_model().faces,
                  depths, np.zeros(depths.shape, np.int32))
    return np.isfinite(depths).astype(np.uint8) * 255


def best_error(hypotheses, pose, camera):
    """Metres, about the pelvis, among the hypotheses that lie on this person."""
    joints = joint_centres(pose, Body().proportions)
    seen = (joints - joints[0]) @ camera.rotation.T
    return min(np.linalg.norm(one.points - one.points[0] - seen, axis=1).mean() for one in hypotheses
               if np.linalg.norm(one.pixels[0] - camera.project(joints[:1])) < 30)


def test_a_figure_lifts_back_to_its_joints():
    camera, joints = camera_at(25, 10), joint_centres(walker(0, 0.5, 1.2), Body().proportions)
    lifted = hypothesis_of(figure_of(joints, camera), camera, 1.0)
    assert lifted.points == pytest.approx(joints @ camera.rotation.T + camera.translation, abs=0.06)


def test_the_bearing_is_the_cameras_roll_and_pitch():
    assert np.degrees(bearing(camera_at(25, 70), np.array([479.5, 359.5]))) == pytest.approx([70, 25], abs=0.1)


def test_a_reflected_figure_faces_the_other_way_and_stays_upright():
    camera, joints = camera_at(25, 40, distance=40), joint_centres(walker(1), Body().proportions)
    twin = reflected(figure_of(joints, camera), *bearing(camera, np.array([479.5, 359.5])))
    points = hypothesis_of(twin, camera, 1.0).points @ camera.rotation
    left, right = (JOINT_NAMES.index(name) for name in ("left_toe", "right_toe"))
    assert points[left] - points[0] == pytest.approx((joints[right] - joints[0]) * [-1, 1, 1], abs=0.04)


@pytest.mark.parametrize("down, roll, distance", [(0, 0, 3), (30, 0, 4), (15, 90, 4), (15, -25, 9)])
def test_a_rival_is_near_the_true_pose(down, roll, distance):
    camera, errors = camera_at(down, roll, distance), []
    for pose in map(walker, range(5)):
        hypotheses = BodyVoter.default().propose(foreground_of([pose], camera), camera)
        weights = [hypothesis.weight for hypothesis in hypotheses]
        assert weights == sorted(weights, reverse=True) and sum(weights) <= 1 + 1e-6
        assert hypotheses[0].points[0, 2] == pytest.approx(distance, rel=0.25)
        errors.append(best_error(hypotheses, pose, camera))
    assert np.mean(errors) < 0.11


def test_two_people_are_found_even_when_their_blobs_are_joined():
    camera, poses = camera_at(), [walker(1, 0, -0.6), walker(2, -0.5, 0.6)]
    foreground = foreground_of(poses, camera)
    foreground[85:88, 60:180] = 255
    hypotheses = BodyVoter.default().propose(foreground, camera)
    assert max(best_error(hypotheses, pose, camera) for pose in poses) < 0.2


@pytest.mark.parametrize("foreground", [np.zeros((180, 240), np.uint8), np.full((720, 960), 255, np.uint8),
                                        np.zeros((1, 1), np.uint8), np.full((3, 4), 255, np.uint8)])
def test_an_even_map_shows_nobody(foreground):
    assert BodyVoter.default().propose(foreground, camera_at()) == []


def test_a_colour_image_is_refused():
    with pytest.raises(InputError, match="uint8"):
        BodyVoter.default().propose(np.zeros((180, 240, 3), np.uint8), camera_at())
