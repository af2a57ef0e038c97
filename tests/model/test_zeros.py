"""Exact zeros, and heaps at other values."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gsn_pymc as gsn
from gsn_pymc.model.keywords import describe
from gsn_pymc.search.posterior import make_posterior
from gsn_pymc.stats import geomskewnorm
from tests.answers import assert_mean, assert_recovers, simulate


def with_zeros(rng, share, size, theta=(2, 1, 0.5)):
    return np.where(rng.random(size) < share, 0, simulate(rng, *theta, size))


def test_the_likelihood_of_exact_data_factorises(rng):
    x = with_zeros(rng, 0.1, 300)
    zeros, whole, rest = np.sum(x == 0), gsn.fit_mle(x), gsn.fit_mle(x[x != 0])
    assert_allclose(
        [whole.mu, whole.p, whole.zero_probability], [rest.mu, rest.p, zeros / 300], rtol=1e-5
    )
    assert_allclose(
        whole.log_likelihood,
        rest.log_likelihood + stats.bernoulli.logpmf(x == 0, zeros / 300).sum(),
    )
    idata = gsn.fit(x, random_seed=1)
    assert "zero_probability" in idata.attrs["model"]
    assert_mean(idata.posterior.zero_probability, (zeros + 1) / 302)
    assert_recovers(idata.posterior, {"mu": 2, "sigma": 1, "p": 0.5})


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_rounded_zeros_are_shared_between_the_atom_and_the_law(rng, decimals):
    posterior = gsn.fit(with_zeros(rng, 0.1, 2000).round(decimals), random_seed=1).posterior
    assert_recovers(posterior, {"mu": 2, "sigma": 1, "p": 0.5, "zero_probability": 0.1})


@pytest.mark.parametrize(
    "theta", [(2, 1, 0.5), (0, 1, 0.3), (0.3, 0.3, 0.2), (-0.1, 0.1, 0.02), (0, 4, 0.05)]
)
def test_zeros_that_the_law_explains_get_no_atom(rng, theta):
    for size in (30, 300, 3000):
        assert not make_posterior(simulate(rng, *theta, size).round(), None).model.has_atom


@pytest.mark.parametrize("p", [0.03, 0.1, 0.3])
def test_the_logarithm_of_one_is_no_heap(rng, p):
    assert not describe(np.log(rng.geometric(p, 300)), location=True).has_atom


def test_the_keyword_decides(rng):
    assert "zero_probability" in gsn.fit_mle(simulate(rng, 2, 1, 0.5, 50), zeros=True).estimates
    assert (
        "zero_probability"
        not in gsn.fit_mle(with_zeros(rng, 0.1, 200).round(), zeros=False).estimates
    )
    with pytest.raises(ValueError, match=r"a zero at position 1.*zeros=True"):
        gsn.fit([1.2345678, 0, np.pi, np.e], log=True, zeros=False)


@pytest.mark.parametrize(
    "keywords", [{}, {"log": True}, {"truncation": (0, None)}, {"components": 2}]
)
def test_replicates_follow_the_estimates(rng, keywords):
    x = np.abs(with_zeros(rng, 0.3, 200, (0.5, 0.2, 0.7)))
    priors = {"p": (30, 10), "sigma": (20, 4)}
    idata = gsn.fit(x, priors, draws=150, random_seed=1, warn=False, **keywords)
    table = gsn.bayes_estimates(idata, thresholds=0.7)["mean"]
    options = {"progressbar": False, "random_seed": 1, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    by_pymc = pm.sample_posterior_predictive(
        idata, gsn.build_model(x, priors, **keywords), **options
    )
    for result in (gsn.add_posterior_predictive(idata, 1), by_pymc):
        new = result.posterior_predictive.x
        assert_mean((new == 0).mean("observation"), table["zero_probability"])
        if "truncation" not in keywords:
            assert_mean((new > 0.7).mean("observation"), table["P(X > 0.7)"])
    assert_allclose(gsn.count_probabilities(idata)[0], x == 0)


def test_moments_and_quantiles_include_the_atom(rng):
    theta = {"mu": 1.0, "sigma": 1.5, "p": 0.5}
    idata = gsn.fit(
        with_zeros(rng, 0.3, 50), theta | {"zero_probability": 0.3, "location": (0, 1e-9)}
    )
    table, law = (
        gsn.bayes_estimates(idata, quantiles=[0.05, 0.3, 0.9])["mean"],
        geomskewnorm(**theta),
    )
    first, second, third = (0.7 * law.moment(order) for order in (1, 2, 3))
    sd = np.sqrt(second - first**2)
    expected = [
        first,
        sd,
        (third - 3 * first * sd**2 - first**3) / sd**3,
        law.ppf(0.05 / 0.7),
        0,
        law.ppf(0.6 / 0.7),
    ]
    assert_allclose(table.iloc[-6:], expected, atol=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        gsn.build_latent_model,
        gsn.outlier_scores,
        gsn.intrinsic_bayes_factors,
        gsn.ridge_profile,
        geomskewnorm.fit,
        lambda x: gsn.fit(x, method="mh"),
        lambda x: gsn.empirical_bayes(x, np.arange(200) % 4),
    ],
)
def test_what_has_no_atom_refuses_excess_zeros(rng, call):
    with pytest.raises(ValueError, match="more exact zeros"):
        call(with_zeros(rng, 0.1, 200))


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize(("low", "high", "kind"), [(1.5, np.inf, "left"), (-np.inf, 8, "right")])
def test_a_heap_at_a_limit_is_refused_until_it_is_censored(rng, decimals, low, high, kind):
    x = simulate(rng, 2, 1, 0.5, 500).round(decimals).clip(low, high)
    with pytest.raises(ValueError, match=f'heap.*censoring=np.where.*"{kind}"'):
        gsn.fit(x)
    idata = gsn.fit(x, censoring=np.where(np.isin(x, (low, high)), kind, "none"), random_seed=1)
    assert_recovers(idata.posterior, {"mu": 2, "sigma": 1, "p": 0.5})


def test_a_large_heap_inside_the_data_is_refused(rng):
    with pytest.raises(ValueError, match=r"exactly 3\.3.*censoring"):
        gsn.fit_mle(np.r_[simulate(rng, 2, 1, 0.5, 200), np.full(70, 3.3)])


@pytest.mark.parametrize(
    "theta", [(5, 0.1, 0.9), (5, 0.3, 0.8), (1, 0.1, 0.7), (2, 0.3, 0.97), (0.2, 0.2, 0.3)]
)
@pytest.mark.filterwarnings("ignore::gsn_pymc.RecordingWarning")
def test_a_tooth_or_a_steep_edge_is_no_heap(rng, theta):
    for size in (50, 500, 5000):
        x = simulate(rng, *theta, size).round()
        assert len(describe(x + 1)) == size


def test_a_few_ties_at_the_least_value_do_not_trap_a_location(rng):
    x = 1 + np.r_[np.zeros(12), rng.exponential(size=800)]
    idata = gsn.fit(x, location=True, random_seed=1)
    assert_allclose(
        gsn.bayes_estimates(idata).loc[["mean", "sd"], "median"], [x.mean(), x.std()], rtol=0.1
    )
