"""The compiled log posterior, over the free parameters in unconstrained coordinates.

A parameter with two bounds is on the logit scale, one with a single bound on the log scale.
Under the report's priors a *point* is therefore (mu, log sigma, logit p), less what is fixed,
while *theta* always is (mu, sigma, p).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import float64, int64
from numba.extending import intrinsic

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.priors import Family, Marginal
from gsn_pymc.series.special import LOG_SQRT_2PI
from gsn_pymc.series.total import Tally, linked_total

_call_total = linked_total.call


class Coordinate(NamedTuple):
    """A ``Marginal`` in the form that compiled code takes."""

    family: int
    a: float
    b: float
    low: float
    high: float
    log_constant: float
    address: int


class Target(NamedTuple):
    """Everything that the log posterior depends on."""

    tally: Tally
    priors: tuple[Coordinate, ...]
    free: np.ndarray
    # False gives the density in the user's parameters, whose maximum is the MAP estimate.
    jacobian: bool


class Survey(NamedTuple):
    """The log posterior at many points, with the likelihood's part and its gradient in theta."""

    log_density: np.ndarray
    gradient: np.ndarray
    log_likelihood: np.ndarray
    score: np.ndarray


def make_target(tally: Tally, marginals: tuple[Marginal, ...], jacobian: bool = True) -> Target:
    """Build a target. It holds addresses, so it must not be sent to another process."""
    linked_total.load()
    free = np.flatnonzero([marginal.family != Family.FIXED for marginal in marginals])
    return Target(tally, tuple(_coordinate(m, jacobian) for m in marginals), free, jacobian)


def _coordinate(marginal: Marginal, jacobian: bool) -> Coordinate:
    keyword, family, a, b, low, high, distribution = marginal
    log_constant, address = 0.0, 0
    if family == Family.NORMAL:
        log_constant = -math.log(b) - LOG_SQRT_2PI
    elif family in (Family.INVERSE_GAMMA, Family.INVERSE_GAMMA_ON_SQUARE):
        log_constant = a * math.log(b) - math.lgamma(a)
    elif family == Family.LOG_UNIFORM:
        log_constant = -math.log(math.log(b / a))
    elif family == Family.BETA:
        log_constant = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    elif family == Family.CUSTOM:
        from gsn_pymc.custom_priors import compiled_log_density

        address = compiled_log_density(distribution, keyword == "sigma2", jacobian).address
    return Coordinate(int(family), a, b, low, high, log_constant, address)


@intrinsic
def _call_address(typing_context: Any, address: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return float64(int64, float64), generate


@jit
def constrain(prior: Coordinate, z: float) -> tuple[float, float]:
    """Return a parameter's value, and the log of its derivative in the coordinate ``z``."""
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
def unconstrain(prior: Coordinate, value: float) -> float:
    """Invert ``constrain``. The result is not finite outside the open range."""
    if prior.low == -math.inf and prior.high == math.inf:
        return value
    above = math.log(value - prior.low) if prior.low > -math.inf else 0.0
    return above - (math.log(prior.high - value) if prior.high < math.inf else 0.0)


@jit
def log_upper_end(prior: Coordinate, sigma: float) -> float:
    """Return the factor by which a log-uniform prior falls off above its upper end."""
    return math.log(-math.expm1((prior.a / sigma) ** 2 * (1 - (prior.b / prior.a) ** 2)))


@jit_inner
def log_prior(prior: Coordinate, z: float, jacobian: bool) -> tuple[float, float]:
    """Return a parameter's value and its log prior density."""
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
    return value, log


@jit_inner
def _theta_and_log_prior(target: Target, point: np.ndarray) -> tuple[float, float, float, float]:
    mu, sigma, p = target.priors[0].a, target.priors[1].a, target.priors[2].a
    total = 0.0
    for j in range(len(target.free)):
        which = target.free[j]
        value, log = log_prior(target.priors[which], point[j], target.jacobian)
        total += log
        mu, sigma = (value if which == 0 else mu), (value if which == 1 else sigma)
        p = value if which == 2 else p
    return mu, sigma, p, total if total < math.inf else -math.inf


@jit
def theta_at(target: Target, point: np.ndarray) -> tuple[float, float, float]:
    """Return (mu, sigma, p)."""
    return _theta_and_log_prior(target, point)[:3]


@jit
def log_density(target: Target, point: np.ndarray) -> float:
    """Return the log of prior times likelihood, with all their constants."""
    mu, sigma, p, log = _theta_and_log_prior(target, point)
    return log + _call_total((target.tally, mu, sigma, p))[0] if log > -math.inf else log


@jit
def log_densities(target: Target, points: np.ndarray) -> np.ndarray:
    """Return ``log_density`` at each row."""
    result = np.empty(len(points))
    for i in range(len(points)):
        result[i] = log_density(target, points[i])
    return result


@jit
def survey(target: Target, points: np.ndarray) -> Survey:
    """Evaluate the log posterior and its gradient at each row."""
    size = len(points)
    result = Survey(np.empty(size), np.empty(points.shape), np.empty(size), np.empty((size, 3)))
    for i in range(size):
        mu, sigma, p, log = _theta_and_log_prior(target, points[i])
        total = _call_total((target.tally, mu, sigma, p))
        result.log_density[i], result.log_likelihood[i] = log + total[0], total[0]
        result.score[i, 0], result.score[i, 1], result.score[i, 2] = total[1:]
        for j in range(len(target.free)):
            prior, z = target.priors[target.free[j]], points[i, j]
            # A custom prior has no gradient, and differences are exact enough for all of them.
            step = 1e-5 * (sigma + 1e-6 * abs(z) if prior.high == -prior.low == math.inf else 1.0)
            rise = log_prior(prior, z + step, target.jacobian)[1]
            rise -= log_prior(prior, z - step, target.jacobian)[1]
            slope = math.exp(constrain(prior, z)[1])
            result.gradient[i, j] = total[1 + target.free[j]] * slope + rise / (2 * step)
    return result


@jit
def to_thetas(target: Target, points: np.ndarray) -> np.ndarray:
    """Return (mu, sigma, p) for each row."""
    thetas = np.empty((len(points), 3))
    for i in range(len(points)):
        thetas[i, 0], thetas[i, 1], thetas[i, 2] = theta_at(target, points[i])
    return thetas


@jit
def to_points(target: Target, thetas: np.ndarray) -> np.ndarray:
    """Return the coordinates of each row, moved just inside the priors' range if need be."""
    points = np.empty((len(thetas), len(target.free)))
    for i in range(len(thetas)):
        for j in range(len(target.free)):
            prior, value = target.priors[target.free[j]], thetas[i, target.free[j]]
            margin = 1e-3 * min(prior.high - prior.low, abs(value) + thetas[i, 1])
            if value <= prior.low:
                value = prior.low + margin
            elif value >= prior.high:
                value = prior.high - margin
            points[i, j] = unconstrain(prior, value)
    return points
