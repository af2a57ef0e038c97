import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gsn_pymc.stats import geomskewnorm
from tests.answers import brute, components

LAWS = [(10, 0.1, 0.5), (-2, 1, 0.3), (0, 1, 0.5), (1, 0.5, 1), (0.3, 1, 1e-12), (0, 1, 1e-6)]


@pytest.mark.parametrize("method", ["pdf", "cdf", "sf"])
def test_functions_match_a_plain_sum(method):
    x = np.linspace(-3, 12, 9)
    expected = brute(f"log{method}", x, 1.1, 0.4, 0.56)
    law = geomskewnorm(1.1, 0.4, 0.56)
    assert_allclose(getattr(law, f"log{method}")(x), expected, atol=1e-13, rtol=1e-12)
    assert_allclose(getattr(law, method)(x), np.exp(expected), rtol=1e-11)


@pytest.mark.parametrize("theta", LAWS)
def test_quantiles_invert_both_tails(theta):
    q = np.r_[1e-300, np.logspace(-12, -1, 23), np.linspace(0.1, 0.99, 90)]
    law = geomskewnorm(*theta)
    assert_allclose(law.cdf(law.ppf(q)), q, rtol=1e-10)
    assert_allclose(law.sf(law.isf(q)), q, rtol=1e-10)


@pytest.mark.parametrize("theta", LAWS)
def test_draws_follow_the_cdf(theta):
    law = geomskewnorm(*theta)
    assert stats.kstest(law.rvs(5000, random_state=1), law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("theta", LAWS[:4])
def test_moments_and_mgf(theta):
    log_weights, normals = components(*theta, terms=400)
    weights = np.exp(log_weights)
    mean = weights @ normals.mean()
    centred = stats.norm(normals.mean() - mean, normals.std())
    second, third, fourth = (weights @ centred.moment(order) for order in (2, 3, 4))
    expected = mean, second, third / second**1.5, fourth / second**2 - 3
    assert_allclose(geomskewnorm.stats(*theta, moments="mvsk"), expected, atol=1e-10)
    t = 0.02
    mgf = weights @ np.exp(t * normals.mean() + t * t * normals.var() / 2)
    assert_allclose(geomskewnorm(*theta).mgf(t), mgf)
    assert_allclose(geomskewnorm.mgf(t / 2, *theta, loc=3, scale=2), mgf * np.exp(1.5 * t))


def test_mgf_is_infinite_outside_its_strip():
    assert geomskewnorm.mgf([-5, 1], 1, 1, 0.5).tolist() == [np.inf, np.inf]


def test_hazard_tends_to_the_tail_rate():
    rate = np.sqrt(1 + 2 * np.log(2)) - 1
    assert_allclose(geomskewnorm(1, 1, 0.5).hazard(1e4), rate)


def test_bad_values_and_parameters_stay_in_their_element():
    assert_allclose(
        geomskewnorm.logpdf([0, np.inf, np.nan], 0, 1, 1), [-0.9189385332, -np.inf, np.nan]
    )
    both = geomskewnorm.logpdf(2.0, 1, 1, [0.01, 0.9, 2])
    assert both[:2].tolist() == [geomskewnorm.logpdf(2.0, 1, 1, p) for p in (0.01, 0.9)]
    assert np.isnan(both[2])


def test_frozen_law_pickles():
    law = pickle.loads(pickle.dumps(geomskewnorm(5, 0.1, 0.5)))
    assert law.count_rvs([5, 15], random_state=1).tolist() == [1, 3]
    assert_allclose(law.count_moments(10), [2, 0.5])


def test_does_not_import_pymc():
    code = "import sys, gsn_pymc.stats; assert not {'pymc', 'pytensor'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
