"""From a point in unconstrained coordinates to the values of a model's entries, with their prior.

In the *plain* coordinates an entry with two bounds is on the logit scale, and one with a single
bound on the log scale. A *chart* (``charts.py``) then straightens the posterior's ridges. With K
components, the first entries are K each of mu, sigma, p and the location.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import float64, int64
from numba.extending import intrinsic

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.model.priors import Family, Marginal
from gsn_pymc.series.special import LOG_SQRT_2PI

_NUMBERS = ("a", "b", "low", "high", "log_constant")
PRIOR = np.dtype([("family", "i8"), *((name, "f8") for name in _NUMBERS), ("address", "i8")])
"""One entry's ``Marginal``, in the form that compiled code takes."""

GROUPS = np.dtype([(name, "i8") for name in ("first", "levels", "width", "spreads", "whole")])
"""A group term: where its effects and its sds start, and the entry that they centre on, or -1."""

PLAIN, VALUE, SLOPE, RISE, SCORE, _TOTAL, WORK_ROWS = range(7)
"""The rows of the work space, which has a column for each entry.

SLOPE is the value's derivative in the plain coordinate, RISE is the log prior's, and SCORE is the
log-likelihood's derivative in the value.
"""


class Space(NamedTuple):
    """The priors of all entries, and the chart in which the free ones make up a point."""

    priors: np.ndarray
    free: np.ndarray
    groups: np.ndarray
    # Where it is positive, the coordinate is arcsinh(value / unit).
    units: np.ndarray
    # By component: whether (mu, log sigma) give way to arcsinh kappa and the log of the law's sd.
    by_moments: np.ndarray
    # By component: the multiples of mu and of mu / p that are added to each entry.
    shifts: np.ndarray
    # For a group's effect: the mean and sd of a Normal approximation to its likelihood.
    pooling: np.ndarray
    # False gives the density in the user's parameters, whose maximum is the MAP estimate.
    jacobian: bool


def prior_table(marginal: Marginal, size: int, jacobian: bool) -> np.ndarray:
    """Return a variable's rows of ``PRIOR``. They hold addresses, which only this process knows."""
    keyword, family, a, b, low, high, distribution = marginal
    log_constant, address = 0.0, 0
    if family == Family.NORMAL:
        log_constant = -np.log(b) - LOG_SQRT_2PI
    elif family == Family.HALF_NORMAL:
        family, a, b, log_constant = Family.NORMAL, 0.0, a, np.log(2 / a) - LOG_SQRT_2PI
    elif family in (Family.INVERSE_GAMMA, Family.INVERSE_GAMMA_ON_SQUARE):
        log_constant = a * np.log(b) - _log_gamma(a)
    elif family == Family.LOG_UNIFORM:
        log_constant = -np.log(np.log(b / a))
    elif family == Family.BETA:
        log_constant = _log_gamma(a + b) - _log_gamma(a) - _log_gamma(b)
    elif family == Family.CUSTOM:
        from gsn_pymc.pymc.custom_priors import compiled_log_density

        address = compiled_log_density(distribution, keyword == "sigma2", jacobian).address
    table = np.empty(size, PRIOR)
    for name, column in zip(
        PRIOR.fields, (family, a, b, low, high, log_constant, address), strict=True
    ):  # type: ignore[arg-type]
        table[name] = column
    return table


_log_gamma = np.frompyfunc(math.lgamma, 1, 1)


@intrinsic
def _call_address(typing_context: Any, address: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return float64(int64, float64), generate


@jit_inner
def constrain(prior: Any, z: float) -> tuple[float, float]:
    """Return an entry's value, and the log of its derivative in the plain coordinate ``z``."""
    if prior.low > -math.inf and prior.high < math.inf:
        width, small = prior.high - prior.low, math.exp(-abs(z))
        near_end = width * small / (1 + small)
        value = prior.high - near_end if z > 0 else prior.low + near_end
        return value, math.log(width / (1 + small) ** 2) - abs(z)
    if prior.low > -math.inf:
        return prior.low + math.exp(z), z
    if prior.high < math.inf:
        return prior.high - math.exp(-z), -z
    return z, 0.0


@jit_inner
def unconstrain(prior: Any, value: float) -> float:
    """Invert ``constrain``. The result is not finite outside the open range."""
    if prior.low == -math.inf and prior.high == math.inf:
        return value
    above = math.log(value - prior.low) if prior.low > -math.inf else 0.0
    return above - (math.log(prior.high - value) if prior.high < math.inf else 0.0)


@jit
def log_upper_end(prior: Any, sigma: float) -> float:
    """Return the factor by which a log-uniform prior falls off above its upper end."""
    return math.log(-math.expm1((prior.a / sigma) ** 2 * (1 - (prior.b / prior.a) ** 2)))


@jit_inner
def log_prior(prior: Any, z: float, jacobian: bool) -> tuple[float, float, float]:
    """Return an entry's value, the log of its slope, and its log prior density."""
    value, log_slope = constrain(prior, z)
    log = prior.log_constant + (log_slope if jacobian else 0.0)
    if prior.family == Family.NORMAL:
        log -= 0.5 * ((value - prior.a) / prior.b) ** 2
    elif prior.family == Family.INVERSE_GAMMA:
        log -= (prior.a + 1) * z + prior.b / value
    elif prior.family == Family.INVERSE_GAMMA_ON_SQUARE:
        log -= (prior.a + 1) * 2 * z + prior.b / value / value
        log += math.log(2) + z if jacobian else 0.0
    elif prior.family == Family.LOG_UNIFORM:
        log += log_upper_end(prior, value) - (prior.a / value) ** 2 - z
    elif prior.family == Family.BETA:
        # log p and log(1 - p) come from z, since p itself can round to one.
        log += (prior.a - 1) * (log_slope + z) / 2 + (prior.b - 1) * (log_slope - z) / 2
    elif prior.family == Family.CUSTOM:
        log += _call_address(prior.address, value)
    return value, log_slope, log


@jit_inner
def _prior_rise(prior: Any, z: float, value: float, slope: float, jacobian: bool) -> float:
    """Return the derivative of ``log_prior`` in z."""
    bend = 1.0 * (prior.low > -math.inf) - (prior.high < math.inf)
    if prior.high - prior.low < math.inf:
        bend = -math.tanh(z / 2)
    rise = bend if jacobian else 0.0
    if prior.family == Family.NORMAL:
        rise -= (value - prior.a) / prior.b * slope / prior.b
    elif prior.family == Family.INVERSE_GAMMA:
        rise += prior.b / value - prior.a - 1
    elif prior.family == Family.INVERSE_GAMMA_ON_SQUARE:
        rise += 2 * (prior.b / value / value - prior.a - 1) + jacobian
    elif prior.family == Family.LOG_UNIFORM:
        gap = min((prior.a / value) ** 2 * ((prior.b / prior.a) ** 2 - 1), 700.0)
        rise += 2 * (prior.a / value) ** 2 - 1 - 2 * gap / math.expm1(gap)
    elif prior.family == Family.BETA:
        rise += (prior.a - 1) * (bend + 1) / 2 + (prior.b - 1) * (bend - 1) / 2
    elif prior.family == Family.CUSTOM:  # it comes without a gradient
        step = 1e-7 * abs(z) + 1e-300 if prior.high == -prior.low == math.inf else 1e-5
        above, below = log_prior(prior, z + step, jacobian), log_prior(prior, z - step, jacobian)
        rise = (above[2] - below[2]) / (2 * step)
    return rise


@jit_inner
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
def _unpool(group: Any, pooling: np.ndarray, work: np.ndarray) -> tuple[float, float]:
    """Place a term's effects; return their log density with its Jacobian, and the log Jacobian.

    Given its earlier columns, an effect has a Normal prior. Its coordinate is standardised by the
    posterior that this and the approximate likelihood give. That is the non-centred form where the
    prior dominates and the centred form where the data do, so neither funnel forms. The effect,
    standardised by its prior, is kept in RISE.
    """
    values, width = work[VALUE], group.width
    root = scaled_root(values, group.spreads, group.spreads + width, width)
    centre, log, log_jacobian = _centre_of(group, values)[0], 0.0, 0.0
    for j in range(width):
        sd = root[j, j]
        log_jacobian += group.levels * math.log(sd)
        for entry in range(group.first + j * group.levels, group.first + (j + 1) * group.levels):
            mean, error = 0.0, pooling[1, entry]
            for k in range(j):
                mean += root[j, k] * work[RISE, entry - (j - k) * group.levels]
            both = math.sqrt(sd * sd + error * error)
            white = (
                sd * (pooling[0, entry] - centre - mean) / both + error * work[PLAIN, entry]
            ) / both
            values[entry], work[SLOPE, entry] = mean + sd * white, sd * error / both
            log_shrinkage, work[RISE, entry] = math.log(error / both), white
            log += log_shrinkage - white * white / 2 - LOG_SQRT_2PI
            log_jacobian += log_shrinkage
    return log, log_jacobian


@jit_inner
def _pool_gradient(group: Any, pooling: np.ndarray, work: np.ndarray) -> None:
    """Run ``_unpool`` backwards. Each effect's part of the gradient is left in RISE."""
    values, total, width = work[VALUE], work[_TOTAL], group.width
    root = scaled_root(values, group.spreads, group.spreads + width, width)
    (centre, slope), d_root, d_white = (
        _centre_of(group, values),
        np.zeros(root.shape),
        np.empty(width),
    )
    for level in range(group.first, group.first + group.levels):
        for j in range(width):
            d_white[j] = -work[RISE, level + j * group.levels]
        for j in range(width - 1, -1, -1):
            entry, sd = level + j * group.levels, root[j, j]
            white, error = work[RISE, entry], pooling[1, entry]
            square, miss = (
                sd * sd + error * error,
                pooling[0, entry] - centre - values[entry] + sd * white,
            )
            d_own = d_white[j] + total[entry] * sd
            d_sd = (
                miss * (error * error - sd * sd) / square
                - error * work[PLAIN, entry] * sd / math.sqrt(square)
            ) / square
            d_root[j, j] += total[entry] * white + d_own * d_sd - sd / square
            d_mean = total[entry] - d_own * sd / square
            total[max(group.whole, 0)] -= d_own * sd / square * slope
            for k in range(j):
                d_white[k] += d_mean * root[j, k]
                d_root[j, k] += d_mean * work[RISE, level + k * group.levels]
            work[RISE, entry] = d_own * error / math.sqrt(square)
    add_root_score(values, group.spreads, group.spreads + width, root, d_root, total)


@jit_inner
def unfold(space: Space, point: np.ndarray, work: np.ndarray) -> tuple[float, float]:
    """Fill in the entries; return the log prior, and the log Jacobian of the values."""
    priors, size, log_chart = space.priors, len(space.by_moments), 0.0
    for entry in range(len(priors)):
        work[VALUE, entry], work[SLOPE, entry] = priors[entry].a, 0.0
    for j in range(len(point)):
        work[PLAIN, space.free[j]] = point[j]
    for k in range(size):
        if space.by_moments[k]:
            on_p, kappa = priors[2 * size + k], math.sinh(work[PLAIN, k])
            p = (
                on_p.a
                if on_p.family == Family.FIXED
                else constrain(on_p, work[PLAIN, 2 * size + k])[0]
            )
            work[PLAIN, size + k] += math.log(p / (1 + kappa * kappa * (1 - p))) / 2
            unit = math.exp(work[PLAIN, size + k]) * math.sqrt(p)
            work[PLAIN, k] = kappa * unit
            log_chart += math.log(unit * math.hypot(1, kappa))
    log, log_jacobian = 0.0, 0.0
    for entry in space.free:
        if priors[entry].family == Family.POOLED:
            break
        unit = space.units[entry]
        if unit > 0:
            work[PLAIN, entry] = unit * math.sinh(work[PLAIN, entry])
            log_chart += math.log(math.hypot(work[PLAIN, entry], unit))
        for k in range(size if entry >= 3 * size else 0):
            if space.shifts[k, 0, entry] or space.shifts[k, 1, entry]:
                multiple = (
                    space.shifts[k, 0, entry]
                    + space.shifts[k, 1, entry] / work[VALUE, 2 * size + k]
                )
                work[PLAIN, entry] -= multiple * work[VALUE, k]
        value, log_slope, own = log_prior(priors[entry], work[PLAIN, entry], space.jacobian)
        work[VALUE, entry], work[SLOPE, entry] = value, math.exp(log_slope)
        log, log_jacobian = log + own, log_jacobian + log_slope
    for group in space.groups:
        own, log_slope = _unpool(group, space.pooling, work)
        log, log_jacobian = log + own, log_jacobian + log_slope
    log += log_chart if space.jacobian else 0.0
    return log if log < math.inf else -math.inf, log_jacobian + log_chart


@jit_inner
def fold_gradient(space: Space, work: np.ndarray, gradient: np.ndarray) -> None:
    """Run ``unfold`` backwards, from the score to the log posterior's gradient at the point."""
    priors, size, values, total = space.priors, len(space.by_moments), work[VALUE], work[_TOTAL]
    for entry in range(len(priors)):
        total[entry] = work[SCORE, entry]
    for group in space.groups:
        _pool_gradient(group, space.pooling, work)
    for entry in space.free[::-1]:
        if priors[entry].family == Family.POOLED:
            continue
        z, slope = work[PLAIN, entry], work[SLOPE, entry]
        rise = total[entry] * slope + _prior_rise(
            priors[entry], z, values[entry], slope, space.jacobian
        )
        for k in range(size if entry >= 3 * size else 0):
            if space.shifts[k, 0, entry] or space.shifts[k, 1, entry]:
                by_mean = space.shifts[k, 1, entry] / values[2 * size + k]
                total[k] -= rise * (space.shifts[k, 0, entry] + by_mean)
                total[2 * size + k] += rise * by_mean * values[k] / values[2 * size + k]
        unit = space.units[entry]
        if unit > 0:
            rise = rise * math.hypot(z, unit) + space.jacobian * z / math.hypot(z, unit)
        work[RISE, entry] = rise
    for k in range(size):
        if space.by_moments[k]:
            mu, p, d_mu = values[k], values[2 * size + k], work[RISE, k]
            unit = values[size + k] * math.sqrt(p)
            kappa, d_unit = mu / unit, d_mu * mu + space.jacobian
            d_sd = (work[RISE, size + k] + d_unit) / (1 + kappa * kappa * (1 - p))
            cosh = math.hypot(1, kappa)
            work[RISE, k] = (
                d_mu * unit - d_sd * kappa * (1 - p)
            ) * cosh + space.jacobian * kappa / cosh
            work[RISE, size + k] += d_unit
            work[RISE, 2 * size + k] += (
                (d_sd * cosh * cosh + d_unit) / (2 * p) * work[SLOPE, 2 * size + k]
            )
    for j in range(len(gradient)):
        gradient[j] = work[RISE, space.free[j]]


@jit
def to_plain(priors: np.ndarray, values: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return every entry's plain coordinate, moved just inside its prior's range if need be."""
    plain = np.empty(values.shape)
    for i in range(len(values)):
        for entry in range(len(priors)):
            prior, value = priors[entry], values[i, entry]
            margin = 1e-3 * min(prior.high - prior.low, abs(value) + sigma[i])
            if value <= prior.low:
                value = prior.low + margin
            elif value >= prior.high:
                value = prior.high - margin
            plain[i, entry] = unconstrain(prior, value)
    return plain
