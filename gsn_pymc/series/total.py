"""The log-likelihood of a whole sample that shares one set of parameters."""

import math
from typing import NamedTuple

import numpy as np
from numba import f8, types

from gsn_pymc.jit import Linked, jit_inner
from gsn_pymc.series.block import BLOCK, block_density, evaluate_block, new_block
from gsn_pymc.series.law import Law, is_valid, make_law
from gsn_pymc.series.likelihood import finite, likelihood, linked_interval
from gsn_pymc.series.panels import (
    CENTRE,
    FEWEST_POINTS,
    LAST_COEFFICIENTS,
    NEXT,
    NODES,
    ORDER,
    RADIUS,
    STOP,
    WEIGHTS,
    WIDTH,
)

type Total = tuple[float, float, float, float]
"""A log-likelihood and its derivatives in mu, sigma and p."""

_VALUE_TOLERANCE, _GRADIENT_TOLERANCE = 2e-12, 1e-9
# The work space has ORDER entries for each of the four parts of a Total, then for these three.
_SLOPES, _POINTS, _WIDTHS = 4 * ORDER, 5 * ORDER, 6 * ORDER


class Tally(NamedTuple):
    """A sample, reduced to its distinct observations and how often each occurs."""

    points: np.ndarray
    weights: np.ndarray
    # Where sigma < rounded_below, a point stands for the cell of this width about it.
    widths: np.ndarray
    panels: np.ndarray
    # Rows of (lower, upper, weight). Truncation is a row with the weight -n.
    intervals: np.ndarray
    rounded_below: float
    low: float
    high: float


@jit_inner
def _evaluate(law: Law, tally: Tally, block: np.ndarray, work: np.ndarray, count: int) -> None:
    """Evaluate the log-likelihood of one observation at each of the work space's points."""
    is_rounded = False
    for i in range(count if law.sigma < tally.rounded_below else 0):
        is_rounded |= work[_WIDTHS + i] > 0
    for i in range(count):
        if is_rounded:
            x, half = work[_POINTS + i], work[_WIDTHS + i] / 2
            mass = likelihood(law, max(x - half, tally.low), min(x + half, tally.high))
            log, slope = mass.log - math.log(2 * half or 1.0), mass.d_lower + mass.d_upper
            d_mu, d_sigma, d_p = mass.d_mu, mass.d_sigma, mass.d_p
        else:
            if i % BLOCK == 0:
                for j in range(BLOCK):
                    block[j] = work[_POINTS + i + j]
                evaluate_block(law, block, min(BLOCK, count - i))
            log, slope, d_mu, d_sigma, d_p, _, _ = block_density(block, i % BLOCK)
        work[i], work[ORDER + i], work[2 * ORDER + i] = log, d_mu, d_sigma
        work[3 * ORDER + i], work[_SLOPES + i] = d_p, slope


@jit_inner
def _add(total: Total, work: np.ndarray, weights: np.ndarray, count: int) -> Total:
    log, d_mu, d_sigma, d_p = total
    for i in range(count):
        weight = weights[i]
        log, d_mu = log + weight * work[i], d_mu + weight * work[ORDER + i]
        d_sigma, d_p = d_sigma + weight * work[2 * ORDER + i], d_p + weight * work[3 * ORDER + i]
    return log, d_mu, d_sigma, d_p


@jit_inner
def _is_polynomial(law: Law, panel: np.ndarray, work: np.ndarray) -> bool:
    """Say whether the last Chebyshev coefficients are negligible, for the value and gradient."""
    centre, radius = panel[CENTRE], panel[RADIUS]
    least = math.inf
    for i in range(ORDER):
        # Far from zero the nodes are visibly rounded, and the slope moves the value back.
        work[i] += work[_SLOPES + i] * (centre - work[_POINTS + i] + radius * NODES[i])
        least = min(least, abs(work[i]))
    rounding = 1e-15 * abs(centre) / law.sigma * math.sqrt(law.p)
    for part, unit in enumerate((0.0, 1 / law.sigma, 1 / law.sigma, 1 / law.p)):
        allowed = (_GRADIENT_TOLERANCE + rounding) * (unit + abs(work[part * ORDER + ORDER // 2]))
        for row in range(len(LAST_COEFFICIENTS)):
            coefficient = 0.0
            for i in range(ORDER):
                coefficient += LAST_COEFFICIENTS[row, i] * work[part * ORDER + i]
            if not abs(coefficient) < (allowed if part else _VALUE_TOLERANCE * (1 + least)):
                return False
    return True


@jit_inner
def _total(tally: Tally, mu: float, sigma: float, p: float) -> Total:
    if not is_valid(mu, sigma, p):
        return -math.inf, 0.0, 0.0, 0.0
    law, total = make_law(mu, sigma, p), (0.0, 0.0, 0.0, 0.0)
    block, work = new_block(), np.zeros(7 * ORDER)
    done, row = 0, 0
    while done < len(tally.points):
        stop = len(tally.points)
        if len(tally.panels):
            panel = tally.panels[row]
            stop, after, row = int(panel[STOP]), int(panel[NEXT]), row + 1
            is_smooth = sigma >= tally.rounded_below or panel[WIDTH] >= 0
            if is_smooth and stop - done >= FEWEST_POINTS:
                for i in range(ORDER):
                    work[_POINTS + i] = panel[CENTRE] + panel[RADIUS] * NODES[i]
                    work[_WIDTHS + i] = panel[WIDTH]
                _evaluate(law, tally, block, work, len(NODES))
                if _is_polynomial(law, panel, work):
                    total = _add(total, work, panel[WEIGHTS:], len(NODES))
                    done, row = stop, after
                    continue
            if row < after:  # go down to the panel's halves
                continue
        for first in range(done, stop, ORDER):
            count = min(ORDER, stop - first)
            for i in range(count):
                work[_POINTS + i] = tally.points[first + i]
                work[_WIDTHS + i] = tally.widths[first + i]
            _evaluate(law, tally, block, work, count)
            total = _add(total, work, tally.weights[first:], count)
        done = stop
    log, d_mu, d_sigma, d_p = total
    for interval in tally.intervals:
        at, weight = likelihood(law, interval[0], interval[1]), interval[2]
        log, d_mu = log + weight * at.log, d_mu + weight * at.d_mu
        d_sigma, d_p = d_sigma + weight * at.d_sigma, d_p + weight * at.d_p
    if not log < math.inf:
        return -math.inf, 0.0, 0.0, 0.0
    return log, finite(d_mu), finite(d_sigma), finite(d_p)


VECTOR, MATRIX = f8[::1], f8[:, ::1]
_TALLY = types.NamedTuple([VECTOR, VECTOR, VECTOR, MATRIX, MATRIX, f8, f8, f8], Tally)
linked_total = Linked(_total, types.UniTuple(f8, 4)(_TALLY, f8, f8, f8), calls=linked_interval)
