import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc import testing
from pytensor.graph.replace import vectorize_graph
from scipy import optimize, stats

from gsn_pymc import GSN
from gsn_pymc.stats import geomskewnorm
from tests.answers import QUIET, assert_recovers, brute, gradient, simulate

DOMAINS = {
    "mu": testing.R,
    "sigma": testing.Rplusbig,
    "p": testing.Domain([0, 0.05, 0.5, 0.99, 1]),
}
TRUTH = {"mu": 1.0, "sigma": 1.0, "p": 0.5}


def priors():
    return pm.Normal("mu", 1, 0.5), pm.Gamma("sigma", 4, 4), pm.Beta("p", 4, 4)


@pytest.mark.parametrize("name", ["logp", "logcdf", "logccdf"])
def test_pymc_checks(name):
    method = {"logp": "logpdf", "logcdf": "logcdf", "logccdf": "logsf"}[name]
    domains = DOMAINS | {"p": testing.Domain([0, 0.05, 0.5, 1, 1.5], edges=(0, None))}
    domains["p"].vals = domains["p"].vals[1:-1]
    getattr(testing, f"check_{name}")(
        GSN, testing.R, domains, lambda value, **theta: brute(method, value, **theta)
    )


def test_pymc_checks_icdf():
    domains = DOMAINS | {"mu": testing.Domain([-np.inf, -1, 0, 0.3, np.inf])}

    def quantile(q, **theta):
        return optimize.brentq(
            lambda x: brute("logcdf", x, **theta, terms=800) - np.log(q), -1e5, 1e5
        )

    testing.check_icdf(GSN, domains, quantile)


@pytest.mark.parametrize(("shape", "expected"), [(None, (2, 3)), ((4, 2, 3), (4, 2, 3))])
def test_broadcasting(shape, expected):
    mu, p = np.array([-1.0, 0, 2]), np.array([[0.01], [0.9]])
    rv = GSN.dist(mu, 1.5, p, shape=shape)
    x = pm.draw(rv, random_seed=1)
    assert x.shape == expected
    assert_allclose(pm.logp(rv, x).eval(), brute("logpdf", x, mu, 1.5, p))
    assert pm.distributions.distribution.support_point(rv).eval().shape == expected


@pytest.mark.parametrize("theta", [(2, 1, 0.5), (-1, 2, 1), (0.3, 1, 1e-25)])
def test_draws_follow_the_cdf(theta):
    draws = pm.draw(GSN.dist(*theta, shape=5000), random_seed=1)
    assert stats.kstest(draws, geomskewnorm(*theta).cdf).pvalue > 1e-4


def test_bad_values_and_parameters_stay_in_their_element():
    logp = pm.logp(GSN.dist(0, 1, 0.5), [0, np.inf, np.nan]).eval()
    assert_allclose(logp, [brute("logpdf", 0, 0, 1, 0.5), -np.inf, np.nan])
    logp = pm.logp(GSN.dist(0, [1, -1], 0.5), 0).eval()
    assert_allclose(logp, [brute("logpdf", 0, 0, 1, 0.5), -np.inf])


def test_far_tails():
    censored = pm.Censored.dist(GSN.dist(0, 1, 1), lower=None, upper=40)
    assert_allclose(pm.logp(censored, 40).eval(), -804.608, atol=5e-4)
    assert_allclose(pm.logcdf(GSN.dist(0, 1, 1), -1000).eval(), stats.norm.logcdf(-1000))


@pytest.mark.parametrize("mode", ["NUMBA", "CVM"])
def test_gradients_with_an_infinite_censoring_bound(mode):
    theta = pt.dvector(shape=(3,))
    censored = pm.Censored.dist(GSN.dist(*theta), lower=None, upper=[5, np.inf])
    logp = pm.logp(censored, [5.0, 2.0]).sum()
    ours = pytensor.function([theta], pt.grad(logp, theta), mode=mode)([1.0, 0.7, 0.4])

    def expected(*theta):
        return brute("logsf", 5, *theta) + brute("logpdf", 2, *theta)

    assert_allclose(ours, gradient(expected, [1.0, 0.7, 0.4], [1e-3] * 3), rtol=1e-8)


def test_hessian():
    x, point = np.array([-0.5, 1.0, 4.0, 90.0]), [1.0, 0.7, 0.4]
    theta = pt.dvector(shape=(3,))
    logp = pm.logp(GSN.dist(*theta), x).sum()
    hessian = pytensor.gradient.hessian(logp, theta).eval({theta: point})

    def score(*theta):
        return gradient(lambda *t: brute("logpdf", x, *t).sum(), theta, [1e-3] * 3)

    assert_allclose(hessian, gradient(score, point, [1e-3] * 3), rtol=1e-6)


def test_gradient_of_icdf():
    theta = pt.dvector(shape=(4,))
    x = pm.icdf(GSN.dist(*theta[1:]), theta[0])
    point = [0.8, 1.0, 0.7, 0.4]
    expected = gradient(geomskewnorm.ppf, point, [1e-4] * 4)
    assert_allclose(pt.grad(x, theta).eval({theta: point}), expected, rtol=1e-7)


def test_vectorizes_over_parameters():
    p, x = pt.dscalar(), np.array([0.5, 2.0, 3.0])
    batch = vectorize_graph(
        pm.logp(GSN.dist(1, 1, p), x), {p: pt.constant([0.25, 0.5], dtype=float)}
    )
    assert_allclose(batch.eval(), brute("logpdf", x, 1, 1, [[0.25], [0.5]]))


def test_two_identical_truncated_variables_draw():
    with pm.Model():
        pair = [pm.Truncated(name, GSN.dist(1, 1, 0.5), 0.5, 4, shape=2000) for name in "ab"]
    law = geomskewnorm(1, 1, 0.5)
    a, b = (law.cdf(draws) for draws in pm.draw(pair, random_seed=1))
    assert not np.allclose(a, b)
    assert (
        stats.kstest(
            np.r_[a, b], stats.uniform(law.cdf(0.5), np.diff(law.cdf([0.5, 4]))[0]).cdf
        ).pvalue
        > 1e-4
    )


def test_truncated_and_mixture_densities():
    x = np.array([1.0, 3.0])
    truncated = pm.Truncated.dist(GSN.dist(1, 1, 0.5), 0.5, 4)
    mass = np.diff(np.exp(brute("logcdf", [0.5, 4], 1, 1, 0.5)))
    assert_allclose(pm.logp(truncated, x).eval(), brute("logpdf", x, 1, 1, 0.5) - np.log(mass))
    mixture = pm.Mixture.dist([0.3, 0.7], GSN.dist([1, -2], 1, [0.5, 0.2]))
    parts = np.exp(brute("logpdf", x[:, None], [1, -2], 1, [0.5, 0.2]))
    assert_allclose(pm.logp(mixture, x).eval(), np.log(parts @ [0.3, 0.7]))


@pytest.mark.slow
def test_fits_99_rows_and_predicts_7(rng):
    with pm.Model(coords={"row": range(99)}):
        exposure = pm.Data("exposure", np.ones(99), dims="row")
        mu, sigma, p = priors()
        GSN("y", mu * exposure, sigma, p, observed=simulate(rng, **TRUTH, size=99), dims="row")
        assert pm.sample_prior_predictive(5).prior_predictive.y.shape == (1, 5, 99)
        idata = pm.sample(300, **QUIET, nuts_sampler="nutpie")
        pm.compute_log_likelihood(idata, progressbar=False)
        pm.set_data({"exposure": np.ones(7)}, coords={"row": range(7)})
        predicted = pm.sample_posterior_predictive(idata, predictions=True, progressbar=False)
    assert_recovers(idata.posterior, TRUTH)
    assert idata.log_likelihood.y.shape == (2, 300, 99)
    assert predicted.predictions.y.shape == (2, 300, 7)


# Python warns of every fork in a process with threads, such as pytest's workers.
@pytest.mark.filterwarnings(
    "ignore:This process .* is multi-threaded",
    "ignore:os.fork",
    "ignore:PyTensor could not link to a BLAS",
)
@pytest.mark.parametrize(
    "options",
    [
        {"mp_ctx": "fork"},
        pytest.param({"mp_ctx": "spawn"}, marks=pytest.mark.slow),
        pytest.param({"backend": "c"}, marks=pytest.mark.slow),
    ],
)
def test_imputation_under_pymc_nuts_on_two_cores(rng, options):
    x = simulate(rng, **TRUTH, size=60)
    x[:2] = np.nan
    with pm.Model():
        with pytest.warns(pm.exceptions.ImputationWarning):
            GSN("x", *priors(), observed=x)
        idata = pm.sample(200, tune=200, **QUIET | {"cores": 2}, nuts_sampler="pymc", **options)
    assert_recovers(idata.posterior, TRUTH)
    assert idata.posterior.x_unobserved.shape == (2, 200, 2)


@pytest.mark.slow
def test_find_map_and_smc(rng):
    with pm.Model():
        GSN("x", *priors(), observed=simulate(rng, **TRUTH, size=100))
        found = pm.find_MAP(progressbar=False, return_inferencedata=True, jitter=False).posterior
        idata = pm.sample_smc(400, chains=2, cores=1, random_seed=1, progressbar=False)
    assert_recovers(idata.posterior, TRUTH)
    assert_recovers(idata.posterior, {name: found[name].item() for name in TRUTH}, sds=1)
