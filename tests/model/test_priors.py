from dataclasses import astuple

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gsn_pymc as gsn
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.priors import LogUniform, Priors, as_priors
from gsn_pymc.model.target import log_densities
from gsn_pymc.pymc.distributions.log_uniform import SoftLogUniform
from tests.answers import SoftEnds, assert_mean, assert_recovers, simulate
from tests.plain import target_of


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"sigma": (1, 1), "sigma2": (1, 1)}, ValueError, "both sigma and sigma2"),
        ({"mu": (0, 0)}, ValueError, "sd of the prior for mu"),
        ({"mu": (np.nan, 1)}, ValueError, "mean of the prior for mu"),
        ({"sigma": (-1, 1)}, ValueError, "shape of the prior for sigma"),
        ({"p": 0}, ValueError, r"p must lie in \(0, 1\]"),
        ({"p": 1.5}, ValueError, "p must lie"),
        ({"sigma": 0}, ValueError, "sigma must lie"),
        ({"p": (1, 2, 3)}, TypeError, r"pair \(a, b\)"),
        ({"mu": "wide"}, TypeError, "prior for mu"),
        ({"tau": 1}, ValueError, "unknown key 'tau'"),
        ({"sigma": pm.Normal.dist(1, 1)}, ValueError, "pm.Truncated"),
        ({"mu": pm.Poisson.dist(1)}, ValueError, "continuous scalar"),
        ([1, 2], TypeError, "Priors or a dict"),
    ],
)
def test_impossible_priors_are_named(given, error, message):
    with pytest.raises(error, match=message):
        as_priors(given)


def test_a_model_variable_is_refused():
    with pm.Model(), pytest.raises(ValueError, match="unnamed"):
        Priors(mu=pm.Normal("m"))


@pytest.mark.parametrize("decimals", [1, 20])
def test_defaults_follow_the_units(rng, decimals):
    x = rng.gamma(2, size=50).round(decimals)
    first, second = (Priors().with_defaults(as_sample(values)) for values in (x, -1e6 * x))
    assert_allclose(second.mu, np.multiply(first.mu, 1e6))
    assert_allclose(astuple(second.sigma), np.multiply(astuple(first.sigma), 1e6))


def test_the_default_for_sigma_is_one_law_in_draws_graph_and_compiled_code():
    law, sigmas = SoftEnds(0.01, 30), np.geomspace(0.005, 200, 9)
    density = (law.cdf(sigmas * 1.0001) - law.cdf(sigmas * 0.9999)) / (2e-4 * sigmas)
    prior = SoftLogUniform.dist(0.01, 30.0)
    assert_allclose(pm.logp(prior, sigmas).eval(mode="FAST_COMPILE"), np.log(density), atol=1e-3)
    target = target_of(Sample(np.empty(0)), Priors(0, LogUniform(0.01, 30), p=1))
    assert_allclose(
        log_densities(target, np.log(sigmas)[:, None]), np.log(density * sigmas), atol=1e-3
    )
    draws = pm.draw(SoftLogUniform.dist(0.01, 30.0, size=4000), random_seed=1, mode="FAST_COMPILE")
    assert stats.kstest(draws, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("factor", [1, -1e7])
def test_the_default_reaches_the_narrowest_teeth(rng, factor):
    posterior = gsn.fit(factor * simulate(rng, 1, 0.0002, 0.001, 100), random_seed=1).posterior
    assert_recovers(posterior, {"mu": factor, "sigma": 0.0002 * abs(factor), "p": 0.001})


def test_the_default_prior_predictive_is_of_the_datas_size(rng):
    x = simulate(rng, 30, 15, 0.4, 200).round()
    prior = pm.sample_prior_predictive(2000, gsn.build_model(x), random_seed=1).prior_predictive
    assert np.quantile(abs(prior.x), 0.95) < 100 * x.mean()


def prior_of(data, **keywords):
    idata = gsn.fit(data, draws=10, tune=10, random_seed=1, warn=False, **keywords)
    return gsn.add_prior_predictive(idata, 2000, random_seed=1)["prior"]


def test_spreads_are_the_scales_of_half_normal_priors(rng):
    spreads, x = {"mu": 0.3, "sigma": 0.1, "p": 2.0}, simulate(rng, 2, 1, 0.5, 60)
    prior = prior_of(x, groups=np.arange(60) % 3, spreads=spreads)
    for name, scale in zip(("mu", "log_sigma", "logit_p"), spreads.values(), strict=True):
        assert stats.kstest(prior[f"{name}_spread"][0], stats.halfnorm(0, scale).cdf).pvalue > 1e-4


def test_concentration_is_that_of_the_weights_dirichlet_prior(rng):
    x = np.r_[rng.normal(-20, 1, 10), rng.normal(20, 1, 40)]
    idata = gsn.fit(x, {"p": 1}, components=2, concentration=30, random_seed=1)
    # The components lie so far apart that the weights' posterior is conjugate.
    assert_mean(idata.posterior.weights[..., 0], (30 + 10) / (60 + 50))


def test_coefficient_scale_is_the_prior_sd_of_a_standardised_slope(rng):
    rows = {"x": rng.normal(50, 7, 80), "y": simulate(rng, 2, 1, 0.5, 80)}
    slopes = prior_of(rows, formula="y ~ x", coefficient_scale=0.2)["beta"][0, :, 1]
    law = stats.norm(0, 0.2 * rows["y"].std() / rows["x"].std())
    assert stats.kstest(slopes, law.cdf).pvalue > 1e-4
