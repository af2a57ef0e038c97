"""Random parameters across all the magnitudes that a double holds."""

import numpy as np
import pytest

from gsn_pymc.series import elementwise


def extreme(rng, size):
    def magnitudes():
        return 10 ** (rng.uniform(-1, 1, size) * rng.choice([2, 20, 307], size))

    sigma = magnitudes()
    with np.errstate(all="ignore"):
        mu = (
            rng.choice([-1, 0, 1, 1], size)
            * np.where(rng.random(size) < 0.5, sigma, 1)
            * magnitudes()
        )
        mu = mu.clip(-1e307, 1e307)
        small = np.minimum(magnitudes(), 1).clip(1e-300)
        p = np.where(rng.random(size) < 0.7, small, (1 - small).clip(1e-300))
        count = np.ceil(rng.exponential(size=size) / p)
        likely = count * mu + np.sqrt(count) * sigma * rng.normal(size=size)
    x = np.where(rng.random(size) < 0.5, likely, rng.choice([-1, 0, 1], size) * magnitudes())
    return np.nan_to_num(x).clip(-1e307, 1e307), mu, sigma, p


def assert_none(bad, *columns):
    assert not bad.any(), (bad.sum(), np.column_stack(columns)[bad][:4].tolist())


@pytest.fixture(params=[50_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def points(request, rng):
    return extreme(rng, request.param)


def test_density_and_tails_are_never_nan(points):
    x, *theta = points
    assert_none(~(elementwise.log_likelihood(x, x, *theta)[0] < np.inf), *points)
    below, above = (elementwise.log_likelihood(*b, *theta)[0] for b in ((-np.inf, x), (x, np.inf)))
    assert_none(~((below <= 0) & (above <= 0)), *points)
    assert_none(~(abs(np.exp(below) + np.exp(above) - 1) < 1e-12), *points)


def test_blocks_agree_with_single_points(points):
    x, *theta = (column[:20_000] for column in points)
    alone = elementwise.log_likelihood(x, x, *theta)[0]
    x_twice, *theta_twice = (np.repeat(column, 5) for column in (x, *theta))
    in_blocks = elementwise.log_likelihood(x_twice, x_twice, *theta_twice)[0][::5]
    assert_none(~np.isclose(alone, in_blocks, rtol=1e-12, atol=1e-12), x, *theta)


def test_intervals_are_never_nan(rng, points):
    x, mu, sigma, p = points
    upper = x + np.minimum(sigma, 1e300) * 10 ** rng.uniform(-3, 3, len(x))
    log = elementwise.log_likelihood(x, upper, mu, sigma, p)[0]
    assert_none(~((log <= 1e-9) | (upper == x)), x, upper, mu, sigma, p)


def test_counts_are_never_nan(rng, points):
    x, *theta = points
    mean, mean_inverse = elementwise.count_moments(x, x, *theta)
    assert_none(~((mean >= 1 - 1e-9) & (mean_inverse >= 0) & (mean_inverse <= 1 + 1e-9)), *points)
    assert_none(~(elementwise.count_draws(x, x, *theta, rng=rng)[0] >= 1), *points)


def test_quantiles_are_never_nan(rng, points):
    _, *theta = points
    level = 10 ** -rng.exponential(3, len(theta[0]))
    assert_none(np.isnan(elementwise.quantiles(level, 1 - level, *theta)[0]), level, *theta)
