import numpy as np
import pytest

from kde_tracker.body.kinematics import joint_centres, state_of
from kde_tracker.body.pose import Proportions, standing
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS
from kde_tracker.geometry.camera import Camera
from kde_tracker.render.overlay import LEFT, RIGHT, Mosaic, draw_people
from kde_tracker.tracking.person import Person

SIZE = (1280, 960)
LEFT_KNEE, RIGHT_KNEE = JOINT_NAMES.index("left_knee"), JOINT_NAMES.index("right_knee")


def person(seen=True, shift=0.0):
    state, joints = state_of(standing()), joint_centres(standing(), Proportions())
    pixels = Camera.uncalibrated("a", SIZE).project(joints - [2.5, 0, 0.9]) + shift
    return Person(0, 0, state, 0 * state, 0 * state, joints, np.full(N_JOINTS, seen), Proportions(), True, True,
                  {"a": pixels, "b": pixels})


def black():
    return np.zeros((SIZE[1], SIZE[0], 3), np.uint8)


def at(image, pixel):
    return tuple(image[round(pixel[1]), round(pixel[0])])


def test_sides_have_their_colours_and_inferred_joints_are_fainter():
    image, pixels = draw_people(black(), "a", [person()]), person().image_joints["a"]
    assert (at(image, pixels[LEFT_KNEE]), at(image, pixels[RIGHT_KNEE])) == (LEFT, RIGHT)
    assert 0 < draw_people(black(), "a", [person(seen=False)]).sum() < 0.6 * image.sum()


@pytest.mark.parametrize(("camera", "shift"), [("other", 0), ("a", np.nan), ("a", 1e12)])
def test_a_person_out_of_view_draws_nothing(camera, shift):
    assert not draw_people(black(), camera, [person(shift=shift)]).any()


def test_a_mosaic_scales_each_view_into_its_tile_and_keeps_an_absent_one():
    mosaic, image = Mosaic({"a": SIZE, "b": SIZE}, pixels=2 * 640 * 480), black()
    mosaic.draw({"a": black() + 99}, [])
    picture = mosaic.draw({"b": image}, [person()])
    assert picture.shape == (480, 1280, 3) and (picture[40:, :640] == 99).all() and not image.any()
    assert at(picture, person().image_joints["b"][LEFT_KNEE] / 2 + [640, 0]) == pytest.approx(LEFT, abs=40)
