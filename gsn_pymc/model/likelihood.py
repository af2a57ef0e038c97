"""The compiled log-likelihood, as a function of the values of a model's entries."""

import math
from typing import NamedTuple

import numpy as np
from numba import f8, i8, types

from gsn_pymc.jit import Linked, jit_inner, jit_sum
from gsn_pymc.model.pooling import add_root_score, scaled_root
from gsn_pymc.series.law import is_valid, make_law
from gsn_pymc.series.special import dot
from gsn_pymc.series.tally import MATRIX, TALLY_TYPE, VECTOR, Tally
from gsn_pymc.series.total import LOCATION, MU, SCALE, SHARE, SIGMA, P, linked_total
from gsn_pymc.series.vectors import vector_density

ROLES = {"mu": MU, "sigma": SIGMA, "p": P, "location": LOCATION, "scale": SCALE}

_call_total = linked_total.call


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
def _fill_laws(
    predictors: Predictors, values: np.ndarray, changes: np.ndarray, laws: np.ndarray
) -> None:
    design, columns, levels, size = predictors
    for j in range(len(columns)):
        own, column, entry, row = changes[columns[j, 0]], design[j], columns[j, 1], columns[j, 2]
        if row < 0:
            value = values[entry]
            for s in range(len(own)):
                own[s] += value * column[s]
        else:
            for s in range(len(own)):
                own[s] += values[np.uint64(entry + levels[row, s])] * column[s]
    # From here on, the changes of what is positive are factors.
    for role in (SIGMA, P, SCALE):
        for s in range(changes.shape[1]):
            changes[role, s] = math.exp(changes[role, s]) if changes[role, s] else 1.0
    left = 1.0
    for k in range(size):
        mu, sigma, p, location = (
            values[k],
            values[size + k],
            values[2 * size + k],
            values[3 * size + k],
        )
        share = left * (values[4 * size + k] if k < size - 1 else 1.0)  # by breaking a stick
        left -= share
        for s in range(changes.shape[1]):
            laws[k, MU, s], laws[k, SIGMA, s] = mu + changes[MU, s], sigma * changes[SIGMA, s]
            laws[k, P, s] = p if changes[P, s] == 1 else p / (p + (1 - p) / changes[P, s])
            laws[k, LOCATION, s] = location + changes[LOCATION, s]
            laws[k, SHARE, s], laws[k, SCALE, s] = share, changes[SCALE, s]


@jit_inner
def _log_likelihood(
    predictors: Predictors, tally: Tally, values: np.ndarray, score: np.ndarray
) -> float:
    """Add each entry's derivative to ``score``. The sticks and the atom follow the locations."""
    design, columns, levels, size = predictors
    strata = design.shape[1]
    work = np.zeros((2 * size + 2, SCALE + 1, strata))
    laws, partials, changes, d_changes = work[:size], work[size : 2 * size], work[-2], work[-1]
    _fill_laws(predictors, values, changes, laws)
    log, score[5 * size - 1] = _call_total((tally, laws, values[5 * size - 1], partials))

    later = 0.0
    for k in range(size - 1, -1, -1):
        d_mu = d_sigma = d_p = d_location = members = 0.0
        p = values[2 * size + k]
        for s in range(strata):
            by_mu, by_p = partials[k, MU, s], partials[k, P, s]
            by_log_sigma = partials[k, SIGMA, s] * laws[k, SIGMA, s]
            d_changes[MU, s] += by_mu
            d_changes[SIGMA, s] += by_log_sigma
            d_changes[P, s] += by_p * laws[k, P, s] * (1 - laws[k, P, s])
            d_changes[LOCATION, s] += partials[k, LOCATION, s]
            d_changes[SCALE, s] += by_mu * laws[k, MU, s] + by_log_sigma
            d_mu, d_sigma = d_mu + by_mu, d_sigma + by_log_sigma
            d_p += by_p if changes[P, s] == 1 else by_p * (laws[k, P, s] / p) ** 2 / changes[P, s]
            d_location, members = (
                d_location + partials[k, LOCATION, s],
                members + partials[k, SHARE, s],
            )
        score[k], score[size + k] = d_mu, d_sigma / values[size + k]
        score[2 * size + k], score[3 * size + k] = d_p, d_location
        if k < size - 1:
            score[4 * size + k] = members / values[4 * size + k] - later / (
                1 - values[4 * size + k]
            )
        later += members
    for j in range(len(columns)):
        own, entry, row = d_changes[columns[j, 0]], columns[j, 1], columns[j, 2]
        if row < 0:
            score[entry] += dot(own, design[j])
        else:
            for s in range(strata):
                score[np.uint64(entry + levels[row, s])] += own[s] * design[j, s]
    return log


@jit_inner
def _vector_log_likelihood(
    predictors: Predictors, tally: Tally, values: np.ndarray, score: np.ndarray
) -> float:
    """The same for ``MvGSN``, whose entries are mu, sigma, p, the vine and any rounding errors.

    The design holds a row of d centres and d widths for each observation. A rounded column is
    listed in ``columns`` with the entry at which its errors start.
    """
    design, columns, _, size = predictors
    root, p = scaled_root(values, size, 2 * size + 1, size), values[2 * size]
    drift, white, d_drift = values[:size].copy(), np.empty(size), np.zeros(size)
    _whiten(root, drift)
    length = math.sqrt(dot(drift, drift) + 1e-100)
    if not is_valid(length, 1.0, p):
        return -math.inf
    law, log, d_root = make_law(length, 1.0, p), 0.0, np.zeros(root.shape)
    d_white = np.empty(size)
    for i in range(len(design)):
        for j in range(size):
            white[j] = design[i, j]
        for column in columns:
            white[column[0]] += design[i, size + column[0]] * values[column[1] + i]
        _whiten(root, white)
        along, off_axis = dot(white, drift) / length, 0.0
        for j in range(size):
            off_axis += (white[j] - along * drift[j] / length) ** 2
        own, _, d_off_axis, _, _, d_p = vector_density(law, along, off_axis, float(size))
        log, count = log + own, 1 + (1 - p) * (1 / p - max(d_p, -1e100))
        score[2 * size] += max(d_p, -1e100)
        for j in range(size):
            d_white[j] = drift[j] + 2 * d_off_axis * white[j]
            d_drift[j] += white[j] - count * drift[j]
        _unwhiten_score(root, white, d_white, d_root)
        for column in columns:
            score[column[1] + i] = d_white[column[0]] * design[i, size + column[0]]
    _unwhiten_score(root, drift, d_drift, d_root)
    for j in range(size):
        score[j] = d_drift[j]
        log -= len(design) * math.log(root[j, j])
        d_root[j, j] -= len(design) / root[j, j]
    add_root_score(values, size, 2 * size + 1, root, d_root, score)
    return log if log < math.inf else -math.inf


@jit_sum
def _whiten(root: np.ndarray, vector: np.ndarray) -> None:
    for i in range(len(vector)):
        vector[i] = (vector[i] - dot(root[i, :i], vector[:i])) / root[i, i]


@jit_sum
def _unwhiten_score(
    root: np.ndarray, white: np.ndarray, d_white: np.ndarray, d_root: np.ndarray
) -> None:
    """Run ``_whiten`` backwards: make ``d_white`` the vector's derivative, and add the root's."""
    for i in range(len(white) - 1, -1, -1):
        d_white[i] = own = d_white[i] / root[i, i]
        for j in range(i):
            d_white[j] -= own * root[i, j]
        for j in range(i + 1):
            d_root[i, j] -= own * white[j]


linked_likelihood = Linked(_log_likelihood, SIGNATURE, calls=linked_total)
linked_vector_likelihood = Linked(_vector_log_likelihood, SIGNATURE)
