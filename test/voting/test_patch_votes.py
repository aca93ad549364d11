import math

import cv2
import numpy as np
import pytest

from kde_tracker.errors import InputError
from kde_tracker.voting.boosting import boost, gated, hold_trials
from kde_tracker.voting.database import PatchDatabase
from kde_tracker.voting.descriptors import DESCRIPTORS, _histograms, edges, silhouette
from kde_tracker.voting.index import nearest
from kde_tracker.voting.mappings import PoseMapping
from kde_tracker.voting.patches import Patches, Pyramid, interest_points
from kde_tracker.voting.projection import learn_projection


def one(x, y, size, angle=0.0):
    return Patches(np.array([[x, y]], float), np.array([size], float), angle)


@pytest.fixture(scope="module")
def texture():
    return cv2.resize(np.random.default_rng(0).integers(60, 190, (12, 12), np.uint8), (96, 96),
                      interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize("size", [8, 23, 64])
def test_crops_of_a_ramp_lie_where_the_patch_does(size):
    ramp = np.add.outer(np.zeros(200), np.arange(250)).astype(np.uint8)
    along = 120.3 + (np.arange(8) - 3.5) * size / 8
    assert Pyramid(ramp).crops(one(120.3, 100, size), 8)[0, 3] == pytest.approx(along, abs=1)
    assert Pyramid(ramp).crops(one(120.3, 100, size, -math.pi / 2), 8)[0, :, 3] == pytest.approx(along, abs=1)


def test_interest_points_of_every_size_lie_on_corners():
    image = np.zeros((200, 200), np.uint8)
    image[50:150, 50:150] = 255
    patches = interest_points(Pyramid(image), [30.0, 60.0], 4)
    assert sorted(patches.sizes) == [30] * 4 + [60] * 4
    assert np.abs(patches.centres - 99.5) == pytest.approx(50, abs=3)


@pytest.mark.parametrize("period, window", [(math.tau, 0.5), (math.pi, math.inf)])
def test_histograms_are_the_plain_trilinear_sums(texture, period, window):
    crop = texture[31:49, 31:49].astype(float)
    dx, dy = crop[1:-1, 2:] - crop[1:-1, :-2], crop[2:, 1:-1] - crop[:-2, 1:-1]
    place = (np.arange(16) + 0.5) / 4 - 0.5
    fading = np.exp(-((place - 1.5) / window / 4) ** 2 / 2)
    cells = np.maximum(1 - abs(place[:, None] - np.arange(4)), 0) * fading[:, None]
    bins = np.maximum(1 - abs((np.arctan2(dy, dx)[..., None] * 8 / period - np.arange(8) + 4) % 8 - 4), 0)
    plain = np.einsum("yx,yr,xc,yxb->rcb", np.hypot(dx, dy), cells, cells, bins).ravel()
    fast = _histograms(Pyramid(texture), one(39.5, 39.5, 16), period, window)[0]
    assert fast == pytest.approx(plain, abs=0.02 * plain.max())


@pytest.mark.parametrize("name", ["sift", "edges", "intensity"])
def test_descriptors_ignore_light_and_scale_but_not_rotation(texture, name):
    def gap(image, patch):
        describe = DESCRIPTORS[name]
        return np.linalg.norm(describe(Pyramid(image), patch) - describe(Pyramid(texture), one(48, 48, 32)))

    turned = gap(texture, one(48, 48, 32, 1.0))
    assert gap(cv2.convertScaleAbs(texture, None, 1.3, -20), one(48, 48, 32)) < 0.2 * turned
    assert gap(cv2.resize(texture, None, fx=2, fy=2), one(96.5, 96.5, 64)) < 0.2 * turned


def test_edges_ignore_which_side_is_bright(texture):
    patch = one(40, 40, 16)
    assert edges(Pyramid(255 - texture), patch) == pytest.approx(edges(Pyramid(texture), patch), abs=0.01)


def test_a_silhouette_is_empty_beyond_the_image():
    assert silhouette(Pyramid(np.full((40, 40), 255, np.uint8)), one(-0.5, 20, 12)).mean() == pytest.approx(0.5)


def vote(mapping, pose, query):
    kernels = mapping.kernels(np.array([pose], np.float32), np.array([0]), one(10, 20, 8), query, np.ones(1))
    return kernels.centres[..., 0], kernels.precisions[:, 0] ** -0.5


def test_image_points_follow_the_patch_and_far_ones_are_less_sure():
    points, deviations = vote(PoseMapping("image", 0.1, 0.2), [[10, 20, 1], [13, 24, -2]], one(50, 60, 16, math.pi / 2))
    assert points == pytest.approx(np.array([[50, 60, 2], [42, 66, -4]]), abs=1e-4)
    assert deviations == pytest.approx([1.6, math.hypot(1.6, 0.2 * 10)])


def test_points_in_space_move_by_the_pixel_size_and_keep_their_shape():
    points, _ = vote(PoseMapping("space", pixel_size=0.01), [[0.1, 0.2, 3], [1, 1, 4]], one(60, 10, 16))
    assert points == pytest.approx(np.array([[0.6, 0.1, 3], [1.5, 0.9, 4]]), abs=1e-5)


def test_the_identity_ignores_the_patch():
    angles, deviations = vote(PoseMapping("identity", 5.0), [[30], [-15]], one(60, 10, 16))
    assert angles.ravel().tolist() == [30, -15] and deviations == pytest.approx([5, 5])


def test_a_projection_prefers_what_matching_pairs_share():
    rng = np.random.default_rng(0)
    descriptors = rng.normal(size=(500, 2)) * [5, 1]
    plain, learned = (np.abs(learn_projection(descriptors, 1, differences, shrinkage=0).matrix[:, 0])
                      for differences in (None, rng.normal(size=(500, 2)) * [5, 0.1]))
    assert plain[0] > 10 * plain[1] and learned[1] > 10 * learned[0]


@pytest.fixture(scope="module")
def database():
    """Descriptors that tell an angle, except that every second patch has a false one."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 3, 4000)
    descriptors = np.cos(angles[:, None] * rng.normal(0, 2, 40) + rng.uniform(0, 6, 40))
    descriptors += rng.normal(0, 0.1, (4000, 40))
    angles[1::2] = rng.uniform(0, 3, 2000)
    return PatchDatabase.build(descriptors, Patches(np.zeros((4000, 2)), np.ones(4000)), np.arange(4000),
                               angles.reshape(-1, 1, 1), PoseMapping("identity", 0.1))


def test_approximate_neighbours_are_nearly_all_the_exact_ones(database):
    queries = database.codes[:200]
    squares, rows = database.search(queries, 5)
    assert squares == pytest.approx(np.square(database.codes[rows] - queries[:, None].astype(float)).sum(axis=2))
    assert (squares <= nearest(database.codes, queries, 5)[0][:, -1:] + 1).mean() > 0.95


def test_no_patch_votes_in_its_own_trial(database):
    rows = hold_trials(database, np.arange(4000) // 2, np.arange(100), 20).rows
    assert (rows >= 0).mean() > 0.8 and not (rows // 2 == np.arange(100)[:, None] // 2).any()


def test_boosting_prefers_the_truthful_patches_and_gates_its_experts(database):
    boosted = boost(database, 0.1)
    assert 360 < len(boosted.codes) <= 400
    assert np.isin(boosted.poses[boosted.examples], database.poses[::2]).mean() > 0.62  # chance: 0.5 +- 0.03
    assert boosted.gates.mean() == pytest.approx(1) and len(np.unique(boosted.gates)) > 10


def test_gates_turn_down_false_patches(database):
    gates = gated(database, np.empty((0, 40))).gates
    assert gates[::2].mean() > 5 * gates[1::2].mean()


@pytest.mark.parametrize("name, damage", [("examples", lambda rows: rows + 1), ("cells", lambda cells: cells + 1000),
                                          ("centres", np.transpose), ("kernel", np.sum), ("poses", np.ravel)])
def test_arrays_that_do_not_fit_together_are_refused(database, name, damage):
    arrays = {key: np.asarray(value) for key, value in database.arrays().items()}
    assert (PatchDatabase.from_arrays(arrays).codes == database.codes).all()
    with pytest.raises(InputError, match="damaged"):
        PatchDatabase.from_arrays(arrays | {name: damage(arrays[name])})
