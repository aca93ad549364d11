import cv2
import numpy as np
import pytest

from kde_tracker.voting.index import nearest, nearest_cells
from kde_tracker.voting.interpolation import mixed_supports
from kde_tracker.voting.patches import Patches, Pyramid, SmoothPyramid
from kde_tracker.voting.screen import CodeGaussian, promising

NOISE = np.random.default_rng(0).integers(0, 256, (301, 333), np.uint8)


def patches_at(x, y):
    sizes = np.array([32.0, 45, 64, 90, 128])
    return Patches(np.tile([x, y], (len(sizes), 1)).astype(float), sizes)


def test_smooth_crops_move_with_the_image():
    image = cv2.resize(NOISE, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)

    def change(kind):
        return np.abs(kind(image).crops(patches_at(150, 150), 16) - kind(image[3:, 5:]).crops(patches_at(145, 147), 16))

    assert change(SmoothPyramid).mean() < 0.25 * change(Pyramid).mean()


def test_smooth_crops_lie_where_they_are_asked_for():
    ramp = np.tile(np.arange(255, dtype=np.uint8), (201, 1))
    assert SmoothPyramid(ramp).crops(patches_at(120.3, 100), 16).mean(axis=(1, 2)) == pytest.approx(120.3, abs=0.05)


@pytest.mark.parametrize("place", [(150.3, 140.8), (2, 299)])
def test_upright_crops_are_those_of_the_general_sampler(place):
    patches, pyramid = patches_at(*place), Pyramid(NOISE)
    assert pyramid.crops(patches, 18) == pytest.approx(pyramid.crops(patches._replace(angle=1e-12), 18), abs=1e-3)


def test_patches_are_taken_by_rows_or_by_a_mask():
    patches = Patches(np.arange(6.0).reshape(3, 2), np.arange(3.0))
    for chosen in (np.array([0, 2]), np.array([True, False, True])):
        assert patches.take(chosen).centres.tolist() == [[0, 1], [4, 5]]


def test_nearest_cells_are_the_exact_ones():
    rng = np.random.default_rng(0)
    centroids, codes = rng.uniform(0, 255, (50, 32)).astype(np.float32), rng.integers(0, 256, (300, 32), np.uint8)
    assert np.array_equal(nearest_cells(centroids, codes, 3), nearest(centroids, codes, 3)[1])


def test_the_screen_keeps_the_object_among_unseen_clutter():
    rng = np.random.default_rng(0)
    references, clutter = rng.normal(110, 8, (520, 32)), rng.normal(128, 25, (980, 32))
    typical = CodeGaussian.fit(references[20:].astype(np.uint8), np.ones(500))
    codes = np.concatenate([references[:20], clutter]).astype(np.uint8)
    assert promising(codes, typical, 30)[:20].tolist() == list(range(20))
    assert promising(codes[:5], typical, 30).tolist() == list(range(5))


def test_mixed_supports_are_those_of_ridge_regression():
    rng = np.random.default_rng(0)
    gaps, supports = rng.normal(2, 9, (30, 6)), rng.uniform(0.1, 1, 30).astype(np.float32)
    mixes = mixed_supports(gaps, supports, np.array([0, 10, 10, 30]), 0.01)
    for rows in (slice(0, 10), slice(10, 30)):
        weighted = gaps[rows].T * supports[rows] / supports[rows].sum()
        moments = weighted @ gaps[rows]
        slopes = np.linalg.solve(moments + (0.01 * moments.trace() + 0.1) * np.eye(6), weighted.sum(axis=1))
        plain = supports[rows] * (1 - gaps[rows] @ slopes)
        assert mixes[rows] == pytest.approx(plain / plain.sum() * supports[rows].sum(), abs=1e-4)
