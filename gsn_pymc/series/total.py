"""The summed log-likelihood of a tally, under a mixture of shifted and scaled GSN laws.

``laws[k, :, s]`` holds the parameters of component k in stratum s. The derivatives come in the same
layout, but for two: that in the weight is in its logarithm, and that in the scale is left out, as
it follows from those in mu and sigma.
"""

import math
from typing import Any

import numpy as np
from numba import f8, types

from gsn_pymc.jit import Linked, jit, jit_inline, jit_inner, jit_sum
from gsn_pymc.series.block import BLOCK, block_density, evaluate_block, new_block
from gsn_pymc.series.law import Law, is_valid, make_law
from gsn_pymc.series.likelihood import Likelihood, at_point, finite, likelihood, linked_interval
from gsn_pymc.series.panels import (
    CENTRE,
    FEWEST_POINTS,
    IS_EVEN,
    LAST_COEFFICIENTS,
    NEXT,
    NODES,
    ORDER,
    RADIUS,
    START,
    STOP,
    WEIGHTS,
)
from gsn_pymc.series.tally import (
    ABOVE,
    BELOW,
    MATRIX,
    STRATUM,
    TALLY_TYPE,
    VECTOR,
    WEIGHT,
    WIDTH,
    Tally,
    X,
)

MU, SIGMA, P, LOCATION, SHARE, SCALE = range(6)
"""The parameters of a component. SHARE is its weight in the mixture."""

LAWS_TYPE = f8[:, :, ::1]

_VALUE_TOLERANCE, _GRADIENT_TOLERANCE = 2e-12, 1e-9
# The work space holds up to ORDER observations: a row for each field, for the log-likelihood and
# for one component's location and scale, then five partial derivatives for each component.
_LOG, _LOCATIONS, _SCALES, _PARTIALS = range(WEIGHT + 1, WEIGHT + 5)


@jit_inline
def _linked(x: float, log: bool) -> float:
    return (math.log(x) if x > 0 else -math.inf) if log else x


@jit_inline
def _write(work: np.ndarray, row: Any, i: Any, at: Likelihood) -> None:
    work[row + MU, i], work[row + SIGMA, i], work[row + P, i] = at.d_mu, at.d_sigma, at.d_p
    work[row + LOCATION, i], work[row + SHARE, i] = -at.d_lower - at.d_upper, at.log


@jit_inline
def _is_interval(work: np.ndarray, i: int, sigma: float, rounded_below: float) -> bool:
    is_cell_used = (work[WIDTH, i] == 0) | (sigma * work[_SCALES, i] < rounded_below)
    return (work[BELOW, i] + work[ABOVE, i] > 0) & is_cell_used


@jit_inner
def _evaluate_component(
    law: Law,
    parameters: np.ndarray,
    rounded_below: float,
    log: bool,
    block: np.ndarray,
    work: np.ndarray,
    row: int,
    count: int,
) -> None:
    """Write one component's partials from ``row`` on, with its log-likelihood in place of SHARE."""
    has_intervals = is_scaled = False
    for i in range(count):
        stratum = np.uint64(work[STRATUM, i]) if parameters.shape[1] > 1 else np.uint64(0)
        work[_LOCATIONS, i], work[_SCALES, i] = (
            parameters[LOCATION, stratum],
            parameters[SCALE, stratum],
        )
    for i in range(count):
        has_intervals |= _is_interval(work, i, law.sigma, rounded_below)
        is_scaled |= work[_SCALES, i] != 1
    for i in range(count if has_intervals else 0):
        reach, x = _is_interval(work, i, law.sigma, rounded_below), work[X, i]
        lower = (_linked(x - work[BELOW, i] if reach else x, log) - work[_LOCATIONS, i]) / work[
            _SCALES, i
        ]
        upper = (_linked(x + work[ABOVE, i] if reach else x, log) - work[_LOCATIONS, i]) / work[
            _SCALES, i
        ]
        _write(work, row, i, likelihood(law, lower, upper))
        work[row + SHARE, i] -= math.log(work[WIDTH, i] or 1.0) if reach else 0.0
    # The loops over points are kept plain, so that they run on vector instructions.
    for first in range(0, 0 if has_intervals else count, BLOCK):
        size = min(BLOCK, count - first)
        for j in range(size):
            at = np.uint64(first + j)
            block[j] = (_linked(work[X, at], log) - work[_LOCATIONS, at]) / work[_SCALES, at]
        evaluate_block(law, block, size)
        for j in range(size):
            _write(work, row, np.uint64(first + j), at_point(block_density(block, j)))
    for i in range(count if log or is_scaled else 0):
        work[row + LOCATION, i] /= work[_SCALES, i]
        if not _is_interval(work, i, law.sigma, rounded_below):
            work[row + SHARE, i] -= math.log(work[_SCALES, i] * (work[X, i] if log else 1.0))


@jit_inner
def _evaluate(
    law: Law, tally: Tally, laws: np.ndarray, block: np.ndarray, work: np.ndarray, count: int
) -> Law:
    """Evaluate the work space's observations, whose strata share mu, sigma and p.

    ``law`` is reused if it has these parameters, and the last one is returned for the next call.
    """
    stratum = int(work[STRATUM, 0])
    for k in range(len(laws)):
        theta = laws[k, MU, stratum], laws[k, SIGMA, stratum], laws[k, P, stratum]
        if theta != (law.sign * law.mu, law.sigma, law.p):
            law = make_law(*theta)
        row = _PARTIALS + 5 * k
        _evaluate_component(law, laws[k], tally.rounded_below, tally.log, block, work, row, count)
    for i in range(count):
        work[_LOG, i] = work[_PARTIALS + SHARE, i]
    for i in range(count if len(laws) > 1 else 0):
        top, total = -1e300, 0.0
        for k in range(len(laws)):
            top = max(top, work[_PARTIALS + 5 * k + SHARE, i])
        for k in range(len(laws)):
            row = _PARTIALS + 5 * k + SHARE
            work[row, i] = laws[k, SHARE, stratum] * math.exp(work[row, i] - top)
            total += work[row, i]
        work[_LOG, i] = top + math.log(total)
        for k in range(len(laws)):
            row = _PARTIALS + 5 * k
            work[row + SHARE, i] /= total
            for part in range(SHARE):
                work[row + part, i] = finite(work[row + part, i]) * work[row + SHARE, i]
    return law


@jit_sum
def _add(work: np.ndarray, count: int, partials: np.ndarray) -> float:
    """Add the work space's weighted partials to their strata, and return its log-likelihood."""
    log, first, is_one = 0.0, np.uint64(work[STRATUM, 0]), True
    for i in range(count):
        log += work[WEIGHT, i] * work[_LOG, i]
        is_one &= work[STRATUM, i] == work[STRATUM, 0]
    for k in range(len(partials)):
        for part in range(SCALE if len(partials) > 1 else SHARE):
            row, total = _PARTIALS + 5 * k + part, 0.0
            if is_one:
                for i in range(count):
                    total += work[WEIGHT, i] * work[row, i]
                partials[k, part, first] += finite(total)
            else:
                for i in range(count):
                    partials[k, part, np.uint64(work[STRATUM, i])] += work[WEIGHT, i] * work[row, i]
    return log


@jit_inner
def _has_small_tail(values: np.ndarray, allowed: float) -> bool:
    for row in range(len(LAST_COEFFICIENTS)):
        coefficient = 0.0
        for i in range(ORDER):
            coefficient += LAST_COEFFICIENTS[row, i] * values[i]
        if not abs(coefficient) < allowed:
            return False
    return True


@jit_inner
def _is_polynomial(laws: np.ndarray, log: bool, panel: np.ndarray, work: np.ndarray) -> bool:
    """Say whether the last Chebyshev coefficients are negligible, for the value and gradient."""
    centre, radius, stratum = panel[CENTRE], panel[RADIUS], int(work[STRATUM, 0])
    least = math.inf
    for i in range(ORDER):
        # Far from zero the nodes are visibly rounded, and the slope moves the value back.
        for k in range(0 if log else len(laws)):
            slope = -work[_PARTIALS + 5 * k + LOCATION, i]
            work[_LOG, i] += slope * (centre - work[X, i] + radius * NODES[i])
        least = min(least, abs(work[_LOG, i]))
    for k in range(len(laws)):
        sigma, p = laws[k, SIGMA, stratum], laws[k, P, stratum]
        rounding = 1e-15 * abs(_linked(centre, log)) / laws[k, SCALE, stratum] / sigma * p**0.5
        for part in range(LOCATION):
            values = work[_PARTIALS + 5 * k + part]
            unit = 1 / (p if part == P else sigma) + abs(values[ORDER // 2])
            if not _has_small_tail(values, (_GRADIENT_TOLERANCE + rounding) * unit):
                return False
    return _has_small_tail(work[_LOG], _VALUE_TOLERANCE * (1 + least))


@jit_inner
def _load(work: np.ndarray, source: np.ndarray, laws: np.ndarray, start: int, stop: int) -> int:
    """Copy the next observations that share mu, sigma and p in these laws; return their number."""
    count, first = min(ORDER, stop - start), int(source[STRATUM, start])
    for k in range(len(laws)):
        for part in range(LOCATION):
            for i in range(count):
                if laws[k, part, np.uint64(source[STRATUM, start + i])] != laws[k, part, first]:
                    count = min(count, i)
                    break
    for field in range(WEIGHT + 1):
        for i in range(count):
            work[field, i] = source[field, np.uint64(start + i)]
    return count


@jit_inner
def _is_cell_anywhere(tally: Tally, laws: np.ndarray, row: int) -> bool:
    """Say whether the reach of the observations in this one's run enters their likelihood."""
    stratum = int(tally.observations[STRATUM, row])
    if row >= tally.known:
        return True
    for k in range(len(laws)):
        if laws[k, SIGMA, stratum] * laws[k, SCALE, stratum] < tally.rounded_below:
            return True
    return False


@jit_inner
def _checked(laws: np.ndarray) -> tuple[bool, bool]:
    """Say whether all parameters are valid, and whether all strata share mu, sigma and p."""
    is_defined = is_shared = True
    for k in range(len(laws)):
        for s in range(laws.shape[2]):
            is_defined &= (abs(laws[k, LOCATION, s]) + laws[k, SCALE, s] < math.inf) & (
                laws[k, SCALE, s] > 0
            )
            for part in range(LOCATION):
                is_shared &= laws[k, part, s] == laws[k, part, 0]
        for s in range(1 if is_shared else laws.shape[2]):
            is_defined &= is_valid(laws[k, MU, s], laws[k, SIGMA, s], laws[k, P, s])
    return is_defined, is_shared


@jit_inner
def _total(
    tally: Tally, laws: np.ndarray, zero_probability: float, partials: np.ndarray
) -> tuple[float, float]:
    """Add to ``partials``; return the log-likelihood and its derivative in the atom's mass."""
    is_defined, is_shared = _checked(laws)
    if not is_defined:
        return -math.inf, 0.0
    law = make_law(laws[0, MU, 0], laws[0, SIGMA, 0], laws[0, P, 0])
    block, work = new_block(), np.empty((_PARTIALS + 5 * len(laws), ORDER))
    observations, panels = tally.observations, tally.panels
    log, done, row, varying = 0.0, 0, 0, laws[: 0 if is_shared else len(laws)]
    while done < observations.shape[1]:
        stop = int(panels[row, START]) if row < len(panels) else observations.shape[1]
        if stop == done:
            panel = panels[row]
            stop, after, row = int(panel[STOP]), int(panel[NEXT]), row + 1
            is_smooth = panel[IS_EVEN] or not _is_cell_anywhere(tally, laws, done)
            if is_smooth and stop - done >= FEWEST_POINTS:
                for i in range(ORDER):
                    for field in range(WEIGHT):
                        work[field, i] = observations[field, done]
                    work[X, i] = panel[CENTRE] + panel[RADIUS] * NODES[i]
                    work[WEIGHT, i] = panel[WEIGHTS + i]
                law = _evaluate(law, tally, laws, block, work, len(NODES))
                if _is_polynomial(laws, tally.log, panel, work):
                    log += _add(work, len(NODES), partials)
                    done, row = stop, after
                    continue
            if row < after:  # go down to the panel's halves
                continue
        while done < stop:
            count = _load(work, observations, varying, done, stop)
            law = _evaluate(law, tally, laws, block, work, count)
            log, done = log + _add(work, count, partials), done + count

    d_zero = -tally.nonzeros / (1 - zero_probability)
    log += tally.nonzeros * math.log1p(-zero_probability) if tally.nonzeros else 0.0
    for first in range(0, tally.zeros.shape[1], 2):
        count = _load(work, tally.zeros, varying, first, first + 2)
        weight, log_width = work[WEIGHT, 0], math.log(work[WIDTH, 0] or 1.0)
        work[WIDTH, 0], log_mass = 0.0, -math.inf
        if work[BELOW, 0] + work[ABOVE, 0] > 0:  # the GSN can give this observation too
            law = _evaluate(law, tally, laws, block, work, count)
            log_mass = work[_LOG, 0] - work[_LOG, 1]
        log_both = np.logaddexp(
            math.log(zero_probability), math.log1p(-zero_probability) + log_mass
        )
        log += weight * (log_both - log_width)
        d_zero -= weight * math.expm1(log_mass) * math.exp(-log_both)
        if log_mass > -math.inf:
            work[WEIGHT, 0] = weight * (1 - zero_probability) * math.exp(log_mass - log_both)
            work[WEIGHT, 1] = -work[WEIGHT, 0]
            _add(work, count, partials)
    return log if log < math.inf else -math.inf, finite(d_zero)


linked_total = Linked(
    _total, types.UniTuple(f8, 2)(TALLY_TYPE, LAWS_TYPE, f8, LAWS_TYPE), calls=linked_interval
)
_call_total = linked_total.call


@jit
def _single_total(
    thetas: np.ndarray,
    observations: np.ndarray,
    panels: np.ndarray,
    numbers: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Sum one law a stratum, given a row of (mu, sigma, p, location) for each, from flat arrays."""
    work = np.zeros((2, SCALE + 1, len(thetas)))
    for s in range(len(thetas)):
        work[0, SCALE, s] = 1.0
        for part in range(SHARE):
            work[0, part, s] = thetas[s, part]
    tally = Tally(observations, int(numbers[0]), panels, np.empty((0, 0)), 0.0, numbers[1], False)
    log = _call_total((tally, work[:1], 0.0, work[1:]))[0]
    for s in range(len(thetas)):
        for part in range(SHARE):
            gradient[s, part] = finite(work[1, part, s]) if log > -math.inf else 0.0
    return log


linked_single_total = Linked(
    _single_total, f8(MATRIX, MATRIX, MATRIX, VECTOR, MATRIX), calls=linked_total
)
