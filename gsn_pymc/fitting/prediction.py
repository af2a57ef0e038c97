"""Predictions from a regression."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gsn_pymc.data.checks import Seed, as_probability
from gsn_pymc.fitting.results import parameter_draws
from gsn_pymc.series.components import draw_sums

_PREDICTIVE_DRAWS = 20_000
_ROWS_A_BLOCK = 16


def predict(
    model: Any,
    idata: xr.DataTree,
    new_data: Any,
    *,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Predict y at new rows, from a model of ``build_regression_model`` and its posterior.

    Returns
    -------
    pandas.DataFrame
        For each row the ``mean`` of y with its credible interval (``mean_lower``, ``mean_upper``),
        and the ``median`` and predictive interval (``lower``, ``upper``) of a new observation,
        before any censoring, truncation or rounding.
    """
    design = getattr(model.observed_RVs[0].tag, "gsn_design", None)
    if design is None:
        raise ValueError("predict needs a model from build_regression_model.")
    x, tail = design.matrix(new_data, "new_data"), (1 - as_probability(ci_prob, "ci_prob")) / 2
    mu, sigma, p = parameter_draws(idata).reshape(3, -1)
    beta = idata["posterior"]["beta"].to_numpy().reshape(len(mu), -1)
    size = math.ceil(_PREDICTIVE_DRAWS / len(mu)), len(mu)
    errors = draw_sums(np.random.default_rng(random_seed), mu, sigma, p, size)
    blocks = []
    for first in range(0, len(x), _ROWS_A_BLOCK):
        locations = x[first : first + _ROWS_A_BLOCK] @ beta.T
        means = locations + mu / p
        draws = (locations[:, None] + errors).reshape(len(locations), -1)
        intervals = _quantiles(means, [tail, 1 - tail]), _quantiles(draws, [0.5, tail, 1 - tail])
        blocks.append(np.column_stack([means.mean(axis=1), *intervals]))
    columns = ["mean", "mean_lower", "mean_upper", "median", "lower", "upper"]
    index = new_data.index if isinstance(new_data, pd.DataFrame) else None
    return pd.DataFrame(np.vstack(blocks), columns=columns, index=index)


def _quantiles(rows: np.ndarray, levels: list[float]) -> np.ndarray:
    """Return ``np.quantile`` of each row, by a sort, which is several times quicker."""
    ordered = np.sort(rows, axis=1)
    share, rank = np.modf(np.multiply(levels, rows.shape[1] - 1))
    below, above = (ordered.take(rank.astype(int) + step, axis=1, mode="clip") for step in (0, 1))
    return below + share * (above - below)
