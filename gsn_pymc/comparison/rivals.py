"""GSN beside the distributions that are usually fitted to skewed data."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from gsn_pymc.comparison.goodness import kolmogorov_distance
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.priors import robust_spread
from gsn_pymc.search.estimate import Criteria
from gsn_pymc.search.optimum import estimate_from, optimum_posterior
from gsn_pymc.series.tally import thinning
from gsn_pymc.stats import geomskewnorm


class _PowerNormal(stats.rv_continuous):
    """The reports' power normal, with the cdf Phi(x)^alpha: SciPy's, reflected."""

    def _logpdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return np.log(alpha) + stats.norm._logpdf(x) + (alpha - 1) * stats.norm._logcdf(x)

    def _pdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return np.exp(self._logpdf(x, alpha))

    def _cdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return np.exp(alpha * stats.norm._logcdf(x))

    def _sf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return -np.expm1(alpha * stats.norm._logcdf(x))

    def _ppf(self, q: np.ndarray, alpha: float) -> np.ndarray:
        return -stats.powernorm.isf(q, alpha)

    def fit(self, data: np.ndarray) -> tuple[float, float, float]:
        alpha, loc, scale = stats.powernorm.fit(-data)
        return alpha, -loc, scale


class _SkewNormal(type(stats.skewnorm)):  # type: ignore[misc]
    """SciPy's, but the light tail is zero where SciPy would integrate it, point by point."""

    def _cdf(self, x: np.ndarray, a: np.ndarray) -> np.ndarray:
        cdf = special.ndtr(x) - 2 * special.owens_t(x, a)
        return np.where((a > 0) & (cdf < 1e-9 * special.ndtr(x)), 0.0, cdf)


class _Rival(NamedTuple):
    """A SciPy family. Its shape is searched on the arcsinh scale if signed, else the log scale."""

    family: Any
    # Shapes to start from. The first gives the Normal law, unless the family is positive.
    starts: tuple[float, ...] = ()
    signed: bool = False
    positive: bool = False


# Several of these likelihoods keep rising, ever more slowly, as the shape runs off.
_SHAPE_LIMIT = 25.0
_RIVALS = {
    "Normal": _Rival(stats.norm),
    "skew-normal": _Rival(
        _SkewNormal(name="skew_normal"), (0.0, -3.0, -1.0, 1.0, 3.0), signed=True
    ),
    "power normal": _Rival(_PowerNormal(name="power_normal"), (0.0, -1.0, 2.0, 10.0)),
    "Student-t": _Rival(stats.t, (_SHAPE_LIMIT, 1.5, 0.0)),
    "lognormal": _Rival(stats.lognorm, positive=True),
    "gamma": _Rival(stats.gamma, positive=True),
}
_MOST_FOR_SCIPY = 5000


@dataclass(frozen=True)
class Fitted(Criteria):
    """A frozen SciPy distribution at its maximum likelihood."""

    distribution: Any
    log_likelihood: float
    n_observations: int
    n_parameters: int


def compare_distributions(data: Any, *, resolution: float | None = None) -> pd.DataFrame:
    """Fit GSN and its usual rivals by maximum likelihood, and rank them by BIC.

    The rivals are the Normal, Azzalini's skew-normal, the power normal, Student's t and, for
    positive data, the lognormal and gamma with their origin at zero. On coarsely rounded data all
    of them use the interval likelihood. ``ks`` is the Kolmogorov-Smirnov distance.
    """
    sample = as_sample(data, resolution)
    sample.require_complete("compare_distributions")
    posterior = optimum_posterior(sample, None, True, zeros=False)
    estimate, sample = estimate_from(posterior), posterior.model.sample
    law = geomskewnorm(estimate.mu, estimate.sigma, estimate.p)
    fits = {"GSN": Fitted(law, estimate.log_likelihood, len(sample), 3), **fit_rivals(sample)}
    rows = {
        name: {
            "parameters": fit.n_parameters,
            "log_likelihood": fit.log_likelihood,
            "aic": fit.aic,
            "bic": fit.bic,
            "ks": kolmogorov_distance(sample, fit.distribution.cdf),
        }
        for name, fit in fits.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model").sort_values("bic")
    table.attrs["recording"] = sample.describe_grid()
    return table


def fit_rivals(sample: Sample) -> dict[str, Fitted]:
    """Fit each rival that suits the data's sign."""
    fits: dict[str, Fitted] = {}
    with np.errstate(all="ignore"):
        for name, rival in _RIVALS.items():
            if sample.values.min() > 0 or not rival.positive:
                fits[name] = _fit(rival, sample, fits.get("Normal"))
    return fits


def _log_mass(family: Any, arguments: Any, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return the log density where the bounds are equal, and the log probability elsewhere."""
    # SciPy's public methods spend most of their time on checking the arguments.
    *shapes, loc, scale = arguments
    is_cell = lower < upper
    lower, upper = (np.maximum((edge - loc) / scale, family.a) for edge in (lower, upper))
    logs = family._logpdf((lower + upper) / 2, *shapes) - np.log(scale)
    if is_cell.any():
        edges = np.stack([lower[is_cell], upper[is_cell]])
        below, above = family._cdf(edges, *shapes), family._sf(edges, *shapes)
        whole, part = np.where(below[1] < above[0], below[::-1], above)
        # Where SciPy's tails underflow or cancel, the density at the centre is the better guide.
        is_exact = whole - part > np.maximum(1e-7 * whole, 1e-290)
        by_density = logs[is_cell] + np.log(scale * (edges[1] - edges[0]))
        logs[is_cell] = np.where(is_exact, np.log(whole - part), by_density)
    return logs


def _matched(rival: _Rival, shape: float, standard: np.ndarray) -> np.ndarray:
    """Start from a shape, with the location and scale that match the data's outer deciles."""
    theirs = rival.family.ppf([0.1, 0.9], math.sinh(shape) if rival.signed else math.exp(shape))
    ours = np.quantile(standard, [0.1, 0.9])
    scale = (np.ptp(ours) or 1.0) / np.ptp(theirs)
    return np.array([shape, ours[0] - scale * theirs[0], math.log(scale)])


def _half_normal(sign: int, standard: np.ndarray) -> np.ndarray:
    """Start at the skew-normal's limit, which can beat its interior optimum."""
    edge = sign * (sign * standard).min()
    scale = np.sqrt(np.mean((standard - edge) ** 2))
    return np.array([sign * _SHAPE_LIMIT, edge - sign * 3e-8 * scale, math.log(scale)])


def _by_scipy(rival: _Rival, values: np.ndarray) -> list[tuple[float, ...]]:
    """Return SciPy's own fit, unless it fails."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), _MOST_FOR_SCIPY)).round().astype(int)
    values = values if len(ranks) == len(values) else np.sort(values)[ranks]
    with suppress(stats.FitError, ValueError), warnings.catch_warnings(action="ignore"):
        return [rival.family.fit(values, **{"floc": 0} if rival.positive else {})]
    return []


def _fit(rival: _Rival, sample: Sample, normal: Fitted | None) -> Fitted:
    values, (distinct, positions) = sample.values, sample.without_ties
    centre, unit = float(np.median(values)), robust_spread(values)
    whole = distinct, np.bincount(positions)
    kept, weights = thinning(whole[1])
    rough = distinct.select(kept), weights

    def arguments(free: np.ndarray) -> tuple[float, ...]:
        """Map coordinates that are free of the data's units to (shapes..., loc, scale)."""
        if rival.positive:
            return np.exp(free[0]), 0.0, centre * np.exp(free[1])
        shapes = (np.sinh if rival.signed else np.exp)(free[:-2].clip(-_SHAPE_LIMIT, _SHAPE_LIMIT))
        return *shapes, centre + unit * free[-2], unit * np.exp(free[-1])

    def coordinates(*given: float) -> np.ndarray:
        *shapes, loc, scale = given
        if rival.positive:
            return np.log([*shapes, scale / centre])
        free = (np.arcsinh if rival.signed else np.log)(shapes)
        return np.r_[free, (loc - centre) / unit, np.log(scale / unit)]

    def loss(free: np.ndarray, data: Sample, counts: np.ndarray) -> float:
        given = arguments(free)
        logs = data.log_likelihood_of(
            data.values, given[-1], partial(_log_mass, rival.family, given)
        )
        return np.nan_to_num(-counts @ logs, nan=np.inf, posinf=np.inf, neginf=np.inf)

    def climb(start: Any, data: tuple[Sample, np.ndarray], width: float) -> Any:
        options: dict[str, Any] = {"xatol": 1e-2, "fatol": 1e-5, "maxfev": 600}
        options["initial_simplex"] = np.vstack([start, start + width * np.eye(len(start))])
        return optimize.minimize(loss, start, data, method="Nelder-Mead", options=options)

    standard = (values - centre) / unit
    known = [coordinates(*found) for found in _by_scipy(rival, values)]
    if rival.starts and normal:
        known.append(np.r_[rival.starts[0], coordinates(1.0, *normal.distribution.args)[1:]])
    starts = known[:1] + [_matched(rival, shape, standard) for shape in rival.starts[1:]]
    if rival.signed:
        starts += [_half_normal(sign, standard) for sign in (1, -1)]
    # The last climb starts no lower than the Normal law or SciPy's fit.
    found = [climb(start, rough, 0.3).x for start in starts or [np.zeros(2)]]
    start = min(known + found, key=lambda free: loss(free, *whole))
    best = climb(start, whole, 3 / math.sqrt(len(values)))
    return Fitted(rival.family(*arguments(best.x)), -float(best.fun), len(values), len(best.x))
