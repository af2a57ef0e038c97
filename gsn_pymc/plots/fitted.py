"""The fitted distribution against the data.

Each function takes the result of ``fit`` or of ``pm.sample``, for a model without covariates or
groups; or else data and priors, which it fits. The line is the posterior median, and the band is
pointwise.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy import stats

from gsn_pymc.comparison.rivals import fit_rivals
from gsn_pymc.data.checks import as_probability
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.laws import Laws
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.plots.axes import DATA_COLOUR, prepared
from gsn_pymc.results import quantities
from gsn_pymc.results.pointwise import log_joint
from gsn_pymc.results.tree import Draws, fitted_data
from gsn_pymc.sampling.fit import fit

_MOST_MARKS = 400


def plot_density(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    components: int = 0,
    rivals: bool | Sequence[str] = False,
    bins: Any = None,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram with the fitted density and its credible band.

    ``components=k`` adds the parts from N = 1, ..., k. ``rivals`` adds maximum likelihood fits
    from ``compare_distributions``: all of them, or those that are named.
    """
    sample, draws = _unpacked(fitted, priors, "plot_density")
    ax, grid = prepared(ax, label, "density"), _grid(sample, 600)
    laws, values = draws.laws, sample.values
    sigma = np.median(draws.variables["sigma"]) * (np.median(values[values > 0]) if laws.log else 1)
    edges: Any = _bin_edges(sample, sigma) if bins is None else bins
    rest, shown, title = 1.0, values, None
    if laws.zero_probability is not None:  # the atom has no density, so it is left out of the bars
        rest, shown = 1 - laws.zero_probability, values[values != 0]
        title = f"besides P(0) = {np.median(laws.zero_probability):.3g}"
    heights, edges = np.histogram(shown, edges, density=True)
    style: Any = {"color": "0.85", "edgecolor": "white", "lw": 0.4, "label": "data"}
    ax.hist(edges[:-1], edges, weights=heights * len(shown) / len(values), **style)
    _band(ax, grid, quantities.density, laws, ci_prob)
    for count in range(1, int(components) + 1):
        terms = (
            own.weight * np.exp(log_joint(laws, own, grid, grid, count)) for own in laws.components
        )
        part = np.median(rest * sum(terms), axis=0)
        ax.plot(grid, part, ":", color="C0", lw=1, label="parts by N" if count == 1 else None)
    fits = fit_rivals(sample) if rivals else {}
    names = (
        list(fits) if isinstance(rivals, bool) else [rivals] if isinstance(rivals, str) else rivals
    )
    for number, name in enumerate(names, start=1):
        if name not in fits:
            raise ValueError(f"rivals has {name!r}. For these data choose among {list(fits)}.")
        ax.plot(
            grid, fits[name].distribution.pdf(grid), "--", color=f"C{number}", lw=1.1, label=name
        )
    ax.set_xlim(grid[0], grid[-1])
    ax.legend(frameon=False, title=title)
    return ax


def plot_ecdf(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw the empirical distribution function against the fitted one."""
    sample, draws = _unpacked(fitted, priors, "plot_ecdf")
    ax, (ranks, ordered) = prepared(ax, label, "P(X ≤ x)"), _order_statistics(sample)
    steps = np.r_[ordered[0], ordered], np.r_[0, ranks / len(sample)]
    ax.step(*steps, where="post", color=DATA_COLOUR, lw=1, label="data")
    _band(ax, _grid(sample, 250), quantities.cdf, draws.laws, ci_prob)
    ax.legend(frameon=False, loc="lower right")
    return ax


def plot_qq(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw the ordered data against fitted quantiles, with each one's predictive interval."""
    sample, draws = _unpacked(fitted, priors, "plot_qq")
    ax = prepared(ax, "GSN quantile", f"ordered {label}")
    ranks, ordered = _order_statistics(sample)
    levels = np.random.default_rng(0).beta(ranks, len(sample) + 1 - ranks, (len(draws), len(ranks)))
    lower, _, upper = _quantiles(quantities.quantile(draws.laws, levels), ci_prob)
    expected = np.median(quantities.quantile(draws[::5].laws, (ranks - 0.5) / len(sample)), axis=0)
    ax.fill_between(
        expected,
        np.sort(lower),
        np.sort(upper),
        alpha=0.2,
        lw=0,
        label=f"{ci_prob:.0%} predictive interval",
    )
    ax.plot(expected, expected, color="C0", lw=1)
    ax.plot(expected, ordered, ".", color=DATA_COLOUR, label="data")
    ax.legend(frameon=False, loc="upper left")
    return ax


def plot_survival(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw the fitted survival function, with Kaplan-Meier's unless the data rule that out."""
    sample, draws = _unpacked(fitted, priors)
    ax, is_right = prepared(ax, label, "P(X > x)"), np.isinf(sample.censored_above)
    if not (sample.is_truncated or np.any(sample.is_censored & ~is_right)):
        data = stats.CensoredData.right_censored(
            sample.values, np.broadcast_to(is_right, len(sample))
        )
        curve = stats.ecdf(data).sf
        shown = _marks(len(curve.quantiles)) - 1
        steps = (
            np.r_[curve.quantiles[0], curve.quantiles[shown]],
            np.r_[1, curve.probabilities[shown]],
        )
        ax.step(*steps, where="post", color=DATA_COLOUR, lw=1, label="Kaplan-Meier")
    _band(ax, _grid(sample, 250), quantities.survival, draws.laws, ci_prob)
    ax.legend(frameon=False)
    return ax


def plot_hazard(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw the fitted hazard, pdf / sf."""
    sample, draws = _unpacked(fitted, priors)
    ax = prepared(ax, label, "hazard")
    _band(ax, _grid(sample, 400), quantities.hazard, draws.laws, ci_prob)
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return ax


def _unpacked(fitted: Any, priors: PriorsLike, needs_complete: str = "") -> tuple[Sample, Draws]:
    """Return the data, and a few hundred draws."""
    if not isinstance(fitted, xr.DataTree):
        fitted = fit(fitted, priors, random_seed=0)
    elif priors is not None:
        raise ValueError("A fitted result already has its priors. Pass data to fit it with others.")
    draws, sample, _ = fitted_data(fitted)
    draws = draws.for_any_row()
    if needs_complete:
        sample.require_complete(needs_complete)
    return sample, draws.thinned(300)


def _quantiles(curves: np.ndarray, ci_prob: float) -> np.ndarray:
    tail = (1 - as_probability(ci_prob, "ci_prob")) / 2
    return np.quantile(curves, [tail, 0.5, 1 - tail], axis=0)


def _band(
    ax: Axes, grid: np.ndarray, curve: Callable[..., Any], laws: Laws, ci_prob: float
) -> None:
    lower, middle, upper = _quantiles(curve(laws, grid), ci_prob)
    ax.plot(grid, middle, color="C0", label="GSN")
    ax.fill_between(
        grid, lower, upper, color="C0", alpha=0.25, lw=0, label=f"{ci_prob:.0%} credible band"
    )


def _grid(sample: Sample, size: int) -> np.ndarray:
    """Cover the data's range, and more densely where they are, which resolves a comb's teeth."""
    low, high = sample.values.min(), sample.values.max()
    even = np.linspace(low - 0.05 * (high - low), high + 0.05 * (high - low), size)
    return np.union1d(even, np.quantile(sample.values, np.linspace(0, 1, size // 3)))


def _bin_edges(sample: Sample, sigma: float) -> np.ndarray:
    """Use Freedman and Diaconis's width, narrowed to show teeth, in whole rounding units."""
    values, unit = sample.values, sample.unit
    span = np.ptp(values)
    width = min(2 * stats.iqr(values) / len(values) ** (1 / 3) or span, 1.5 * sigma)
    width = np.clip(width, span / min(150, max(10, len(values) / 2)), span / 8)
    width = unit * np.ceil(width / unit) if unit else width
    return values.min() - unit / 2 + width * np.arange(np.floor((span + unit / 2) / width) + 2)


def _marks(size: int) -> np.ndarray:
    """Return all ranks from 1 to ``size``, or a few hundred that keep both tails whole."""
    ends = np.geomspace(1, size, _MOST_MARKS // 4)
    ranks = np.r_[ends, size + 1 - ends, np.linspace(1, size, min(size, _MOST_MARKS))]
    return np.unique(np.rint(ranks).astype(int))


def _order_statistics(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    ranks = _marks(len(sample))
    return ranks, np.sort(sample.values)[ranks - 1]
