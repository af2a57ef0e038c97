"""The profile likelihood along the mu / p ridge, where the alias modes lie."""

from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.model.charts import to_points
from gsn_pymc.model.priors import PARAMETERS, PriorsLike
from gsn_pymc.model.target import survey
from gsn_pymc.search.em import em_step
from gsn_pymc.search.optimum import optimum_posterior
from gsn_pymc.search.posterior import require_plain

_GRID, _STEPS = 240, 40


def ridge_profile(data: Any, priors: PriorsLike = None, **recording: Any) -> pd.DataFrame:
    """For each mu from near zero to past the mean, maximise over sigma and p by EM.

    The ``objective`` is the log-likelihood or, if ``priors`` are given, the log posterior.
    """
    posterior = optimum_posterior(data, priors, priors is None, **recording)
    model, target, sample = posterior.model, posterior.target, posterior.model.sample
    require_plain(model, "ridge_profile")
    if 0 not in target.space.free:
        raise ValueError("priors fixes mu, so there is no profile in mu.")
    modes, mean = posterior.found.values[:, :3], sample.values.mean()
    shares = np.geomspace(min(0.15, modes[0, 2] / 4.5), 1.1, _GRID)
    mu, p = shares * mean, shares.clip(max=0.99)
    widths = 0.05 * np.abs(mu), 0.2 * np.abs(mu), np.sqrt(p) * sample.values.std()
    inside = (modes[:, 0] >= mu.min()) & (modes[:, 0] <= mu.max())
    thetas = np.vstack([modes[inside], *(np.column_stack([mu, w + 1e-300, p]) for w in widths)])
    values = np.pad(thetas, [(0, 0), (0, model.n_entries - 3)])
    with np.errstate(all="ignore"):
        for _ in range(_STEPS):
            at = survey(target, to_points(target, values))
            values = em_step(model, target, at.values, at.score, holds_mu=True)
    table = pd.DataFrame(at.values[:, :3], columns=PARAMETERS).assign(objective=at.log_density)
    best = table.sort_values("objective", ascending=False).drop_duplicates("mu")
    return best.sort_values("mu", ignore_index=True)
