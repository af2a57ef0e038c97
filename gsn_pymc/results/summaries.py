"""Tables of Bayes estimates and of diagnostics."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike

from gsn_pymc.data.checks import as_probability
from gsn_pymc.results import quantities
from gsn_pymc.results.convergence import by_entry, diagnostics, is_varying
from gsn_pymc.results.tree import draws_of, reported_names
from gsn_pymc.search.estimate import entry_labels

_HUGE = 1e300
"""Stands in for infinity, which an interval cannot interpolate."""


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
        The result of ``fit`` or of ``pm.sample``, for a model without covariates or groups.
    quantiles : float or sequence of float
        Levels at which to estimate the quantile of X.
    thresholds : float or sequence of float
        Values t for which to estimate P(X > t).
    ci_prob : float
        The mass of the intervals.

    Returns
    -------
    pandas.DataFrame
        A row for each parameter, the mean, sd and skewness of X, and each quantile and threshold.
        The columns are the posterior mean (the Bayes estimate under squared loss), the median
        (under absolute loss), and the equal-tailed and highest-density intervals. Under the
        log form a moment can be infinite.
    """
    ci_prob, given = as_probability(ci_prob, "ci_prob"), draws_of(idata)
    single = given.for_any_row()
    rows: dict[str, np.ndarray] = {}
    for name, draws in single.variables.items():
        name = "Intercept" if name == "location" and "beta" in given.variables else name
        labels = entry_labels(name, map(range, draws.shape[1:]))
        rows |= dict(zip(labels, draws.reshape(len(draws), -1).T, strict=True))
    laws, (sd, skewness) = single.laws, quantities.sd_and_skewness(single.laws)
    rows |= {"mean": quantities.mean(laws), "sd": sd, "skewness": skewness}
    for level in np.atleast_1d(quantiles):
        rows[f"quantile {level:.10g}"] = quantities.quantile(
            laws, as_probability(level, "quantiles")
        )
    for threshold in np.atleast_1d(thresholds):
        rows[f"P(X > {threshold:.10g})"] = quantities.survival(laws, threshold)
    draws = np.stack([np.ravel(row) for row in rows.values()])
    columns = {"mean": draws.mean(axis=1), "median": np.median(draws, axis=1)}
    for kind in ("eti", "hdi"):
        interval = getattr(array_stats, kind)(draws.clip(max=_HUGE), ci_prob, axis=-1)
        interval = np.where(interval < _HUGE * 1e-20, interval, np.inf)
        columns |= {f"{kind}_lower": interval[:, 0], f"{kind}_upper": interval[:, 1]}
    return pd.DataFrame(columns, index=pd.Index(rows, name="quantity"))


def parameter_summary(idata: xr.DataTree) -> pd.DataFrame:
    """Tabulate each parameter's mean, sd, 95% equal-tailed interval, bulk ESS and R-hat."""
    posterior = idata["posterior"]
    variables: Any = {
        name: (posterior[name].dims[2:], posterior[name].to_numpy())
        for name in reported_names(idata)
    }
    labels, draws = by_entry(
        variables, {str(dim): v.to_numpy() for dim, v in posterior.coords.items()}
    )
    flat, varies = draws.reshape(len(draws), -1), is_varying(draws)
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
