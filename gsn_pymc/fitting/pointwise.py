"""What a fit says about each observation. All of it has the counts summed out."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from gsn_pymc.data.checks import Seed, as_count
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.estimation.mixture import COMPONENT, memberships
from gsn_pymc.fitting.results import (
    DRAW_DIMS,
    draws_to_average,
    model_kind,
    parameter_draws,
    recorded_sample,
    require_memory,
    some_draws,
)
from gsn_pymc.priors import PARAMETERS
from gsn_pymc.seeds import as_generator
from gsn_pymc.series.components import log_joint
from gsn_pymc.series.elementwise import log_likelihood

_THIN = "Thin the draws first, as in idata.sel(draw=slice(None, None, 10))."


def add_log_likelihood(idata: xr.DataTree) -> xr.DataTree:
    """Add the pointwise log-likelihood that ``az.loo`` needs, and return ``idata``."""
    sample = recorded_sample(idata)
    return _add_group(idata, "log_likelihood", sample.log_likelihood)


def add_posterior_predictive(idata: xr.DataTree, random_seed: Seed = None) -> xr.DataTree:
    """Add one replicate of the data for each draw, for ``az.plot_ppc_dist``; return ``idata``."""
    sample, rng = recorded_sample(idata), as_generator(random_seed)
    return _add_group(idata, "posterior_predictive", partial(sample.replicate, rng))


def _add_group(idata: xr.DataTree, group: str, row_at: Callable[..., np.ndarray]) -> xr.DataTree:
    thetas, observed = parameter_draws(idata), idata["observed_data"]["x"]
    require_memory(thetas[0].size * observed.size, f"The group {group}", _THIN)
    flat = thetas.reshape(3, -1)
    values = np.empty((flat.shape[1], observed.size))
    # In blocks, so that the temporaries stay small beside the result.
    step = max(1, 200_000 // observed.size)
    for start in range(0, len(values), step):
        values[start : start + step] = row_at(*flat[:, start : start + step])
    coords = {dim: idata["posterior"][dim] for dim in DRAW_DIMS} | dict(observed.coords)
    variable = (*DRAW_DIMS, OBSERVATION), values.reshape(*thetas.shape[1:], -1)
    idata[group] = xr.Dataset({"x": variable}, coords)
    return idata


def count_probabilities(idata: xr.DataTree, most: int = 10) -> pd.DataFrame:
    """Return each observation's posterior probability of N = 1, ..., ``most``, and of more.

    The exact conditional probabilities are averaged over at most 500 draws, so this works on the
    result of any sampler.
    """
    sample, positions = recorded_sample(idata).without_ties
    thetas = some_draws(idata, draws_to_average(len(sample)))
    counts = np.arange(1, as_count(most, "most") + 1)
    require_memory(3 * len(counts) * len(positions), "The table", "Lower most.")
    total = np.zeros((len(counts), len(sample)))
    for mu, sigma, p in thetas.T:
        bounds = sample.bounds(sigma)
        joint = log_joint(*bounds, mu, sigma, p, counts[:, None])
        total += np.exp(joint - log_likelihood(*bounds, mu, sigma, p)[0])
    columns = pd.Index(counts, name="N", dtype=object)
    table = pd.DataFrame(total.T[positions] / thetas.shape[1], columns=columns)
    table["more"] = (1 - table.sum(axis=1)).clip(lower=0)
    return table.rename_axis(OBSERVATION)


def membership_probabilities(idata: xr.DataTree) -> pd.DataFrame:
    """Return the posterior probability that each observation belongs to each mixture component."""
    if model_kind(idata) != "mixture" or idata["posterior"]["weights"].ndim != 3:
        raise ValueError("Expected the result of pm.sample on build_mixture_model.")
    sample, positions = recorded_sample(idata, "mixture").without_ties
    draws = np.stack([idata["posterior"][name].to_numpy() for name in ("weights", *PARAMETERS)], -1)
    draws = draws.reshape(-1, *draws.shape[2:])
    draws = draws[:: math.ceil(len(draws) / draws_to_average(len(sample)))]
    total = sum(memberships(sample, draw[:, 0], draw[:, 1:])[1] for draw in draws)
    table = pd.DataFrame(np.transpose(total)[positions] / len(draws))
    return table.rename_axis(index=OBSERVATION, columns=COMPONENT)
