import numpy as np
import pytest
from scipy import special, stats

from gsn_pymc.series.elementwise import count_draws, count_moments
from tests.answers import assert_mean, components


def assert_follows(draws, log_weights):
    cdf = np.r_[0, np.cumsum(special.softmax(log_weights))]
    draws = draws.astype(int)
    uniform = np.random.default_rng(0).uniform(cdf[draws - 1], cdf[draws])
    assert stats.kstest(uniform, "uniform").pvalue > 1e-4


@pytest.mark.parametrize(
    ("x", "theta"),
    [
        (4.0, (2, 1, 0.5)),
        (-7.0, (-3, 1, 0.6)),
        (0.0, (0, 1, 0.05)),
        (1.3, (0.1, 1, 0.2)),
        (-6.0, (0.1, 1, 0.01)),
        (300.0, (2, 1, 0.5)),
        (40.0, (0, 1, 0.01)),
    ],
)
def test_draws_follow_the_conditional_law(rng, x, theta):
    log_weights, normals = components(*theta)
    draws = count_draws(np.full(40_000, x), x, *theta, rng=rng)[0]
    assert_follows(draws, log_weights + normals.logpdf(x))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("bounds", [(2.5, 6.5), (12, 13), (40, 42), (5, 5.1)])
def test_draws_given_an_interval(rng, bounds, sign):
    """Plain draws hit these always, half the time, never, and are not tried."""
    log_weights, normals = components(2, 1, 0.5, terms=60)
    lower, upper = sorted(sign * np.array(bounds))
    draws = count_draws(np.full(10_000, lower), upper, sign * 2, 1, 0.5, rng=rng)[0]
    masses = normals.cdf(bounds[1]) - normals.cdf(bounds[0])
    assert_follows(draws, log_weights + np.log(masses + 1e-300))


@pytest.mark.parametrize("x", [0.0, 3.0, 1e6])
def test_draws_at_tiny_p(rng, x):
    draws = count_draws(np.full(20_000, x), x, 0, 1, 1e-12, rng=rng)[0]
    assert_mean(draws, count_moments(x, x, 0, 1, 1e-12)[0])
