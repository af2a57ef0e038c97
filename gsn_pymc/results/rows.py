"""A result's model, and its draws at the rows that a user asks about."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gsn_pymc.data.frames import index_of
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import GROUP_INDEX, LOG_FORM, from_link, qualified, to_link
from gsn_pymc.model.terms import CODING, Coefficients, GroupTerm
from gsn_pymc.model.vectors import COLUMN
from gsn_pymc.results.record import description_from
from gsn_pymc.results.tree import (
    Draws,
    draws_of,
    fitted_data,
    is_multivariate,
    posterior_of_result,
    record_in,
    reported_names,
    stored,
)

LIVE_MODEL = "Pass model=, built from the fitted formula and rows."


def model_of(idata: xr.DataTree, model: Any = None, needs_priors: bool = False) -> Description:
    """Return the description behind a ``pm.Model``, or else the one that a result carries."""
    if model is not None:
        return _matched(model, idata)
    draws, sample, _ = fitted_data(idata)
    if (record := record_in(idata)) is None:
        raise ValueError(f"This result is from before results carried their model. {LIVE_MODEL}")
    if needs_priors and record["custom"]:
        raise ValueError(
            f"The prior for {record['custom'][0]} was a PyMC distribution, which a result cannot "
            "carry. Use PyMC's own function, on build_model of the same arguments."
        )
    return description_from(record, sample, draws.constants)


def draws_at(
    idata: xr.DataTree, new_data: Any, model: Any, rng: np.random.Generator
) -> tuple[Draws, pd.Index]:
    """Return the draws, with the constants of new rows or the fitted ones, and the rows' labels."""
    if is_multivariate(idata):
        return _marginals(idata, new_data)
    if new_data is None:
        draws = draws_of(idata).simplified()
        if draws.has_rows and draws.is_part:
            fitted_data(idata)  # it says why not
        return draws, pd.RangeIndex(draws.rows, name=OBSERVATION)
    description = model_of(idata, model)
    if description.name != "y" and not description.has_rows:
        raise ValueError("This model has no formula and no groups, so leave out new_data.")
    ordered, dims = idata.copy(), [term.dim for term in description.terms]
    posterior = idata["posterior"].to_dataset()
    ordered["posterior"] = posterior.sel({dim: description.coords[dim] for dim in dims})
    draws = draws_of(ordered)
    variables, constants = dict(draws.variables), {LOG_FORM: np.ones(())} if description.log else {}
    for term in description.coefficients:
        constants[qualified(term.parameter, "X")] = term.design.matrix(new_data, "new_data")
    for group in description.groups:
        index = group.grouping.index_of(new_data, "new_data")
        variables |= _with_new_groups(
            group, variables, index.max(initial=0) + 1 - group.levels, rng
        )
        x = None if group.is_whole else group.grouping.design.matrix(new_data, "new_data")
        constants |= group.at_rows(index, x)
    draws, labels = replace(draws, variables=variables, constants=constants), index_of(new_data)
    return draws, pd.RangeIndex(draws.rows) if labels is None else labels


def by_group(idata: xr.DataTree, draws: Draws) -> tuple[Draws, pd.Index]:
    """Return a hierarchical model's draws with one row for each group."""
    labels = idata["posterior"].indexes["group"]
    return replace(draws, constants={GROUP_INDEX: np.arange(len(labels))}), labels


def _marginals(idata: xr.DataTree, new_data: Any) -> tuple[Draws, pd.Index]:
    """Let each column of a multivariate model, whose law is GSN, stand as a row."""
    if new_data is not None:
        raise ValueError("The multivariate model has no covariates, so leave out new_data.")
    posterior: Any = idata["posterior"]
    arrays = xr.broadcast(*(posterior[name] for name in ("mu", "sigma", "p")))
    flat = {a.name: a.to_numpy().reshape(-1, posterior.sizes[COLUMN]) for a in arrays}
    index = {GROUP_INDEX: np.arange(posterior.sizes[COLUMN])}
    return Draws(flat, index, 1, False), posterior.indexes[COLUMN]


def _with_new_groups(
    term: GroupTerm, variables: dict[str, np.ndarray], count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Draw the effects of more groups from each draw's population, and append them."""
    if count <= 0:
        return {}
    sds = np.column_stack([variables[spread.keyword] for spread in term.spreads])
    correlations = np.tile(np.eye(len(term.names)), (len(sds), 1, 1))
    if term.is_correlated:
        correlations[:, *np.tril_indices(len(term.names), -1)] = variables[f"{term.stem}_corr"]
    noise = rng.standard_normal((*sds.shape, count))
    effects = sds[..., None] * (np.linalg.cholesky(correlations) @ noise)
    new = dict(zip(term.names, effects.transpose(1, 0, 2), strict=True))
    if term.is_whole:
        name = term.parameter
        centre = to_link(name, variables[f"{name}_population"])
        new = {name: from_link(name, centre[:, None] + effects[:, 0])}
        # A fixed parameter has no term, but it has a column for each group.
        fixed = [key for key in ("mu", "sigma", "p") if f"{key}_population" not in variables]
        new |= {key: variables[key][:, [0] * count] for key in fixed}
    return {name: np.hstack([variables[name][:, : term.levels], own]) for name, own in new.items()}


def _matched(live: Any, idata: xr.DataTree) -> Description:
    """Return a PyMC model's description, if the result belongs to it."""
    tags = [variable.tag for variable in getattr(live, "observed_RVs", ())]
    built = next((tag.gsn_built for tag in tags if hasattr(tag, "gsn_built")), None)
    model = built and built.landscape.posterior.model
    if not isinstance(model, Description):
        raise ValueError("model must come from build_model, or from another univariate builder.")
    posterior = posterior_of_result(idata)
    mend = "Build the model from the fitted formula and rows."
    own = model.reported(model.split(np.full(model.n_entries, 0.5)))
    is_log = stored(idata, "constant_data", LOG_FORM) is not None
    if set(own) != set(reported_names(idata)) or model.log != is_log:
        raise ValueError(f"The model is {model.equation()}, but the result is of another. {mend}")
    for dim in (term.dim for term in model.terms):
        wanted, names = model.coords[dim], np.ravel(posterior[dim]).tolist()
        if set(names) != set(wanted):
            kind = "coefficients" if dim.endswith("coefficient") else "groups"
            raise ValueError(
                f"The model has the {kind} {wanted}, but the result has {names}. {mend}"
            )
    if not all(_codes_alike(term, idata) for term in model.coefficients):
        raise ValueError(
            "The result does not show that it was fitted with this model's levels, centres and "
            f"scales, so its coefficients may mean something else. {mend}"
        )
    return model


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
