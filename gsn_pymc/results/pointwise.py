"""What a fit says about each observation. All of it has the counts summed out."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax, xlog1py

from gsn_pymc.data.checks import Seed, as_count
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.model.mixtures import COMPONENT
from gsn_pymc.model.vectors import COLUMN
from gsn_pymc.results.priors import add_log_prior
from gsn_pymc.results.tree import (
    DRAW_DIMS,
    draws_to_average,
    fitted_data,
    is_multivariate,
    observed_in,
    record_in,
    require_memory,
    stored,
)
from gsn_pymc.results.vectors import vector_log_likelihood, vector_replicates
from gsn_pymc.seeds import as_generator
from gsn_pymc.threads import by_threads

_THIN = "Thin the draws first, as in idata.sel(draw=slice(None, None, 10))."


def add_log_likelihood(idata: xr.DataTree) -> xr.DataTree:
    """Add the pointwise log-likelihood that ``az.loo`` needs, and return ``idata``.

    It also runs ``add_log_prior``, if the result carries its priors, for ``az.psense_summary``.
    """
    if is_multivariate(idata):
        return _add_group(idata, "log_likelihood", partial(vector_log_likelihood, idata))
    draws, sample, _ = fitted_data(idata)
    distinct, positions = draws.distinct(sample)

    def logs(rows: slice) -> np.ndarray:
        return draws[rows].laws.log_likelihood(distinct, distinct.values).take(positions, axis=-1)

    _add_group(idata, "log_likelihood", logs)
    return add_log_prior(idata) if (record := record_in(idata)) and not record["custom"] else idata


def add_posterior_predictive(idata: xr.DataTree, random_seed: Seed = None) -> xr.DataTree:
    """Add one replicate of the data for each draw, for ``az.plot_ppc_dist``; return ``idata``."""
    rng, group = as_generator(random_seed), "posterior_predictive"
    if is_multivariate(idata):
        return _add_group(idata, group, partial(vector_replicates, idata, rng))
    draws, sample, _ = fitted_data(idata)
    return _add_group(
        idata,
        group,
        lambda rows: draws[rows].laws.replicate(rng, sample, sample.origin, len(sample)),
    )


def _add_group(
    idata: xr.DataTree, group: str, at_draws: Callable[[slice], np.ndarray]
) -> xr.DataTree:
    observed, axes = observed_in(idata), {dim: idata["posterior"][dim] for dim in DRAW_DIMS}
    count = math.prod(map(len, axes.values()))
    require_memory(count * observed.size, f"The group {group}", _THIN)
    observed = (
        observed[:, 0].drop_vars(COLUMN)
        if observed.ndim > 1 and group == "log_likelihood"
        else observed
    )
    # In blocks, so that the temporaries stay small beside the result.
    values, step = np.empty((count, *observed.shape)), max(1, 200_000 // observed.size)
    starts = range(0, count, step)

    def fill(some: slice) -> None:
        for start in starts[some]:
            values[start : start + step] = at_draws(slice(start, start + step))

    # Replicates share one generator, so their order matters.
    by_threads(fill, len(starts), group == "log_likelihood")
    variable = (
        (*DRAW_DIMS, *observed.dims),
        values.reshape(*map(len, axes.values()), *observed.shape),
    )
    idata[group] = xr.Dataset({observed.name: variable}, axes | dict(observed.coords))
    return idata


def count_probabilities(idata: xr.DataTree, most: int = 10) -> pd.DataFrame:
    """Return each observation's posterior probability of N = 1, ..., ``most``, and of more.

    The exact conditional probabilities are averaged over at most 500 draws, so this works on the
    result of any sampler. An atom at zero is the sum of no terms, and adds the column 0.
    """
    draws, sample, _ = fitted_data(idata)
    (sample, positions), counts = draws.distinct(sample), np.arange(1, as_count(most, "most") + 1)
    draws = draws.thinned(draws_to_average(len(sample)))
    require_memory(3 * len(counts) * len(positions), "The table", "Lower most.")
    total = np.zeros((len(counts) + 1, len(sample)))
    for i in range(len(draws)):
        laws = draws[i : i + 1].laws
        shares = softmax(laws.joint(sample, sample.values), axis=0)[:, 0]
        total[0] += shares[len(laws.components) :].sum(axis=0)
        for part, share in zip(laws.components, shares, strict=False):
            alone = Laws([part], log=laws.log)
            bounds = laws.cells(sample, sample.values, part)[:2]
            with np.errstate(all="ignore"):
                given = np.exp(
                    log_joint(laws, part, *bounds, counts[:, None]) - alone.mass(*bounds)
                )
            total[1:] += np.where(share > 0, share * given, 0.0)
    columns = pd.Index(range(len(total)), name="N", dtype=object)
    table = pd.DataFrame(total.T[positions] / len(draws), columns=columns)
    table = table if "zero_probability" in draws.variables else table.drop(columns=0)
    table["more"] = (1 - table.sum(axis=1)).clip(lower=0)
    return table.rename_axis(OBSERVATION)


def log_joint(laws: Laws, part: Component, lower: Any, upper: Any, count: Any) -> np.ndarray:
    """Return an observation's log-likelihood under one component, together with N = ``count``."""
    given = Component(count * part.mu, np.sqrt(count) * part.sigma, 1.0, part.location)
    return (
        np.log(part.p)
        + xlog1py(count - 1, -part.p)
        + Laws([given], log=laws.log).mass(lower, upper)
    )


def membership_probabilities(idata: xr.DataTree) -> pd.DataFrame:
    """Return the posterior probability that each observation belongs to each mixture component.

    What they leave of one is the probability of the atom at zero, if there is one.
    """
    if stored(idata, "posterior", "weights") is None or idata["posterior"]["weights"].ndim != 3:
        raise ValueError("Expected a result of components=, or of build_mixture_model.")
    draws, sample, _ = fitted_data(idata)
    sample, positions = draws.distinct(sample)
    laws = draws.thinned(draws_to_average(len(sample))).laws
    shares = softmax(np.broadcast_arrays(*laws.joint(sample, sample.values)), axis=0)
    table = pd.DataFrame(shares[: draws.components].mean(axis=1).T[positions])
    return table.rename_axis(index=OBSERVATION, columns=COMPONENT)
