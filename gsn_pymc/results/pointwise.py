"""What a fit says about each observation. All of it has the counts summed out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax, xlog1py

from gsn_pymc.data.checks import Seed, as_count
from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.model.mixtures import COMPONENT
from gsn_pymc.results.tree import (
    DRAW_DIMS,
    Draws,
    draws_to_average,
    fitted_data,
    require_memory,
    stored,
)
from gsn_pymc.seeds import as_generator

_THIN = "Thin the draws first, as in idata.sel(draw=slice(None, None, 10))."


def _distinct(draws: Draws, sample: Sample) -> tuple[Sample, Any]:
    """Return the observations that need working out, and where each of all is among them."""
    return (sample, np.arange(len(sample))) if draws.has_rows else sample.without_ties


def add_log_likelihood(idata: xr.DataTree) -> xr.DataTree:
    """Add the pointwise log-likelihood that ``az.loo`` needs, and return ``idata``."""
    distinct, positions = _distinct(*fitted_data(idata)[:2])

    def logs(laws: Laws) -> np.ndarray:
        return laws.log_likelihood(distinct, distinct.values).take(positions, axis=-1)

    return _add_group(idata, "log_likelihood", logs)


def add_posterior_predictive(idata: xr.DataTree, random_seed: Seed = None) -> xr.DataTree:
    """Add one replicate of the data for each draw, for ``az.plot_ppc_dist``; return ``idata``."""
    sample, rng = fitted_data(idata)[1], as_generator(random_seed)
    return _add_group(
        idata,
        "posterior_predictive",
        lambda laws: laws.replicate(rng, sample, sample.origin, len(sample)),
    )


def _add_group(
    idata: xr.DataTree, group: str, rows_of: Callable[[Laws], np.ndarray]
) -> xr.DataTree:
    draws, _, observed = fitted_data(idata)
    require_memory(len(draws) * observed.size, f"The group {group}", _THIN)
    values = np.empty((len(draws), observed.size))
    # In blocks, so that the temporaries stay small beside the result.
    step = max(1, 200_000 // observed.size)
    for start in range(0, len(values), step):
        values[start : start + step] = rows_of(draws[start : start + step].laws)
    axes = {dim: idata["posterior"][dim] for dim in DRAW_DIMS}
    variable = (*DRAW_DIMS, OBSERVATION), values.reshape(*map(len, axes.values()), -1)
    idata[group] = xr.Dataset({observed.name: variable}, axes | dict(observed.coords))
    return idata


def count_probabilities(idata: xr.DataTree, most: int = 10) -> pd.DataFrame:
    """Return each observation's posterior probability of N = 1, ..., ``most``, and of more.

    The exact conditional probabilities are averaged over at most 500 draws, so this works on the
    result of any sampler. An atom at zero is the sum of no terms, and adds the column 0.
    """
    draws, sample, _ = fitted_data(idata)
    (sample, positions), counts = _distinct(draws, sample), np.arange(1, as_count(most, "most") + 1)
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
    sample, positions = _distinct(draws, sample)
    laws = draws.thinned(draws_to_average(len(sample))).laws
    shares = softmax(np.broadcast_arrays(*laws.joint(sample, sample.values)), axis=0)
    table = pd.DataFrame(shares[: draws.components].mean(axis=1).T[positions])
    return table.rename_axis(index=OBSERVATION, columns=COMPONENT)
