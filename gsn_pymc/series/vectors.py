"""The density of the geometric sum of Normal vectors.

Whitened, the terms have the identity covariance and a mean of length m. A point then matters only
through its coordinate *along* that mean and its squared distance *off* that axis, and the series
is the scalar one with k^(-d/2) in place of k^(-1/2).
"""

import math

import numpy as np

from gsn_pymc.jit import jit_inline, jit_inner
from gsn_pymc.series.block import (
    BLOCK,
    OFF_AXIS,
    block_density,
    set_density,
    set_window,
    sum_block,
    window_of,
)
from gsn_pymc.series.density import Density, from_sums, moment_sums
from gsn_pymc.series.law import DEPTH, Law
from gsn_pymc.series.special import LOG_SQRT_2PI, fma, log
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
    at = _density(law, along, off_axis, (dimensions - 1) / 2)
    d_along, d_m = law.m - along * at.mean_inverse_count, along - law.m * at.mean_count
    if not abs(along) + off_axis < math.inf:
        return at.log, 0.0, 0.0, 0.0, 0.0, 0.0
    return at.log, d_along, -at.mean_inverse_count / 2, d_m, 0.0, at.d_p


@jit_inline
def _peak(law: Law, along: float, off_axis: float, power: float) -> tuple[float, bool]:
    """Return where the terms peak, and whether their sum then equals their integral."""
    radius = math.sqrt(along * along + off_axis)
    spread = min(law.s * radius, 1e150)
    # The further power of k moves the peak down from the reach.
    peak = radius * radius / (power + math.sqrt(power * power + spread * spread) + 1e-300)
    return peak, (radius / law.s >= law.laplace_reach) & (
        peak >= min(0.9 * law.laplace_reach, 50.0)
    )


@jit_inline
def _of_vector(log: float, power: float, d_p: float, mean: float, mean_inverse: float) -> Density:
    return Density(log - 2 * power * LOG_SQRT_2PI, 0.0, 0.0, 0.0, d_p, mean, mean_inverse)


@jit_inline
def _from_series(at: Density, peak: float, power: float) -> Density:
    return _of_vector(
        at.log - power * log(peak), power, at.d_p, at.mean_count, at.mean_inverse_count
    )


@jit_inner
def _density(law: Law, along: float, off_axis: float, power: float) -> Density:
    """Return the log density, its derivative in p and the count's moments."""
    square = along * along + off_axis
    if not square < math.inf:
        return _of_vector(-math.inf if square > 0 else math.nan, power, 0.0, 0.0, 0.0)
    if law.p == 1:
        d_p = 1 - math.exp(square / 4 - law.m**2 / 2) * 2 ** (-power - 0.5)
        return _of_vector(
            -LOG_SQRT_2PI - ((along - law.m) ** 2 + off_axis) / 2, power, d_p, 1.0, 1.0
        )
    peak, is_integral = _peak(law, along, off_axis, power)
    if is_integral:
        height, mean, mean_inverse = _integrated(law, along, off_axis, peak, power)
        return _of_vector(height, power, 1 / law.p - (mean - 1) / (1 - law.p), mean, mean_inverse)
    window = window_at(law, along, peak, off_axis)
    return _from_series(from_sums(law, window, moment_sums(law, window, power)), window.peak, power)


@jit_inner
def evaluate_vectors(law: Law, block: np.ndarray, count: int, dimensions: float) -> None:
    """Evaluate ``_density`` at a block's first ``count`` points, which have an ``OFF_AXIS`` too."""
    power, is_plain = (dimensions - 1) / 2, law.p < 1 and law.s < 1e6
    for i in range(BLOCK):
        along, off_axis = block[i], block[OFF_AXIS + i]
        peak, is_integral = _peak(law, along, off_axis, power)
        set_window(block, i, window_at(law, along, peak, off_axis))
        is_plain &= (not is_integral) & (along * along + off_axis < 1e20)
    sum_block(law, block, count * is_plain, power)
    for i in range(count):
        if is_plain:
            set_density(
                block, i, _from_series(block_density(block, i), window_of(block, i).peak, power)
            )
        else:
            set_density(block, i, _density(law, block[i], block[OFF_AXIS + i], power))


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
    height = math.log(law.p) - law.rate * (peak - 1) - LOG_SQRT_2PI - square / 2
    height += (0.5 - power) * math.log(peak) + math.log(total * step)
    return height, peak * above / total, below / total / peak
