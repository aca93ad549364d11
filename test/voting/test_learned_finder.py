import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import photographs
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Proportions, standing
from kde_tracker.body.skeleton import MIRROR_JOINTS, N_JOINTS
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.synthetic.scene import make_scene
from kde_tracker.synthetic.things import LOOK_ALIKES, mesh_of
from kde_tracker.synthetic.view import View
from kde_tracker.voting.learned.descriptor import PATCH
from kde_tracker.voting.learned.head import BEFORE, CELLS, Votes
from kde_tracker.voting.learned.outline import sharpen
from kde_tracker.voting.learned.rivals import CHEST, LEG, figures_in
from kde_tracker.voting.learned.window import Window

FRONT = joint_centres(standing(), Proportions())[:, 1:] * (1, -1)  # metres across and down


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def turned(points, angle):
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@given(st.floats(-3.1, 3.1), st.floats(40, 400))
def test_a_window_holds_the_joints_and_stands_a_lying_person_upright(roll, scale):
    pixels = 1000 + scale * turned(FRONT, roll)
    window = Window.around(pixels, scale, (2000, 2000))
    places = turned(pixels - window.centre, -window.roll) / window.step
    assert (np.abs(places) < np.array([window.columns, window.rows]) / 2).all()
    assert window.roll == pytest.approx(roll * (abs(roll) > np.radians(50)), abs=0.02) or abs(abs(roll) - 0.87) < 0.02


@pytest.mark.parametrize("roll", [0, 2])
def test_patches_are_where_the_cut_shows_them(roll):
    window = Window(np.array([450.0, 350]), 25.0, roll, 20, 10)
    coordinates = np.dstack(np.meshgrid(np.arange(900), np.arange(700))).astype(np.float32)
    means = window.cut(coordinates).reshape(window.rows, PATCH, window.columns, PATCH, 2).mean((1, 3))
    assert np.allclose(means.reshape(-1, 2), window.pixels_at(window.places), atol=0.1)


def test_colours_move_an_outline_onto_the_edge():
    truth = np.zeros((400, 200), bool)
    truth[40:360, 80:120] = True
    image = np.where(truth[..., None], (40, 60, 180), (150, 150, 140)).astype(np.uint8)
    rough = 12 * (cv2.GaussianBlur(np.roll(truth, 3, 1).astype(np.float32), (0, 0), 8) - 0.5)
    assert overlap(rough > 0, truth) < 0.87
    assert overlap(sharpen(rough[1::3, 1::3], image) > 0.5, truth) > 0.95


@pytest.mark.parametrize("wrong_shares", [(0.4, 0.4, 0.4), (0.4, 0.6, 0.4), (0.1, 0.1, 0.9)])
def test_each_leg_stays_in_one_piece_when_its_patches_do_not_know_their_side(wrong_shares):
    figure, window = 10 * FRONT * (0, 1), Window(np.zeros(2), 1.0, 0.0, 10, 10)  # seen from the side, in mid-stride
    figure[LEG, 0], figure[MIRROR_JOINTS[LEG], 0] = (2, 4, 5), (-2, -4, -3)
    meant = np.tile(np.arange(N_JOINTS), (100, 1))  # the joint that each patch takes for each
    for joint, share in zip(LEG, wrong_shares, strict=True):
        meant[:round(100 * share), [joint, MIRROR_JOINTS[joint]]] = MIRROR_JOINTS[joint], joint
    each = np.ones((100, N_JOINTS))
    votes = Votes(np.full((100, CELLS**2), 5.0), np.full(100, 10.0), np.tile(figure[CHEST], (100, 1)), figure[meant],
                  figure[BEFORE[meant]], 0 * each, 0.02 * each, 0.05 * each, each, each)
    (found,) = figures_in(votes, window)
    rivals = found.hypotheses(Camera.uncalibrated("", (64, 64)), 0)
    assert min(np.abs(rival.pixels - figure).max() for rival in rivals[:2]) < 0.1
    assert sum(rival.weight for rival in rivals) == pytest.approx(1) and rivals[1].weight > 0.15


@pytest.fixture(scope="module")
def scene():
    return make_scene(["standing", "gesturing"], seconds=1, cameras=1, seed=2)


@pytest.mark.parametrize("grey", [False, True])
def test_two_people_are_found_with_outline_pose_and_facing(finder, scene, grey):
    shot, camera = scene.shot(20), scene.cameras["cam01"]
    image = cv2.cvtColor(shot.images["cam01"], cv2.COLOR_BGR2GRAY) if grey else shot.images["cam01"]
    sightings = finder.find(image, camera)
    assert len(sightings) == 2
    assert overlap((sightings[0].outline > 0.5) | (sightings[1].outline > 0.5), shot.masks["cam01"] > 0) > 0.85
    for joints in shot.joints.values():
        pixels = camera.project(joints)
        best = min((sighting.hypotheses[0] for sighting in sightings), key=lambda h: np.abs(h.pixels - pixels).sum())
        assert best.points.shape == (N_JOINTS, 3)
        error = np.linalg.norm(best.pixels - pixels, axis=1).mean()
        assert error < 0.06 * np.ptp(pixels[:, 1])
        assert error < np.linalg.norm(best.pixels[MIRROR_JOINTS] - pixels, axis=1).mean()


def test_the_deviations_cover_the_errors_and_joints_beyond_the_image_are_not_in_view(finder):
    scene = make_scene(["handling"], seconds=2, fps=3, cameras=1, size=(960, 720), seed=4)
    camera, misses = scene.cameras["cam01"], []
    for shot in scene:
        true = camera.project(shot.joints[0])
        height = int(true[0, 1])  # from the hips up
        (sighting,) = finder.find(shot.images["cam01"][:height], Camera.uncalibrated("", (960, height)))
        best = sighting.hypotheses[0]
        scale = camera.matrix[0, 0] / np.linalg.norm(shot.joints[0][CHEST] - camera.centre)
        assert best.in_view[LEG].max() < 0.5 < best.in_view[CHEST]
        misses += list(np.linalg.norm(best.pixels - true, axis=1) / scale / best.deviations[:, 0])
    assert np.mean(np.less(misses, 3)) > 0.8 and np.median(misses) > 0.4


def test_somebody_upside_down_is_found(finder, scene):
    shot, camera = scene.shot(20), scene.cameras["cam01"]
    found = [np.subtract(camera.size, 1) - sighting.hypotheses[0].pixels
             for sighting in finder.find(np.ascontiguousarray(shot.images["cam01"][::-1, ::-1]), camera)]
    true = [camera.project(joints) for joints in shot.joints.values()]
    assert min(np.linalg.norm(ours - theirs, axis=1).mean() for ours in found for theirs in true) < 12


@pytest.mark.parametrize("make", LOOK_ALIKES)
def test_machines_and_animals_are_nobody(finder, scene, make):
    view = View.of_room(scene.cameras["cam01"], scene.room)
    for seed in range(2):
        light = view.shoot([mesh_of(make(np.random.default_rng(seed)), scene.room.lighting, yaw=0.6)])[0]
        assert finder.find(cv2.convertScaleAbs(light), view.camera) == []


def test_real_photographs(finder, shared):
    assert photographs.score(shared / "data/lsp", finder, every=8)["first"] > 0.67  # these few give 0.71


def test_an_empty_room_holds_nobody(finder, scene):
    assert finder.find(scene.backgrounds()["cam01"], scene.cameras["cam01"]) == []


@pytest.mark.parametrize("size", [(1, 1), (900, 8)])
def test_images_of_odd_shapes_hold_nobody(finder, size):
    assert finder.find(np.zeros(size[::-1], np.uint8), Camera.uncalibrated("odd", size)) == []


def test_an_image_of_another_type_is_refused(finder):
    with pytest.raises(InputError, match="uint8"):
        finder.find(np.zeros((48, 64, 3), np.float32), Camera.uncalibrated("float", (64, 48)))


def test_a_real_person_is_found_and_a_real_room_is_empty(finder, shared):
    case = shared / "data/real/opencap_walk"
    image = cv2.VideoCapture(str(case / "videos/cam01.mp4")).read()[1]
    camera = Camera.uncalibrated("cam01", image.shape[1::-1])
    room = cv2.imread(str(case / "backgrounds/cam01.jpg"))
    (sighting,) = finder.find(image, camera)
    assert (cv2.absdiff(image, room).max(2)[sighting.outline > 0.5] > 15).mean() > 0.8
    assert finder.find(room, camera) == []


def test_votes_on_a_mirror_image_are_carried_back_to_the_other_side():
    window = Window(np.zeros(2), 1.0, 0.0, 2, 3)
    on_left = np.zeros((6, N_JOINTS))
    on_left[:, LEG] = 1
    places = window.places[:, None] + on_left[..., None] * (1, 0)
    votes = Votes(np.arange(6 * CELLS**2).reshape(6, -1), np.arange(6), window.places, places, places, *[on_left] * 5)
    back = votes.mirrored(window)
    assert np.array_equal(back.places - window.places[:, None], on_left[:, MIRROR_JOINTS, None] * (-1, 0))
    assert np.array_equal(back.chest, window.places) and back.outline[0, 0] == 2 * CELLS**2 + CELLS - 1
    assert all(map(np.array_equal, back.mirrored(window), votes))
