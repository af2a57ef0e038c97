"""The compiled log-likelihood, as a function of the values of a model's entries."""

from typing import NamedTuple

import numpy as np
from numba import f8, i8, types

from gsn_pymc.codegen import borrowed
from gsn_pymc.jit import Linked, jit_inner, jit_linked
from gsn_pymc.series.rows import LAW_SIZE, LOCATION, MU, SCALE, SHARE, SHIFT, SIGMA, P
from gsn_pymc.series.special import dot, exp
from gsn_pymc.series.tally import MATRIX, TALLY_TYPE, VECTOR, Tally
from gsn_pymc.series.total import linked_total

ROLES = {"mu": MU, "sigma": SIGMA, "p": P, "location": LOCATION + SHIFT, "scale": LOCATION + SCALE}
"""The rows of what the formulas add to each parameter. The last two are the shifts."""

_call_total = linked_total.call


@borrowed
class Predictors(NamedTuple):
    """What the formulas add to each parameter, on its link's scale, in each stratum."""

    # A row for each column of the designs.
    design: np.ndarray
    # For each of those: the parameter's role, the entry that multiplies it, and the row of
    # ``levels`` that is added to that entry, or -1.
    columns: np.ndarray
    levels: np.ndarray
    components: int


PREDICTORS_TYPE = types.NamedTuple([MATRIX, i8[:, ::1], i8[:, ::1], i8], Predictors)
SIGNATURE = f8(PREDICTORS_TYPE, TALLY_TYPE, VECTOR, VECTOR)


@jit_inner
def _fill_changes(
    predictors: Predictors, values: np.ndarray, changes: np.ndarray, shifts: np.ndarray
) -> None:
    """Add up the formulas. The changes of what is positive become factors."""
    design, columns, levels, _ = predictors
    for j in range(len(columns)):
        role, entry, row, column = columns[j, 0], columns[j, 1], columns[j, 2], design[j]
        own = changes[role] if role < LOCATION else shifts[role - LOCATION]
        if row < 0:
            value = values[entry]
            for s in range(len(own)):
                own[s] += value * column[s]
        else:
            for s in range(len(own)):
                own[s] += values[np.uint64(entry + levels[row, s])] * column[s]
    for role in (SIGMA, P, LOCATION + SCALE):
        own, is_modelled = changes[role] if role < LOCATION else shifts[SCALE], False
        for j in range(len(columns)):
            is_modelled |= columns[j, 0] == role
        for s in range(len(own)):
            own[s] = exp(min(own[s], 600.0)) if is_modelled else 1.0


@jit_inner
def _fill_laws(values: np.ndarray, changes: np.ndarray, laws: np.ndarray) -> None:
    size = len(laws)
    left = 1.0
    for k in range(size):
        mu = values[k]
        sigma = values[size + k]
        p = values[2 * size + k]
        location = values[3 * size + k]
        share = left * (values[4 * size + k] if k < size - 1 else 1.0)  # by breaking a stick
        left -= share
        for s in range(changes.shape[1]):
            laws[k, MU, s], laws[k, SIGMA, s] = mu + changes[MU, s], sigma * changes[SIGMA, s]
            laws[k, P, s] = p if changes[P, s] == 1 else p / (p + (1 - p) / changes[P, s])
            laws[k, LOCATION, s], laws[k, SHARE, s] = location, share


@jit_linked
def _log_likelihood(
    predictors: Predictors, tally: Tally, values: np.ndarray, score: np.ndarray
) -> float:
    """Add each entry's derivative to ``score``, unless that is empty.

    The sticks and the atom follow the locations.
    """
    design, columns, levels, size = predictors
    strata, kinds = design.shape[1], 1
    for j in range(len(columns)):
        kinds = strata if columns[j, 0] < LOCATION else kinds
    work = np.zeros((2 * size + 2, LAW_SIZE, kinds))
    shifts = np.zeros((SCALE + 1, strata))
    d_shifts = np.zeros((SCALE + 1, strata if len(score) else 0))
    laws, partials, changes, d_changes = work[:size], work[size : 2 * size], work[-2], work[-1]
    _fill_changes(predictors, values, changes, shifts)
    _fill_laws(values, changes, laws)
    log, d_zero = _call_total((tally, laws, shifts, values[5 * size - 1], partials, d_shifts))
    if len(score) == 0:
        return log
    score[5 * size - 1] = d_zero
    later = 0.0
    for k in range(size - 1, -1, -1):
        d_mu = d_sigma = d_p = d_location = members = 0.0
        p = values[2 * size + k]
        for s in range(kinds):
            by_mu, by_p = partials[k, MU, s], partials[k, P, s]
            by_log_sigma = partials[k, SIGMA, s] * laws[k, SIGMA, s]
            d_changes[MU, s] += by_mu
            d_changes[SIGMA, s] += by_log_sigma
            d_changes[P, s] += by_p * laws[k, P, s] * (1 - laws[k, P, s])
            d_mu, d_sigma = d_mu + by_mu, d_sigma + by_log_sigma
            d_p += by_p if changes[P, s] == 1 else by_p * (laws[k, P, s] / p) ** 2 / changes[P, s]
            d_location = d_location + partials[k, LOCATION, s]
            members = members + partials[k, SHARE, s]
        score[k], score[size + k] = d_mu, d_sigma / values[size + k]
        score[2 * size + k], score[3 * size + k] = d_p, d_location
        if k < size - 1:
            score[4 * size + k] = members / values[4 * size + k] - later / (
                1 - values[4 * size + k]
            )
        later += members
    for j in range(len(columns)):
        role, entry, row = columns[j, 0], columns[j, 1], columns[j, 2]
        own = d_changes[role] if role < LOCATION else d_shifts[role - LOCATION]
        if row < 0:
            score[entry] += dot(own, design[j])
        else:
            for s in range(strata):
                score[np.uint64(entry + levels[row, s])] += own[s] * design[j, s]
    return log


linked_likelihood = Linked(_log_likelihood, SIGNATURE, calls=linked_total)
