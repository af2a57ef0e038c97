"""The terms of the series that matter at one point. Every sum in the package runs over these."""

import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit_inline
from gsn_pymc.series.law import DEPTH, Law
from gsn_pymc.series.nodes import MAX_WINDOW, NODES, WEIGHTS, whole_vectors
from gsn_pymc.series.special import exp, fma, log

HUGE = 1e100


class Window(NamedTuple):
    """The first ``size`` nodes, moved by ``offset``, and the peak that terms are relative to."""

    offset: float
    size: float
    peak: float
    residual: float
    square: float
    # The density is exp(log_factor) times the sum of the terms' values.
    log_factor: float


class Term(NamedTuple):
    """One term, relative to the peak's."""

    k: float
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
    peak = max(1.0, np.floor(min(reach, 32.0) if law.slow_nodes else reach))
    if reach * reach > peak * (peak + 1):
        peak += 1
    # One rounding only: the expanded square would lose 2 log10(m) digits.
    residual = fma(-peak, law.mu, x) / law.sigma
    square = (residual * residual + off_axis) / peak
    log_factor = law.log_scale - law.rate * (peak - 1) - 0.5 * square
    if law.slow_nodes:
        offset, size = 0.0, float(law.slow_nodes)
    elif law.m < HUGE and square < HUGE:
        # The roots in k of (k - reach)^2 / k = 4 * allowance. The derivative in p divides by
        # 1 - p, so it needs the terms down to that much lower.
        allowance = (DEPTH + law.rate) / (2 * law.s * law.s) + (peak - reach) ** 2 / (4 * peak)
        middle, spread = reach + 2 * allowance, 2 * math.sqrt(allowance * (allowance + reach))
        offset = max(1.0, min(np.ceil(middle - spread), peak - 1))
        size = min(np.floor(max(middle + spread, peak + 1)) - offset + 1, MAX_WINDOW)
    else:
        offset, size = peak, 1.0
        residual, square = min(max(residual, -HUGE), HUGE), min(square, HUGE)
    return Window(offset, size, peak, residual, square, log_factor)


@jit_inline
def term_count(window: Window) -> int:
    """Return how many terms to sum: whole vectors of them, unless the peak is all there is."""
    return whole_vectors(window.size) if window.size > 1 else 1


@jit_inline
def term_at(law: Law, window: Window, j: int, extra_power: float) -> Term:
    """Evaluate the window's ``j``-th term.

    With shift = k - peak and r the peak's residual, the squared z-score (u - k m)^2 / k exceeds
    the peak's by shift (m (shift m - 2 r) - r^2 / peak) / k, which is exactly zero at the peak.
    A vector of d dimensions has the further factor (k / peak)^-extra_power, with (d - 1) / 2.
    """
    # Unsigned, or numba would check for a negative index.
    index = np.uint64((MAX_WINDOW if law.slow_nodes else 0) + j)
    count = window.offset + NODES[index]
    shift = count - window.peak
    inverse, root = 1 / count, math.sqrt(count)
    m = min(law.m, HUGE)
    slope = fma(m, fma(shift, m, -2 * window.residual), -window.square)
    extra_square = shift * inverse * slope
    exponent = fma(-law.rate, shift, -0.5 * extra_square)
    weight, ratio = WEIGHTS[index], window.peak * inverse
    if extra_power >= 4:
        exponent += extra_power * log(ratio)
    elif extra_power:  # the usual few dimensions need no logarithm
        halves = int(2 * extra_power)
        weight *= math.sqrt(ratio) if halves & 1 else 1.0
        weight *= (ratio if halves & 2 else 1.0) * (ratio * ratio if halves & 4 else 1.0)
    # Only rounding can lift a term far above the peak's.
    height = exp(exponent if exponent < 30.0 else 30.0)
    value = weight * inverse * root * min(law.s, 1.0) * height
    return Term(count, shift, inverse, root, extra_square, value)
