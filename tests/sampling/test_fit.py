import signal
import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import gsn_pymc as gsn
from gsn_pymc import progress
from gsn_pymc.model.target import log_densities
from gsn_pymc.sampling.chains import Chain
from gsn_pymc.search.posterior import make_posterior
from tests.answers import (
    CASES,
    PARAMETERS,
    Z,
    assert_matches_case,
    assert_mean,
    assert_recovers,
    assert_same_posterior,
    brute,
    case,
    simulate,
)


@pytest.fixture(scope="module")
def guinea_pigs():
    return gsn.fit(*case("guinea_pigs_scaled"), random_seed=1)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("method", ["auto", "gibbs", pytest.param("nuts", marks=pytest.mark.slow)])
def test_matches_the_reference(method, name):
    assert_matches_case(gsn.fit(*case(name), method=method, random_seed=1), name)


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"two_modes", "small_p"}))
def test_metropolis_matches_the_reference(name):
    draws = {"fibre_strength": 20_000, "symmetric": 5000, "skewed": 4000}
    idata = gsn.fit(*case(name), method="mh", draws=draws.get(name, 1000), random_seed=1)
    assert_matches_case(idata, name)


def test_metropolis_matches_the_dominant_mode_beside_a_faint_alias():
    """The alias near mu / 2 holds under 1% of the mass, and Garg's sampler seldom reaches it."""
    draws = (
        gsn.fit(*case("small_p"), method=method, draws=4000, random_seed=1).posterior
        for method in ("mh", "auto")
    )
    ours, reference = (
        {name: own[name].to_numpy()[own["mu"] > 0.85] for name in PARAMETERS} for own in draws
    )
    assert_same_posterior(ours, reference)


def test_metropolis_says_that_it_cannot_cross_between_modes():
    with pytest.warns(gsn.ConvergenceWarning, match='may not cross.*Use method="auto"'):
        gsn.fit(*case("two_modes"), method="mh", random_seed=1)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("skewed", (2, 1, 0.5)),
        ("symmetric", (0, 1, 0.5)),
        ("comb_large_units", (50, 8, 0.5)),
        ("small_p", (1, 0.15, 0.03)),
    ],
)
def test_default_priors_recover_the_truth(name, truth):
    posterior = gsn.fit(case(name)[0], random_seed=1).posterior
    assert_recovers(posterior, dict(zip(PARAMETERS, truth, strict=True)), sds=3)


@pytest.mark.filterwarnings("ignore::gsn_pymc.ConvergenceWarning")
@pytest.mark.parametrize("method", ["nuts", "mh", "gibbs"])
def test_methods_share_a_layout_that_survives_netcdf(guinea_pigs, method, tmp_path):
    idata = gsn.fit(
        *case("guinea_pigs_scaled"), method=method, draws=50, tune=50, progressbar=False
    )
    assert set(idata.posterior.data_vars) == set(PARAMETERS)
    assert {"lp", "acceptance_rate"} <= set(idata.sample_stats.data_vars)
    for group in ("observed_data", "constant_data"):
        assert set(idata[group].data_vars) == set(guinea_pigs[group].data_vars)
        for name, variable in idata[group].data_vars.items():
            assert_allclose(variable, guinea_pigs[group][name])
    idata.to_netcdf(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as stored:
        xr.testing.assert_equal(stored.load(), idata)
        assert stored.attrs["priors"] == idata.attrs["priors"]


def test_same_seed_gives_the_same_draws(guinea_pigs):
    again = gsn.fit(*case("guinea_pigs_scaled"), random_seed=1)
    assert_array_equal(again.posterior.mu, guinea_pigs.posterior.mu)


def test_loo_and_predictions_are_one_step_away(guinea_pigs):
    idata = gsn.add_posterior_predictive(gsn.add_log_likelihood(guinea_pigs.copy()), random_seed=1)
    assert_allclose(az.loo(idata).elpd, -110.1, atol=0.25)
    assert_mean(
        idata.posterior_predictive.x.mean("observation"),
        (idata.posterior.mu / idata.posterior.p).mean(),
    )
    few = guinea_pigs.isel(draw=range(5), missing_dims="ignore")
    with gsn.build_model(*case("guinea_pigs_scaled")):
        assert_allclose(
            pm.compute_log_likelihood(few, progressbar=False).log_likelihood.x,
            idata.log_likelihood.x[:, :5],
        )
        assert pm.sample_posterior_predictive(
            few, progressbar=False
        ).posterior_predictive.x.shape == (4, 5, 72)


def test_a_short_run_says_that_it_has_not_converged():
    with pytest.warns(gsn.ConvergenceWarning, match="ESS.*Raise draws"):
        assert gsn.fit(*case("skewed"), draws=20).attrs["convergence"] != "ok"


def test_ctrl_c_keeps_the_draws_so_far(rng, monkeypatch, capsys):
    x, advance = simulate(rng, 2, 1, 0.5, 100), Chain.advance

    def interrupted(chain, batch):
        advance(chain, batch)
        if chain.done > chain.tune + 1000:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Chain, "advance", interrupted)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.0)
    with pytest.warns(UserWarning, match="Interrupted"):
        idata = gsn.fit(x, draws=10_000_000, chains=2, random_seed=1)
    assert 1000 < idata.posterior.sizes["draw"] < 10_000_000
    assert_array_equal(
        idata.posterior.mu[:, :1000], gsn.fit(x, chains=2, random_seed=1).posterior.mu
    )
    assert "Sampling" in capsys.readouterr().err


def test_compiles_no_graph_for_the_reports_priors():
    code = "import sys, gsn_pymc as g; g.fit([1, 2, 4]); assert 'pytensor' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_bounded_custom_priors_match_quadrature(method):
    x = case("small_sample")[0]
    priors = {"mu": pm.Uniform.dist(1.5, 3.4), "sigma2": pm.Exponential.dist(1), "p": 0.45}
    posterior = gsn.fit(x, priors, method=method, random_seed=1).posterior
    mu, sigma = np.meshgrid(1.5 + 1.9 * (np.arange(80) + 0.5) / 80, np.linspace(0.1, 3, 50))
    log = brute("logpdf", x, mu[..., None], sigma[..., None], 0.45, terms=40).sum(axis=-1)
    weights = np.exp(log - sigma**2) * sigma
    assert_mean(posterior.mu, np.average(mu, weights=weights))
    assert_mean(posterior.sigma, np.average(sigma, weights=weights))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hmc"}, "method must be one of"),
        ({"draws": 0}, "draws must be at least 1"),
        ({"draws": 10**12}, "GiB"),
        ({"method": "gibbs", "draws": 10**7}, "keep_counts=False"),
        ({"resolution": -1}, "resolution must be"),
        ({"priors": {"mu": 1, "sigma": 1, "p": 1}}, "nothing to sample"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gsn.fit(gsn.datasets.guinea_pigs(), **options)


def test_bayes_estimates(guinea_pigs):
    table = gsn.bayes_estimates(guinea_pigs, quantiles=0.9, thresholds=3)
    mu, sigma, p = (guinea_pigs.posterior[name].to_numpy().ravel() for name in PARAMETERS)
    assert_allclose(table.loc["mean", ["mean", "median"]], [np.mean(mu / p), np.median(mu / p)])
    assert_allclose(table.loc["sd", "mean"], np.mean(np.sqrt(sigma**2 * p + mu**2 * (1 - p)) / p))
    assert_allclose(
        table.loc["P(X > 3)", "mean"], np.exp(brute("logsf", 3, mu, sigma, p, terms=90)).mean()
    )
    assert_allclose(
        table.loc["sigma", ["eti_lower", "eti_upper"]], np.quantile(sigma, [0.025, 0.975])
    )
    assert (table.hdi_upper - table.hdi_lower <= 1.01 * (table.eti_upper - table.eti_lower)).all()
    assert table.loc["quantile 0.9", "eti_lower"] < np.quantile(guinea_pigs.observed_data.x, 0.88)


def test_samplers_side_by_side():
    table = gsn.compare_samplers(*case("comb"), methods=["auto", "mh", "gibbs"], random_seed=1)
    assert_allclose(table.xs("mu", level="parameter")["mean"], 5.0169, atol=0.003)
    assert_allclose(table.ess_per_second * table.seconds, table.ess_bulk)


def test_the_whole_of_a_long_curved_ridge_is_covered(rng):
    """Nearly exponential data leave p open over two orders of magnitude, with mu = p * mean."""
    x = simulate(np.random.default_rng(100), 0.2, 0.1, 0.01, 100)
    target = make_posterior(x, None).target
    # Plain Monte Carlo over a box in (log(mu / p), log sigma, logit p) that holds the ridge.
    points = rng.uniform([-0.5, -7, -9], [0.5, 3, 1], (60_000, 3))
    p = special.expit(points[:, 2])
    points[:, 0] = p * x.mean() * np.exp(points[:, 0])
    logs = log_densities(target, points) + np.log(points[:, 0] * 100 / len(points))
    weights = special.softmax(logs)
    error = np.linalg.norm(weights)
    assert_mean(gsn.fit(x, random_seed=1).posterior.p > 0.1, weights @ (p > 0.1), error / 2)
    assert abs(gsn.log_evidence(x, random_seed=1).value - special.logsumexp(logs)) < Z * error


@pytest.mark.parametrize("sign", [1, -1])
def test_mass_behind_a_truncation_is_found(rng, sign):
    """A tail also fits laws with mu of the other sign, which hold a fifth of this posterior."""
    x = gsn.datasets.guinea_pigs() / 50
    x, truncation = sign * x[x > 0.7], (0.7, None) if sign > 0 else (None, -0.7)
    target = make_posterior(x, None, truncation=truncation).target
    # Plain Monte Carlo over a box in (arcsinh mu, log sigma, logit p).
    points = rng.uniform([-4, -3.5, -5], [4, 2.2, 5], (200_000, 3))
    points[:, 0] = np.sinh(points[:, 0])
    weights = special.softmax(log_densities(target, points) + np.log(np.hypot(1, points[:, 0])))
    behind = sign * points[:, 0] < 0
    share = weights @ behind
    assert share > 0.1
    mu = gsn.fit(x, truncation=truncation, random_seed=1).posterior.mu
    assert_mean(sign * mu < 0, share, np.linalg.norm(weights * (behind - share)))
