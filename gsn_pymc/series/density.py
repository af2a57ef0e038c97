"""The log density, its gradient and the moments of the count, from one pass over the terms."""

import math
from typing import NamedTuple

from gsn_pymc.jit import jit_inline, jit_inner, jit_sum
from gsn_pymc.series.law import Law, is_laplace, laplace_fall, reach_of
from gsn_pymc.series.special import log
from gsn_pymc.series.terms import HUGE, Term, Window, term_at, term_count, window_at

type Sums = tuple[float, float, float, float, float]
"""The terms, weighted by 1, shift, 1 / k, shift / k and the extra square."""


class Density(NamedTuple):
    """log f(x), its partial derivatives, E[N | x] and E[1/N | x]."""

    log: float
    d_x: float
    d_mu: float
    d_sigma: float
    d_p: float
    mean_count: float
    mean_inverse_count: float


@jit_inner
def density(law: Law, x: float) -> Density:
    """Evaluate f(x) = sum_k p (1 - p)^(k - 1) Normal(x; k mu, k sigma^2) at a finite ``x``."""
    x = law.sign * x
    if law.p == 1:
        return _normal(law, x)
    if is_laplace(law, x):
        return _laplace(law, x)
    window = window_at(law, x, reach_of(law, x), 0.0)
    return from_sums(law, window, moment_sums(law, window, 0.0))


@jit_inner
def normal_ratio(law: Law, x: float, count: float) -> float:
    """Return Normal(x; k mu, k sigma^2) / Normal(x; mu, sigma^2) at k = ``count``."""
    u = x / law.sigma
    return math.exp((count - 1) * (u * u / count - law.m * law.m) / 2) / math.sqrt(count)


@jit_inner
def _normal(law: Law, x: float) -> Density:
    z = (x - law.mu) / law.sigma
    log_density = law.log_scale - 0.5 * z * z
    d_p = 1 - normal_ratio(law, x, 2.0)  # from below
    d_mu = law.sign * z / law.sigma
    return Density(log_density, -d_mu, d_mu, (z * z - 1) / law.sigma, d_p, 1.0, 1.0)


@jit_inner
def _laplace(law: Law, x: float) -> Density:
    side, decay = (1.0, law.right_decay) if x > 0 else (-1.0, law.left_decay)
    reach, fall = reach_of(law, x), laplace_fall(law, x)
    mean_count = reach + 1 / law.s / law.s
    rate_share = 2 * law.rate / law.s / law.s
    decay_over_s = rate_share / (1 + law.m_over_s) if x > 0 else 1 + law.m_over_s
    return Density(
        law.laplace_log_height - fall,
        -law.sign * side * decay,
        law.sign * (side * fall - law.m_over_s) * law.reach_per_x,
        (fall * decay_over_s - rate_share) / law.sigma,
        1 / law.p - (mean_count - 1) / (1 - law.p),
        mean_count,
        1 / reach,
    )


@jit_inline
def weighted(term: Term) -> Sums:
    """Return one term's part of each sum."""
    value, over_count = term.value, term.value * term.inverse
    return value, value * term.shift, over_count, over_count * term.shift, value * term.extra_square


@jit_sum
def moment_sums(law: Law, window: Window, extra_power: float) -> Sums:
    """Sum over the window."""
    a = b = c = d = e = 0.0
    for j in range(term_count(window)):
        parts = weighted(term_at(law, window, j, extra_power))
        a, b, c, d, e = a + parts[0], b + parts[1], c + parts[2], d + parts[3], e + parts[4]
    return a, b, c, d, e


@jit_inline
def from_sums(law: Law, window: Window, sums: Sums) -> Density:
    """Turn the sums into the density and its derivatives."""
    total, shift, inverse, shift_over_count, extra_square = sums
    share, m = 1 / total, min(law.m, HUGE)
    mean_shift, mean_inverse = shift * share, inverse * share
    return Density(
        window.log_factor + log(total),
        law.sign * (m * shift_over_count * share - window.residual * mean_inverse) / law.sigma,
        law.sign * (window.residual - m * mean_shift) / law.sigma,
        (window.square + extra_square * share - 1) / law.sigma,
        1 / law.p - (window.peak - 1 + mean_shift) / (1 - law.p),
        window.peak + mean_shift,
        mean_inverse,
    )
