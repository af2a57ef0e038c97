import arviz as az
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gsn_pymc as gsn
from tests.answers import (
    CASES,
    QUIET,
    UNCOMPILED,
    Z,
    assert_matches_case,
    assert_mean,
    assert_same_posterior,
    case,
)


def test_metropolis_tunes_itself_in_warm_up_only():
    with gsn.build_model(*case("guinea_pigs_scaled")):
        idata = pm.sample(**QUIET, step=gsn.GSNMetropolis())
    assert_matches_case(idata, "guinea_pigs_scaled")
    assert 0.2 < idata.sample_stats.acceptance_rate.mean() < 0.35
    assert (np.ptp(idata.sample_stats.mu_scale.to_numpy(), axis=1) == 0).all()


def test_metropolis_keeps_given_scales_and_records_acceptance():
    with gsn.build_model(*case("guinea_pigs_scaled")):
        idata = pm.sample(**QUIET, step=gsn.GSNMetropolis(mu_scale=0.1, p_concentration=80, thin=1))
        with pytest.raises(ValueError, match="sigma_scale must be"):
            gsn.GSNMetropolis(sigma_scale=-1)
    assert (idata.sample_stats.mu_scale == 0.1).all()
    assert (idata.sample_stats.p_concentration == 80).all()
    moved = abs(np.diff(idata.posterior.mu)) > 1e-12
    assert (moved == idata.sample_stats.acceptance_rate[:, 1:]).all()


def test_metropolis_samples_an_extended_model():
    x, priors = case("guinea_pigs_scaled")
    with gsn.build_model(x, priors) as model:
        pm.Normal("y", model["mu"], 0.1, observed=1.4)
        idata = pm.sample(**QUIET, step=gsn.GSNMetropolis())
    expected = gsn.fit(x, priors | {"mu": (1.4, 0.1)}, random_seed=1)
    assert_same_posterior(idata.posterior, expected.posterior)


@pytest.mark.parametrize("name", CASES)
def test_bare_sample_of_the_latent_model_matches_the_reference(name):
    with gsn.build_latent_model(*case(name)):
        idata = pm.sample(**QUIET, compute_convergence_checks=False)
    assert "diverging" not in idata.sample_stats
    assert_matches_case(idata, name)


def test_latent_density_is_the_reports_joint():
    x, counts = np.array([1.13, 2.71828, 5.4321987]), np.array([1, 3, 4])
    model = gsn.build_latent_model(x, {"mu": 1.2, "sigma": 0.5, "p": (1, 1)}, resolution=0)
    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    expected = stats.geom.logpmf(counts, 0.4) + stats.norm.logpdf(
        x, 1.2 * counts, 0.5 * counts**0.5
    )
    assert_allclose(
        plain.compile_logp(mode="FAST_COMPILE")({"p": 0.4, "N": counts}), expected.sum()
    )


def test_counts_loo_and_predictions():
    x, priors = case("guinea_pigs_scaled")
    with gsn.build_latent_model(x, priors):
        idata = pm.sample(**QUIET, compute_convergence_checks=False)
        pm.compute_log_likelihood(idata, progressbar=False)
        predicted = pm.sample_posterior_predictive(idata, progressbar=False, random_seed=1)
    assert_allclose(az.loo(idata).elpd, -110.1, atol=0.25)
    # Given N, the largest observation would be predicted to be large again.
    assert_mean(
        predicted.posterior_predictive.x[..., -1], (idata.posterior.mu / idata.posterior.p).mean()
    )
    exact = gsn.count_probabilities(idata)
    assert (
        abs((idata.posterior.N == 2).mean(("chain", "draw")) - exact[2]).max() < Z * 0.5 / 2000**0.5
    )
    assert_allclose(exact.sum(axis=1), 1)


def test_prior_predictive_counts_are_geometric():
    with gsn.build_latent_model(case("small_sample")[0], {"mu": (2, 1), "sigma": 1, "p": 0.25}):
        assert_mean(pm.sample_prior_predictive(400, random_seed=1).prior.N.mean("observation"), 4)


def test_gibbs_stays_right_on_a_changed_model():
    x, priors = case("two_modes")
    with pm.do(gsn.build_latent_model(x, priors), {"p": 0.3}) as model:
        pm.Normal("y", model["mu"], 1, observed=3.0)
        idata = pm.sample(**QUIET, compute_convergence_checks=False)
    expected = gsn.fit(x, priors | {"mu": (2.5, 0.5**0.5), "p": 0.3}, random_seed=1)
    assert_same_posterior(idata.posterior, expected.posterior, names=("mu", "sigma"))


def test_gibbs_stands_back_when_something_depends_on_the_counts():
    with gsn.build_latent_model(*case("small_sample")) as model:
        pm.Potential("few", -model["N"].sum())
        with pytest.raises(ValueError, match="nothing depends on it"):
            gsn.GSNGibbs()
        assert "diverging" in pm.sample(5, tune=5, **QUIET, **UNCOMPILED).sample_stats


def test_too_many_counts_are_refused(rng):
    with pytest.raises(ValueError, match="exhaust memory"):
        gsn.build_latent_model(rng.normal(size=60_000))
