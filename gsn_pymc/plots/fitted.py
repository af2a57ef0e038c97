"""The fitted distribution against the data.

Each function takes the result of ``fit`` or of ``pm.sample``; or else data and priors, which it
fits. The line is the posterior median, and the band is pointwise. With ``new_data`` there is a
curve for each of its rows, over the observations that have the same covariates. Without, a
regression's curve is the average over its rows. ``model`` is as for ``predict``.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from gsn_pymc.comparison.rivals import fit_rivals
from gsn_pymc.data.checks import as_probability
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.plots.axes import DATA_COLOUR, legend, marks, prepared
from gsn_pymc.plots.profiles import Profile, as_result, profiles_of
from gsn_pymc.plots.residuals import plot_residuals
from gsn_pymc.results import quantities
from gsn_pymc.results.pointwise import log_joint
from gsn_pymc.results.tree import Draws, fitted_data

_FEWEST_OVERLAID = 50
"""Histograms of fewer values only clutter a plot of several curves."""

_LONGEST_LINEAR_TAIL = 30
"""The greatest value over the median."""


def plot_density(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    new_data: Any = None,
    model: Any = None,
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
    sample, profiles = profiles_of(as_result(fitted, priors), new_data, model)
    ax, grid = prepared(ax, label, "density"), _grid(sample, profiles, 600)
    for i, profile in enumerate(profiles):
        own, fewest = profile.sample, _FEWEST_OVERLAID * (len(profiles) > 1)
        if own and len(own) >= fewest and not (own.is_censored.any() or own.is_truncated):
            _histogram(ax, profile, bins, None if len(profiles) == 1 else f"C{i}")
    _bands(ax, grid, quantities.density, profiles, ci_prob)
    laws, title = profiles[0].draws.laws, None
    rest = 1.0 if laws.zero_probability is None else 1 - laws.zero_probability
    if laws.zero_probability is not None:
        title = f"besides P(0) = {np.median(laws.zero_probability):.3g}"
    if (components or rivals) and profiles[0].draws.has_rows:
        raise ValueError("components and rivals need a model without covariates or groups.")
    for count in range(1, int(components) + 1):
        terms = (
            own.weight * np.exp(log_joint(laws, own, grid, grid, count)) for own in laws.components
        )
        part = np.median(rest * sum(terms), axis=0)
        ax.plot(grid, part, ":", color="C0", lw=1, label="parts by N" if count == 1 else None)
    fits = fit_rivals(sample, laws.zero_probability is not None) if rivals else {}
    names = (
        list(fits) if isinstance(rivals, bool) else [rivals] if isinstance(rivals, str) else rivals
    )
    for number, name in enumerate(names, start=1):
        if name not in fits:
            raise ValueError(f"rivals has {name!r}. For these data choose among {list(fits)}.")
        ax.plot(
            grid,
            quantities.density(fits[name].laws, grid),
            "--",
            color=f"C{number}",
            lw=1.1,
            label=name,
        )
    ax.set_xlim(grid[0], grid[-1])
    ax.set_ylim(bottom=0)
    return legend(ax, title=title)


def plot_ecdf(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    new_data: Any = None,
    model: Any = None,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw the empirical distribution function, or Kaplan-Meier's, against the fitted one."""
    sample, profiles = profiles_of(as_result(fitted, priors), new_data, model)
    ax = prepared(ax, label, "P(X ≤ x)")
    _steps(ax, profiles, "data", lambda survival: 1 - survival)
    _bands(ax, _axis_grid(ax, sample, profiles, 250), quantities.cdf, profiles, ci_prob)
    return legend(ax, loc="lower right")


def plot_qq(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw the ordered data against fitted quantiles, with each one's predictive interval.

    If rows have their own laws, or are censored or truncated, this is ``plot_residuals``.
    """
    draws, sample, _ = fitted_data(idata := as_result(fitted, priors))
    draws = draws.simplified().thinned(300)
    if draws.has_rows or sample.is_censored.any() or sample.is_truncated:
        return plot_residuals(idata, ci_prob=ci_prob, ax=ax)
    ax = prepared(ax, "GSN quantile", f"ordered {label}")
    ranks = marks(len(sample))
    ordered = np.sort(sample.values)[ranks - 1]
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
    return legend(ax, loc="upper left")


def plot_survival(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    new_data: Any = None,
    model: Any = None,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw the fitted survival function, with Kaplan-Meier's unless the data rule that out."""
    sample, profiles = profiles_of(as_result(fitted, priors), new_data, model)
    ax = prepared(ax, label, "P(X > x)")
    _steps(ax, profiles, "Kaplan-Meier", np.asarray)
    _bands(ax, _axis_grid(ax, sample, profiles, 250), quantities.survival, profiles, ci_prob)
    return legend(ax)


def plot_hazard(
    fitted: Any,
    priors: PriorsLike = None,
    *,
    new_data: Any = None,
    model: Any = None,
    ci_prob: float = 0.95,
    label: str = "x",
    ax: Axes | None = None,
) -> Axes:
    """Draw the fitted hazard, pdf / sf."""
    sample, profiles = profiles_of(as_result(fitted, priors), new_data, model)
    ax = prepared(ax, label, "hazard")
    _bands(ax, _axis_grid(ax, sample, profiles, 400), quantities.hazard, profiles, ci_prob)
    ax.set_ylim(bottom=0)
    return legend(ax)


def _histogram(ax: Axes, profile: Profile, bins: Any, colour: str | None) -> None:
    """Draw a profile's observations. An atom has no density, so it is left out of the bars."""
    assert profile.sample is not None
    laws, values = profile.draws.laws, profile.sample.values
    sigma = np.median(laws.components[0].sigma) * (np.median(values[values > 0]) if laws.log else 1)
    shown = values if laws.zero_probability is None else values[values != 0]
    heights, edges = np.histogram(
        shown, _bin_edges(profile.sample, sigma) if bins is None else bins, density=True
    )
    style: Any = {"color": "0.85", "edgecolor": "white", "lw": 0.4, "label": "data"}
    style = {"color": colour, "histtype": "step", "lw": 0.8} if colour else style
    ax.hist(edges[:-1], list(edges), weights=heights * len(shown) / len(values), **style)


def _steps(ax: Axes, profiles: list[Profile], label: str, form: Callable[..., Any]) -> None:
    """Draw Kaplan-Meier's estimate, where the data are at most censored on the right."""
    for i, (_, _, sample) in enumerate(profiles):
        if (
            sample is None
            or sample.is_truncated
            or np.any(sample.is_censored & ~np.isinf(sample.censored_above))
        ):
            continue
        is_right = np.broadcast_to(sample.is_censored, len(sample))
        curve = stats.ecdf(stats.CensoredData.right_censored(sample.values, is_right)).sf
        shown = marks(len(curve.quantiles)) - 1
        x = np.r_[curve.quantiles[0], curve.quantiles[shown]]
        y = np.r_[1, curve.probabilities[shown]]
        style: Any = {"color": f"C{i}"} if profiles[1:] else {"color": DATA_COLOUR, "label": label}
        ax.step(x, form(y), where="post", lw=1, **style)


def _quantiles(curves: np.ndarray, ci_prob: float) -> np.ndarray:
    tail = (1 - as_probability(ci_prob, "ci_prob")) / 2
    return np.quantile(curves, [tail, 0.5, 1 - tail], axis=0)


def _bands(
    ax: Axes, grid: np.ndarray, curve: Callable[..., Any], profiles: list[Profile], ci_prob: float
) -> None:
    for i, (label, draws, _) in enumerate(profiles):
        lower, middle, upper = _quantiles(_curves(curve, draws, grid), ci_prob)
        # matplotlib would leave a label that begins with "_" out of the legend.
        ax.plot(grid, middle, color=f"C{i}", label=label.replace("_", " _", label.startswith("_")))
        band = None if profiles[1:] else f"{ci_prob:.0%} credible band"
        ax.fill_between(grid, lower, upper, color=f"C{i}", alpha=0.2, lw=0, label=band)


def _curves(curve: Callable[..., Any], draws: Draws, grid: np.ndarray) -> Any:
    """Return each draw's curve, for the mixture of all the rows' laws."""
    if draws.rows == 1:
        return curve(draws.laws, grid)
    if curve is quantities.hazard:
        return _curves(quantities.density, draws, grid) / _curves(quantities.survival, draws, grid)
    return sum(curve(draws.at_rows([i]).laws, grid) for i in range(draws.rows)) / draws.rows


def _grid(sample: Sample, profiles: list[Profile], size: int) -> np.ndarray:
    """Cover the data's range, and more densely where they are, which resolves a comb's teeth."""
    low, high, draws = sample.values.min(), sample.values.max(), profiles[0].draws
    size, start = size // 2 if draws.rows > 1 else size, low - 0.05 * (high - low)
    even = np.linspace(max(start, 0) if draws.laws.log else start, high + 0.05 * (high - low), size)
    return np.union1d(even, np.quantile(sample.values, np.linspace(0, 1, size // 3)))


def _axis_grid(ax: Axes, sample: Sample, profiles: list[Profile], size: int) -> np.ndarray:
    """Return the grid for a curve; on a log axis, if a power tail would squash all the rest."""
    low, middle, high = np.quantile(sample.values, [0, 0.5, 1])
    if not (profiles[0].draws.laws.log and low > 0 and high > _LONGEST_LINEAR_TAIL * middle):
        return _grid(sample, profiles, size)
    ax.set_xscale("log")
    return np.geomspace(low / 1.1, high * 1.1, size)


def _bin_edges(sample: Sample, sigma: float) -> np.ndarray:
    """Use Freedman and Diaconis's width, narrowed to show teeth, in whole rounding units."""
    values, unit = sample.values, sample.unit
    span = np.ptp(values)
    width = min(2 * stats.iqr(values) / len(values) ** (1 / 3) or span, 1.5 * sigma)
    width = np.clip(width, span / min(150, max(10, len(values) / 2)), span / 8)
    width = unit * np.ceil(width / unit) if unit else width
    return values.min() - unit / 2 + width * np.arange(np.floor((span + unit / 2) / width) + 2)
