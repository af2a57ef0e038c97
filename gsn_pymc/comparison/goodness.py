"""Goodness-of-fit tests whose p-values allow for the fitted parameters."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import Seed, as_count
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import Sample
from gsn_pymc.estimation.optimum import fit_map, fit_mle
from gsn_pymc.parallel import run_tasks, unwrap
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.search import refine
from gsn_pymc.posterior.target import to_points
from gsn_pymc.priors import Priors, PriorsLike
from gsn_pymc.seeds import as_generator
from gsn_pymc.series.elementwise import log_likelihood

_ALIASES_CANNOT_WIN = 1000
"""From this size on, a replicate is refitted from its true parameters without a global search."""

_LARGE_SIGMA = np.finfo(float).max


def goodness_of_fit(
    data: Any,
    priors: PriorsLike = None,
    *,
    resamples: int = 399,
    random_seed: Seed = None,
    resolution: float | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Test the fitted GSN by Kolmogorov-Smirnov and Anderson-Darling, with a parametric bootstrap.

    The parameters are the maximum likelihood estimate or, if ``priors`` are given, the posterior
    mode. Each of the ``resamples`` replicates is rounded as the data were and fitted in the same
    way. The p-values from tables ignore the fitting, and are far too large.

    Returns
    -------
    pandas.DataFrame
        A row for each test: ``statistic``, ``p_value`` and its Monte Carlo ``error``.
    """
    sample, resamples = as_sample(data, resolution), as_count(resamples, "resamples")
    sample.require_complete("goodness_of_fit")
    estimate = fit_mle(sample) if priors is None else fit_map(sample, priors)
    theta = np.array([estimate.mu, estimate.sigma, estimate.p])
    sample = Posterior(sample, estimate.priors, jacobian=False).with_settled_rounding().sample
    observed = _statistics(sample, theta)
    # On one grid, a replicate needs a single recordable value, which keeps each task small.
    template = sample if np.ndim(sample.origin) else replace(sample, values=np.r_[sample.origin])
    seeds = as_generator(random_seed).integers(2**63, size=resamples)
    tasks = [(template, len(sample), estimate.priors, theta, seed) for seed in seeds]
    replicated = np.array(unwrap(run_tasks(_replicate, tasks, executor, "Resampling", progressbar)))
    p_values = (1 + (replicated >= observed).sum(axis=0)) / (1 + resamples)
    errors = np.sqrt(p_values * (1 - p_values) / resamples)
    index = pd.Index(["Kolmogorov-Smirnov", "Anderson-Darling"], name="test")
    table = pd.DataFrame({"statistic": observed, "p_value": p_values, "error": errors}, index)
    table.attrs["recording"] = sample.describe_grid()
    return table


def _replicate(
    template: Sample, size: int, priors: Priors, theta: np.ndarray, seed: int
) -> np.ndarray:
    copies = np.repeat(theta[:, None], size // len(template), 1)
    values = template.replicate(np.random.default_rng(seed), *copies)
    posterior = Posterior(replace(template, values=values.ravel()), priors, jacobian=False)
    target = posterior.target
    if size < _ALIASES_CANNOT_WIN:
        best = posterior.modes[0]
    else:
        with np.errstate(all="ignore"):
            (best,) = refine(target, to_points(target, theta[None]), size, 1e-3)
    return _statistics(posterior.sample, posterior.thetas_at([best])[0])


def _statistics(sample: Sample, theta: np.ndarray) -> np.ndarray:
    def log_cdf(x: np.ndarray) -> np.ndarray:
        return log_likelihood(-np.inf, x, *theta)[0]

    points, counts = sample.distinct
    logs = np.repeat(np.minimum(log_cdf(points), -1e-300), counts)
    ranks = np.arange(1, len(logs) + 1)
    anderson = -len(logs) - np.mean((2 * ranks - 1) * (logs + np.log(-np.expm1(logs))[::-1]))
    if not sample.is_coarse:  # spare a second pass over the tails
        return np.array([_largest_gap(np.exp(logs), np.exp(logs)), anderson])
    return np.array([kolmogorov_distance(sample, lambda x: np.exp(log_cdf(x))), anderson])


def kolmogorov_distance(sample: Sample, cdf: Callable[[np.ndarray], np.ndarray]) -> float:
    """Return the KS statistic; for coarsely rounded data, at the edges of the rounding cells."""
    distinct, positions = sample.without_ties
    return _largest_gap(*(np.sort(cdf(edge)[positions]) for edge in distinct.bounds(_LARGE_SIGMA)))


def _largest_gap(before: np.ndarray, after: np.ndarray) -> float:
    steps = np.arange(len(before) + 1) / len(before)
    return float(max((before - steps[:-1]).max(), (steps[1:] - after).max()))
