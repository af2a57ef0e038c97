"""GSN beside the distributions that are usually fitted to skewed data."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from gsn_pymc.comparison.families import RIVALS, SHAPE_LIMIT, Rival, RivalLaws
from gsn_pymc.comparison.goodness import kolmogorov_distance
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.forms import reformed
from gsn_pymc.model.keywords import describe
from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.model.priors import robust_spread
from gsn_pymc.search.estimate import Criteria
from gsn_pymc.search.optimum import estimate_from, optima_of
from gsn_pymc.search.posterior import recorded_alike
from gsn_pymc.series.tally import thinning

_RECORDING = ("censoring", "upper", "truncation", "resolution", "zeros")
_MOST_FOR_SCIPY = 5000
"""SciPy's own fit only gives a start, so it sees at most so many quantiles."""


@dataclass(frozen=True)
class Fitted(Criteria):
    """A law at its maximum likelihood."""

    laws: Laws
    estimates: dict[str, float]
    log_likelihood: float
    n_observations: int
    n_parameters: int


def compare_distributions(data: Any, **recording: Any) -> pd.DataFrame:
    """Fit three forms of GSN and their usual rivals by maximum likelihood, and rank them by BIC.

    The rivals are the Normal, Azzalini's skew-normal, the power normal, Student's t and the
    ex-Gaussian. Without negative values the log form joins them, and the lognormal, gamma, Weibull,
    log-logistic and exponential with their origin at zero.

    Parameters
    ----------
    data, censoring, upper, truncation, resolution, zeros
        As for ``build_model``. All laws see the same recording. They all get an atom at zero if
        zeros are in excess, or if zero is the least value.

    Returns
    -------
    pandas.DataFrame
        ``parameters`` counts each law's, and ``estimates`` has them, under SciPy's names for the
        rivals. ``ks`` is the Kolmogorov-Smirnov distance, unless values are censored.
    """
    for key in recording.keys() - _RECORDING:
        raise TypeError(f"compare_distributions takes {', '.join(_RECORDING)}, but not {key!r}.")
    fits, sample = _gsn_fits(data, recording)
    fits |= fit_rivals(sample, fits["GSN"].laws.zero_probability is not None)
    rows = {
        name: {
            "parameters": fit.n_parameters,
            "log_likelihood": fit.log_likelihood,
            "aic": fit.aic,
            "bic": fit.bic,
            "ks": kolmogorov_distance(fit.laws, sample),
            "estimates": fit.estimates,
        }
        for name, fit in fits.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model").sort_values("bic")
    table.attrs["recording"] = sample.describe_grid()
    return table


def _gsn_fits(data: Any, recording: dict[str, Any]) -> tuple[dict[str, Fitted], Sample]:
    model, zeros = describe(data, **recording), recording.get("zeros")
    sample = model.sample
    if zeros is None and sample.values.min() == 0 and sample.is_zero(sample.values).any():
        model = reformed(model, zeros=True)
    plain = optima_of(replace(model, is_flat=True), zeros)
    forms = {"shifted GSN": {"location": True}, "log GSN": {"log": True}}
    posteriors = {"GSN": plain}
    for name, changes in forms.items():
        # A form is left out if the data do not allow it, or are too few for it.
        if len(sample) > 5 and (name != "log GSN" or _is_positive(sample, plain.model.has_atom)):
            posteriors[name] = optima_of(
                replace(reformed(plain.model, **changes), is_flat=True), False
            )
    posteriors = dict(zip(posteriors, recorded_alike(list(posteriors.values())), strict=True))
    fits, sample = {}, posteriors["GSN"].model.sample
    for name, posterior in posteriors.items():
        estimate = estimate_from(posterior)
        variables = {key: np.array(value) for key, value in estimate.estimates.items()}
        laws = replace(Laws.of(variables, {}), log=posterior.model.log)
        fits[name] = Fitted(
            laws, estimate.estimates, estimate.log_likelihood, len(sample), estimate.n_parameters
        )
    return fits, sample


def _is_positive(sample: Sample, has_atom: bool) -> bool:
    """Say whether a law on the positive numbers can give these observations."""
    return bool(sample.values.min() >= 0 and (has_atom or np.all(sample.bounds(np.inf)[1] > 0)))


def fit_rivals(sample: Sample, has_atom: bool) -> dict[str, Fitted]:
    """Fit each rival that suits the data's sign."""
    fits: dict[str, Fitted] = {}
    with np.errstate(all="ignore"):
        for name, rival in RIVALS.items():
            if _is_positive(sample, has_atom) or not rival.positive:
                fits[name] = _fit(rival, sample, has_atom, fits.get("Normal"))
    return fits


def _with_best_atom(laws: RivalLaws, data: Sample, counts: np.ndarray) -> RivalLaws:
    """Give the atom what the zeros' share exceeds the law's own chance of a zero by."""
    holds = data.may_be_zero(data.values)
    zeros, total = counts[holds].sum(), np.sum(counts * data.admits_zero)
    (lower, upper), some = data.select(holds).bounds(0.0), data.select(holds)
    own = laws.mass(lower, upper) - laws.mass(some.truncated_below, some.truncated_above)
    chance = counts[holds] @ np.where(lower < upper, np.exp(own), 0.0) / max(zeros, 1)
    return replace(laws, zero_probability=max((zeros / total - chance) / (1 - chance), 1e-12))


def _matched(rival: Rival, shape: float, standard: np.ndarray) -> np.ndarray:
    """Start from a shape, with the location and scale that match the data's outer deciles."""
    theirs = rival.family.ppf([0.1, 0.9], math.sinh(shape) if rival.signed else math.exp(shape))
    ours = np.quantile(standard, [0.1, 0.9])
    scale = (np.ptp(ours) or 1.0) / np.ptp(theirs)
    return np.array([shape, ours[0] - scale * theirs[0], math.log(scale)])


def _half_normal(sign: int, standard: np.ndarray) -> np.ndarray:
    """Start at the skew-normal's limit, which can beat its interior optimum."""
    edge = sign * (sign * standard).min()
    scale = np.sqrt(np.mean((standard - edge) ** 2))
    return np.array([sign * SHAPE_LIMIT, edge - sign * 3e-8 * scale, math.log(scale)])


def _by_scipy(rival: Rival, values: np.ndarray) -> list[tuple[float, ...]]:
    """Return SciPy's own fit, unless it fails."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), _MOST_FOR_SCIPY)).round().astype(int)
    values = values if len(ranks) == len(values) else np.sort(values)[ranks]
    with suppress(stats.FitError, ValueError), warnings.catch_warnings(action="ignore"):
        return [rival.family.fit(values, **{"floc": 0} if rival.positive else {})]
    return []


def _fit(rival: Rival, sample: Sample, has_atom: bool, normal: Fitted | None) -> Fitted:
    values = sample.values[sample.values != 0] if has_atom or rival.positive else sample.values
    distinct, positions = sample.without_ties
    centre, unit = float(np.median(values)), robust_spread(values)
    whole = distinct, np.bincount(positions)
    kept, weights = thinning(whole[1])
    rough = distinct.select(kept), weights

    def arguments(free: np.ndarray) -> tuple[float, ...]:
        """Map coordinates that are free of the data's units to (shapes..., loc, scale)."""
        if rival.positive:
            return *np.exp(free[:-1]), 0.0, centre * np.exp(free[-1])
        shapes = (np.sinh if rival.signed else np.exp)(free[:-2].clip(-SHAPE_LIMIT, SHAPE_LIMIT))
        return *shapes, centre + unit * free[-2], unit * np.exp(free[-1])

    def coordinates(*given: float) -> np.ndarray:
        *shapes, loc, scale = given
        if rival.positive:
            return np.log([*shapes, scale / centre])
        free = (np.arcsinh if rival.signed else np.log)(shapes)
        return np.r_[free, (loc - centre) / unit, np.log(scale / unit)]

    def laws_at(free: np.ndarray, data: Sample, counts: np.ndarray) -> RivalLaws:
        given = arguments(free)
        # A positive family's scale says nothing of its width, so there fine rounding is ignored.
        part = Component(0.0, np.finfo(float).max if rival.positive else given[-1], 1.0)
        laws = RivalLaws([part], family=rival.family, arguments=given)
        return _with_best_atom(laws, data, counts) if has_atom else laws

    def loss(free: np.ndarray, data: Sample, counts: np.ndarray) -> float:
        logs = laws_at(free, data, counts).log_likelihood(data, data.values)
        return np.nan_to_num(-counts @ logs, nan=np.inf, posinf=np.inf, neginf=np.inf)

    def climb(start: Any, data: tuple[Sample, np.ndarray], width: float) -> Any:
        options: dict[str, Any] = {"xatol": 1e-2, "fatol": 1e-5, "maxfev": 600}
        options["initial_simplex"] = np.vstack([start, start + width * np.eye(len(start))])
        return optimize.minimize(loss, start, data, method="Nelder-Mead", options=options)

    standard = (values - centre) / unit
    known = [coordinates(*found) for found in _by_scipy(rival, values)]
    if rival.starts and normal:
        known.append(
            np.r_[
                rival.starts[0],
                coordinates(1.0, normal.estimates["loc"], normal.estimates["scale"])[1:],
            ]
        )
    starts = known[:1] + [_matched(rival, shape, standard) for shape in rival.starts[1:]]
    if rival.signed:
        starts += [_half_normal(sign, standard) for sign in (1, -1)]
    # The last climb starts no lower than the Normal law or SciPy's fit.
    found = [
        climb(start, rough, 0.3).x
        for start in starts or [np.zeros(rival.family.numargs + 2 - rival.positive)]
    ]
    start = min(known + found, key=lambda free: loss(free, *whole))
    best = climb(start, whole, 3 / math.sqrt(len(values)))
    laws, names = laws_at(best.x, *whole), [*(rival.family.shapes or "").split(), "loc", "scale"]
    estimates = dict(zip(names, map(float, laws.arguments), strict=True))
    estimates |= {"zero_probability": float(laws.zero_probability)} if has_atom else {}
    return Fitted(laws, estimates, -float(best.fun), len(sample), len(best.x) + has_atom)
