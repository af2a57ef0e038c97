import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gsn_pymc.stats import geomskewnorm
from tests.answers import brute, components, simulate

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


SHAPES = [(50, 1, 1), (10, 0.1, 0.5), (1, 0.4, 0.56), (0, 1, 0.3), (1, 1e-3, 0.05), (0.5, 1, 0.99)]


@pytest.mark.parametrize("unit", [1, -1e-9, 1e12])
@pytest.mark.parametrize("theta", SHAPES)
def test_entropy_matches_a_plain_sum(theta, unit):
    terms = 1 + int(30 / theta[2])
    log_weights, normals = components(*theta, terms=terms)
    z = np.linspace(-8, 8, 129)[:, None]
    x = normals.mean() + normals.std() * z
    if theta[1] < 0.01 * theta[0]:  # the teeth are apart
        logs = log_weights + normals.logpdf(x)
    else:
        logs = brute("logpdf", x, *theta, terms=terms)
    expected = -stats.norm.pdf(z[:, 0]) @ logs @ np.exp(log_weights) / 8
    law = geomskewnorm(theta[0] * unit, theta[1] * abs(unit), theta[2])
    assert_allclose(law.entropy() - np.log(abs(unit)), expected, atol=1e-8)


def test_entropy_in_the_limits():
    p = 1e-9
    exponential, laplace = stats.expon(scale=2 / p), stats.laplace(scale=(2 * p) ** -0.5)
    assert_allclose(
        geomskewnorm.entropy([-2, 0], [3, 1], p),
        [exponential.entropy(), laplace.entropy()],
        atol=1e-6,
    )
    # Separate teeth add the entropy of N to their own, and E[log N] tends to -log p - gamma.
    teeth = stats.norm(0, 1e-20).entropy() - (np.log(p) + np.euler_gamma) / 2
    assert_allclose(geomskewnorm(1, 1e-20, p).entropy(), 1 - np.log(p) + teeth, atol=1e-6)
    assert_allclose(geomskewnorm(1e30, 1, 1, scale=2).entropy(), stats.norm(0, 2).entropy())


@pytest.mark.parametrize(
    "theta",
    [*LAWS, (1e-5, 4e-6, 0.56), (-1e9, 1e3, 1e-7), (1, 1e-18, 0.2), (1, 1, 1e-100), (0, 1, 1)],
)
def test_expect_gives_the_mass_mean_and_variance(theta):
    mu, sigma, p = theta
    law, sd = geomskewnorm(*theta), np.sqrt(sigma**2 * p + mu**2 * (1 - p)) / p
    assert_allclose(law.expect(lambda x: 1), 1, rtol=1e-9)
    assert_allclose(law.expect(), mu / p, rtol=1e-9, atol=1e-9 * sd)
    assert_allclose(law.expect(lambda x: (x - mu / p) ** 2), sd**2, rtol=1e-9)


@pytest.mark.parametrize("theta", [*SHAPES, (-3, 1e-4, 0.002)])
@pytest.mark.parametrize("levels", [(0.2, 0.7), (0.999, 1)])
def test_expect_between_bounds_matches_a_plain_sum(theta, levels):
    law = geomskewnorm(*theta, loc=3e-6, scale=1e-6)
    lb, ub = law.ppf(levels)
    log_weights, normals = components(*theta, terms=1 + int(40 / theta[2]))
    centres, sds = 3e-6 + 1e-6 * normals.mean(), 1e-6 * normals.std()
    z = (np.array([[lb], [ub]]) - centres) / sds
    masses, heights = np.diff(stats.norm.cdf(z), axis=0)[0], np.diff(stats.norm.pdf(z), axis=0)[0]
    mass, partial = np.array([masses, centres * masses - sds * heights]) @ np.exp(log_weights)
    assert_allclose(law.expect(lb=lb, ub=ub), partial, rtol=1e-8)
    assert_allclose(law.expect(lb=ub, ub=lb), -partial, rtol=1e-8)
    assert_allclose(law.expect(lb=lb, ub=ub, conditional=True), partial / mass, rtol=1e-8)
    assert_allclose(law.expect(lambda x: 1 if x > lb else 0, ub=ub), mass, rtol=1e-7)


def test_expect_of_awkward_functions():
    law, rate = geomskewnorm(1, 1, 0.5), np.sqrt(1 + 2 * np.log(2)) - 1
    assert_allclose(law.expect(lambda x: np.exp(0.9 * rate * x)), law.mgf(0.9 * rate))
    assert_allclose(law.expect(lb=1e4, conditional=True) - 1e4, 1 / rate, rtol=1e-6)
    narrow = law.expect(lambda x: 2.1 < x < 2.1001, points=[2.1, 2.1001])
    assert_allclose(narrow, law.cdf(2.1001) - law.cdf(2.1))
    assert_allclose(geomskewnorm(0, 1, 1).expect(np.log, lb=0), -(np.euler_gamma + np.log(2)) / 4)
    term = np.exp(2j * np.pi - (2 * np.pi * 1e-3) ** 2 / 2)
    wave = geomskewnorm(1, 1e-3, 1e-4).expect(lambda x: np.exp(2j * np.pi * x), complex_func=True)
    assert_allclose(wave, 1e-4 * term / (1 - (1 - 1e-4) * term))
    assert np.isnan(geomskewnorm(1, -1, 0.5).expect())


@pytest.mark.parametrize("unit", [1, -1e-9, 1e12])
@pytest.mark.parametrize("theta", SHAPES)
def test_moments_of_any_order(theta, unit):
    log_weights, normals = components(*theta, terms=int(100 / theta[2]))
    z, weights = np.polynomial.hermite_e.hermegauss(12)
    x = normals.mean() + normals.std() * z[:, None]
    for loc, order in itertools.product([0, 2], [1, 3, 4, 5, 8, 13]):
        law = geomskewnorm(theta[0] * unit, theta[1] * abs(unit), theta[2], loc=loc * unit)
        expected, size = (
            weights @ power @ np.exp(log_weights) / weights.sum()
            for power in ((x + loc) ** order, abs(x + loc) ** order)
        )
        assert_allclose(law.moment(order) / float(unit) ** order, expected, atol=1e-11 * size)


def test_moments_broadcast_and_reach_tiny_p():
    assert_allclose(geomskewnorm.moment(6, [1, -2], 1, 1e-20), [720e120, 720 * 64e120])


def test_fit_shifts_and_scales_censored_data(rng):
    x = simulate(rng, 2, 0.5, 0.5, 200)
    plain, moved = (
        stats.CensoredData.right_censored(loc + scale * np.minimum(x, 7), x > 7)
        for loc, scale in [(0, 1), (0.1, 30)]
    )
    expected = (*geomskewnorm.fit(plain)[:3], 0.1, 30)
    assert_allclose(geomskewnorm.fit(moved, floc=0.1, fscale=30), expected, rtol=1e-5)


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_counts_follow_the_laws_random_state(seed):
    x, draws = np.full(50, 6.0), []
    for _ in range(2):
        law = geomskewnorm(1, 1, 0.3)
        law.random_state = seed(1)
        draws.append([law.count_rvs(x), law.count_rvs(x), law.count_rvs(x, random_state=seed(2))])
    assert np.array_equal(*draws)
    assert not np.array_equal(*draws[0][:2])
