"""One entry's prior in compiled code, as a density in its *plain* coordinate.

That is the logit scale for an entry with two bounds, and the log scale for one with a single bound.
"""

import math
from typing import Any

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

PLAIN, VALUE, SLOPE, RISE, SCORE, TOTAL, WORK_ROWS = range(7)
"""The rows of the work space, which has a column for each entry.

SLOPE is the value's derivative in the plain coordinate, RISE is the log prior's, and SCORE is the
log-likelihood's derivative in the value. TOTAL adds to that what other entries pass back.
"""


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
    table["family"], table["address"] = family, address
    for name, column in zip(_NUMBERS, (a, b, low, high, log_constant), strict=True):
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
def prior_rise(prior: Any, z: float, value: float, slope: float, jacobian: bool) -> float:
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
