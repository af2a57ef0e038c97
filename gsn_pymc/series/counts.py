"""Exact draws of the count N given an observation."""

import math

import numpy as np
from numba import f8, typeof, types

from gsn_pymc.jit import Linked, jit_inner, jit_linked
from gsn_pymc.series.density import moment_sums
from gsn_pymc.series.law import MAX_EXACT_COUNT, Law, is_laplace, make_law, reach_of
from gsn_pymc.series.likelihood import likelihood, linked_interval
from gsn_pymc.series.quantile import quantile
from gsn_pymc.series.special import log1mexp
from gsn_pymc.series.tails import tails
from gsn_pymc.series.terms import term_at, term_count, window_at

_MOST_TRIES = 100


@jit_inner
def complete(rng: np.random.Generator, law: Law, lower: float, upper: float) -> tuple[float, float]:
    """Draw N and X given an observation, which is a point or an interval."""
    # A wide interval is soon hit by plain draws, and a hundred of those cost one inversion.
    for _ in range(_MOST_TRIES if upper - lower > law.sigma * 0.2 / math.sqrt(law.p) else 0):
        count = 1 + np.floor(rng.standard_exponential() / law.rate)
        x = law.sign * count * law.mu + math.sqrt(count) * law.sigma * rng.standard_normal()
        if lower < x <= upper:
            return count, x
    x = _draw_within(rng, law, lower, upper) if lower < upper else lower
    return _draw_count(rng, law, x) if lower <= upper and abs(x) < math.inf else math.nan, x


@jit_linked
def _complete_all(
    rng: np.random.Generator, bounds: np.ndarray, theta: tuple[float, float, float]
) -> np.ndarray:
    """Return rows of N and X, given rows of the lower and upper bounds of X."""
    law, result = make_law(*theta), np.empty(bounds.shape)
    for i in range(bounds.shape[1]):
        result[0, i], result[1, i] = complete(rng, law, bounds[0, i], bounds[1, i])
    return result


@jit_inner
def _draw_count(rng: np.random.Generator, law: Law, x: float) -> float:
    """Draw N from P(N = k | x). The count is a float, as it can exceed any integer type."""
    if law.p == 1:
        return 1.0
    if law.slow_nodes or is_laplace(law, x):
        return _by_rejection(rng, law.s, reach_of(law, x))
    window = window_at(law, law.sign * x, reach_of(law, x), 0.0)
    remaining = rng.random() * moment_sums(law, window, 0.0)[0]
    for j in range(term_count(window)):
        term = term_at(law, window, j, 0.0)
        remaining -= term.value
        if remaining < 0:
            return term.k
    return window.peak


@jit_inner
def _draw_within(rng: np.random.Generator, law: Law, lower: float, upper: float) -> float:
    """Draw X given that it lies in an interval, by inverting the distribution function."""
    log_mass = likelihood(law, lower, upper).log
    log_below = tails(law, lower)[0].log if lower > -math.inf else -math.inf
    log_above = tails(law, upper)[1].log if upper < math.inf else -math.inf
    log_share = math.log(1 - rng.random())
    log_below = min(np.logaddexp(log_below, log_mass + log_share), 0.0)
    log_above = min(np.logaddexp(log_above, log_mass + log1mexp(log_share)), 0.0)
    return min(max(quantile(law, log_below, log_above), lower), upper)


@jit_inner
def _log_height(s: float, reach: float, count: float) -> float:
    return -0.5 * (math.log(count) + (s * (count - reach) / math.sqrt(count)) ** 2)


@jit_inner
def _by_rejection(rng: np.random.Generator, s: float, reach: float) -> float:
    """Draw a count when many terms matter, at a cost that does not depend on how many.

    As a function of a real count, the terms are a unimodal generalised inverse Gaussian density
    of area sqrt(2 pi) / s. Rounded away from the highest integer, a draw from it lies under that
    curve; the highest integer itself is proposed separately.
    """
    if s * reach > 1e30:
        return np.rint(reach)
    mode = 2 * reach * (s * (s * reach)) / (1 + math.hypot(1, 2 * s * (s * reach)))
    best = max(1.0, np.floor(mode))
    if _log_height(s, reach, best + 1) > _log_height(s, reach, best):
        best += 1
    best_height = math.exp(_log_height(s, reach, best))
    while True:
        if rng.random() * (best_height + math.sqrt(2 * math.pi) / s) < best_height:
            return best
        # An inverse Gaussian draw (Michael, Schucany and Haas), plus a scaled chi-square.
        z = abs(rng.standard_normal()) / s
        root = reach + z * (z + math.sqrt(z * z + 4 * reach)) / 2
        real = reach * (reach / root) if rng.random() * (root + reach) < root else root
        real += (rng.standard_normal() / s) ** 2
        if not real < MAX_EXACT_COUNT:
            return np.rint(real)
        count = np.floor(real) if real < best else np.ceil(real)
        log_ratio = _log_height(s, reach, count) - _log_height(s, reach, real)
        if count >= 1 and math.log(rng.random()) < log_ratio:
            return count


linked_complete = Linked(
    _complete_all,
    f8[:, ::1](typeof(np.random.default_rng()), f8[:, ::1], types.UniTuple(f8, 3)),
    calls=linked_interval,
)
