import cv2
import numpy as np
import pytest

from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.raster import rasterise

MATRIX = np.array([[800.0, 0, 630], [0, 790, 350], [0, 0, 1]])
LENSES = [([-0.2, 0.05, 0.002, -0.001], False), ([0.1, -0.02, 0.001, 0.002, 0.01, 0.2, 0.01, 0.003], False),
          ([0.05, -0.01, 0.003, 0.001], True)]


@pytest.mark.parametrize(("distortion", "fisheye"), LENSES)
def test_projection_is_opencvs_and_rays_invert_it(distortion, fisheye):
    turn, shift, distortion = np.array([0.2, -0.1, 0.3]), np.array([0.1, 0.2, 4.0]), np.array(distortion)
    camera = Camera("a", (1280, 720), MATRIX, distortion, fisheye, cv2.Rodrigues(turn)[0], shift)
    points = np.random.default_rng(0).uniform(-1, 1, (50, 3))
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    assert np.allclose(camera.project(points), project(points[:, None], turn, shift, MATRIX, distortion)[0][:, 0])
    local = points @ camera.rotation.T + shift
    assert np.allclose(camera.rays(camera.project(points)), local / local[:, 2:], atol=1e-4)


def test_points_far_beside_the_view_do_not_fold_back_into_it():
    camera = Camera("a", (1280, 720), MATRIX, np.array([-0.2, 0, 0, 0]), rotation=np.eye(3))
    columns = camera.project(np.array([[x, 0, 1] for x in np.linspace(0, 6, 100)]))[:, 0]
    assert (np.diff(columns) > 0).all()


def test_a_camera_is_rescaled_to_the_same_shape_only():
    camera, point = Camera("a", (1280, 720), MATRIX), np.array([-3.0, 0.4, 0.2])
    assert np.allclose(camera.resized((640, 360)).project(point) + 0.5, (camera.project(point) + 0.5) / 2)
    with pytest.raises(CalibrationError, match=r"1280x720.*640x480"):
        camera.resized((640, 480))


def test_the_nearest_face_that_looks_at_the_camera_is_drawn():
    corners = np.array([[-0.5, -0.5], [-0.5, 8.25], [8.25, -0.5]])
    projected = np.vstack([np.column_stack([corners, np.full(3, depth)]) for depth in (3.0, 2.0, 1.0)])
    depths, faces = np.full((10, 10), np.inf), np.full((10, 10), -1)
    rasterise(projected, np.array([[0, 1, 2], [3, 4, 5], [8, 7, 6]]), depths, faces)
    inside = np.add.outer(range(10), range(10)) <= 7
    assert np.array_equal(faces, np.where(inside, 1, -1)) and np.allclose(depths[inside], 2)
