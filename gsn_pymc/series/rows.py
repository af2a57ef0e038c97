"""The log-likelihood of a few observations at a time, under a mixture of GSN laws.

``laws[k, :, s]`` holds the parameters of component k in stratum s, or in all strata if it has one
column. ``shifts[:, s]`` holds what a stratum adds to all locations, and its scale. The derivatives
come in the same layouts; those in a weight and a scale are in their logarithms. They are
skipped if the array for those in the shifts is empty.
"""

import math
from typing import Any

import numpy as np

from gsn_pymc.jit import jit_inline, jit_inner, jit_sum
from gsn_pymc.series import special
from gsn_pymc.series.block import BLOCK, block_density, evaluate_block
from gsn_pymc.series.cells import CELL_SIZE, is_smooth_cell, mean_density, set_cell
from gsn_pymc.series.law import Law, make_law
from gsn_pymc.series.likelihood import Likelihood, at_point, finite, likelihood
from gsn_pymc.series.panels import ORDER
from gsn_pymc.series.tally import (
    ABOVE,
    BELOW,
    STRATUM,
    WEIGHT,
    WIDTH,
    Tally,
    X,
)

MU, SIGMA, P, LOCATION, SHARE, LAW_SIZE = range(6)
"""The parameters of a component. SHARE is its weight in the mixture."""

SHIFT, SCALE = range(2)

LOG, _LOCATIONS, _SCALES, PARTIALS = range(WEIGHT + 1, WEIGHT + 5)
"""The work space has a column for each observation, and a row for each field, for these, and then
for each component's partial derivatives."""


@jit_inline
def column_of(laws: np.ndarray, stratum: float) -> Any:
    """Return the column that holds a stratum's laws."""
    return np.uint64(stratum) if laws.shape[2] > 1 else np.uint64(0)


@jit_inline
def linked(x: float, log: bool) -> float:
    """Return x, or its logarithm."""
    return (math.log(x) if x > 0 else -math.inf) if log else x


@jit_inline
def _write(work: np.ndarray, row: Any, i: Any, at: Likelihood) -> None:
    work[row + MU, i], work[row + SIGMA, i], work[row + P, i] = at.d_mu, at.d_sigma, at.d_p
    work[row + LOCATION, i], work[row + SHARE, i] = -at.d_lower - at.d_upper, at.log


@jit_inline
def is_interval(rows: np.ndarray, i: Any, sigma: float, rounded_below: float) -> bool:
    """Say whether an observation's reach enters its likelihood, at its own sigma."""
    is_cell_used = (rows[WIDTH, i] == 0) | (sigma < rounded_below)
    return (rows[BELOW, i] + rows[ABOVE, i] > 0) & is_cell_used


@jit_inner
def _evaluate_intervals(
    law: Law,
    rounded_below: float,
    log: bool,
    block: np.ndarray,
    work: np.ndarray,
    row: int,
    count: int,
) -> None:
    """Do the work of ``_evaluate_component`` for rows among which there are intervals."""
    first = second = -1  # the rows whose cells wait in the block
    for i in range(count):
        x, location, scale = work[X, i], work[_LOCATIONS, i], work[_SCALES, i]
        reach = is_interval(work, i, law.sigma * scale, rounded_below)
        lower = (linked(x - work[BELOW, i] if reach else x, log) - location) / scale
        upper = (linked(x + work[ABOVE, i] if reach else x, log) - location) / scale
        width = (work[WIDTH, i] or 1.0) if reach else 1.0
        if is_smooth_cell(law, lower, upper):
            set_cell(block, 0 if first < 0 else 1, lower, upper)
            first, second = (i, -1) if first < 0 else (first, i)
            work[row + SHARE, i] = math.log((upper - lower) / width)
        else:
            _write(work, row, i, likelihood(law, lower, upper))
            work[row + SHARE, i] -= math.log(width)
        if second >= 0 or (first >= 0 and i == count - 1):
            evaluate_block(law, block, CELL_SIZE * (1 + (second >= 0)))
            for slot in range(1 + (second >= 0)):
                own = second if slot else first
                log_width = work[row + SHARE, own]
                _write(work, row, own, mean_density(block, slot))
                work[row + SHARE, own] += log_width
            first = second = -1


@jit_inner
def _evaluate_component(
    law: Law,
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
        has_intervals |= is_interval(work, i, law.sigma * work[_SCALES, i], rounded_below)
        is_scaled |= work[_SCALES, i] != 1
    if has_intervals:
        _evaluate_intervals(law, rounded_below, log, block, work, row, count)
    # The loops over points are kept plain, so that they run on vector instructions.
    for first in range(0, 0 if has_intervals else count, BLOCK):
        size = min(BLOCK, count - first)
        for j in range(size):
            at = np.uint64(first + j)
            block[j] = (linked(work[X, at], log) - work[_LOCATIONS, at]) / work[_SCALES, at]
        evaluate_block(law, block, size)
        for j in range(size):
            _write(work, row, np.uint64(first + j), at_point(block_density(block, j)))
    for i in range(count if log or is_scaled else 0):
        work[row + LOCATION, i] /= work[_SCALES, i]
        if not is_interval(work, i, law.sigma * work[_SCALES, i], rounded_below):
            work[row + SHARE, i] -= math.log(work[_SCALES, i] * (work[X, i] if log else 1.0))


@jit_inner
def _mix(laws: np.ndarray, stratum: Any, work: np.ndarray, count: int) -> None:
    """Add up the components, and weigh their partials by their share of each observation."""
    top, totals = work[LOG], work[_LOCATIONS]  # the locations are no longer needed
    for i in range(count):
        top[i], totals[i] = -1e300, 0.0
    for k in range(len(laws)):
        logs = work[PARTIALS + LAW_SIZE * k + SHARE]
        for i in range(count):
            top[i] = logs[i] if logs[i] > top[i] else top[i]
    for k in range(len(laws)):
        shares, weight = work[PARTIALS + LAW_SIZE * k + SHARE], laws[k, SHARE, stratum]
        for i in range(count):
            shares[i] = weight * special.exp(shares[i] - top[i])
            totals[i] += shares[i]
    for i in range(count):
        top[i] += special.log(totals[i]) if totals[i] > 1e-300 else -math.inf
    for k in range(len(laws)):
        shares = work[PARTIALS + LAW_SIZE * k + SHARE]
        for i in range(count):
            shares[i] /= totals[i]
        for part in range(SHARE):
            partials = work[PARTIALS + LAW_SIZE * k + part]
            for i in range(count):
                partials[i] = finite(partials[i]) * shares[i]


@jit_inner
def evaluate_rows(
    law: Law,
    tally: Tally,
    laws: np.ndarray,
    shifts: np.ndarray,
    block: np.ndarray,
    work: np.ndarray,
    count: int,
) -> Law:
    """Evaluate the work space's observations, whose strata share mu, sigma and p.

    ``law`` is reused if it has these parameters, and the last one is returned for the next call.
    """
    stratum = column_of(laws, work[STRATUM, 0])
    for k in range(len(laws)):
        theta = laws[k, MU, stratum], laws[k, SIGMA, stratum], laws[k, P, stratum]
        if theta != (law.sign * law.mu, law.sigma, law.p):
            law = make_law(*theta)
        for i in range(count):
            own, column = np.uint64(work[STRATUM, i]), column_of(laws, work[STRATUM, i])
            work[_LOCATIONS, i] = laws[k, LOCATION, column] + shifts[SHIFT, own]
            work[_SCALES, i] = shifts[SCALE, own]
        _evaluate_component(
            law, tally.rounded_below, tally.log, block, work, PARTIALS + LAW_SIZE * k, count
        )
    for i in range(count):
        work[LOG, i] = work[PARTIALS + SHARE, i]
    if len(laws) > 1:
        _mix(laws, stratum, work, count)
    return law


@jit_sum
def add_rows(
    work: np.ndarray, count: int, laws: np.ndarray, partials: np.ndarray, d_shifts: np.ndarray
) -> float:
    """Add the work space's weighted partials to their strata, and return its log-likelihood."""
    log, first, is_one = 0.0, np.uint64(work[STRATUM, 0]), True
    for i in range(count):
        log += work[WEIGHT, i] * work[LOG, i]
        is_one &= work[STRATUM, i] == work[STRATUM, 0]
    column = column_of(laws, work[STRATUM, 0])
    for k in range(len(laws) if d_shifts.size else 0):
        row, mu, sigma = PARTIALS + LAW_SIZE * k, laws[k, MU, column], laws[k, SIGMA, column]
        for part in range(LAW_SIZE if len(laws) > 1 else SHARE):
            total = 0.0
            for i in range(count):
                total += work[WEIGHT, i] * work[row + part, i]
            if is_one or laws.shape[2] == 1:
                partials[k, part, column] += finite(total)
            else:
                for i in range(count):
                    partials[k, part, np.uint64(work[STRATUM, i])] += (
                        work[WEIGHT, i] * work[row + part, i]
                    )
            if is_one and part == LOCATION:
                d_shifts[SHIFT, first] += finite(total)
            elif is_one and part < P:
                d_shifts[SCALE, first] += finite(total) * (sigma if part == SIGMA else mu)
        for i in range(0 if is_one else count):
            stratum, weight = np.uint64(work[STRATUM, i]), work[WEIGHT, i]
            d_shifts[SHIFT, stratum] += weight * work[row + LOCATION, i]
            d_shifts[SCALE, stratum] += weight * (
                mu * work[row + MU, i] + sigma * work[row + SIGMA, i]
            )
    return log


@jit_inner
def load_rows(work: np.ndarray, source: np.ndarray, laws: np.ndarray, start: int, stop: int) -> int:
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
