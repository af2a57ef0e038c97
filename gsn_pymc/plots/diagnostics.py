"""How a fit was reached, and what drives it."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gsn_pymc.comparison.ridge import ridge_profile
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.plots.axes import DATA_COLOUR, prepared
from gsn_pymc.search.estimate import Estimate


def plot_em_path(estimate: Estimate, *, ax: Axes | None = None) -> Axes:
    """Draw each iterate of ``fit_mle`` or ``fit_map`` as a multiple of the final estimate."""
    ax, path = prepared(ax, "iteration", "value / final value"), estimate.path
    for name, symbol in {"mu": "μ", "sigma": "σ", "p": "p"}.items():
        if final := getattr(estimate, name):
            marker = "." if len(path) < 40 else None
            ax.plot(path[name] / final, marker=marker, label=f"{symbol} → {final:.4g}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax


def plot_ridge(
    data: Any, priors: PriorsLike = None, *, ax: Axes | None = None, **recording: Any
) -> Axes:
    """Draw the profile in mu of the log-likelihood, or of the log posterior, with its aliases."""
    profile = ridge_profile(data, priors, **recording)
    ax = prepared(ax, "μ", f"profile log {'likelihood' if priors is None else 'posterior'}")
    ax.plot(profile["mu"], profile["objective"])
    best = profile["mu"][profile["objective"].idxmax()]
    for divisor, name in enumerate(("best", "½", "⅓"), start=1):
        ax.axvline(best / divisor, color="0.7", lw=0.8, ls=":", zorder=0)
        ax.text(best / divisor, 1.01, name, transform=ax.get_xaxis_transform(), ha="center")
    return ax


def plot_outliers(
    scores: pd.DataFrame, *, marked: int = 3, label: str = "x", ax: Axes | None = None
) -> Axes:
    """Draw the table from ``outlier_scores``, and name the ``marked`` lowest observations."""
    ax = prepared(ax, label, "score (below zero: against the null)")
    distinct = scores.drop_duplicates("x")
    many = len(distinct) > 2000
    ax.axhline(0, color="0.7", lw=0.8)
    if (distinct["upper"] > distinct["lower"]).any():
        ranges = distinct["x"], distinct["lower"], distinct["upper"]
        ax.vlines(*ranges, lw=2, alpha=0.6, rasterized=many, label="range over priors")
        ax.legend(frameon=False)
    ax.plot(distinct["x"], distinct["score"], ".", color=DATA_COLOUR, rasterized=many)
    for index, row in distinct.nsmallest(marked, "score").iterrows():
        place = row["x"], row["score"]
        options: Any = {
            "textcoords": "offset points",
            "ha": "right",
            "va": "center",
            "parse_math": False,
        }
        ax.annotate(f"#{index}", place, (-6, 0), **options)
    return ax
