"""Starting values for a regression with GSN errors.

A least-squares fit blurs a comb's teeth. A low quantile's regression lies inside the first tooth,
so the guesses build on those too, and scan mu from there. Sharp combs get guesses of their own.
"""

import itertools
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import stats

from gsn_pymc.data.sample import Sample
from gsn_pymc.estimation.combs import comb_guesses
from gsn_pymc.estimation.coordinates import prior_target
from gsn_pymc.posterior.target import log_densities, to_points, to_thetas
from gsn_pymc.priors import Priors, robust_spread
from gsn_pymc.series.elementwise import quantiles

_LEVELS = (0.05, 0.2)
_CLIMBS = 6
_MU_SHARES = np.geomspace(0.003, 6, 80)


class _Guess(NamedTuple):
    height: float
    theta: np.ndarray
    fitted: np.ndarray
    shift: float


def _quantile_regression(x: np.ndarray, y: np.ndarray, level: float) -> np.ndarray:
    """Approximate a regression quantile's fitted values by reweighted least squares."""
    fitted, spread = x @ np.linalg.lstsq(x, y)[0], robust_spread(y)
    for softness in np.geomspace(0.1, 1e-4, 40):
        residuals = y - fitted
        roots = np.sqrt(np.abs(level - (residuals < 0)) / (np.abs(residuals) + softness * spread))
        fitted = x @ np.linalg.lstsq(x * roots[:, None], y * roots)[0]
    return fitted


def guesses(
    basis: np.ndarray, y: np.ndarray, has_intercept: bool, design: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the fitted values X beta, with rows of (shift to add to them, mu, sigma, p)."""
    x = basis if has_intercept else np.column_stack([basis, np.ones(len(y))])

    def without_constant(fitted: np.ndarray) -> np.ndarray:
        return fitted - (0.0 if has_intercept else np.linalg.lstsq(x, fitted)[0][-1])

    fitted = without_constant(x @ np.linalg.lstsq(x, y)[0])
    mean, sd = (y - fitted).mean(), (y - fitted).std()
    p = np.array([0.15, 0.5, 0.9])
    yield fitted, np.column_stack([0 * p, p * mean, sd * np.sqrt(p), p])

    for sign, level in itertools.product((1, -1), _LEVELS):
        line = sign * _quantile_regression(x, sign * y, level)
        fitted = without_constant(line)
        # In the direction of the skew, the first tooth is near the line and the mean beyond it.
        edge, beyond = sign * (line - fitted).mean(), max(sign * (y - line).mean(), 0.1 * sd)
        for sharpness in (0.04, 0.12, 0.3, 0.6):
            mu = beyond * _MU_SHARES
            sigma = sharpness * mu
            p = mu / np.maximum(beyond - sigma + mu if has_intercept else edge + beyond, 1.02 * mu)
            shift = -quantiles(level, 1 - level, mu, sigma, p)[0] if has_intercept else 0 * mu
            yield fitted, np.column_stack([sign * shift, sign * mu, sigma, p])

    sign = 1 if stats.skew(y - x @ np.linalg.lstsq(x, y)[0]) > 0 else -1
    edge = _quantile_regression(x, sign * y, 0.02)
    for line, (mu, sigma, p) in comb_guesses(x, sign * y, edge, design):
        yield without_constant(sign * line), np.array([[0, sign * mu, sigma, p]])


def promising(
    sample: Sample, priors: Priors, candidates: list[tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fitted values and (mu, sigma, p) of the best guesses, no two alike in mu."""
    target, rows = prior_target(priors), slice(None, None, 1 + len(sample) // 1500)
    some = sample.select(rows)
    scored = []
    for fitted, table in candidates:
        points = to_points(target, table[:, 1:].copy())
        thetas, shifts = to_thetas(target, points), table[:, 0]
        mu, sigma, p = thetas.T
        logs = some.log_likelihood(mu, sigma, p, fitted[rows] + shifts[:, None])
        heights = len(sample) * logs.mean(axis=1) + log_densities(target, points)
        heights = np.nan_to_num(heights, nan=-np.inf)
        scored += list(map(_Guess, heights, thetas, itertools.repeat(fitted), shifts))
    chosen: list[_Guess] = []
    by_height = attrgetter("height")
    for guess in sorted(scored, key=by_height, reverse=True):
        mu = guess.theta[0]
        if len(chosen) < _CLIMBS and all(abs(mu - c.theta[0]) >= 0.15 * abs(mu) for c in chosen):
            chosen.append(guess)
    # The symmetric guesses come first; the best of them is always kept.
    chosen = sorted([max(scored[:3], key=by_height), *chosen], key=by_height, reverse=True)
    return np.array([g.fitted + g.shift for g in chosen]), np.array([g.theta for g in chosen])
