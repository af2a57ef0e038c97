"""What functions make of results: stored ones, and those of other models."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gsn_pymc as gsn
from gsn_pymc.results.summaries import parameter_summary
from gsn_pymc.stats import geomskewnorm

ROOT = Path(__file__).parents[2]
PARTS = pd.read_csv(ROOT / "models" / "data" / "lifetimes.csv")
NEW = pd.DataFrame({"alloy": ["B", "A"], "load": [2, 8]})
PLOTS = ["plot_density", "plot_ecdf", "plot_qq", "plot_survival", "plot_hazard"]
OF_ONE_SAMPLE = [
    gsn.add_log_likelihood,
    gsn.add_posterior_predictive,
    gsn.count_probabilities,
    *(getattr(gsn.plots, name) for name in PLOTS),
]


def stored(name):
    with xr.open_datatree(ROOT / "tests" / "reference" / "stored" / f"{name}.nc") as idata:
        return idata.load()


def multivariate():
    idata = stored("mixture")
    posterior = idata.posterior.to_dataset()[["mu", "sigma", "p"]].rename(component="column")
    idata["posterior"] = posterior.assign(p=posterior.p[..., 0], corr=posterior.mu)
    return idata


@pytest.mark.parametrize("name", ["fit", "fit_censored", "fit_gibbs", "sample"])
def test_stored_fits_keep_working(name):
    idata = stored(name)
    mean = (idata.posterior.mu / idata.posterior.p).mean()
    assert_allclose(gsn.bayes_estimates(idata).loc["mean", "mean"], mean)
    assert np.isfinite(gsn.add_log_likelihood(idata).log_likelihood.x).all()
    assert gsn.add_posterior_predictive(idata).posterior_predictive.x.shape == (2, 50, 72)
    assert_allclose(gsn.count_probabilities(idata).sum(axis=1), 1)


def test_stored_larger_models_keep_working():
    assert_allclose(gsn.membership_probabilities(stored("mixture")).sum(axis=1), 1)
    idata = stored("hierarchical")
    one = gsn.bayes_estimates(idata.sel(group="A"))
    assert_allclose(one.loc["mu", "mean"], parameter_summary(idata).loc["mu[A]", "mean"])


def test_a_stored_regression_predicts_with_a_rebuilt_model():
    idata, rows = stored("regression"), PARTS[::-1].convert_dtypes()
    model = gsn.build_regression_model("life ~ C(alloy) + load", rows, censoring="censored")
    draws = idata.posterior.mean(["chain", "draw"])
    shift = float((idata.posterior.mu / idata.posterior.p).mean())
    expected = [[1, 2, 1], [1, 8, 0]] @ draws.beta.to_numpy() + shift
    assert_allclose(gsn.predict(model, idata, NEW)["mean"], expected)


def test_a_stored_regression_refuses_another_model():
    # The coefficients' names are the same, but the reference level is another.
    model = gsn.build_regression_model("life ~ load + C(alloy)", PARTS[:99].replace("A", "AA"))
    with pytest.raises(ValueError, match="levels, centres and scales"):
        gsn.predict(model, stored("regression"), NEW[:1])
    for name in ("fit", "hierarchical", "mixture"):
        with pytest.raises(ValueError, match="result is of another"):
            gsn.predict(model, stored(name), NEW)


@pytest.mark.parametrize("kind", ["regression", "hierarchical", "mixture"])
def test_stored_larger_models_give_their_pointwise_likelihood(kind):
    idata = stored(kind)
    draw = idata.posterior.to_dataset().isel(chain=1, draw=7)
    (x,), theta = idata.observed_data.data_vars.values(), [draw.mu, draw.sigma, draw.p]
    if kind == "regression":
        arguments = (x - idata.constant_data.X @ draw.beta, *theta)
        is_censored = np.isinf(idata.constant_data.censored_above)
        expected = np.where(
            is_censored, geomskewnorm.logsf(*arguments), geomskewnorm.logpdf(*arguments)
        )
    elif kind == "hierarchical":
        expected = geomskewnorm.logpdf(x, *np.array(theta)[:, idata.constant_data.group_index])
    else:
        expected = np.log(geomskewnorm.pdf(x.to_numpy()[:, None], *theta) @ draw.weights.to_numpy())
    assert_allclose(gsn.add_log_likelihood(idata).log_likelihood[x.name][1, 7], expected)
    assert gsn.add_posterior_predictive(idata).posterior_predictive[x.name].shape[2:] == x.shape
    assert_allclose(gsn.count_probabilities(idata).sum(axis=1), 1)


@pytest.mark.parametrize("kind", ["regression", "hierarchical", "mixture", "multivariate"])
def test_functions_refuse_what_they_cannot_describe(kind):
    idata = multivariate() if kind == "multivariate" else stored(kind)
    # With one group or component selected the parameters are scalars, but the data are not its own.
    one = idata.isel(group=0, component=0, column=0, coefficient=0, missing_dims="ignore")
    for function in OF_ONE_SAMPLE:
        with pytest.raises(ValueError, match=r"Pass the whole result|multivariate"):
            function(one)
    with pytest.raises(ValueError, match="build_mixture_model"):
        gsn.membership_probabilities(one)


def test_estimates_include_the_intercept_of_a_regression_on_a_constant():
    idata = stored("regression").isel(coefficient=[0])
    table = gsn.bayes_estimates(idata, quantiles=0.9, thresholds=30)["mean"]
    draws = idata.posterior
    law = geomskewnorm(draws.mu, draws.sigma, draws.p, loc=draws.beta[..., 0].to_numpy())
    expected = [law.mean(), law.std(), law.ppf(0.9), law.sf(30)]
    assert_allclose(table[["mean", "sd", "quantile 0.9", "P(X > 30)"]], np.mean(expected, (1, 2)))


@pytest.mark.parametrize("kind", ["fit_censored", "regression", "hierarchical", "mixture"])
def test_results_of_the_first_format_work_at_their_fitted_rows(kind):
    idata = stored(kind)
    assert np.isfinite(gsn.predict(idata, shortfall=0.9)).all(axis=None)
    assert np.isfinite(gsn.bayes_estimates(idata)).all(axis=None)
    assert abs(gsn.residuals(idata, random_seed=1).std() - 1) < 0.25
    with pytest.raises(ValueError, match="before results carried their model"):
        gsn.predict(idata, NEW)
