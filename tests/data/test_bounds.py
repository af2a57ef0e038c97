"""Limits of truncation and censoring refer to recorded values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import CensoredData

import gsn_pymc as gsn
from gsn_pymc.data.intake import as_sample
from tests.answers import assert_recovers, simulate
from tests.plain import log_likelihood_of
from tests.recordings import significant


def censored(x, limit, is_beyond):
    side = (
        CensoredData.right_censored if x[is_beyond].mean() >= limit else CensoredData.left_censored
    )
    return side(np.where(is_beyond, limit, x), is_beyond)


def total_probability(sample, theta):
    """Add up each distinct outcome's probability."""
    outcomes = sample.without_ties[0]
    return np.exp(log_likelihood_of(outcomes, *theta)) @ np.where(
        outcomes.is_censored, 1, outcomes.widths
    )


@pytest.mark.parametrize("seed", range(24))
def test_the_outcomes_probabilities_add_to_one(seed):
    rng = np.random.default_rng(seed)
    unit, origin = rng.choice([1, -0.01, 2.54, -500]), rng.choice([0, 0.3])
    whole = np.repeat(np.arange(-3, 12), rng.integers(5, 9, 15))
    # Either limit is a recordable value that is kept, one that is not, or lies between two.
    low, high = rng.choice([0, -1, -0.3, -0.8]), rng.choice([7, 8, 7.3, 7.8])
    x, ends = unit * (whole + origin), unit * (np.array([low, high]) + origin)
    theta = unit * rng.uniform(1, 3), abs(unit) * rng.uniform(0.3, 1.2), rng.uniform(0.2, 0.9)
    under, over = whole < 0, whole > 7

    truncated = as_sample(x[~under & ~over], truncation=sorted(ends)).settled(theta[1])
    assert_allclose(total_probability(truncated, theta), 1)
    for beyond, limit, hidden, end in ((over, ends[1], under, 0), (under, ends[0], over, 1)):
        data = censored(x[~hidden], limit, beyond[~hidden])
        truncation = (ends[end], None) if ends[end] < limit else (None, ends[end])
        assert_allclose(total_probability(as_sample(data, None, truncation).settled(0), theta), 1)


@pytest.mark.parametrize(
    ("truncation", "least", "most"), [((1, 100), 1, 100), ((1, 100), 2, 90), ((10, 900), 10, 900)]
)
def test_they_add_to_one_on_significant_digits(rng, truncation, least, most):
    x = significant(10 ** rng.uniform(-1, 3, 3000), 1)
    kept = x[(x >= least) & (x <= most)]
    assert_allclose(
        total_probability(as_sample(kept, None, truncation).settled(0), (13, 7, 0.4)), 1
    )


@pytest.mark.parametrize("factor", [1, -0.1])
@pytest.mark.parametrize("limit", [0, 1])
def test_truncated_whole_numbers(rng, limit, factor):
    x = np.rint(simulate(rng, 2, 1, 0.5, 3000))
    truncation = (limit, None) if factor > 0 else (None, limit * factor)
    posterior = gsn.fit(factor * x[x >= 1], truncation=truncation, random_seed=1).posterior
    assert_recovers(posterior, {"mu": 2 * factor, "sigma": abs(factor), "p": 0.5}, sds=3)
    assert abs(posterior.mu.median() / factor - 2) < 0.3


@pytest.mark.parametrize("limit", [4, 5])
def test_censored_whole_numbers(rng, limit):
    x = np.rint(simulate(rng, 2, 1.2, 0.5, 2000))
    posterior = gsn.fit(censored(x, limit, x > 4), random_seed=1).posterior
    assert_recovers(posterior, {"mu": 2, "sigma": 1.2, "p": 0.5}, sds=3)


def test_censoring_times_that_vary_stay_as_they_are(rng):
    x, times = np.rint(simulate(rng, 2, 1, 0.5, 500)), np.rint(rng.uniform(1, 9, 500))
    sample = as_sample(CensoredData.right_censored(np.minimum(x, times), x > times), resolution=1)
    assert_allclose(sample.bounds(1)[0][sample.is_censored], times[x > times])
