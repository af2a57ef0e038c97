"""Tables of Bayes estimates, and of the samplers side by side."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike

from gsn_pymc.data.checks import as_probability
from gsn_pymc.fitting.convergence import diagnostics
from gsn_pymc.fitting.fit import METHODS, Method, fit
from gsn_pymc.fitting.results import intercept_draws, model_kind, parameter_draws, reported_names
from gsn_pymc.priors import PARAMETERS, PriorsLike
from gsn_pymc.stats import geomskewnorm


def bayes_estimates(
    idata: xr.DataTree,
    *,
    quantiles: ArrayLike = 0.5,
    thresholds: ArrayLike = (),
    ci_prob: float = 0.95,
) -> pd.DataFrame:
    """Tabulate the posterior of the parameters, and of the distribution that they describe.

    Parameters
    ----------
    idata : xarray.DataTree
        The result of ``fit``, or of ``pm.sample`` on ``build_model`` or ``build_latent_model``;
        or of a regression on a constant alone, ``"y ~ 1"``, which adds the row ``Intercept``.
    quantiles : float or sequence of float
        Levels at which to estimate the quantile of X.
    thresholds : float or sequence of float
        Values t for which to estimate P(X > t).
    ci_prob : float
        The mass of the intervals.

    Returns
    -------
    pandas.DataFrame
        A row for mu, sigma, p, the mean, sd and skewness of X, and each quantile and threshold.
        The columns are the posterior mean (the Bayes estimate under squared loss), the median
        (under absolute loss), and the equal-tailed and highest-density intervals.
    """
    ci_prob, thetas = as_probability(ci_prob, "ci_prob"), parameter_draws(idata).reshape(3, -1)
    mean, variance, skewness = geomskewnorm.stats(*thetas, moments="mvs")
    rows = dict(zip(PARAMETERS, thetas, strict=True))
    location: Any = 0.0
    if model_kind(idata) == "regression":
        location = rows["Intercept"] = intercept_draws(idata)
    rows |= {"mean": location + mean, "sd": np.sqrt(variance), "skewness": skewness}
    for level in np.atleast_1d(quantiles):
        rows[f"quantile {level:.10g}"] = location + geomskewnorm.ppf(
            as_probability(level, "quantiles"), *thetas
        )
    for threshold in np.atleast_1d(thresholds):
        rows[f"P(X > {threshold:.10g})"] = geomskewnorm.sf(threshold - location, *thetas)
    draws = np.stack(list(rows.values()))
    columns = {"mean": draws.mean(axis=1), "median": np.median(draws, axis=1)}
    for kind in ("eti", "hdi"):
        interval = getattr(array_stats, kind)(draws, ci_prob, axis=-1)
        columns |= {f"{kind}_lower": interval[:, 0], f"{kind}_upper": interval[:, 1]}
    return pd.DataFrame(columns, index=pd.Index(rows, name="quantity"))


def parameter_summary(idata: xr.DataTree) -> pd.DataFrame:
    """Tabulate each parameter's mean, sd, 95% equal-tailed interval, bulk ESS and R-hat."""
    labels, blocks = [], []
    for name in reported_names(idata):
        variable: Any = idata["posterior"][name]
        places = itertools.product(*(variable[dim].to_numpy() for dim in variable.dims[2:]))
        labels += [f"{name}[{', '.join(map(str, at))}]" if at else name for at in places]
        blocks.append(variable.to_numpy().reshape(*variable.shape[:2], -1))
    draws = np.moveaxis(np.concatenate(blocks, axis=2), 2, 0)
    flat = draws.reshape(len(draws), -1)
    varies = np.ptp(flat, axis=1) > 1e-14 * np.abs(flat).max(axis=1)
    lower, upper = array_stats.eti(flat, 0.95, axis=-1).T
    ess, r_hat = np.where(varies, diagnostics(draws), np.nan)
    columns = {
        "mean": flat.mean(axis=1),
        "sd": flat.std(axis=1) * varies,
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(
        columns | {"ess_bulk": ess, "r_hat": r_hat}, pd.Index(labels, name="parameter")
    )


def compare_samplers(
    data: Any, priors: PriorsLike = None, *, methods: Sequence[Method] = METHODS, **options: Any
) -> pd.DataFrame:
    """Run ``fit`` with each method, and set the estimates, diagnostics and speed side by side.

    ``options`` go to ``fit``. The seconds are for one core and include the mode search, but not
    the first import or compilation.
    """
    tables = {}
    for method in methods:
        trial: Any = {"draws": 8, "tune": 8, "chains": 2, "progressbar": False, "random_seed": 0}
        fit(data, priors, method=method, **options | trial | {"warn": False})
        idata = fit(data, priors, method=method, **options)
        table = parameter_summary(idata).assign(seconds=idata.attrs["seconds"])
        tables[method] = table.assign(ess_per_second=table["ess_bulk"] / table["seconds"])
    return pd.concat(tables, names=["method"])
