"""The profile likelihood along the mu / p ridge, where the alias modes lie."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.intake import as_sample
from gsn_pymc.posterior.em import em_step
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.target import survey, to_points, to_thetas
from gsn_pymc.priors import PARAMETERS, Priors, PriorsLike, as_priors

_GRID, _STEPS = 240, 40


def ridge_profile(data: Any, priors: PriorsLike = None, **recording: Any) -> pd.DataFrame:
    """For each mu from near zero to past the mean, maximise over sigma and p by EM.

    The ``objective`` is the log-likelihood or, if ``priors`` are given, the log posterior.
    """
    sample = as_sample(data, **recording)
    used = Priors() if priors is None else as_priors(priors).with_defaults(sample)
    posterior = Posterior(sample, used, jacobian=False).with_settled_rounding()
    target, mean = posterior.target, sample.values.mean()
    if 0 not in target.free:
        raise ValueError("priors fixes mu, so there is no profile in mu.")
    modes = posterior.thetas_at(posterior.modes)
    shares = np.geomspace(min(0.15, modes[0, 2] / 4.5), 1.1, _GRID)
    mu, p = shares * mean, shares.clip(max=0.99)
    widths = 0.05 * np.abs(mu), 0.2 * np.abs(mu), np.sqrt(p) * sample.values.std()
    inside = (modes[:, 0] >= mu.min()) & (modes[:, 0] <= mu.max())
    thetas = np.vstack([modes[inside], *(np.column_stack([mu, w + 1e-300, p]) for w in widths)])
    holding_mu = Posterior(posterior.sample, replace(used, mu=0.0), jacobian=False).target
    with np.errstate(all="ignore"):
        for _ in range(_STEPS):
            points = to_points(target, thetas)
            at, reached = survey(target, points), to_thetas(target, points)
            thetas = em_step(holding_mu, reached, at.score, len(sample))
    table = pd.DataFrame(reached, columns=PARAMETERS).assign(objective=at.log_density)
    best = table.sort_values("objective", ascending=False).drop_duplicates("mu")
    return best.sort_values("mu", ignore_index=True)
