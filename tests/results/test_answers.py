"""What users ask of a result, which has only been through a file."""

import json

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import integrate, stats

import gsn_pymc as gsn
from gsn_pymc.model.charts import to_points
from gsn_pymc.model.keywords import describe
from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.model.target import survey
from gsn_pymc.results import quantities
from gsn_pymc.results.rows import model_of
from tests.answers import QUIET, Z, simulate
from tests.model.random_models import random_problem

SHORT = {"draws": 20, "tune": 20, "chains": 2, "warn": False, "method": "nuts", "random_seed": 1}


def reopened(idata, folder):
    idata.to_netcdf(folder / "fit.nc")
    with xr.open_datatree(folder / "fit.nc") as opened:
        return opened.load()


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(4)
    rows = pd.DataFrame({"x": rng.uniform(1, 4, 240), "g": np.arange(240) % 12})
    rows["soil type"], rows["dose"] = rng.choice([*"cab"], 240), rng.choice([5, 10, 40], 240)
    rows["day"] = pd.to_datetime(rng.choice(["2020-01-01", "2020-02-01"], 240))
    effects = rng.multivariate_normal([0, 0], [[4, 1.5], [1.5, 1]], 12)[rows.g]
    noise = simulate(rng, 1, 0.5, 0.5, 240)
    return rows.assign(y=rows.x + effects[:, 0] + effects[:, 1] * rows.x + noise)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 24))]
)
def test_a_saved_result_carries_its_model(seed, tmp_path):
    problem = random_problem(seed)
    idata = reopened(gsn.fit(problem.data, problem.priors, **problem.keywords, **SHORT), tmp_path)
    model, live = model_of(idata), describe(problem.data, problem.priors, **problem.keywords)
    assert set(idata.posterior) == set(live.reported(live.split(np.full(live.n_entries, 0.5))))
    if model.sample.equals(live.sample) and model.has_atom == live.has_atom:
        targets = [own.target(jacobian=True) for own in (model, live)]
        point = to_points(targets[1], np.full((1, live.n_entries), 0.4))
        assert_allclose(*(survey(target, point).log_density for target in targets))
    options = {"quantiles": 0.9, "thresholds": 3, "shortfall": 0.9, "random_seed": 1}
    fitted = gsn.predict(idata, **options)
    assert fitted.notna().all(axis=None)
    if "formula" in problem.keywords:
        again = gsn.predict(idata, problem.data, **options)
        assert_allclose(again, np.broadcast_to(fitted, again.shape), rtol=1e-9)
    assert gsn.bayes_estimates(idata).notna().all(axis=None)
    assert np.isfinite(gsn.residuals(idata)).all()
    gsn.add_prior_predictive(gsn.add_posterior_predictive(gsn.add_log_likelihood(idata)), 20)
    assert {"log_prior", "prior", "prior_predictive"} <= set(reopened(idata, tmp_path).children)


@pytest.mark.parametrize(
    "terms",
    [
        "center(x) * `soil type` + C(dose)",
        "0 + C(dose):log(x) + scale(x) + C(day)",
        "(x + dose)**2",
    ],
)
def test_new_rows_are_coded_as_the_live_model_codes_them(rows, terms, tmp_path):
    rows = rows.assign(**{"soil type": pd.Categorical(rows["soil type"], [*"cab"])})
    model = gsn.build_model(rows, formula=f"y ~ {terms}")
    idata, new = reopened(pm.sample(20, tune=20, model=model, **QUIET), tmp_path), rows[5:2:-1]
    expected = gsn.predict(model, idata, new, random_seed=1)
    pd.testing.assert_frame_equal(gsn.predict(idata, new, random_seed=1), expected)
    assert_allclose(expected["mean"], gsn.predict(idata)["mean"][[5, 4, 3]])


def test_a_result_runs_no_code(rows, tmp_path):
    idata = gsn.fit(rows, formula="y ~ I(x**2)", **SHORT)
    with pytest.raises(ValueError, match="needs the live model"):
        gsn.predict(idata, rows)
    live = gsn.build_model(rows, formula="y ~ I(x**2)")
    assert_allclose(gsn.predict(idata, rows, model=live)["mean"], gsn.predict(idata)["mean"])

    record = json.loads(idata.constant_data.model_record.item())
    record["coefficients"][0]["design"]["encoder"]["terms"] = f"I(open('{tmp_path}/ran', 'w'))"
    idata["constant_data"] = idata.constant_data.to_dataset().assign_coords(
        model_record=[json.dumps(record)]
    )
    with pytest.raises(ValueError, match="runs no code"):
        gsn.predict(idata, rows)
    assert not (tmp_path / "ran").exists()
    idata.constant_data["format_version"][:] = 99
    with pytest.raises(ValueError, match="Upgrade"):
        gsn.predict(idata)


def test_a_new_group_is_drawn_from_the_population(rows):
    idata = gsn.fit(rows, formula="y ~ x + (1 + x | g)", draws=500, random_seed=1, warn=False)
    new = pd.DataFrame({"x": [2.0, 2.0, 2.0, 0.0, 2.0], "g": ["3", "3.0", "new", "new", "other"]})
    means, at = gsn.predict(idata, new, draws=True, random_seed=1)["mean"], idata.posterior
    shared = (
        at.beta[..., 0]
        + at.mu / at.p
        + at.beta[..., 1] * xr.DataArray(new.x.to_numpy(), dims="row")
    )
    effects = (means - shared).to_numpy()
    known = (at["1|g"] + 2 * at["x|g"]).sel(g=3)
    assert_allclose(effects[..., 0], known, atol=1e-9)
    assert_allclose(effects[..., 1], known, atol=1e-9)
    first, second, rho = at["1|g_spread"], at["x|g_spread"], at.g_corr[..., 0]
    sd = np.sqrt(first**2 + 4 * second**2 + 4 * rho * first * second).to_numpy()
    white = np.array([effects[..., 2] / sd, effects[..., 4] / sd, effects[..., 3] / first]).reshape(
        3, -1
    )
    assert (stats.kstest(white, "norm", axis=1).pvalue > 1e-4).all()
    correlations = np.corrcoef(white)[0]
    assert abs(correlations[1]) < Z / 2000**0.5 < 0.3 < correlations[2]
    unlabelled = gsn.predict(idata, {"x": [2.0]}, draws=True, random_seed=1)["mean"]
    assert_allclose(unlabelled.std(), means[..., 2].std(), rtol=0.15)


def test_groups_and_columns_get_their_own_estimates(rows, tmp_path):
    idata = reopened(gsn.fit(rows, {"p": 0.5}, groups="soil type", column="x", **SHORT), tmp_path)
    expected = (idata.posterior.mu / idata.posterior.p).mean(["chain", "draw"])
    assert_allclose(gsn.bayes_estimates(idata).xs("mean", level=1)["mean"], expected)
    assert_allclose(gsn.predict(idata, {"soil type": ["c", "z"]})["mean"][0], expected[2])

    idata = reopened(gsn.fit(rows[["x", "y"]], multivariate=True, **SHORT), tmp_path)
    expected = (idata.posterior.mu / idata.posterior.p).mean(["chain", "draw"])
    assert_allclose(gsn.predict(idata)["mean"][["x", "y"]], expected)
    at, k = idata.posterior.to_dataset().isel(chain=1, draw=3), np.arange(1, 400)
    terms = [stats.multivariate_normal.pdf(rows[["x", "y"]], n * at.mu, n * at["cov"]) for n in k]
    density = stats.geom.pmf(k, at.p) @ terms
    assert_allclose(gsn.add_log_likelihood(idata).log_likelihood.x[1, 3], np.log(density))
    replicates = gsn.add_posterior_predictive(idata, 1).posterior_predictive.x
    assert_allclose(replicates.mean(["chain", "draw", "observation"]), expected, rtol=0.05)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("zero", [None, 0.3])
@pytest.mark.parametrize("level", [0.1, 0.95])
def test_shortfall_is_the_integral(log, zero, level):
    parts = [
        Component(*np.array(own)) for own in [(0.1, 0.2, 0.5, 0.3, 0.6), (-0.3, 0.4, 1, 1, 0.4)]
    ]
    laws = Laws(parts, zero, log)
    edge = quantities.quantile(laws, level)
    beyond = sum(
        integrate.quad(lambda x: quantities.survival(laws, x), *ends)[0]
        for ends in [(edge, max(edge, 0)), (max(edge, 0), np.inf)]
    )
    assert_allclose(quantities.shortfall(laws, level), edge + beyond / (1 - level), rtol=1e-6)


def test_an_infinite_moment_is_reported_as_such(rng):
    idata = gsn.fit(np.exp(simulate(rng, 1, 0.5, 0.4, 500)), log=True, random_seed=1)
    table = gsn.bayes_estimates(idata, shortfall=0.9)
    assert np.isposinf(table.loc[["mean", "sd", "shortfall 0.9"]]).all(axis=None)
    assert np.isfinite(table.loc["quantile 0.5"]).all()


def test_residuals_are_normal_however_the_data_were_recorded(rng):
    rows = pd.DataFrame(
        {"x": rng.normal(size=1500), "limit": rng.uniform(1, 12, 1500).round() + 0.5}
    )
    y = np.where(
        rng.random(1500) < 0.2, 0, np.rint(3 + rows.x + simulate(rng, 1.5, 0.6, 0.5, 1500))
    )
    rows = rows.assign(y=np.minimum(y, rows.limit), gone=y > rows.limit)[y < 14]
    keywords = {"censoring": "gone", "truncation": (None, 13.5), "resolution": 1, "zeros": True}
    idata = gsn.fit(rows, formula="y ~ x", **keywords, **SHORT)
    scores = gsn.residuals(idata, random_seed=1)
    assert stats.kstest(scores, "norm").pvalue > 0.01
    assert idata.attrs["misfit"] == "none"


def test_fitted_group_effects_do_not_shrink_the_residuals(rng):
    group = np.arange(600) // 2
    rows = {"g": group, "y": 3 * rng.normal(size=300)[group] + rng.normal(size=600)}
    idata = gsn.fit(rows, {"p": 1}, formula="y ~ (1 | g)", **SHORT)
    assert gsn.residuals(idata, random_seed=1).std() == pytest.approx(1, abs=4 / 1200**0.5)
    assert idata.attrs["misfit"] == "none"


def test_residuals_of_a_known_law_are_its_normal_scores(rng):
    x = np.r_[rng.normal(size=50), 12]
    idata = gsn.fit(x, {"mu": (0, 1e-9), "sigma": 1, "p": 1}, **SHORT)
    assert_allclose(gsn.residuals(idata), x, atol=1e-7)


def test_the_priors_are_those_of_the_pymc_model(rows):
    keywords = {"formula": ["y ~ x + (1 + x | g)", "scale ~ x"], "zeros": True}
    priors = gsn.Priors(beta={"x": (0, 1)}, p=(2, 3))
    model, idata = (
        gsn.build_model(rows, priors, **keywords),
        gsn.fit(rows, priors, **keywords, **SHORT),
    )
    ours = gsn.add_prior_predictive(gsn.add_log_prior(idata.copy()), 2000, random_seed=1)
    quick = {"model": model, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    theirs = pm.stats.compute_log_prior(idata, progressbar=False, **quick).log_prior
    assert set(theirs) - set(ours.log_prior) == {"1|g", "x|g"}
    for name, logs in ours.log_prior.items():
        assert_allclose(logs, theirs[name], rtol=1e-9)
    theirs = pm.sample_prior_predictive(600, random_seed=1, **quick)
    for group, name in [("prior_predictive", "y"), *(("prior", n) for n in ours.prior)]:
        pair = (
            run[group][name].to_numpy().reshape(run[group].sizes["draw"], -1)[:, -1]
            for run in (ours, theirs)
        )
        assert stats.ks_2samp(*pair).pvalue > 1e-4, name


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # within ArviZ
def test_arviz_works_in_one_step(rows):
    idata = gsn.add_log_likelihood(gsn.fit(rows, formula="y ~ x", random_seed=1, warn=False))
    assert list(az.summary(idata).index) == ["beta[Intercept]", "beta[x]", "mu", "sigma", "p"]
    assert (az.psense_summary(idata)["prior"][["beta[x]"]] < 0.05).all()
    assert 2 < az.loo(idata).p < 8
