"""Quantile residuals, against the Normal law or against a covariate."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy import special

from gsn_pymc.data.checks import Seed, as_probability, as_vector
from gsn_pymc.plots.axes import DATA_COLOUR, legend, marks, prepared
from gsn_pymc.results import quantities
from gsn_pymc.results.residuals import residuals
from gsn_pymc.results.tree import fitted_data

_MOST_POINTS = 5000


def plot_residuals(
    idata: xr.DataTree,
    against: Any = None,
    *,
    ci_prob: float = 0.95,
    label: str | None = None,
    random_seed: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ordered ``residuals`` against Normal quantiles, with each one's interval.

    With ``against``, a value for each fitted row in their order or ``"fitted"`` for each row's
    median, draw them against that instead.
    """
    scores = residuals(idata, random_seed).to_numpy()
    tail = (1 - as_probability(ci_prob, "ci_prob")) / 2
    if against is None:
        ax, ranks = prepared(ax, "Normal quantile", "quantile residual"), marks(len(scores))
        expected = special.ndtri((ranks - 0.5) / len(scores))
        band = special.ndtri(
            special.betaincinv(ranks, len(scores) + 1 - ranks, [[tail], [1 - tail]])
        )
        ax.fill_between(expected, *band, alpha=0.2, lw=0, label=f"{ci_prob:.0%} interval")
        ax.plot(expected, expected, color="C0", lw=1)
        ax.plot(expected, np.sort(scores)[ranks - 1], ".", color=DATA_COLOUR, label="data")
        return legend(ax, loc="upper left")
    name = getattr(against, "name", None) or "x"
    if isinstance(against, str) and against == "fitted":
        medians = quantities.quantile(fitted_data(idata)[0].thinned(10).laws, 0.5).mean(axis=0)
        against, name = np.broadcast_to(medians, len(scores)), "fitted median"
    if len(x := as_vector(against, "against")) != len(scores):
        raise ValueError(f"against has {len(x)} values for {len(scores)} observations.")
    ax = prepared(ax, label or str(name), "quantile residual")
    shown = slice(None, None, 1 + len(x) // _MOST_POINTS)
    ax.axhspan(*special.ndtri([tail, 1 - tail]), alpha=0.12, lw=0, label=f"{ci_prob:.0%} interval")
    ax.axhline(0, color="C0", lw=1)
    ax.plot(x[shown], scores[shown], ".", color=DATA_COLOUR, alpha=min(1, max(0.2, 300 / len(x))))
    return legend(ax)
