import cv2
import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from hypothesis import given
from hypothesis import strategies as st

from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.pose import Proportions, standing
from kde_tracker.body.skeleton import MIRROR_JOINTS, N_JOINTS, STICKS
from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.synthetic.scene import make_scene
from kde_tracker.voting import learned_readout as layout
from kde_tracker.voting.learned import PersonFinder
from kde_tracker.voting.learned_features import DEFAULT_WEIGHTS, PATCH, WEIGHTS_FILE
from kde_tracker.voting.learned_outline import sharpen
from kde_tracker.voting.learned_poses import LIMBS, WAY_UNIT, Ballots, rival_figures
from kde_tracker.voting.learned_readout import CELLS, Perceptron, Reading
from kde_tracker.voting.learned_window import Window
from kde_tracker.voting.patches import Patches
from training.perceptron import HUBER, gradients


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@given(st.tuples(st.integers(1, 4000), st.integers(1, 4000)), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_a_window_lies_in_the_image_and_holds_the_box(size, shares):
    box = (np.sort(np.reshape(shares, (2, 2)), axis=0) * size).ravel()
    window = Window.around(box, size)
    assert 0 <= window.left < window.right <= size[0]
    assert 0 <= window.top < window.bottom <= size[1]
    assert 1 <= window.rows * window.columns <= 26**2
    slack = 1 + 0.03 * (box[2:] - box[:2]).max()
    assert (np.subtract(window[:2], box[:2]) <= slack).all()
    assert (np.subtract(box[2:], window[2:4]) <= slack).all()


def test_patches_are_where_the_cut_shows_them():
    window = Window.around(np.array([100.0, 50, 300, 650]), (900, 700))
    coordinates = np.dstack(np.meshgrid(np.arange(900), np.arange(700))).astype(np.float32)
    means = window.cut(coordinates).reshape(window.rows, PATCH, window.columns, PATCH, 2).mean((1, 3))
    assert np.allclose(means.reshape(-1, 2), window.patches.centres, atol=0.1)


def test_overlapping_tiles_blend_back_into_their_outline():
    logits = np.random.default_rng(0).normal(size=(4 * CELLS, 3 * CELLS)).astype(np.float32)
    tiles = np.lib.stride_tricks.sliding_window_view(np.pad(logits, CELLS // 2), (2 * CELLS,) * 2)[::CELLS, ::CELLS]
    outputs = np.zeros((4, 3, layout.N_OUTPUTS), np.float32)
    outputs[..., layout.OUTLINE] = tiles.reshape(4, 3, -1)
    inner = (slice(CELLS // 2, -CELLS // 2),) * 2
    assert np.allclose(Reading(outputs, outputs).logits[inner], logits[inner], atol=1e-5)


def test_colours_move_an_outline_onto_the_edge():
    truth = np.zeros((400, 200), bool)
    truth[40:360, 80:120] = True
    image = np.where(truth[..., None], (40, 60, 180), (150, 150, 140)).astype(np.uint8)
    rough = 12 * (cv2.GaussianBlur(np.roll(truth, 3, 1).astype(np.float32), (0, 0), 8) - 0.5)
    assert overlap(rough > 0, truth) < 0.87
    assert overlap(sharpen(rough[1::3, 1::3], image) > 0.5, truth) > 0.95


def test_legs_are_told_apart_when_their_patches_do_not_know_their_side():
    pose = standing()
    figure = joint_centres(pose, Proportions())[:, [0, 2, 1]] * (200, -200, 200)  # seen from the side
    figure[LIMBS[1, :, 1:], 0] += [(30, 60, 60), (-30, -60, -60)]
    outputs, centres = [], []
    for (start, end), along in ((stick, along) for stick in STICKS for along in np.linspace(0.1, 0.9, 6)):
        centre = (figure[start] + along * (figure[end] - figure[start])) * (1, 1, 0)
        kind, side = next(iter(np.argwhere(LIMBS[:, :, 1:] == end)), (-1, 0))[:2]
        muddled = (figure + figure[MIRROR_JOINTS]) / 2
        ways = (np.vstack([*figure[LIMBS[:, side]], muddled]) - centre) / (15 * WAY_UNIT)
        outputs.append([*np.where(np.arange(2) == kind, 9, -9), 0.3 - 0.6 * side, *ways.ravel()])
        centres.append(centre[:2])
    rivals = rival_figures(Ballots(np.array(outputs), Patches(np.array(centres), np.full(len(centres), 15.0)),
                                   np.ones(len(centres))))
    legs = LIMBS[1, :, 1:]
    assert np.abs(rivals[0][0][legs] - figure[legs]).max() < 6
    assert any(np.abs(rival[legs[::-1]] - figure[legs]).max() < 6 for rival, _ in rivals[1:])
    assert sum(weight for _, weight in rivals) == pytest.approx(1)


def test_training_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    network = Perceptron((rng.normal(size=(4, 5)), rng.normal(size=(6, 3))))
    inputs, targets, weights = rng.random((3, 7, 3))

    def loss():
        outputs = network(inputs)
        errors = np.abs(outputs - targets)
        terms = np.where(errors < HUBER, errors**2 / (2 * HUBER), errors - HUBER / 2)
        terms[:, 0] = np.logaddexp(0, outputs[:, 0]) - targets[:, 0] * outputs[:, 0]
        return (terms * weights).sum() / len(inputs)

    for layer, slope in zip(network.layers, gradients(network, inputs, targets, weights, 1), strict=True):
        for index in np.ndindex(layer.shape):
            before = loss()
            layer[index] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slope[index], abs=1e-4)


@pytest.fixture(scope="module")
def finder():
    if not isinstance(try_to_load_from_cache(DEFAULT_WEIGHTS, WEIGHTS_FILE), str):
        pytest.skip(f"{DEFAULT_WEIGHTS} has not been downloaded")
    return PersonFinder()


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
