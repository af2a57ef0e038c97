"""Group effects and their covariance in compiled code."""

import math
from typing import Any

import numpy as np

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.model.log_priors import PLAIN, RISE, SLOPE, TOTAL, VALUE
from gsn_pymc.series.special import LOG_SQRT_2PI

_PLACES, _RIDGE = ("first", "levels", "width", "spreads", "whole"), ("from_p", "power", "slide")
GROUPS = np.dtype([(name, "i8") for name in _PLACES] + [(name, "f8") for name in _RIDGE])
"""A group term: where its effects and its sds start, and the entry that they centre on, or -1.

Its pooling can follow the ridge: with r = p / from_p, it is multiplied by r^power, and its
estimates gain slide * log r.
"""


@jit
def scaled_root(values: np.ndarray, sds: int, vine: int, size: int) -> np.ndarray:
    """Return the Cholesky factor of a covariance, given where its sds and its vine start."""
    root = np.zeros((size, size))
    for i in range(size):
        left = values[sds + i]
        for j in range(i):
            share = values[vine + i * (i - 1) // 2 + j]
            root[i, j] = (2 * share - 1) * left
            left *= 2 * math.sqrt(share * (1 - share))
        root[i, i] = left
    return root


@jit_inner
def add_root_score(
    values: np.ndarray, sds: int, vine: int, root: np.ndarray, d_root: np.ndarray, score: np.ndarray
) -> None:
    """Carry derivatives in the result of ``scaled_root`` back to its entries."""
    for i in range(len(root)):
        later, left = d_root[i, i] * root[i, i], root[i, i]
        for j in range(i - 1, -1, -1):
            entry = vine + i * (i - 1) // 2 + j
            partial, rest = 2 * values[entry] - 1, 4 * values[entry] * (1 - values[entry])
            left /= math.sqrt(rest)
            score[entry] += 2 * (d_root[i, j] * left - partial / rest * later)
            later += d_root[i, j] * root[i, j]
        score[sds + i] += later / values[sds + i]


@jit_inner
def _centre_of(group: Any, values: np.ndarray) -> tuple[float, float]:
    """Return mu, log sigma or logit p, if the effects centre on it, and its derivative."""
    if group.whole < 0:
        return 0.0, 0.0
    value = values[group.whole]
    if group.whole == 0:
        return value, 1.0
    if group.whole == 1:
        return math.log(value), 1 / value
    return math.log(value) - math.log1p(-value), 1 / (value * (1 - value))


@jit_inner
def _along_ridge(group: Any, values: np.ndarray) -> tuple[float, float]:
    if group.from_p == 0:
        return 1.0, 0.0
    ratio = values[2] / group.from_p
    return ratio**group.power, group.slide * math.log(ratio)


@jit
def unpool(group: Any, pooling: np.ndarray, work: np.ndarray) -> tuple[float, float]:
    """Place a term's effects; return their log density with its Jacobian, and the log Jacobian.

    Given its earlier columns, an effect has a Normal prior. Its coordinate is standardised by the
    posterior that this and the approximate likelihood give. That is the non-centred form where the
    prior dominates and the centred form where the data do, so neither funnel forms. The effect,
    standardised by its prior, is kept in RISE.
    """
    values, width = work[VALUE], group.width
    root = scaled_root(values, group.spreads, group.spreads + width, width)
    (factor, offset), log, log_jacobian = _along_ridge(group, values), 0.0, 0.0
    centre = _centre_of(group, values)[0] - offset
    for j in range(width):
        sd = root[j, j]
        log_jacobian += group.levels * math.log(sd)
        for entry in range(group.first + j * group.levels, group.first + (j + 1) * group.levels):
            mean, estimate, error = 0.0, factor * pooling[0, entry], factor * pooling[1, entry]
            for k in range(j):
                mean += root[j, k] * work[RISE, entry - (j - k) * group.levels]
            both = math.sqrt(sd * sd + error * error)
            white = (sd * (estimate - centre - mean) / both + error * work[PLAIN, entry]) / both
            values[entry], work[SLOPE, entry] = mean + sd * white, sd * error / both
            log_shrinkage, work[RISE, entry] = math.log(error / both), white
            log += log_shrinkage - white * white / 2 - LOG_SQRT_2PI
            log_jacobian += log_shrinkage
    return log, log_jacobian


@jit
def pool_gradient(group: Any, pooling: np.ndarray, work: np.ndarray) -> None:
    """Run ``unpool`` backwards. Each effect's part of the gradient is left in RISE."""
    values, total, width = work[VALUE], work[TOTAL], group.width
    root = scaled_root(values, group.spreads, group.spreads + width, width)
    centre, slope = _centre_of(group, values)
    d_root = np.zeros(root.shape)
    d_white = np.empty(width)
    (factor, offset), d_log_ratio = _along_ridge(group, values), 0.0
    for level in range(group.first, group.first + group.levels):
        for j in range(width):
            d_white[j] = -work[RISE, level + j * group.levels]
        for j in range(width - 1, -1, -1):
            entry, sd = level + j * group.levels, root[j, j]
            white = work[RISE, entry]
            estimate = factor * pooling[0, entry]
            error = factor * pooling[1, entry]
            square = sd * sd + error * error
            miss = estimate + offset - centre - values[entry] + sd * white
            d_own = d_white[j] + total[entry] * sd
            d_sd = (
                miss * (error * error - sd * sd) / square
                - error * work[PLAIN, entry] * sd / math.sqrt(square)
            ) / square
            d_root[j, j] += total[entry] * white + d_own * d_sd - sd / square
            d_mean = total[entry] - d_own * sd / square
            total[max(group.whole, 0)] -= d_own * sd / square * slope
            by_factor = sd * (
                estimate
                - 2 * error * error * miss / square
                + sd * error * work[PLAIN, entry] / math.sqrt(square)
            )
            d_log_ratio += (
                group.power * (d_own * by_factor + sd * sd) + group.slide * d_own * sd
            ) / square
            for k in range(j):
                d_white[k] += d_mean * root[j, k]
                d_root[j, k] += d_mean * work[RISE, level + k * group.levels]
            work[RISE, entry] = d_own * error / math.sqrt(square)
    total[2] += d_log_ratio / values[2] if group.from_p else 0.0
    add_root_score(values, group.spreads, group.spreads + width, root, d_root, total)
