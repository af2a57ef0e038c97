"""Predictions from a regression."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gsn_pymc.data.checks import Seed, as_probability
from gsn_pymc.data.design import Design
from gsn_pymc.data.frames import index_of
from gsn_pymc.fitting.results import (
    CODING,
    COEFFICIENT,
    DRAW_DIMS,
    model_kind,
    parameter_draws,
    stored,
)
from gsn_pymc.seeds import as_generator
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

    The model may be rebuilt, if it has the fit's coefficients and codes rows as the fit did.

    Returns
    -------
    pandas.DataFrame
        For each row the ``mean`` of y with its credible interval (``mean_lower``, ``mean_upper``),
        and the ``median`` and predictive interval (``lower``, ``upper``) of a new observation,
        before any censoring, truncation or rounding.
    """
    tags = [variable.tag for variable in getattr(model, "observed_RVs", ())]
    design = next((tag.gsn_design for tag in tags if hasattr(tag, "gsn_design")), None)
    if design is None:
        raise ValueError("predict needs a model from build_regression_model.")
    beta = _coefficients(design, idata)
    x, tail = design.matrix(new_data, "new_data"), (1 - as_probability(ci_prob, "ci_prob")) / 2
    mu, sigma, p = parameter_draws(idata).reshape(3, -1)
    size = math.ceil(_PREDICTIVE_DRAWS / len(mu)), len(mu)
    errors = draw_sums(as_generator(random_seed), mu, sigma, p, size)
    blocks = []
    for first in range(0, len(x), _ROWS_A_BLOCK):
        locations = x[first : first + _ROWS_A_BLOCK] @ beta.T
        means = locations + mu / p
        draws = (locations[:, None] + errors).reshape(len(locations), -1)
        intervals = _quantiles(means, [tail, 1 - tail]), _quantiles(draws, [0.5, tail, 1 - tail])
        blocks.append(np.column_stack([means.mean(axis=1), *intervals]))
    columns = ["mean", "mean_lower", "mean_upper", "median", "lower", "upper"]
    return pd.DataFrame(np.vstack(blocks), columns=columns, index=index_of(new_data))


def _coefficients(design: Design, idata: xr.DataTree) -> np.ndarray:
    """Return the draws of beta in the design's order, if they are coefficients of its columns."""
    if model_kind(idata) != "regression" or "beta" not in idata["posterior"]:
        raise ValueError("predict needs the result of pm.sample on a regression, with its beta.")
    beta, mend = idata["posterior"]["beta"], "Build the model from the fitted formula and rows."
    names = np.ravel(beta[COEFFICIENT]).tolist()
    if set(names) != set(design.columns):
        raise ValueError(
            f"The model has the coefficients {design.columns}, but the result has {names}. {mend}"
        )
    if not _codes_alike(design, idata):
        raise ValueError(
            "The result does not show that it was fitted with this model's levels, centres and "
            f"scales, so its coefficients may mean something else. {mend}"
        )
    ordered = beta.sel({COEFFICIENT: design.columns}).transpose(*DRAW_DIMS, COEFFICIENT)
    return ordered.to_numpy().reshape(-1, len(names))


def _codes_alike(design: Design, idata: xr.DataTree) -> bool:
    if design.encoder is None or not design.encoder.learnt.size:
        return True
    if (coding := stored(idata, "constant_data", CODING)) is not None:
        return design.encoder.agrees_with(coding.to_numpy())
    # The same rows, in any order, teach a formula the same.
    x, y = stored(idata, "constant_data", "X"), stored(idata, "observed_data", "y")
    if x is None or y is None:
        return not design.encoder.has_state
    pairs = (design.x, design.y), (x.sel({COEFFICIENT: design.columns}), y)
    own, fitted = (rows[np.lexsort(rows.T)] for rows in map(np.column_stack, pairs))
    return own.shape == fitted.shape and np.allclose(own, fitted, 0, 1e-9 * np.abs(own).max(axis=0))


def _quantiles(rows: np.ndarray, levels: list[float]) -> np.ndarray:
    """Return ``np.quantile`` of each row, by a sort, which is several times quicker."""
    ordered = np.sort(rows, axis=1)
    share, rank = np.modf(np.multiply(levels, rows.shape[1] - 1))
    below, above = (ordered.take(rank.astype(int) + step, axis=1, mode="clip") for step in (0, 1))
    return below + share * (above - below)
