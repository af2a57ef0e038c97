"""Which observations drive a Bayes factor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from gsn_pymc.comparison.bayes_factors import NORMAL, plain_sample, rivals
from gsn_pymc.comparison.evidence import evidence_of
from gsn_pymc.data.checks import Seed
from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.model.target import to_values
from gsn_pymc.sampling.adaptation import importance_sample
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.search.posterior import Posterior, require_plain
from gsn_pymc.seeds import as_generator

_LARGEST_ERROR = 0.03
_LEAST_EFFICIENCY = 0.1


def outlier_scores(
    data: Any,
    null: PriorsLike = NORMAL,
    alternative: PriorsLike | Sequence[PriorsLike] = None,
    *,
    random_seed: Seed = None,
    resolution: float | None = None,
) -> pd.DataFrame:
    """Score each observation by k_d = log BF01(all data) - log BF01(all but that one).

    An observation with a negative score speaks against the null; by default, against the Normal
    model and for GSN. Default priors are scaled once, to all the data.

    Parameters
    ----------
    data, null, resolution
        As for ``bayes_factor``.
    alternative : Priors or a list of them
        For a list, ``score`` is that of the first, and ``lower`` and ``upper`` span them all.

    Returns
    -------
    pandas.DataFrame
        The columns ``x``, ``score``, its Monte Carlo ``error``, ``lower`` and ``upper``.
    """
    sample, rng = plain_sample(data, resolution, "outlier_scores"), as_generator(random_seed)
    alternatives = alternative if isinstance(alternative, list | tuple) else [alternative]
    if not alternatives:
        raise ValueError("alternative is an empty list. Give at least one set of priors.")
    _, firsts, positions = np.unique(sample.values, return_index=True, return_inverse=True)
    landscapes = rivals(sample, null, *alternatives, zeros=False)
    left_out = np.stack([_left_out(rng, landscape, firsts) for landscape in landscapes], axis=1)
    logs, errors = left_out[..., positions]
    scores = logs[0] - logs[1:]
    columns = {"x": sample.values, "score": scores[0], "error": np.hypot(*errors[:2])}
    table = pd.DataFrame(columns | {"lower": scores.min(axis=0), "upper": scores.max(axis=0)})
    return table.rename_axis(OBSERVATION)


def _left_out(rng: np.random.Generator, landscape: Landscape, rows: np.ndarray) -> np.ndarray:
    """Return the log density of each of these rows given the other data, and its error."""
    posterior = landscape.posterior
    require_plain(posterior.model, "outlier_scores")
    sample = posterior.model.sample
    chosen = sample.select(rows)
    if not posterior.modes:
        return np.stack([_logs(chosen, posterior.found.values)[0], np.zeros(len(rows))])
    # One observation in many moves the posterior little, so large samples need few draws.
    draws = int(np.clip(2e7 / len(rows), 200, 8000))
    points, log_weights = importance_sample(rng, landscape.target, landscape.jumps.proposal, draws)
    usable = log_weights > log_weights.max() - 200
    values, log_weights = to_values(landscape.target, points[usable]), log_weights[usable]
    log_weights -= logsumexp(log_weights)
    blocks = np.array_split(np.arange(len(rows)), 1 + len(rows) * draws // 400_000)
    logs, errors, efficiency = np.hstack(
        [_reweighted(chosen.select(block), values, log_weights) for block in blocks]
    )

    doubtful = ~((errors < _LARGEST_ERROR) & (efficiency > _LEAST_EFFICIENCY))
    # The weights cannot see a mode that only one observation holds down.
    at_modes = _logs(chosen, posterior.found.values)
    held_down = np.vstack([at_modes[0] - np.median(at_modes[0]), at_modes[1:] - at_modes[0]])
    doubtful[held_down.argmin(axis=1)[held_down.min(axis=1) < -4]] = True
    if doubtful.any():
        whole = evidence_of(landscape, rng)
        for i in np.flatnonzero(doubtful):
            others = sample.select(np.arange(len(sample)) != rows[i])
            without = evidence_of(
                Landscape(Posterior(replace(posterior.model, sample=others))), rng
            )
            logs[i], errors[i] = whole.value - without.value, np.hypot(whole.error, without.error)
    return np.stack([logs, errors])


def _logs(sample: Sample, values: np.ndarray) -> np.ndarray:
    return Laws([Component(*values.T[:3, :, None])]).log_likelihood(sample, sample.values)


def _reweighted(sample: Sample, values: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """Use f(x | the others) = 1 / E[1 / f(x | theta)]; also return its error and efficiency."""
    without = log_weights[:, None] - _logs(sample, values)
    top = without.max(axis=0)
    shares = np.exp(without - top)
    totals = shares.sum(axis=0)
    shares /= totals
    errors = np.linalg.norm(shares - np.exp(log_weights)[:, None], axis=0)
    return np.stack([-top - np.log(totals), errors, 1 / len(shares) / (shares**2).sum(axis=0)])
