from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.board_scene import random_rig
from kde_tracker.geometry.rig import in_world, nudged, sees, triangulate, upright_rotation, view_overlap

POINTS = np.random.default_rng(0).uniform((-0.7, -0.7, 0.2), (0.7, 0.7, 1.5), (30, 3))


def rig(count=4, seed=0):
    return random_rig(np.random.default_rng(seed), (10, 100, 200, 280)[:count], (640, 480))


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("axes", Rotation.create_group("O").as_matrix().round())
def test_a_world_with_any_axis_up_is_turned_upright_exactly(count, axes):
    upright = upright_rotation([in_world(camera, axes) for camera in rig(count)])
    np.testing.assert_allclose((upright @ axes)[2], (0, 0, 1), atol=1e-12)
    assert np.array_equal(upright, np.eye(3)) == (axes[2, 2] == 1)


@pytest.mark.parametrize("seed", range(5))
def test_up_is_estimated_when_the_world_is_a_camera(seed):
    cameras = rig(seed=seed)
    upright = upright_rotation([in_world(camera, cameras[0].rotation, cameras[0].centre) for camera in cameras])
    assert (upright @ cameras[0].rotation)[2, 2] > np.cos(np.radians(4))


def test_cameras_on_their_side_or_without_poses_leave_z_up():
    on_side = [nudged(camera, np.array([0, 0, np.pi / 2, 0, 0, 0])) for camera in rig()]
    assert np.array_equal(upright_rotation(on_side), np.eye(3))
    assert np.array_equal(upright_rotation([replace(on_side[0], placed=False)]), np.eye(3))


def test_a_new_world_gives_the_same_pixels():
    camera, turn, origin = rig()[0], Rotation.from_rotvec([0.3, 1, -2]).as_matrix(), np.array([1.0, 2, 3])
    np.testing.assert_allclose(in_world(camera, turn, origin, 2).project(2 * (POINTS - origin) @ turn.T),
                               camera.project(POINTS))


def test_triangulation_needs_two_views():
    cameras = rig()
    pixels = np.stack([camera.project(POINTS) for camera in cameras], axis=1)
    pixels[0, 1:] = pixels[1, 2:] = np.nan
    points, misses = triangulate(cameras, pixels)
    assert np.isnan(points[0]).all()
    np.testing.assert_allclose(points[1:], POINTS[1:], atol=1e-4)
    assert np.nanmax(misses) < 1e-4


def test_views_overlap_in_the_middle_and_not_behind():
    cameras = rig()
    spots, seen = view_overlap(cameras)
    assert seen[:, np.linalg.norm(spots, axis=1).argmin()].all()
    assert np.linalg.norm(spots[seen.all(axis=0)], axis=1).max() < 2
    assert not sees(cameras[0], 2 * cameras[0].centre - POINTS).any()
