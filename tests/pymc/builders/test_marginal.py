import subprocess
import sys

import cloudpickle
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gsn_pymc as gsn
from gsn_pymc.pymc.steps.sample_call import SampleCall
from tests.answers import (
    CASES,
    PARAMETERS,
    QUIET,
    assert_matches_case,
    assert_mean,
    assert_recovers,
    assert_same_posterior,
    brute,
    brute_interval,
    case,
    simulate,
)

SHORT = QUIET | {"draws": 400, "tune": 150}


def sample(model, **options):
    return pm.sample(model=model, **SHORT | options)


def log_density(model, **theta):
    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    return plain.compile_logp(mode="FAST_COMPILE")(theta)


@pytest.mark.parametrize("name", CASES)
def test_bare_sample_matches_the_reference(name):
    with gsn.build_model(*case(name)):
        assert_matches_case(pm.sample(**QUIET), name)


def test_log_density_under_each_kind_of_prior():
    x, _ = case("small_sample")
    likelihood = brute("logpdf", x, 3.5, 0.9, 0.4).sum()
    model = gsn.build_model(x, gsn.Priors(mu=(1, 2), sigma2=(3, 4), p=(2, 5)))
    prior = stats.norm.logpdf(3.5, 1, 2) + stats.beta.logpdf(0.4, 2, 5)
    prior += stats.invgamma.logpdf(0.81, 3, scale=4) + np.log(1.8)
    assert_allclose(log_density(model, mu=3.5, sigma=0.9, p=0.4), likelihood + prior)
    model = gsn.build_model(
        x, {"mu": 3.5, "sigma": pm.LogNormal.dist(0, 1), "p": pm.Uniform.dist(0.2, 0.7)}
    )
    prior = stats.lognorm.logpdf(0.9, 1) + np.log(2)
    assert_allclose(log_density(model, sigma=0.9, p=0.4), likelihood + prior)


def test_custom_priors_sample_like_the_same_built_in_ones():
    x, _ = case("two_modes")
    custom = {
        "mu": pm.StudentT.dist(1e7, 2, sigma=1),
        "sigma": pm.InverseGamma.dist(1, 1),
        "p": pm.Uniform.dist(0, 1),
    }
    assert_matches_case(sample(gsn.build_model(x, custom), draws=800), "two_modes")


@pytest.mark.parametrize(
    "choice",
    ["target_accept", pytest.param("nutpie", marks=pytest.mark.slow), "NUTS", "Metropolis"],
)
def test_other_samplers_start_in_the_dominant_mode(choice):
    with gsn.build_model(*case("comb")):
        options = {"target_accept": {"target_accept": 0.95}, "nutpie": {"nuts_sampler": "nutpie"}}
        idata = pm.sample(
            **SHORT | {"chains": 4}, **options.get(choice) or {"step": getattr(pm, choice)()}
        )
    assert abs(idata.posterior.mu - 5.017).max() < 0.2
    assert_mean(idata.posterior.sigma, 0.4993)


@pytest.mark.parametrize("choice", [pytest.param("nutpie", marks=pytest.mark.slow), "Metropolis"])
def test_a_sampler_that_cannot_cross_modes_is_flagged(choice):
    with gsn.build_model(*case("two_modes")):
        options = {"nuts_sampler": choice} if choice == "nutpie" else {"step": pm.Metropolis()}
        with pytest.warns(UserWarning, match="shared between modes.*GSNJump"):
            pm.sample(**SHORT, **options)


def test_the_named_mend_works():
    with gsn.build_model(*case("two_modes")):
        assert_matches_case(pm.sample(**QUIET, step=[pm.Metropolis(), gsn.GSNJump()]), "two_modes")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded", "ignore:os.fork")
@pytest.mark.parametrize(
    "options", [{"mp_ctx": "fork"}, pytest.param({"mp_ctx": "spawn"}, marks=pytest.mark.slow)]
)
def test_same_seed_gives_the_same_draws_on_any_cores(options, monkeypatch):
    monkeypatch.setattr(SampleCall, "stay_in_process", lambda _: None)
    x, priors = case("small_sample")
    model = gsn.build_model(x, priors | {"sigma": pm.LogNormal.dist(0, 1)})
    first, second = sample(model, draws=100), sample(model, draws=100, cores=2, **options)
    assert_array_equal(first.posterior.mu, second.posterior.mu)


@pytest.fixture(scope="module")
def with_default_priors():
    return sample(gsn.build_model(case("comb")[0])).posterior


@pytest.mark.parametrize("factor", [1e-6, 1e6, -1])
def test_a_change_of_units_changes_only_the_units(with_default_priors, factor):
    posterior = sample(gsn.build_model(case("comb")[0] * factor)).posterior
    back = {"mu": posterior.mu / factor, "sigma": posterior.sigma / abs(factor), "p": posterior.p}
    assert_same_posterior(back, with_default_priors)


@pytest.mark.parametrize("size", [100, 20_000])
def test_rounded_data_give_what_exact_data_give(rng, size):
    x = simulate(rng, 50, 15, 0.5, size)
    exact = gsn.fit(x, {"sigma": (2, 1)}, draws=300, random_seed=1).posterior
    rounded = sample(gsn.build_model(np.rint(x), {"sigma": (2, 1)}), draws=200, tune=60).posterior
    assert_recovers(rounded, {name: exact[name].mean().item() for name in PARAMETERS}, sds=0.3)


def test_the_spike_is_not_in_the_model(rng):
    model = gsn.build_model(
        np.rint(simulate(rng, 50, 15, 0.5, 100)), {"sigma": pm.LogNormal.dist(0, 10)}
    )
    assert log_density(model, mu=1, sigma=1e-6, p=0.01) < log_density(model, mu=50, sigma=15, p=0.5)


def test_coarse_rounding_uses_the_interval_likelihood(rng):
    x = 2 * np.rint(simulate(rng, 5, 1, 0.5, 2000) / 2)
    model = gsn.build_model(x)
    idata = sample(model)
    assert_recovers(idata.posterior, {"mu": 5, "sigma": 1, "p": 0.5})
    first = idata.isel(draw=[0], chain=[0], missing_dims="ignore")
    pointwise = pm.compute_log_likelihood(first, model=model, progressbar=False).log_likelihood.x
    theta = [first.posterior[name].item() for name in PARAMETERS]
    assert_allclose(pointwise[0, 0], brute_interval(x - 1, x + 1, *theta, terms=200) - np.log(2))
    predicted = pm.sample_posterior_predictive(first, model, progressbar=False)
    assert (predicted.posterior_predictive.x % 2 == 0).all()


@pytest.mark.parametrize("resolution", [0, 0.5])
def test_resolution_overrides_the_detection(resolution):
    x = np.array([2.0, 4, 4, 6, 10])
    model = gsn.build_model(x, {"mu": 2, "sigma": 0.7, "p": (1, 1)}, resolution=resolution)
    expected = brute("logpdf", x, 2, 0.7, 0.4)
    if resolution:
        expected = brute_interval(x - 0.25, x + 0.25, 2, 0.7, 0.4) - np.log(0.5)
    assert_allclose(log_density(model, p=0.4), expected.sum())


def test_fixed_p_gives_the_conjugate_normal_posterior():
    x, _ = case("fibre_strength")
    posterior = sample(gsn.build_model(x, gsn.Priors(mu=(2, 0.1), sigma=0.5, p=1))).posterior
    assert_mean(posterior.mu, (x.sum() / 0.25 + 200) / (len(x) / 0.25 + 100))
    assert (posterior.sigma == 0.5).all()


def test_an_extended_model_samples_its_own_posterior():
    x, priors = case("two_modes")
    with gsn.build_model(x, priors) as model:
        shift = pm.Normal("shift", 0, 0.6)
        pm.Normal("y", model["mu"] + shift, 0.8, observed=3.0)
    # Summed over the shift, the new likelihood is Normal(3, 1), which a prior can absorb.
    expected = sample(gsn.build_model(x, priors | {"mu": (2.5, 0.5**0.5)}), draws=1000)
    assert_same_posterior(sample(model, draws=1000).posterior, expected.posterior)


def test_do_matches_a_fixed_prior():
    x, priors = case("two_modes")
    changed = sample(pm.do(gsn.build_model(x, priors), {"p": 0.2}), draws=800).posterior
    expected = sample(gsn.build_model(x, priors | {"p": 0.2}), draws=800).posterior
    assert_same_posterior(changed, expected, names=("mu", "sigma"))


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"nuts_sampler": "nutpie"}, marks=pytest.mark.slow)]
)
def test_swapped_data_move_the_start(options):
    x, priors = case("comb")
    model = pm.observe(gsn.build_model(x / 2, priors, resolution=0), {"x": x})
    assert abs(sample(model, **options).posterior.mu - 5.017).max() < 0.2


def test_results_serve_the_rest_of_the_workflow(tmp_path):
    x, priors = case("guinea_pigs_scaled")
    original = x.copy()
    with gsn.build_model(x, priors):
        idata = pm.sample(**SHORT)
        pm.compute_log_likelihood(idata, progressbar=False)
        pm.sample_posterior_predictive(idata, extend_inferencedata=True, progressbar=False)
        prior = pm.sample_prior_predictive(2000, random_seed=1).prior
    idata.to_netcdf(tmp_path / "result.nc")
    assert_array_equal(x, original)
    assert_array_equal(idata.observed_data.x, x)
    assert idata.constant_data.sigma2_prior_scale == 0.1
    assert_mean(
        idata.posterior_predictive.x.mean("observation"),
        (idata.posterior.mu / idata.posterior.p).mean(),
    )
    assert stats.kstest(prior.sigma[0] ** 2, stats.invgamma(0.1, scale=0.1).cdf).pvalue > 1e-4


@pytest.mark.slow
def test_a_builders_model_has_a_hessian():
    model = gsn.build_model(*case("guinea_pigs_scaled"))
    hessian = model.compile_d2logp(negate_output=False)
    assert np.isfinite(hessian(model.initial_point())).all()


def test_a_pickled_model_keeps_its_start_in_a_new_process():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).point_logps()['x'])"
    model = gsn.build_model(*case("comb"))
    result = subprocess.run(
        [sys.executable, "-c", code],
        input=cloudpickle.dumps(model),
        capture_output=True,
        check=True,
    )
    assert_allclose(float(result.stdout), gsn.fit_mle(case("comb")[0]).log_likelihood, atol=0.1)


def test_a_short_run_starts_no_workers_that_would_import_pymc_anew(monkeypatch):
    """They would also run the user's script again, unless it has a main guard."""
    monkeypatch.setattr(pm.sampling.mcmc, "_mp_sample", lambda **_: 1 / 0)
    model = gsn.build_model(case("small_sample")[0])
    assert sample(model, draws=100, cores=2, mp_ctx="spawn").posterior.sizes["chain"] == 2
    with pytest.raises(ZeroDivisionError):
        sample(model, draws=100, cores=2, mp_ctx="fork")
