"""The summed log-likelihood of a tally, under a mixture of shifted and scaled GSN laws.

Panels stand in for many observations of one stratum, and curves for many strata of one law. The
rest are summed directly. ``rows.py`` gives the layout of the arguments.
"""

import math

import numpy as np
from numba import f8, types

from gsn_pymc.jit import Linked, jit, jit_inner, jit_linked
from gsn_pymc.series.block import new_block
from gsn_pymc.series.curve import FEWEST_ROWS, by_curves
from gsn_pymc.series.law import is_valid, make_law
from gsn_pymc.series.likelihood import finite, linked_interval
from gsn_pymc.series.panels import (
    CENTRE,
    FEWEST_POINTS,
    IS_EVEN,
    LAST_COEFFICIENTS,
    NEXT,
    NODES,
    ON_TRIAL,
    ORDER,
    RADIUS,
    SKIPPED,
    STANDING,
    START,
    STOP,
    WEIGHTS,
)
from gsn_pymc.series.rows import (
    LAW_SIZE,
    LOCATION,
    LOG,
    MU,
    PARTIALS,
    SCALE,
    SHARE,
    SHIFT,
    SIGMA,
    P,
    add_rows,
    column_of,
    evaluate_rows,
    linked,
    load_rows,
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

LAWS_TYPE = f8[:, :, ::1]

_VALUE_TOLERANCE, _GRADIENT_TOLERANCE = 2e-12, 1e-9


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
def _is_polynomial(
    laws: np.ndarray, scale: float, log: bool, panel: np.ndarray, work: np.ndarray
) -> bool:
    """Say whether the last Chebyshev coefficients are negligible, for the value and gradient."""
    centre, radius, stratum = panel[CENTRE], panel[RADIUS], column_of(laws, work[STRATUM, 0])
    least = math.inf
    for i in range(ORDER):
        # Far from zero the nodes are visibly rounded, and the slope moves the value back.
        for k in range(0 if log else len(laws)):
            slope = -work[PARTIALS + LAW_SIZE * k + LOCATION, i]
            work[LOG, i] += slope * (centre - work[X, i] + radius * NODES[i])
        least = min(least, abs(work[LOG, i]))
    for k in range(len(laws)):
        sigma, p = laws[k, SIGMA, stratum], laws[k, P, stratum]
        rounding = 1e-15 * abs(linked(centre, log)) / scale / sigma * p**0.5
        for part in range(LOCATION):
            values = work[PARTIALS + LAW_SIZE * k + part]
            unit = 1 / (p if part == P else sigma) + abs(values[ORDER // 2])
            if not _has_small_tail(values, (_GRADIENT_TOLERANCE + rounding) * unit):
                return False
    return _has_small_tail(work[LOG], _VALUE_TOLERANCE * (1 + least))


@jit_inner
def _is_cell_anywhere(tally: Tally, laws: np.ndarray, scale: float, row: int) -> bool:
    """Say whether the reach of the observations in this one's run enters their likelihood."""
    stratum = column_of(laws, tally.observations[STRATUM, row])
    is_cell = row >= tally.known
    for k in range(len(laws)):
        is_cell |= laws[k, SIGMA, stratum] * scale < tally.rounded_below
    return is_cell


@jit_inner
def _checked(laws: np.ndarray, shifts: np.ndarray) -> tuple[bool, bool]:
    """Say whether all parameters are valid, and whether all strata share mu, sigma and p."""
    is_defined = is_shared = True
    for s in range(shifts.shape[1]):
        is_defined &= (abs(shifts[SHIFT, s]) + shifts[SCALE, s] < math.inf) & (shifts[SCALE, s] > 0)
    for k in range(len(laws)):
        for s in range(laws.shape[2]):
            is_defined &= abs(laws[k, LOCATION, s]) < math.inf
            for part in range(LOCATION):
                is_shared &= laws[k, part, s] == laws[k, part, 0]
        for s in range(1 if is_shared else laws.shape[2]):
            is_defined &= is_valid(laws[k, MU, s], laws[k, SIGMA, s], laws[k, P, s])
    return is_defined, is_shared


@jit_linked
def _total(
    tally: Tally,
    laws: np.ndarray,
    shifts: np.ndarray,
    zero_probability: float,
    partials: np.ndarray,
    d_shifts: np.ndarray,
) -> tuple[float, float]:
    """Add to the derivatives; return the log-likelihood and its derivative in the atom's mass."""
    is_defined, is_shared = _checked(laws, shifts)
    if not is_defined:
        return -math.inf, 0.0
    law = make_law(laws[0, MU, 0], laws[0, SIGMA, 0], laws[0, P, 0])
    block = new_block(d_shifts.size == 0 and len(tally.panels) == 0)  # panels check the gradient
    work = np.empty((PARTIALS + LAW_SIZE * len(laws), ORDER))
    observations, panels = tally.observations, tally.panels
    log, done, row, varying = 0.0, 0, 0, laws[: 0 if is_shared else len(laws)]
    if (
        len(laws) == laws.shape[2] == 1
        and len(panels) == 0
        and observations.shape[1] >= FEWEST_ROWS
    ):
        log, observations = by_curves(
            law, laws[0, LOCATION, 0], tally, shifts, block, partials, d_shifts
        )
    while done < observations.shape[1]:
        stop = int(panels[row, START]) if row < len(panels) else observations.shape[1]
        if stop == done:
            panel = panels[row]
            stop, after, row = int(panel[STOP]), int(panel[NEXT]), row + 1
            scale = shifts[SCALE, int(observations[STRATUM, done])]
            is_smooth = panel[IS_EVEN] or not _is_cell_anywhere(tally, laws, scale, done)
            if is_smooth and panel[STANDING] != SKIPPED and stop - done >= FEWEST_POINTS:
                for i in range(ORDER):
                    for field in range(WEIGHT):
                        work[field, i] = observations[field, done]
                    work[X, i] = panel[CENTRE] + panel[RADIUS] * NODES[i]
                    work[WEIGHT, i] = panel[WEIGHTS + i]
                law = evaluate_rows(law, tally, laws, shifts, block, work, len(NODES))
                if _is_polynomial(laws, scale, tally.log, panel, work):
                    log += add_rows(work, len(NODES), laws, partials, d_shifts)
                    done, row = stop, after
                    continue
                if panel[STANDING] == ON_TRIAL:
                    panel[STANDING] = SKIPPED
            if row < after:  # go down to the panel's halves
                continue
        while done < stop:
            count = load_rows(work, observations, varying, done, stop)
            law = evaluate_rows(law, tally, laws, shifts, block, work, count)
            log, done = log + add_rows(work, count, laws, partials, d_shifts), done + count

    d_zero = -tally.nonzeros / (1 - zero_probability)
    log += tally.nonzeros * math.log1p(-zero_probability) if tally.nonzeros else 0.0
    for first in range(0, tally.zeros.shape[1], 2):
        count = load_rows(work, tally.zeros, varying, first, first + 2)
        weight, log_width = work[WEIGHT, 0], math.log(work[WIDTH, 0] or 1.0)
        work[WIDTH, 0], log_mass = 0.0, -math.inf
        if work[BELOW, 0] + work[ABOVE, 0] > 0:  # the GSN can give this observation too
            law = evaluate_rows(law, tally, laws, shifts, block, work, count)
            log_mass = work[LOG, 0] - work[LOG, 1]
        log_both = np.logaddexp(
            math.log(zero_probability), math.log1p(-zero_probability) + log_mass
        )
        log += weight * (log_both - log_width)
        d_zero -= weight * math.expm1(log_mass) * math.exp(-log_both)
        if log_mass > -math.inf:
            work[WEIGHT, 0] = weight * (1 - zero_probability) * math.exp(log_mass - log_both)
            work[WEIGHT, 1] = -work[WEIGHT, 0]
            add_rows(work, count, laws, partials, d_shifts)
    return log if log < math.inf else -math.inf, finite(d_zero)


linked_total = Linked(
    _total,
    types.UniTuple(f8, 2)(TALLY_TYPE, LAWS_TYPE, MATRIX, f8, LAWS_TYPE, MATRIX),
    calls=linked_interval,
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
    work, shifts = np.zeros((2, LAW_SIZE, len(thetas))), np.zeros((2, SCALE + 1, len(thetas)))
    for s in range(len(thetas)):
        shifts[0, SCALE, s] = 1.0
        for part in range(SHARE):
            work[0, part, s] = thetas[s, part]
    tally = Tally(observations, int(numbers[0]), panels, np.empty((0, 0)), 0.0, numbers[1], False)
    log = _call_total((tally, work[:1], shifts[0], 0.0, work[1:], shifts[1]))[0]
    for s in range(len(thetas)):
        for part in range(SHARE):
            gradient[s, part] = finite(work[1, part, s]) if log > -math.inf else 0.0
    return log


linked_single_total = Linked(
    _single_total, f8(MATRIX, MATRIX, MATRIX, VECTOR, MATRIX), calls=linked_total
)
