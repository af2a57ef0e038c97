"""Tables of Bayes estimates and of diagnostics."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike

from gsn_pymc.data.checks import Seed, as_probability
from gsn_pymc.model.laws import GROUP_INDEX
from gsn_pymc.results import quantities
from gsn_pymc.results.convergence import by_entry, diagnostics, is_varying
from gsn_pymc.results.prediction import (
    Quantities,
    as_dataset,
    asked_for,
    by_rows,
    sorted_quantiles,
    thinned_for_rows,
)
from gsn_pymc.results.rows import by_group, draws_at
from gsn_pymc.results.tree import reported_names
from gsn_pymc.search.estimate import entry_labels
from gsn_pymc.seeds import as_generator

_COLUMNS = ["mean", "median", "eti_lower", "eti_upper", "hdi_lower", "hdi_upper"]


def bayes_estimates(
    idata: xr.DataTree,
    *,
    new_data: Any = None,
    quantiles: ArrayLike = 0.5,
    thresholds: ArrayLike = (),
    shortfall: ArrayLike = (),
    ci_prob: float = 0.95,
    draws: bool = False,
    model: Any = None,
    random_seed: Seed = None,
) -> Any:
    """Tabulate the posterior of y's mean, sd and skewness, and of what else is asked for.

    The arguments are those of ``predict``. Where all rows have one law, the table begins with the
    parameters. Otherwise it has a block for each row, each group of a hierarchical model, or each
    column of a multivariate one.

    Returns
    -------
    pandas.DataFrame or xarray.Dataset
        The columns are the posterior mean (the Bayes estimate under squared loss), the median
        (under absolute loss), and the equal-tailed and highest-density intervals. Under the
        log form a moment can be infinite.
    """
    ci_prob = as_probability(ci_prob, "ci_prob")
    wanted: Quantities = {
        "mean": quantities.mean,
        "sd": lambda laws: quantities.sd_and_skewness(laws)[0],
        "skewness": lambda laws: quantities.sd_and_skewness(laws)[1],
        **asked_for(quantiles, thresholds, shortfall),
    }
    given, labels = draws_at(idata, new_data, model, as_generator(random_seed))
    if new_data is None and "group" in idata["posterior"].dims and GROUP_INDEX in given.constants:
        given, labels = by_group(idata, given)
    if draws:
        return as_dataset(idata, given, labels if given.has_rows else None, wanted)
    summary, (given, positions) = partial(_summary, ci_prob), given.without_repeats()
    table = np.stack(
        [by_rows(thinned_for_rows(given), own, summary) for own in wanted.values()], axis=1
    )
    if given.has_rows:
        index = pd.MultiIndex.from_product(
            [labels.to_flat_index(), wanted], names=[labels.name or "row", "quantity"]
        )
        return pd.DataFrame(np.vstack(table[positions]), index, _COLUMNS)
    names, blocks = [], []
    for name, own in given.variables.items():
        name = "Intercept" if name == "location" and "beta" in idata["posterior"] else name
        names += entry_labels(name, map(range, own.shape[1:]))
        blocks.append(summary(own.reshape(len(own), -1).T))
    index = pd.Index([*names, *wanted], name="quantity")
    return pd.DataFrame(np.vstack([*blocks, table[0]]), index, _COLUMNS)


def _summary(ci_prob: float, draws: np.ndarray) -> np.ndarray:
    tail, ordered = (1 - ci_prob) / 2, np.sort(draws, axis=1)
    span = int(ci_prob * draws.shape[1])
    with np.errstate(invalid="ignore"):  # ArviZ's own goes row by row, and fails at infinity
        widths = np.nan_to_num(ordered[:, span:] - ordered[:, : -span or None], nan=np.inf)
    shortest = np.take_along_axis(ordered, widths.argmin(axis=1)[:, None] + [0, span], axis=1)
    return np.column_stack(
        [draws.mean(axis=1), sorted_quantiles(ordered, [0.5, tail, 1 - tail]), shortest]
    )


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
