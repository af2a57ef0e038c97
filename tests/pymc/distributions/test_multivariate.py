import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import gsn_pymc as gsn
from gsn_pymc.series.elementwise import log_likelihood, vector_log_density
from gsn_pymc.stats import geomskewnorm
from tests.answers import brute_vector, gradient

MU, COV = np.array([1.0, -2.0, 0.0]), np.array([[1, 0.5, 0], [0.5, 2, -0.4], [0, -0.4, 0.7]])


@pytest.mark.parametrize("dimensions", [1, 2, 3, 10, 50])
def test_series_matches_a_plain_sum(rng, dimensions):
    k = np.arange(1.0, 40_000)
    for _ in range(120):
        m, p = 10 ** rng.uniform(-2, 1.2), min(1, 10 ** rng.uniform(-2.3, 0.1))
        count = rng.geometric(p) * rng.choice([1, 1, 8])
        along, off_axis = (
            rng.normal(count * m, count**0.5),
            count * rng.gamma((dimensions - 1) / 2, 2),
        )
        terms = special.xlog1py(k - 1, -p) - ((along - k * m) ** 2 + off_axis) / (2 * k)
        terms += np.log(p) - dimensions / 2 * np.log(2 * np.pi * k)
        log, _, d_off_axis, d_m, *_ = vector_log_density(along, off_axis, m, dimensions, p)
        assert_allclose(log, special.logsumexp(terms), rtol=1e-11, atol=1e-11)
        assert_allclose(
            [-2 * d_off_axis, along - d_m], [1 / k, m * k] @ special.softmax(terms), rtol=1e-9
        )


def test_one_dimension_is_gsn():
    x = np.array([-30.0, -1, 0, 2, 500])
    ours = pm.logp(gsn.MvGSN.dist([-0.3], chol=[[2.0]], p=1e-6), x[:, None]).eval()
    assert_allclose(ours, log_likelihood(x, x, -0.3, 2, 1e-6)[0], rtol=1e-12)


@pytest.mark.parametrize("mode", ["FAST_COMPILE", pytest.param("NUMBA", marks=pytest.mark.slow)])
def test_logp_and_gradient(rng, mode):
    x, theta = rng.normal(size=(5, 3)) * 3, pt.dvector(shape=(5,))
    logp = pm.logp(gsn.MvGSN.dist(theta[:3], cov=theta[3] * COV, p=theta[4]), x).sum()
    compiled = pytensor.function([theta], [logp, pt.grad(logp, theta)], mode=mode)

    def expected(*theta):
        return brute_vector(x, np.array(theta[:3]), theta[3] * COV, theta[4]).sum()

    for point in ([*MU, 1.2, 0.4], [0, 0, 0, 1.2, 0.4]):
        value, slope = compiled(point)
        assert_allclose(value, expected(*point))
        assert_allclose(slope, gradient(expected, point, [1e-3] * 5), rtol=1e-7)


def test_marginals_are_gsn():
    draws = pm.draw(gsn.MvGSN.dist(MU, COV, 0.4, shape=(4000, 3)), random_seed=1)
    for weights in (*np.eye(3), np.array([1, 1, -2])):
        law = geomskewnorm(weights @ MU, np.sqrt(weights @ COV @ weights), 0.4)
        assert stats.kstest(draws @ weights, law.cdf).pvalue > 1e-4


def test_needs_one_of_cov_and_chol():
    with pytest.raises(ValueError, match="exactly one"):
        gsn.MvGSN.dist(MU, cov=COV, chol=COV, p=0.5)
