"""The log density, its gradient and the moments of the count, from one pass over the terms."""

import math
from typing import NamedTuple

from gsn_pymc.jit import jit, jit_inline, jit_sum
from gsn_pymc.series.law import Law, is_laplace, reach_of
from gsn_pymc.series.special import LOG_SQRT_2PI
from gsn_pymc.series.terms import Window, term_at, window_at


class Density(NamedTuple):
    """log f(x), its partial derivatives, E[N | x] and E[1/N | x]."""

    log: float
    d_x: float
    d_mu: float
    d_sigma: float
    d_p: float
    mean_count: float
    mean_inverse_count: float


@jit
def density(law: Law, x: float) -> Density:
    """Evaluate f(x) = sum_k p (1 - p)^(k - 1) Normal(x; k mu, k sigma^2) at a finite ``x``."""
    x = law.sign * x
    if law.p == 1:
        at = _normal(law, x)
    elif is_laplace(law, x):
        at = _laplace(law, x)
    else:
        at = _summed(law, window_at(law, x, reach_of(law, x), 0.0))
    d_x, d_mu = law.sign * at.d_x, law.sign * at.d_mu
    return Density(at.log, d_x, d_mu, at.d_sigma, at.d_p, at.mean_count, at.mean_inverse_count)


@jit
def normal_ratio(law: Law, x: float, count: float) -> float:
    """Return Normal(x; k mu, k sigma^2) / Normal(x; mu, sigma^2) at k = ``count``."""
    u = x / law.sigma
    return math.exp((count - 1) * (u * u / count - law.m * law.m) / 2) / math.sqrt(count)


@jit
def _normal(law: Law, x: float) -> Density:
    z = (x - law.mu) / law.sigma
    log = law.log_p_over_sigma - LOG_SQRT_2PI - 0.5 * z * z
    d_p = 1 - normal_ratio(law, x, 2.0)  # from below
    return Density(log, -z / law.sigma, z / law.sigma, (z * z - 1) / law.sigma, d_p, 1.0, 1.0)


@jit
def _laplace(law: Law, x: float) -> Density:
    side, decay = (1.0, law.right_decay) if x > 0 else (-1.0, law.left_decay)
    reach, fall = reach_of(law, x), decay * abs(x)
    mean_count = reach + 1 / law.s / law.s
    rate_share = 2 * law.rate / law.s / law.s
    decay_over_s = rate_share / (1 + law.m_over_s) if x > 0 else 1 + law.m_over_s
    return Density(
        law.laplace_log_height - fall,
        -side * decay,
        (side * fall - law.m_over_s) * law.reach_per_x,
        (fall * decay_over_s - rate_share) / law.sigma,
        1 / law.p - (mean_count - 1) / (1 - law.p),
        mean_count,
        1 / reach,
    )


@jit_sum
def moment_sums(window: Window) -> tuple[float, float, float, float, float]:
    """Sum the terms, weighted by 1, shift, 1 / k, shift / k and the extra square."""
    total = shift = inverse = shift_over_count = extra_square = 0.0
    for j in range(window.size):
        term = term_at(window, j)
        over_count = term.value * term.inverse
        total += term.value
        shift += term.value * term.shift
        inverse += over_count
        shift_over_count += over_count * term.shift
        extra_square += term.value * term.extra_square
    return total, shift, inverse, shift_over_count, extra_square


@jit_inline
def _summed(law: Law, window: Window) -> Density:
    total, shift, inverse, shift_over_count, extra_square = moment_sums(window)
    share = 1 / total
    mean_shift, mean_inverse = shift * share, inverse * share
    return Density(
        window.log_factor + math.log(total),
        (window.m * shift_over_count * share - window.residual * mean_inverse) / law.sigma,
        (window.residual - window.m * mean_shift) / law.sigma,
        (window.square + extra_square * share - 1) / law.sigma,
        1 / law.p - (window.peak - 1 + mean_shift) / (1 - law.p),
        window.peak + mean_shift,
        mean_inverse,
    )
