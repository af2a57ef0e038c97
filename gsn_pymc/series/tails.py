"""Both tail probabilities, each with relative accuracy, and their derivatives in p.

Let n of the Normal components have their centre at or below x, and let D be the mass that the
others put below x less the mass that these n put above it. Then cdf = P(N <= n) + D and
sf = P(N > n) - D. Each term of D is a term of the density times a Mills ratio.
"""

import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit_inner, jit_sum
from gsn_pymc.series.law import DEPTH, Law, is_laplace, laplace_fall, reach_of
from gsn_pymc.series.nodes import MAX_WINDOW, NODES, WEIGHTS, nodes_to_reach
from gsn_pymc.series.special import exp, fma, log1mexp, log_normal_cdf, mills_ratio
from gsn_pymc.series.terms import HUGE, Window, term_at, term_count, window_at


class Tail(NamedTuple):
    """A log probability and its derivative in p."""

    log: float
    d_p: float


class Spill(NamedTuple):
    """D = ``value * exp(log_scale)``, its derivative in p on that scale, and n."""

    log_scale: float
    value: float
    d_p: float
    passed: float


@jit_inner
def tails(law: Law, x: float) -> tuple[Tail, Tail]:
    """Return P(X <= x) and P(X > x) at a finite ``x``."""
    x = law.sign * x
    if law.p == 1:
        lower, upper = _normal(law, x)
    elif is_laplace(law, x):
        lower, upper = _laplace(law, x)
    else:
        lower, upper = _summed(law, x)
    return (lower, upper) if law.sign > 0 else (upper, lower)


@jit_inner
def spill_at(law: Law, x: float) -> Spill:
    """Sum D at a reflected ``x`` that is outside the Laplace regime."""
    passed = 0.0 if x <= 0 else x / law.mu
    if not law.slow_nodes:  # the weighted nodes also lie between the integers
        passed = np.floor(passed)
        if 0 < passed < math.inf and fma(-passed, law.mu, x) < 0:
            passed -= 1
    window = window_at(law, x, reach_of(law, x), 0.0)
    value, later = _signed_sums(law, window, passed)
    d_p = (value - later / (1 - law.p)) / law.p
    return Spill(window.log_factor + math.log(law.sigma), value, d_p, passed)


@jit_inner
def _complement(tail: Tail) -> Tail:
    log = log1mexp(tail.log)
    odds = math.exp(tail.log - log)
    return Tail(log, -odds * tail.d_p if odds > 0 else 0.0)


@jit_inner
def _normal(law: Law, x: float) -> tuple[Tail, Tail]:
    z = (x - law.mu) / law.sigma
    z_of_two = (z - law.m) / math.sqrt(2)
    side = 1.0 if z < 0 else -1.0
    log = log_normal_cdf(side * z)
    smaller = Tail(log, -math.expm1(log_normal_cdf(side * z_of_two) - log))
    return (smaller, _complement(smaller)) if z < 0 else (_complement(smaller), smaller)


@jit_inner
def _laplace(law: Law, x: float) -> tuple[Tail, Tail]:
    rate, q = law.rate, 1 - law.p
    # The integral's total mass is expm1(rate) / rate; its log and that log's slope in rate.
    if rate < 0.05:
        square = rate * rate
        log_mass = rate / 2 + square / 24 * (1 - square / 120 * (1 - square / 63))
        slope = 0.5 + rate / 12 * (1 - square / 60 * (1 - square / 42))
    else:
        log_mass, slope = math.log(law.p / q / rate), 1 / law.p - 1 / rate
    inverse_square = 1 / law.s / law.s
    left_share = rate * inverse_square / (1 + law.m_over_s)
    slope -= reach_of(law, x)
    if x > 0:
        slope -= inverse_square * law.m_over_s / (1 + law.m_over_s)
        upper = Tail(log_mass + math.log1p(-left_share) - laplace_fall(law, x), slope / q)
        return _complement(upper), upper
    slope += law.m_over_s * (1 + law.m_over_s) / (2 * rate)
    log_share = math.log(rate / (1 + law.m_over_s)) - 2 * math.log(law.s)
    lower = Tail(log_mass + log_share - laplace_fall(law, x), slope / q)
    return lower, _complement(lower)


@jit_sum
def _signed_sums(law: Law, window: Window, passed: float) -> tuple[float, float]:
    value = later = 0.0
    for j in range(term_count(window)):
        term = term_at(law, window, j, 0.0)
        z = abs(window.residual - term.shift * min(law.m, HUGE)) * (term.inverse * term.root)
        mass = term.value * term.root * mills_ratio(z)
        signed = mass if term.k > passed else -mass
        value += signed
        later += signed * ((term.k - 1) * law.p)
    return value, later


@jit_sum
def _node_masses(law: Law, passed: float) -> tuple[float, float, float, float]:
    """Return P(N <= n), P(N > n) and their derivatives in p, as the weighted nodes see them."""
    below = above = d_below = d_above = 0.0
    for j in range(nodes_to_reach((DEPTH + 8) / law.rate)):
        index = np.uint64(MAX_WINDOW + j)
        later = NODES[index] - 1
        mass = WEIGHTS[index] * exp(-law.rate * later)
        d_mass = mass - mass * (later * law.p) / (1 - law.p)
        is_passed = NODES[index] <= passed
        below += mass if is_passed else 0.0
        above += 0.0 if is_passed else mass
        d_below += d_mass if is_passed else 0.0
        d_above += 0.0 if is_passed else d_mass
    return below * law.p, above * law.p, d_below, d_above


@jit_inner
def _plus_spill(mass: Tail, spill: Spill, sign: float) -> Tail:
    top = max(mass.log, spill.log_scale)
    if top == -math.inf:
        return Tail(top, 0.0)
    first, second = math.exp(mass.log - top), sign * math.exp(spill.log_scale - top)
    total = first + second * spill.value
    d_first = first * mass.d_p if first > 0 else 0.0
    return Tail(top + math.log(total), (d_first + second * spill.d_p) / total)


@jit_inner
def _summed(law: Law, x: float) -> tuple[Tail, Tail]:
    spill = spill_at(law, x)
    if law.slow_nodes:
        below, above, d_below, d_above = _node_masses(law, spill.passed)
        passed = Tail(math.log(below), d_below / below)
        ahead = Tail(math.log(above), d_above / above)
    else:
        ahead = Tail(-law.rate * spill.passed, -spill.passed / (1 - law.p))
        passed = _complement(ahead)
    lower = _plus_spill(passed, spill, 1.0)
    if lower.log < -0.7:
        return lower, _complement(lower)
    upper = _plus_spill(ahead, spill, -1.0)
    return _complement(upper), upper
