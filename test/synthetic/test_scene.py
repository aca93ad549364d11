import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest

from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Proportions, standing
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.errors import InputError
from kde_tracker.io.calibration import read_calibration
from kde_tracker.io.sources import open_source
from kde_tracker.synthetic.costume import Look
from kde_tracker.synthetic.mesh import Lighting, Subdivision
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.synthetic.people import dress, steered
from kde_tracker.synthetic.room import furniture
from kde_tracker.synthetic.scene import make_scene, write_case
from kde_tracker.synthetic.view import Sensor

SIZE = (200, 150)


@pytest.fixture(scope="module")
def scene():
    return make_scene(["walking"], seconds=0.3, size=SIZE, cameras=2, seed=3)


def test_true_joints_lie_on_the_mask(scene):
    shot = scene.shot(4)
    for name, camera in scene.cameras.items():
        columns, rows = np.rint(camera.project(shot.joints[0])).astype(int).T
        assert cv2.dilate(shot.masks[name], np.ones((3, 3)))[rows, columns].all()
        assert 0.01 < (shot.masks[name] > 0).mean() < 0.2


def test_image_differs_from_the_background_only_by_the_person_and_a_shadow(scene):
    shot, background = scene.shot(0), scene.backgrounds()["cam01"]
    change = shot.images["cam01"].astype(int) - background
    apart = cv2.dilate(shot.masks["cam01"], np.ones((5, 5))) == 0
    assert np.abs(change[shot.masks["cam01"] > 0]).mean() > 25
    assert change[apart].max() < 20
    assert 0.001 < (change[apart].max(1) < -15).mean() < 0.1


def test_a_seed_fixes_the_scene(scene):
    same, other = (make_scene(["walking"], seconds=0.3, size=SIZE, cameras=2, seed=seed) for seed in (3, 4))
    assert np.array_equal(same.shot(2).images["cam02"], scene.shot(2).images["cam02"])
    assert not np.array_equal(other.shot(2).images["cam02"], scene.shot(2).images["cam02"])


def test_a_visitor_enters_leaves_and_returns():
    scene = make_scene([], visitor=True, seconds=16, fps=5, size=(96, 72), cameras=4)
    present = np.array([0 in shot.joints for shot in scene])
    assert list(np.diff(present.astype(int))[np.diff(present)][:3]) == [1, -1, 1]
    assert not any(mask.any() for mask in scene.shot(0).masks.values())


def test_furniture_hides_a_person(scene):
    place = scene.shot(0).joints[0][0, :2] * 0.7 + scene.cameras["cam01"].centre[:2] * 0.3
    room = replace(scene.room, furniture=(furniture("cabinet", tuple(place), 0.6, (90, 90, 90), Lighting()),))
    hidden, whole = replace(scene, room=room).shot(0).masks["cam01"], scene.shot(0).masks["cam01"]
    assert 0.2 < hidden.sum() / whole.sum() < 0.9
    assert (hidden <= whole).all()


def test_sensors_light_and_shutter_change_the_images_but_not_the_truth(scene):
    plain = scene.shot(4)
    changed = replace(scene, sensors={"cam01": Sensor(grey=True)}, brightness=lambda _: 0.5).shot(4)
    assert np.ptp(changed.images["cam01"], axis=2).max() == 0
    assert changed.images["cam02"].mean() == pytest.approx(plain.images["cam02"].mean() / 2, rel=0.02)
    blurred = replace(scene, shutter=0.1).shot(4)
    assert cv2.absdiff(blurred.images["cam01"], plain.images["cam01"]).max() > 30
    assert np.array_equal(blurred.joints[0], plain.joints[0])


def test_a_written_case_reads_back(scene, tmp_path):
    write_case(tmp_path / "case", scene, masks=True)
    shot = scene.shot(5)
    camera = read_calibration(tmp_path / "case/calibration.toml")["cam02"]
    with (tmp_path / "case/truth.csv").open() as file:
        rows = list(csv.DictReader(file))
    joints = np.array([[float(rows[5][f"{name}_{axis}"]) for axis in "xyz"] for name in JOINT_NAMES])
    assert np.allclose(camera.project(joints), scene.cameras["cam02"].project(shot.joints[0]), atol=0.02)
    for kind, expected in (("videos", shot.images["cam02"]), ("masks", shot.masks["cam02"][..., None])):
        images = [image for _, image in open_source(str(tmp_path / "case" / kind / "cam02.mp4"))]
        assert len(images) == len(rows) == len(scene)
        assert np.abs(images[5].astype(int) - expected).mean() < 6
    assert cv2.imread(str(tmp_path / "case/backgrounds/cam02.jpg")).shape == (150, 200, 3)


def test_impossible_scenes_are_refused():
    with pytest.raises(InputError, match="1 to 8 cameras"):
        make_scene(cameras=0)


def test_subdivision_keeps_the_area():
    def area(vertices, faces):
        a, b, c = vertices[faces.T]
        return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum()

    vertices, faces = Body().vertices(standing()), surface_model().faces
    finer = Subdivision(faces, len(vertices), 2)
    assert len(finer.faces) == 16 * len(faces)
    assert area(finer(vertices), finer.faces) == pytest.approx(area(vertices, faces))


@pytest.mark.parametrize(("joint", "channel"), [("chest", 2), ("pelvis", 0), ("left_knee", 1), ("right_wrist", 1)])
def test_clothes_lie_where_the_look_says(joint, channel):
    look = Look(skin=(0, 200, 0), shirt=(0, 0, 200), trousers=(200, 0, 0), legs=0.5)
    mesh = dress(Body(), look).on(Body().vertices(standing()), Lighting())
    centre = joint_centres(standing(), Proportions())[JOINT_NAMES.index(joint)]
    nearest = np.linalg.norm(mesh.vertices - centre, axis=1).argsort()[:20]
    assert mesh.colours[nearest].mean(0).argmax() == channel


def test_a_steered_walk_follows_its_path_and_faces_along_it():
    turn = np.linspace(0, np.pi, 60)
    walk = steered(random_motion(np.random.default_rng(0), 12, 20, "walking"),
                   2 * np.column_stack([np.cos(turn), np.sin(turn)]))
    assert np.allclose(np.linalg.norm(walk.positions[:, :2], axis=1), 2, atol=0.01)
    steps = np.diff(walk.positions, axis=0)[:, :2]
    assert ((steps * walk.rotations[1:, :2, 0]).sum(1) > 0.9 * np.linalg.norm(steps, axis=1)).all()
