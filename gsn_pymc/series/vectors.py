"""The density of the geometric sum of Normal vectors.

Whitened, the terms have the identity covariance and a mean of length m. A point then matters only
through its coordinate *along* that mean and its squared distance *off* that axis, and the series
is the scalar one with k^(-d/2) in place of k^(-1/2).
"""

import math

from gsn_pymc.jit import jit_inner
from gsn_pymc.series.density import from_sums, moment_sums
from gsn_pymc.series.law import DEPTH, Law
from gsn_pymc.series.special import LOG_SQRT_2PI, fma
from gsn_pymc.series.terms import window_at

MAX_DIMENSIONS = 50
"""The weighted nodes resolve the terms' peak up to this many dimensions."""


@jit_inner
def vector_density(
    law: Law, along: float, off_axis: float, dimensions: float
) -> tuple[float, float, float, float, float, float]:
    """Return the log density, and its derivatives in (along, off_axis, m, dimensions, p).

    ``law`` has sigma = 1. The derivative in the number of dimensions is a placeholder zero.
    """
    power, radius = (dimensions - 1) / 2, math.hypot(along, math.sqrt(off_axis))
    if not radius < math.inf:
        return -math.inf if radius > 0 else math.nan, 0.0, 0.0, 0.0, 0.0, 0.0
    if law.p == 1:
        log = -LOG_SQRT_2PI - ((along - law.m) ** 2 + off_axis) / 2
        mean_count = mean_inverse = 1.0
        d_p = 1 - math.exp(radius**2 / 4 - law.m**2 / 2) * 2 ** (-dimensions / 2)
    else:
        # The further power of k moves the peak down from the reach.
        peak = radius * radius / (power + math.hypot(power, law.s * radius)) if radius else 0.0
        if radius / law.s >= law.laplace_reach and peak >= min(0.9 * law.laplace_reach, 50.0):
            log, mean_count, mean_inverse = _integrated(law, along, off_axis, peak, power)
            d_p = 1 / law.p - (mean_count - 1) / (1 - law.p)
        else:
            window = window_at(law, along, peak, off_axis)
            at = from_sums(law, window, moment_sums(law, window, power))
            log, d_p = at.log - power * math.log(window.peak), at.d_p
            mean_count, mean_inverse = at.mean_count, at.mean_inverse_count
    d_along, d_m = law.m - along * mean_inverse, along - law.m * mean_count
    return log - 2 * power * LOG_SQRT_2PI, d_along, -mean_inverse / 2, d_m, 0.0, d_p


@jit_inner
def _integrated(
    law: Law, along: float, off_axis: float, peak: float, power: float
) -> tuple[float, float, float]:
    """Return the log sum, E[N] and E[1/N] by the trapezoid rule in t = log(k / peak)."""
    bend = law.s * law.s * peak
    step = min(0.2, 0.5 / math.sqrt(bend + power))
    total = above = below = 1.0
    for direction in (-step, step):
        # e^t and e^t - 1 follow by recurrence, each to full precision.
        growth, ratio, excess = math.expm1(direction), 1.0, 0.0
        for j in range(1, 4000):
            ratio, excess = ratio + growth * ratio, excess + growth * ratio
            t, inverse = direction * j, 1 / ratio
            exponent = t / 2 - bend * excess * excess * inverse / 2 - power * (t - excess * inverse)
            height = math.exp(exponent)
            total, above, below = total + height, above + height * ratio, below + height * inverse
            if not exponent + abs(t) > -DEPTH - 4:
                break
    square = (fma(-peak, law.m, along) ** 2 + off_axis) / peak
    log = math.log(law.p) - law.rate * (peak - 1) - LOG_SQRT_2PI - square / 2
    log += (0.5 - power) * math.log(peak) + math.log(total * step)
    return log, peak * above / total, below / total / peak
