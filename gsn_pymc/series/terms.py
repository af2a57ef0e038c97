"""The terms of the series that matter at one point. Every sum in the package runs over these."""

import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit_inline
from gsn_pymc.series.law import DEPTH, Law
from gsn_pymc.series.nodes import MAX_WINDOW, NODES, WEIGHTS, whole_vectors
from gsn_pymc.series.special import LOG_SQRT_2PI, exp, fma

_HUGE = 1e100


class Window(NamedTuple):
    """The counts ``offset + NODES[start:start + size]``, and the peak that they are relative to."""

    offset: float
    start: int
    size: int
    peak: float
    residual: float
    square: float
    m: float
    rate: float
    scale: float
    # The density is exp(log_factor) times the sum of the terms' values.
    log_factor: float


class Term(NamedTuple):
    """One term, relative to the peak's."""

    count: float
    shift: float
    inverse: float
    root: float
    extra_square: float
    value: float


@jit_inline
def window_at(law: Law, x: float, reach: float, off_axis: float) -> Window:
    """Find the terms within e^-DEPTH of the largest, for a reflected ``x`` and p < 1.

    ``off_axis`` is the squared standardised distance of a vector from the line through its
    mu, and zero for a scalar.
    """
    peak = max(1.0, float(math.floor(min(reach, 32.0) if law.slow_nodes else reach)))
    if reach * reach > peak * (peak + 1):
        peak += 1
    # One rounding only: the expanded square would lose 2 log10(m) digits.
    residual = fma(-peak, law.mu, x) / law.sigma
    square = (residual * residual + off_axis) / peak
    log_factor = law.log_p_over_sigma - LOG_SQRT_2PI - law.rate * (peak - 1) - 0.5 * square
    if law.slow_nodes:
        # Scaled by s, the moments cannot overflow however small p is.
        offset, start, size, scale = 0.0, MAX_WINDOW, law.slow_nodes, law.s
        log_factor -= math.log(scale)
    elif law.m < _HUGE and square < _HUGE:
        # The roots in sqrt(k) of |k - reach| / sqrt(k) = 2 * half_width.
        half_width_squared = DEPTH / (2 * law.s * law.s) + (peak - reach) ** 2 / (4 * peak)
        spread = 2 * math.sqrt(half_width_squared * (half_width_squared + reach))
        middle = reach + 2 * half_width_squared
        offset = max(1.0, min(float(math.ceil(middle - spread)), peak - 1))
        start, scale = 0, 1.0
        size = min(whole_vectors(max(middle + spread, peak + 1) - offset + 1), MAX_WINDOW)
    else:
        offset, start, size, scale = peak, 0, 1, 1.0
        residual, square = min(max(residual, -_HUGE), _HUGE), min(square, _HUGE)
    m = min(law.m, _HUGE)
    return Window(offset, start, size, peak, residual, square, m, law.rate, scale, log_factor)


@jit_inline
def term_at(window: Window, j: int) -> Term:
    """Evaluate the window's ``j``-th term.

    With shift = k - peak and r the peak's residual, the squared z-score (u - k m)^2 / k exceeds
    the peak's by shift (m (shift m - 2 r) - r^2 / peak) / k, which is exactly zero at the peak.
    """
    index = np.uint64(window.start + j)  # unsigned, or numba checks for a negative index
    count = window.offset + NODES[index]
    shift = count - window.peak
    inverse, root = 1 / count, math.sqrt(count)
    slope = fma(window.m, fma(shift, window.m, -2 * window.residual), -window.square)
    extra_square = shift * inverse * slope
    exponent = fma(-window.rate, shift, -0.5 * extra_square)
    # Only rounding can lift a term far above the peak's.
    height = exp(exponent if exponent < 30.0 else 30.0)
    value = WEIGHTS[index] * inverse * root * window.scale * height
    return Term(count, shift, inverse, root, extra_square, value)
