"""Predictions from a regression."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gsn_pymc.data.checks import Seed, as_probability
from gsn_pymc.data.frames import index_of
from gsn_pymc.data.recording import Recording
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import LOG_FORM, qualified
from gsn_pymc.model.terms import CODING, Coefficients
from gsn_pymc.results import quantities
from gsn_pymc.results.tree import Draws, draws_of, posterior_of_result, reported_names, stored
from gsn_pymc.seeds import as_generator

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
    """Predict y at new rows, from a model with a formula and its posterior.

    The result may come from ``fit``. The model may be rebuilt, if it has the fit's coefficients and
    codes rows as the fit did.

    Returns
    -------
    pandas.DataFrame
        For each row the ``mean`` of y with its credible interval (``mean_lower``, ``mean_upper``),
        and the ``median`` and predictive interval (``lower``, ``upper``) of a new observation,
        before any censoring, truncation or rounding.
    """
    tags = [variable.tag for variable in getattr(model, "observed_RVs", ())]
    built = next((tag.gsn_built for tag in tags if hasattr(tag, "gsn_built")), None)
    description = built and built.landscape.posterior.model
    if not isinstance(description, Description) or description.name != "y":
        raise ValueError("predict needs a model with a formula, or from build_regression_model.")
    draws, tail = _matched(description, idata), (1 - as_probability(ci_prob, "ci_prob")) / 2
    labelled, rng = description.constants(new_data, "new_data"), as_generator(random_seed)
    constants = {key: value for key, (_, value) in labelled.items()}
    by_row = {key: value for key, (dims, value) in labelled.items() if dims}
    # All rows share their noise, so a regression's errors are drawn only once.
    size = math.ceil(_PREDICTIVE_DRAWS / len(draws)), len(draws), 1
    noise, blocks = [*rng.random((3, *size)), rng.standard_normal(size)], []
    for first in range(0, len(next(iter(by_row.values()))), _ROWS_A_BLOCK):
        some = {key: value[first : first + _ROWS_A_BLOCK] for key, value in by_row.items()}
        laws = replace(draws, constants=constants | some).laws
        means, new = quantities.mean(laws).T, laws.drawn(Recording(), 0.0, noise)
        new = new.reshape(-1, len(means)).T
        intervals = _quantiles(means, [tail, 1 - tail]), _quantiles(new, [0.5, tail, 1 - tail])
        blocks.append(np.column_stack([means.mean(axis=1), *intervals]))
    columns = ["mean", "mean_lower", "mean_upper", "median", "lower", "upper"]
    return pd.DataFrame(np.vstack(blocks), columns=columns, index=index_of(new_data))


def _matched(model: Description, idata: xr.DataTree) -> Draws:
    """Return the draws in the order of the model's columns and groups, if they belong to it."""
    posterior, mend = (
        posterior_of_result(idata),
        "Build the model from the fitted formula and rows.",
    )
    if not any("beta" in name or "|" in name for name in reported_names(idata)):
        raise ValueError(
            "predict needs the result of pm.sample on a regression, or of fit with a formula."
        )
    own, order = model.reported(model.split(np.full(model.n_entries, 0.5))), {}
    if set(own) != set(reported_names(idata)) or model.log != (
        stored(idata, "constant_data", LOG_FORM) is not None
    ):
        raise ValueError(f"The model is {model.equation()}, but the result is of another. {mend}")
    for dim in (term.dim for term in model.terms):
        order[dim], names = model.coords[dim], np.ravel(posterior[dim]).tolist()
        if set(names) != set(order[dim]):
            kind = "coefficients" if dim.endswith("coefficient") else "groups"
            raise ValueError(
                f"The model has the {kind} {order[dim]}, but the result has {names}. {mend}"
            )
    if not all(_codes_alike(term, idata) for term in model.coefficients):
        raise ValueError(
            "The result does not show that it was fitted with this model's levels, centres and "
            f"scales, so its coefficients may mean something else. {mend}"
        )
    ordered = idata.copy()
    ordered["posterior"] = posterior.to_dataset().sel(order)
    return draws_of(ordered)


def _codes_alike(term: Coefficients, idata: xr.DataTree) -> bool:
    design = term.design
    if design.encoder is None or not design.encoder.learnt.size:
        return True
    coding, x = (
        stored(idata, "constant_data", qualified(term.parameter, key)) for key in (CODING, "X")
    )
    if coding is not None:
        return design.encoder.agrees_with(coding.to_numpy())
    # The same rows, in any order, teach a formula the same.
    if x is None or (y := stored(idata, "observed_data", "y")) is None:
        return not design.encoder.has_state
    pairs = (design.x, design.y), (x.sel({term.dim: design.columns}), y)
    own, fitted = (rows[np.lexsort(rows.T)] for rows in map(np.column_stack, pairs))
    return own.shape == fitted.shape and np.allclose(own, fitted, 0, 1e-9 * np.abs(own).max(axis=0))


def _quantiles(rows: np.ndarray, levels: list[float]) -> np.ndarray:
    """Return ``np.quantile`` of each row, by a sort, which is several times quicker."""
    ordered = np.array(rows, order="C")
    ordered.sort(axis=1)
    share, rank = np.modf(np.multiply(levels, rows.shape[1] - 1))
    below, above = (ordered.take(rank.astype(int) + step, axis=1, mode="clip") for step in (0, 1))
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(above), above, below + share * (above - below))
