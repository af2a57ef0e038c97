import numpy as np
import pytest
from numpy.testing import assert_allclose

from gsn_pymc.series.elementwise import count_moments, log_likelihood, log_likelihood_hessian
from gsn_pymc.series.law import make_law
from tests.answers import brute, brute_interval, density_table, gradient, simulate

TABLE = density_table()
X, THETA = TABLE.x.to_numpy(), TABLE[["mu", "sigma", "p"]].to_numpy().T


def random_laws(rng, count):
    for _ in range(count):
        sigma = 10 ** rng.uniform(-3, 3)
        mu = rng.choice([-1, 1]) * sigma * 10 ** rng.uniform(-2, 1.3)
        yield mu, sigma, 10 ** rng.uniform(-1.3, -0.01)


def test_density_matches_certified_table():
    error = log_likelihood(X, X, *THETA)[0] - TABLE.logpdf
    assert (abs(error) <= 1e-12 * np.maximum(1, abs(TABLE.logpdf))).all()


def test_tails_match_certified_table():
    assert_allclose(log_likelihood(-np.inf, X, *THETA)[0], TABLE.logcdf, rtol=1e-10, atol=1e-300)
    assert_allclose(log_likelihood(X, np.inf, *THETA)[0], TABLE.logsf, rtol=1e-10, atol=1e-300)


def test_gradients_match_certified_table():
    _, d_lower, d_upper, *partials = log_likelihood(X, X, *THETA)
    for name, ours in zip(("x", "mu", "sigma", "p"), (d_lower + d_upper, *partials), strict=True):
        expected = TABLE[f"dlogpdf_d{name}"]
        scale = np.maximum(abs(expected), 1 / (TABLE.p if name == "p" else TABLE.sigma))
        assert ((abs(ours - expected) <= 1e-8 * scale) | expected.isna()).all()


def test_count_moments_match_certified_table():
    rows = TABLE.mean_n.notna()
    expected = TABLE[["mean_n", "mean_inv_n"]][rows].T
    assert_allclose(count_moments(X, X, *THETA)[:, rows], expected, rtol=1e-9)


def test_seams_between_regimes(rng):
    for s in (0.2, 0.6, 1 - 1e-9, 1 + 1e-9, 1.5, 3.0):
        for share in (0.3, 0.99):
            mu, p = s * np.sqrt(1 - share), -np.expm1(-share * s * s / 2)
            seam = make_law(mu, 1.0, p).laplace_reach * s
            x = np.outer([-1, 1], seam * np.array([0.01, 0.5, 1 - 1e-9, 1 + 1e-9, 2])).ravel()
            for method, bounds in {
                "logpdf": (x, x),
                "logcdf": (-np.inf, x),
                "logsf": (x, np.inf),
            }.items():
                expected = brute(method, x, mu, 1.0, p, terms=20_000)
                assert_allclose(log_likelihood(*bounds, mu, 1.0, p)[0], expected, 1e-12, 1e-13)


def test_intervals_match_a_plain_sum(rng):
    for theta in random_laws(rng, 60):
        lower = simulate(rng, *theta, 6) + rng.uniform(-1, 1, 6) * theta[0]
        upper = lower + theta[1] * 10 ** rng.uniform(-3, 2, 6)
        expected = brute_interval(lower, upper, *theta)
        assert_allclose(log_likelihood(lower, upper, *theta)[0], expected, rtol=1e-9, atol=1e-9)


def test_interval_in_the_gap_of_a_comb():
    theta = 50.0, 0.7, 0.5
    assert_allclose(log_likelihood(74, 76, *theta)[0], brute_interval(74, 76, *theta), rtol=1e-12)


@pytest.mark.parametrize("ends", [(-np.inf, 0), (0, np.inf), (0, 0.05), (0, 3)])
def test_gradients_of_tails_and_intervals(rng, ends):
    for mu, sigma, p in random_laws(rng, 25):
        x = simulate(rng, mu, sigma, p, None) * rng.choice([1, 1, 6])

        def expected(x, *theta, sigma=sigma):
            return brute_interval(x + ends[0] * sigma, x + ends[1] * sigma, *theta)

        scales = np.array([sigma, sigma * p, sigma, p * (1 - p)])
        _, d_lower, d_upper, *partials = log_likelihood(
            *(x + np.multiply(ends, sigma)), mu, sigma, p
        )
        differences = gradient(expected, [x, mu, sigma, p], 2e-4 * scales)
        assert_allclose([d_lower + d_upper, *partials] * scales, differences * scales, 1e-5, 1e-6)


@pytest.mark.parametrize("p", [1e-12, 1e-6])
def test_tail_gradients_at_tiny_p(p):
    for x in (-3.0, 0.5, 20.0, 1e4, 0.3 / p):
        for bounds in ((-np.inf, x), (x, np.inf)):
            expected = gradient(
                lambda p, b=bounds: log_likelihood(*b, 0.3, 1, p)[0], [p], [1e-3 * p]
            )
            assert_allclose(log_likelihood(*bounds, 0.3, 1, p)[5], expected[0], rtol=1e-7)


def test_hessian_differentiates_the_gradient(rng):
    for mu, sigma, p in random_laws(rng, 60):
        x = simulate(rng, mu, sigma, p, None) * rng.choice([1, 1, 30])
        scales = np.array([sigma, sigma * p, sigma, p * (1 - p)])

        def score(x, *theta):
            return log_likelihood(x, x, *theta)[2:] * [2, 1, 1, 1]

        expected = gradient(score, [x, mu, sigma, p], 1e-5 * scales) * np.outer(scales, scales)
        halves = np.outer([2, 1, 1, 1] * scales, [2, 1, 1, 1] * scales)
        ours = log_likelihood_hessian(x, x, mu, sigma, p).reshape(5, 5)[1:, 1:] * halves
        assert_allclose(ours, expected, rtol=1e-5, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("bounds", [(1.2, 1.2), (-np.inf, 1.2), (0.3, np.inf), (0.3, 1.2)])
def test_p_equal_to_one_is_the_limit(bounds):
    for kernel in (log_likelihood, log_likelihood_hessian):
        assert_allclose(
            kernel(*bounds, -0.7, 1.3, 1), kernel(*bounds, -0.7, 1.3, 1 - 1e-7), 1e-4, 1e-4
        )


def test_invalid_parameters_give_nan_element_by_element():
    result = log_likelihood(1, 1, [1, np.inf, 1, 1, 1], [1, 1, 0, 1, 1], [0.5, 0.5, 0.5, 1.1, 1])[0]
    assert np.isnan(result).tolist() == [False, True, True, True, False]
