import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kde_tracker.density.modes import Kernels, climb_each_point, densities, find_modes


def plain_density(centres, deviations, weights, position):
    squares = (np.square(centres - position).sum(axis=2) / deviations**2).mean(axis=1)
    return (weights * np.exp(-squares / 2)).sum()


def random_kernels(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 1.5, (40, 3, 2)), rng.uniform(0.7, 2, (40, 3)), rng.uniform(0.1, 1, 40)


def test_the_density_is_the_plain_formula():
    parts = random_kernels(0)
    positions = np.random.default_rng(1).normal(size=(5, 3, 2)).astype(np.float32)
    assert densities(Kernels.around(*parts), positions) == pytest.approx(
        [plain_density(*parts, position) for position in positions], rel=1e-3)


@settings(deadline=None, max_examples=20, derandomize=True)
@given(st.integers(0, 10_000))
def test_modes_are_flat_ordered_and_share_at_most_all_the_weight(seed):
    parts = random_kernels(seed)
    modes = find_modes(Kernels.around(*parts))
    weights = [mode.weight for mode in modes]
    assert weights == sorted(weights, reverse=True) and 0 < sum(weights) <= 1 + 1e-9
    for mode in modes:
        height = plain_density(*parts, mode.position)
        assert mode.support.sum() == pytest.approx(height, rel=1e-2)
        for step in 1e-4 * np.eye(6).reshape(6, 3, 2):
            slope = (plain_density(*parts, mode.position + step) - plain_density(*parts, mode.position - step)) / 2e-4
            assert abs(slope) < 0.03 * height


def test_every_cluster_is_one_mode_with_its_share_and_its_supporters():
    middles, counts = np.array([0.0, 30, -40]), [50, 30, 20]
    centres = np.repeat(middles, counts) + np.random.default_rng(0).normal(0, 0.2, 100)
    modes = find_modes(Kernels.around(centres.reshape(-1, 1, 1), 2.0))
    assert [mode.position.item() for mode in modes] == pytest.approx(middles, abs=0.2)
    assert [mode.weight for mode in modes] == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    assert np.flatnonzero(modes[1].support).tolist() == list(range(50, 80))
    assert len(find_modes(Kernels.around(centres.reshape(-1, 1, 1), 2.0), most=2, seeds=10)) == 2


def test_a_point_follows_the_kernel_that_is_sure_of_it():
    centres = np.array([[[0.0], [1.0]], [[1.0], [0.0]]])
    (mode,) = find_modes(Kernels.around(centres, np.array([[0.5, 5], [5, 0.5]])))
    assert mode.position.ravel() == pytest.approx([0, 0], abs=0.02)


def test_points_climb_apart_to_their_own_majorities():
    kernels = Kernels.around(np.array([[0.0, 0, 3], [0, 3, 0], [3, 0, 0]])[..., None], 4.0)
    (mode,) = find_modes(kernels)
    assert mode.position.min() > 0.9
    assert climb_each_point(kernels, mode, 0.15).ravel() == pytest.approx([0, 0, 0], abs=0.01)


def test_no_weight_gives_no_mode():
    assert find_modes(Kernels.around(np.empty((0, 2, 2)), 1.0)) == []
    assert find_modes(Kernels.around(np.zeros((3, 2, 2)), 1.0, 0.0)) == []
