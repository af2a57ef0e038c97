"""What a result's priors say: their density at the draws, and the data that they predict."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from gsn_pymc.data.checks import Seed, as_count
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.model.blocks import blocks_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.mixtures import in_order
from gsn_pymc.model.priors import Family, Marginal
from gsn_pymc.model.views import views_of
from gsn_pymc.results.rows import model_of
from gsn_pymc.results.tree import DRAW_DIMS, require_memory
from gsn_pymc.seeds import as_generator


def add_log_prior(idata: xr.DataTree) -> xr.DataTree:
    """Add the log prior density of each parameter, for ``az.psense_summary``; return ``idata``.

    Group effects are left out: their population is part of the model, and no prior to be scaled.
    """
    model, logs = model_of(idata, needs_priors=True), {}
    views, draws = views_of(model), idata["posterior"].to_dataset()
    known = {v.name: np.asarray(v.marginal.a) for v in model.variables if not v.is_free}
    known |= model.maps() | {str(name): variable.to_numpy() for name, variable in draws.items()}
    for name, block in blocks_of(model).items():
        if block.variables[0].marginal.family == Family.POOLED:
            continue
        if view := views.get(name):
            working = block.split(view.working(known[view.name], known, np))
            parts = [_log_density(v.marginal, working[v.name]) for v in block.variables]
            total = np.dstack([own.reshape(*own.shape[:2], -1) for own in parts]).sum(axis=-1)
            logs[view.name] = xr.DataArray(total, [draws[dim] for dim in DRAW_DIMS])
        else:
            own = _log_density(block.variables[0].marginal, known[name])
            logs[name] = draws[name].copy(data=own)
    idata["log_prior"] = xr.Dataset(logs)
    return idata


def add_prior_predictive(
    idata: xr.DataTree, draws: int = 500, random_seed: Seed = None
) -> xr.DataTree:
    """Add the groups ``prior`` and ``prior_predictive``, at the fitted rows; return ``idata``."""
    model, rng = model_of(idata, needs_priors=True), as_generator(random_seed)
    require_memory(
        10 * as_count(draws, "draws") * len(model), "The prior predictive", "Lower draws."
    )
    values = in_order(_prior_values(model, draws, rng)[None], model.components, order_by=0)
    variables = {
        n: ((*DRAW_DIMS, *dims), v) for n, (dims, v) in model.reported(model.split(values)).items()
    }
    axes = dict(zip(DRAW_DIMS, ([0], range(draws)), strict=True))
    used = {
        dim: labels
        for dim, labels in model.coords.items()
        if any(dim in d for d, _ in variables.values())
    }
    replicates = model.laws(values).replicate(rng, model.sample, model.sample.origin, len(model))
    observed = idata["observed_data"][model.name]
    idata["prior"] = xr.Dataset(variables, axes | used)
    idata["prior_predictive"] = xr.Dataset(
        {model.name: ((*DRAW_DIMS, OBSERVATION), replicates)}, axes | dict(observed.coords)
    )
    return idata


def _law(prior: Marginal) -> Any:
    """Return a prior's SciPy law; for sigma2, that of the square."""
    if prior.family in (Family.INVERSE_GAMMA, Family.INVERSE_GAMMA_ON_SQUARE):
        return stats.invgamma(prior.a, scale=prior.b)
    if prior.family == Family.HALF_NORMAL:
        return stats.halfnorm(scale=prior.a)
    return (stats.norm if prior.family == Family.NORMAL else stats.beta)(prior.a, prior.b)


def _log_density(prior: Marginal, x: np.ndarray) -> np.ndarray:
    if prior.family == Family.LOG_UNIFORM:
        low, high = (prior.a / x) ** 2, (prior.b / x) ** 2
        return np.log(-np.expm1(low - high) / x / np.log(prior.b / prior.a)) - low
    if prior.family == Family.INVERSE_GAMMA_ON_SQUARE:
        return _law(prior).logpdf(x**2) + np.log(2 * x)
    return _law(prior).logpdf(x)


def _prior_values(model: Description, draws: int, rng: np.random.Generator) -> np.ndarray:
    values = np.empty((draws, model.n_entries))
    for variable in model.variables:
        prior, shape = variable.marginal, (draws, variable.size)
        if prior.family == Family.LOG_UNIFORM:
            own = (
                prior.a
                * (prior.b / prior.a) ** rng.random(shape)
                / np.sqrt(rng.exponential(size=shape))
            )
        elif prior.family in (Family.FIXED, Family.POOLED):
            own = prior.a
        else:
            power = 0.5 if prior.family == Family.INVERSE_GAMMA_ON_SQUARE else 1
            own = _law(prior).rvs(shape, random_state=rng) ** power
        values[:, model.entries[variable.name]] = own
    free = model.split(values)
    for term in model.groups:
        noise = rng.standard_normal((draws, len(term.names), term.levels))
        effects = term.correlation_root(free, np) @ noise
        for j, (name, spread) in enumerate(zip(term.names, term.spreads, strict=True)):
            values[:, model.entries[name]] = free[spread.keyword][:, None] * effects[:, j]
    return values
