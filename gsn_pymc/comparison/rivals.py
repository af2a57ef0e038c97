"""GSN beside the distributions that are usually fitted to skewed data."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, stats

from gsn_pymc.comparison.goodness import kolmogorov_distance
from gsn_pymc.data.sample import Sample, as_sample
from gsn_pymc.estimation.estimate import Criteria
from gsn_pymc.estimation.optimum import fit_mle
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.search import thinned
from gsn_pymc.priors import Priors, robust_spread
from gsn_pymc.series.total import Tally
from gsn_pymc.stats import geomskewnorm


class _PowerNormal(stats.rv_continuous):
    """The reports' power normal, with the cdf Phi(x)^alpha: SciPy's, reflected."""

    def _logpdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return np.log(alpha) + stats.norm._logpdf(x) + (alpha - 1) * stats.norm._logcdf(x)

    def _pdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return np.exp(self._logpdf(x, alpha))

    def _cdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return stats.powernorm.sf(-x, alpha)

    def _sf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return stats.powernorm.cdf(-x, alpha)

    def _ppf(self, q: np.ndarray, alpha: float) -> np.ndarray:
        return -stats.powernorm.isf(q, alpha)


class _Rival(NamedTuple):
    """A SciPy family. Its shape is searched on the arcsinh scale if signed, else the log scale."""

    family: Any
    starts: tuple[float, ...] = ()
    signed: bool = False
    positive: bool = False


_RIVALS = {
    "Normal": _Rival(stats.norm),
    "skew-normal": _Rival(stats.skewnorm, (-3.0, -1.0, 1.0, 3.0), signed=True),
    "power normal": _Rival(_PowerNormal(name="power_normal"), (-1.0, 2.0)),
    "Student-t": _Rival(stats.t, (1.5,)),
    "lognormal": _Rival(stats.lognorm, positive=True),
    "gamma": _Rival(stats.gamma, positive=True),
}
# Several of these likelihoods keep rising, ever more slowly, as the shape runs off.
_SHAPE_LIMIT = 20.0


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
    estimate = fit_mle(sample)
    sample = Posterior(sample, Priors(), jacobian=False).with_settled_rounding().sample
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
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model").sort_values("bic")


def fit_rivals(sample: Sample) -> dict[str, Fitted]:
    """Fit each rival that suits the data's sign."""
    is_positive = sample.values.min() > 0
    with np.errstate(all="ignore"):
        return {
            name: _fit(r, sample) for name, r in _RIVALS.items() if is_positive or not r.positive
        }


def _log_likelihood(family: Any, arguments: tuple[float, ...], tally: Tally) -> float:
    if tally.rounded_below < math.inf:
        return float(tally.weights @ family.logpdf(tally.points, *arguments))
    edges = tally.points + np.array([[-0.5], [0.5]]) * tally.resolution
    below, above = family.cdf(edges, *arguments), family.sf(edges, *arguments)
    masses = np.where(below[1] < above[0], below[1] - below[0], above[0] - above[1])
    return float(tally.weights @ np.log(masses / tally.resolution))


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


def _fit(rival: _Rival, sample: Sample) -> Fitted:
    values = sample.values
    centre, unit = float(np.median(values)), robust_spread(values)

    def arguments(free: np.ndarray) -> tuple[float, ...]:
        """Map coordinates that are free of the data's units to (shapes..., loc, scale)."""
        if rival.positive:
            return math.exp(free[0]), 0.0, centre * np.exp(free[1])
        shapes = (np.sinh if rival.signed else np.exp)(free[:-2].clip(-_SHAPE_LIMIT, _SHAPE_LIMIT))
        return *shapes, centre + unit * free[-2], unit * np.exp(free[-1])

    def climb(start: Any, tally: Tally) -> Any:
        def loss(free: np.ndarray) -> float:
            return np.nan_to_num(-_log_likelihood(rival.family, arguments(free), tally), nan=np.inf)

        options: dict[str, Any] = {"xatol": 1e-2, "fatol": 1e-5, "maxfev": 600}
        width = 0.3 if tally is rough else 3 / math.sqrt(len(values))
        options["initial_simplex"] = np.vstack([start, start + width * np.eye(len(start))])
        return optimize.minimize(loss, start, method="Nelder-Mead", options=options)

    if rival.positive:
        shape, _, scale = rival.family.fit(values / centre, floc=0)
        starts = [np.log([shape, scale])]
    else:
        starts = [np.array([(values.mean() - centre) / unit, math.log(values.std() / unit)])]
    if rival.starts:
        starts = [_matched(rival, shape, (values - centre) / unit) for shape in rival.starts]
    if rival.signed:
        starts += [_half_normal(sign, (values - centre) / unit) for sign in (1, -1)]
    rough = thinned(sample.tally)
    best = min((climb(start, rough) for start in starts), key=lambda result: result.fun)
    if len(rough.points) < len(sample.tally.points):
        best = climb(best.x, sample.tally)
    return Fitted(rival.family(*arguments(best.x)), -float(best.fun), len(values), len(best.x))
