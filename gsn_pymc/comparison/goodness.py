"""Goodness-of-fit tests whose p-values allow for the fitted parameters."""

import math
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import Seed, as_count
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.charts import charted, to_points
from gsn_pymc.model.description import Description
from gsn_pymc.model.keywords import Keywords
from gsn_pymc.model.laws import Laws
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.model.target import to_values
from gsn_pymc.parallel import run_tasks, unwrap
from gsn_pymc.results.residuals import Position, position
from gsn_pymc.search.climbing import climb_from
from gsn_pymc.search.modes import find_modes
from gsn_pymc.search.optimum import finished, optimum_posterior
from gsn_pymc.search.pooling import with_held_correlations
from gsn_pymc.search.spikes import is_spike
from gsn_pymc.seeds import as_generator

_ALIASES_CANNOT_WIN = 1000
"""From this size on, a replicate is refitted from its true parameters without a global search."""

_MOST_REPLICATED = 3000
"""Where all rows are alike, a replicate of this size stands in for a larger one."""

_LARGE_SIGMA = np.finfo(float).max


def goodness_of_fit(
    data: Any,
    priors: PriorsLike = None,
    *,
    resamples: int = 399,
    random_seed: Seed = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    **keywords: Unpack[Keywords],
) -> pd.DataFrame:
    """Test a fitted model by Kolmogorov-Smirnov and Anderson-Darling, with a parametric bootstrap.

    The parameters are the maximum likelihood estimate or, if ``priors`` are given, the posterior
    mode. Each of the ``resamples`` replicates is truncated and rounded as the data were, and fitted
    in the same way. The p-values from tables ignore the fitting, and are far too large.

    ``keywords`` are those of ``build_model``. The tests are on each row's own probability, given
    its group's effects. Censored values are first drawn from the fit, which is cautious.

    Returns
    -------
    pandas.DataFrame
        A row for each test: ``statistic``, ``p_value`` and its Monte Carlo ``error``.
    """
    resamples, rng = as_count(resamples, "resamples"), as_generator(random_seed)
    posterior = optimum_posterior(data, priors, priors is None, **keywords)
    model, values, pooling = posterior.model, posterior.values, posterior.found.pooling
    if model.groups:  # the effects have a mode only under the priors
        model = replace(model, is_flat=False)
    elif posterior.modes:
        values = to_values(
            posterior.target, finished(model, posterior.target, posterior.modes[:1])[0].point[None]
        )[0]
    if model.sample.is_censored.any():
        model = _completed(rng, model, values)
    if model.groups or model.sample is not posterior.model.sample:
        values = _refitted(model, values, pooling)
    observed, size, sample = _statistics(rng, model, values), len(model), model.sample
    # If all rows are alike, a replicate needs a single recordable value, which keeps tasks small.
    is_alike = not (model.has_rows or any(map(np.ndim, sample.recording().values())))
    template = model.with_values(np.r_[sample.origin]) if is_alike else replace(model)
    tasks = [
        (template, min(size, _MOST_REPLICATED) if is_alike else size, values, pooling, seed)
        for seed in rng.integers(2**63, size=resamples)
    ]
    replicated = np.array(unwrap(run_tasks(_replicate, tasks, executor, "Resampling", progressbar)))
    p_values = (1 + (replicated >= observed).sum(axis=0)) / (1 + resamples)
    errors = np.sqrt(p_values * (1 - p_values) / resamples)
    index = pd.Index(["Kolmogorov-Smirnov", "Anderson-Darling"], name="test")
    table = pd.DataFrame(
        {"statistic": observed / [size**0.5, 1], "p_value": p_values, "error": errors}, index
    )
    table.attrs["recording"] = model.describe_grid()
    return table


def _completed(rng: np.random.Generator, model: Description, values: np.ndarray) -> Description:
    """Draw each censored value within its bounds."""
    sample, laws = replace(model.sample, censored_below=0.0, censored_above=0.0), model.laws(values)
    lower, upper = model.sample.bounds(np.inf)
    is_censored = model.sample.is_censored
    low, high = np.where(is_censored, lower, -np.inf), np.where(is_censored, upper, np.inf)
    within = replace(sample, truncated_below=low, truncated_above=high)
    if (zero := laws.zero_probability) is not None:  # its share of what the bounds hold
        holds = model.sample.may_be_zero(sample.values)
        laws = replace(
            laws, zero_probability=zero * holds / (zero + (1 - zero) * np.exp(laws.mass(low, high)))
        )
    drawn = laws.replicate(rng, within, sample.origin, len(sample))
    return replace(
        model, sample=replace(sample, values=np.where(is_censored, drawn, sample.values))
    )


@np.errstate(all="ignore")
def _refitted(model: Description, values: np.ndarray, pooling: np.ndarray) -> np.ndarray:
    if model.is_plain and len(model) < _ALIASES_CANNOT_WIN:
        return find_modes(model, jacobian=False).values[0]
    target = charted(model.target(jacobian=bool(model.groups)), pooling=pooling)
    target, start = with_held_correlations(model, target, values), to_points(target, values[None])
    # A loose climb still gains nearly all, and stops short of the spike if a tight one does not.
    for tolerance in (1e-3, 0.3) if start.size else ():
        for mode in climb_from(model, target, start, tolerance):
            if not is_spike(model, found := to_values(target, mode.point[None])[0]):
                return found
    return values


def _replicate(
    template: Description, size: int, values: np.ndarray, pooling: np.ndarray, seed: int
) -> np.ndarray:
    rng, sample = np.random.default_rng(seed), template.sample
    model = template.with_values(template.laws(values).replicate(rng, sample, sample.origin, size))
    return _statistics(rng, model, _refitted(model, values, pooling))


@np.errstate(all="ignore")
def _statistics(rng: np.random.Generator, model: Description, values: np.ndarray) -> np.ndarray:
    """Return sqrt(n) times the KS statistic, and the AD one. Their laws hardly depend on n."""
    sample, size = model.sample, len(model)
    at = _position(model.laws(values), sample, model.has_rows)
    # A cell's probability is spread evenly over it.
    levels = np.sort(at.randomised(rng.random(size))[0]).clip(1e-300, 1 - 1e-16)
    ranks = np.arange(1, size + 1)
    anderson = -size - np.mean((2 * ranks - 1) * (np.log(levels) + np.log1p(-levels[::-1])))
    edges = (
        (levels, levels) if model.has_rows else (np.sort(at.below), np.sort(at.below + at.within))
    )
    return np.array([_largest_gap(*edges) * size**0.5, anderson])


def _position(laws: Laws, sample: Sample, has_rows: bool) -> Position:
    distinct, rows = (sample, slice(None)) if has_rows else sample.without_ties
    return Position(*(part[rows] for part in position(laws, distinct, _LARGE_SIGMA)))


def kolmogorov_distance(laws: Laws, sample: Sample) -> float:
    """Return the KS statistic, at the edges of any coarse cells; or NaN for censored data."""
    at = _position(laws, sample, has_rows=False)
    return (
        math.nan
        if sample.is_censored.any()
        else _largest_gap(np.sort(at.below), np.sort(at.below + at.within))
    )


def _largest_gap(before: np.ndarray, after: np.ndarray) -> float:
    steps = np.arange(len(before) + 1) / len(before)
    return float(max((before - steps[:-1]).max(), (steps[1:] - after).max()))
