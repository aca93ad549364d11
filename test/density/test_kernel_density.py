import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from benchmarks.prior.offline import helix_error
from kde_tracker.density.kde import KERNELS, KernelDensity
from kde_tracker.errors import InputError


def curve(count, seed=0):
    rng = np.random.default_rng(seed)
    along = rng.uniform(0, 3, count)
    return np.column_stack([np.cos(along), np.sin(along), along, along**2 / 3]) + rng.normal(0, 0.05, (count, 4))


def plain_covariances(samples, bandwidth, alpha, neighbours):
    for sample in samples:
        offsets = sorted(samples - sample, key=lambda offset: offset @ offset)[:neighbours + 1]
        squares = np.sum(np.square(offsets), axis=1)
        weights = np.exp(-squares / (2 * max(bandwidth**2, squares[1])))
        yield alpha * np.eye(len(sample)) + np.average([np.outer(o, o) for o in offsets], axis=0, weights=weights)


def plain_log_density(samples, covariances, points):
    return logsumexp([multivariate_normal(mean, covariance).logpdf(points)
                      for mean, covariance in zip(samples, covariances, strict=True)], axis=0) - np.log(len(samples))


def test_both_kernels_follow_the_plain_formula():
    samples, points = curve(60), curve(9, 1)
    shaped = KernelDensity(bandwidth=0.15, alpha=0.01, scale=1, neighbours=7).fit(samples)
    assert np.allclose(shaped.score_samples(points),
                       plain_log_density(samples, plain_covariances(samples, 0.15, 0.01, 7), points))
    assert np.allclose(KernelDensity("isotropic", 0.2, scale=1).fit(samples).score_samples(points),
                       plain_log_density(samples, [0.04] * 60, points))


def test_the_papers_rule():
    density = KernelDensity(scale=1).fit([[0.0], [1.0], [4.0]])
    assert (density.bandwidth_, density.alpha_) == pytest.approx((5 / 3, 1 / 3))


@pytest.mark.parametrize("options", [{"kernel": "isotropic"}, {}, {"manifold": 1}])
def test_gradient_matches_finite_differences(options):
    density, point = KernelDensity(**options).fit(curve(50) * [1, 10, 0.1, 1]), curve(1, 2) * [1, 10, 0.1, 1]
    steps = 1e-6 * np.eye(4)
    expected = (density.score_samples(point + steps) - density.score_samples(point - steps)) / 2e-6
    assert np.allclose(density.gradient(point)[0], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("manifold", [0, 1])
def test_leaving_one_out_equals_fitting_without_it(manifold):
    samples = curve(25)
    density = KernelDensity(bandwidth=0.3, alpha=0.01, scale=1, neighbours=5, manifold=manifold)
    scores = density.fit(samples).leave_one_out()
    assert np.allclose(scores, [density.fit(np.delete(samples, i, 0)).score(samples[[i]]) for i in range(25)])


def test_tuning_beats_the_rule_and_anisotropy_wins_on_a_helix():
    samples = curve(80)
    assert (KernelDensity(bandwidth="leave-one-out").fit(samples).leave_one_out().mean()
            > KernelDensity().fit(samples).leave_one_out().mean())
    shaped, plain = (sum(helix_error(KernelDensity(kernel, "leave-one-out", scale=1), seed) for seed in range(2))
                     for kernel in KERNELS)
    assert shaped < 0.8 * plain


def test_conditioning_is_the_joint_over_the_marginal():
    density, (point,) = KernelDensity().fit(curve(40) * [1, 5, 1, 2]), curve(1, 3) * [1, 5, 1, 2]
    centres, covariances = density.covariances()
    marginal = plain_log_density(centres[:, 2:], covariances[:, 2:, 2:], point[2:])
    mixture = density.condition([np.nan, np.nan, *point[2:]])
    assert mixture.log_density(point[:2]) == pytest.approx(density.score([point]) - marginal)
    assert np.allclose(mixture.linearise(point[:2])[0], density.gradient([point])[0, :2])
    assert np.allclose(mixture.sample(4000, 0).mean(axis=0), mixture.weights() @ mixture.means, atol=0.1)


def test_modes_of_two_clusters():
    rng = np.random.default_rng(0)
    density = KernelDensity(bandwidth=0.5, scale=1).fit(np.vstack([rng.normal(0, 0.1, (40, 2)),
                                                                   rng.normal(5, 0.1, (20, 2))]))
    modes = density.modes()
    assert np.allclose(modes, [[0, 0], [5, 5]], atol=0.1)
    assert np.abs(density.gradient(modes)).max() < 1e-3


def test_samples_have_the_densitys_moments():
    density = KernelDensity().fit(curve(10))
    (centres, covariances), draws = density.covariances(), density.sample(40_000, 1)
    assert np.allclose(np.cov(draws.T), np.cov(centres.T, bias=True) + covariances.mean(axis=0), atol=0.03)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.floats(1e-4, 1e4), min_size=4, max_size=4))
def test_units_do_not_matter(units):
    samples, points = curve(30), curve(5, 1)
    assert np.allclose(KernelDensity().fit(samples * units).score_samples(points * units) + np.log(units).sum(),
                       KernelDensity().fit(samples).score_samples(points))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", ["nearest", "leave-one-out"])
@pytest.mark.parametrize("samples", [np.ones((50, 4)), curve(1), curve(2), np.repeat(curve(9), 20, axis=0),
                                     curve(12) * [1, 0, 0, 0]])
def test_degenerate_samples_and_far_queries_give_sensible_answers(kernel, bandwidth, samples):
    density, far = KernelDensity(kernel, bandwidth).fit(samples), np.full(4, 1e9)
    near_score, far_score = density.score_samples([samples[0], far])
    assert -np.inf < far_score < near_score < np.inf
    assert density.gradient([far])[0] @ far < 0
    assert np.isfinite(density.condition([np.nan, *far[1:]]).log_weights.max())
    assert np.isfinite(density.sample(3, 0)).all()


def test_repeats_add_weight_and_keep_the_bandwidth():
    once, repeated = (KernelDensity(scale=1).fit(rows) for rows in ([[0], [9]], [[0], [0], [0], [9]]))
    assert repeated.bandwidth_ == once.bandwidth_
    assert np.subtract(*repeated.score_samples([[-3], [12]])) == pytest.approx(np.log(3), abs=0.5)


def test_the_sublinear_sum_is_near_the_exact_one():
    density, points = KernelDensity().fit(curve(6000)), curve(20, 1)
    approximate = density.score_samples(points), density.condition([np.nan, *points[0, 1:]]).climb([0.0])
    density.exact = True
    assert 0 < np.abs(approximate[0] - density.score_samples(points)).mean() < 0.08
    assert np.allclose(approximate[1], density.condition([np.nan, *points[0, 1:]]).climb([0.0]), atol=0.02)


@pytest.mark.parametrize(("action", "message"), [
    (lambda: KernelDensity("box"), "choose one of"), (lambda: KernelDensity(bandwidth=0), "positive"),
    (lambda: KernelDensity().fit([1, 2]), "shape"), (lambda: KernelDensity().fit([[np.nan]]), "NaN"),
    (lambda: KernelDensity().fit([["a"]]), "numbers"), (lambda: KernelDensity().score([[0]]), "call fit"),
    (lambda: KernelDensity().fit(curve(3)).score([[0]]), r"\(points, 4\)"),
    (lambda: KernelDensity(scale=[1, 2]).fit(curve(3)), "4 of them")])
def test_bad_input_is_named(action, message):
    with pytest.raises(InputError, match=message):
        action()
