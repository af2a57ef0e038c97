import pickle

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from pymc.model.transform.conditioning import remove_value_transforms
from pymc.step_methods import STEP_METHODS
from scipy import stats

import gsn_pymc as gsn
from gsn_pymc.pymc.recognition import recognise
from gsn_pymc.pymc.steps import sample_call
from gsn_pymc.pymc.steps.automatic import NUTSWithJumps
from gsn_pymc.pymc.steps.nuts import CompiledNUTS
from tests.answers import (
    QUIET,
    assert_matches_case,
    assert_mean,
    assert_recovers,
    brute,
    case,
    simulate,
)

# Most of these runs are short, and compiling them would take far longer.
PLAIN = QUIET | {"compile_kwargs": {"mode": "FAST_COMPILE"}, "compute_convergence_checks": False}


def steps_of(model, monkeypatch, **options):
    """Return the steps and the starts with which pm.sample would run."""

    def stop(step, start, **_):
        raise StopIteration(getattr(step, "methods", [step]), start)

    monkeypatch.setattr(pm.sampling.mcmc, "_sample_many", stop)
    with pytest.raises(StopIteration) as stopped:
        pm.sample(model=model, **PLAIN, **options)
    return stopped.value.args


def edited(model, how, values):
    if how == "observe":
        return pm.observe(model, {"x": values})
    model.rvs_to_values[model["x"]].set_value(values)
    return model


@pytest.mark.parametrize("how", ["observe", "set_value"])
def test_the_latent_density_follows_new_data(how):
    old, new, counts = np.array([9.1, 0.3, 2.2]), np.array([1.13, 2.7, 5.4]), np.array([1, 3, 4])
    model = gsn.build_latent_model(old, {"mu": 1.2, "sigma": 0.5, "p": (1, 1)}, resolution=0)
    logp = remove_value_transforms(edited(model, how, new)).compile_logp(mode="FAST_COMPILE")
    normals = stats.norm(1.2 * counts, 0.5 * counts**0.5)
    expected = stats.geom.logpmf(counts, 0.4) + normals.logpdf(new)
    assert_allclose(logp({"p": 0.4, "N": counts}), expected.sum())


@pytest.mark.parametrize("size", [30, 45])
def test_an_observed_latent_model_samples_the_new_posterior(rng, size):
    counts = rng.geometric(0.5, size)
    model = gsn.build_latent_model(simulate(rng, 5, 0.1, 0.2, 30), {"mu": 5, "sigma": 0.1})
    idata = pm.sample(400, model=pm.observe(model, {"x": rng.normal(5 * counts, 0.1)}), **PLAIN)
    assert (counts == idata.posterior.N).all()
    assert_mean(idata.posterior.p, (1 + size) / (2 + counts.sum()))


@pytest.mark.parametrize("size", [40, 70])
def test_the_summed_density_follows_set_value(rng, size):
    priors, new = {"mu": 2, "sigma": 1, "p": (1, 1)}, simulate(rng, 2, 1, 0.2, size)
    model = remove_value_transforms(
        gsn.build_model(simulate(rng, 2, 1, 0.5, 40), priors, resolution=0)
    )
    before = model.compile_logp(mode="CVM")
    edited(model.copy(), "set_value", new)  # a copy shares its observations
    after = pickle.loads(pickle.dumps(model.logp())).eval({"p": 0.3}, mode="CVM")
    assert_allclose([before({"p": 0.3}), after], brute("logpdf", new, 2, 1, 0.3).sum())


def leapfrog_steps(model):
    idata = pm.sample(100, model=model, **QUIET, compute_convergence_checks=False)
    return idata.sample_stats.n_steps.mean()


def test_a_copy_has_the_same_posterior_without_a_gradient(monkeypatch):
    model = gsn.build_model(*case("two_modes")).copy()
    assert_matches_case(pm.sample(model=model, **QUIET), "two_modes")
    assert [type(step) for step in steps_of(model, monkeypatch)[0]] == [CompiledNUTS]


@pytest.mark.parametrize("edit", ["potential", "prior", "covariates", "constant"])
def test_any_edit_is_noticed(rng, edit):
    model = gsn.build_regression_model(rng.normal(size=40), simulate(rng, 2, 1, 0.5, 40))
    assert recognise(model).is_whole
    if edit == "potential":
        with model:
            pm.Potential("nudge", model["mu"])
    elif edit == "covariates":
        pm.set_data({"X": 2 * model["X"].get_value()}, model=model)
    else:
        model = pm.do(model, {"p_prior_a" if edit == "prior" else "p": 0.7})
    assert not recognise(model).is_whole


def test_a_copy_keeps_its_metric(rng):
    assert leapfrog_steps(gsn.build_model(simulate(rng, 0, 1, 0.05, 20_000)).copy()) < 10


@pytest.mark.slow
def test_a_regression_is_searched_again_for_new_observations(rng):
    x = rng.normal(size=(400, 2))
    y = x[:, 0] + simulate(rng, 5, 0.3, 0.4, 400)
    model = pm.observe(gsn.build_regression_model(x, y / 2), {"y": y})
    assert_recovers(
        pm.sample(model=model, **QUIET).posterior, {"mu": 5, "beta": np.array([0, 1, 0])}
    )


@pytest.mark.parametrize(
    "build", [gsn.build_model, pytest.param(gsn.build_latent_model, marks=pytest.mark.slow)]
)
def test_a_copy_warns_of_shared_mass(build, monkeypatch):
    with build(*case("two_modes")).copy() as model:
        step = pm.Metropolis(compile_kwargs=PLAIN["compile_kwargs"])
    with pytest.warns(UserWarning, match="may not cross"):
        steps_of(model, monkeypatch, step=step)


@pytest.mark.parametrize("is_copied", [False, True])
def test_added_variables_share_one_nuts(is_copied, monkeypatch):
    with gsn.build_model(*case("small_sample")) as model:
        pm.Normal("extra", model["mu"])
    model = model.copy() if is_copied else model
    (jump, nuts), _ = steps_of(model, monkeypatch, max_treedepth=12)
    assert isinstance(jump, gsn.GSNJump)
    assert nuts.vars == model.value_vars
    assert nuts.max_treedepth == 12


def test_init_is_honoured(monkeypatch):
    model = gsn.build_model(*case("small_sample"))
    options = {"init": "jitter+adapt_full", "max_treedepth": 12, "target_accept": 0.7}
    with pytest.warns(UserWarning, match="experimental"):
        (jump, nuts), starts = steps_of(model, monkeypatch, **options)
    assert isinstance(jump, gsn.GSNJump)
    assert type(nuts.potential).__name__ == "QuadPotentialFullAdapt"
    assert (nuts.max_treedepth, nuts.target_accept) == (12, 0.7)
    assert starts[0] != starts[1]


def test_a_model_without_gsn_is_untouched(monkeypatch):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu") + pm.Poisson("k", 2), observed=[1.0, 2.5])

    def run():
        return pm.sample(10, tune=10, model=model, **PLAIN), pm.sampling.mcmc.assign_step_methods(
            model, methods=pm.sampling.mcmc.STEP_METHODS
        )[1]

    monkeypatch.setattr(sample_call, "_locals_of_sample", None)  # reading a frame would raise
    assert {NUTSWithJumps, gsn.GSNGibbs} < set(STEP_METHODS)
    draws, steps = run()
    pymcs_own = [method for method in STEP_METHODS if method.__module__.startswith("pymc")]
    monkeypatch.setattr(pm.sampling.mcmc, "STEP_METHODS", pymcs_own)
    expected_draws, expected_steps = run()
    assert steps == expected_steps
    assert draws.posterior.equals(expected_draws.posterior)
