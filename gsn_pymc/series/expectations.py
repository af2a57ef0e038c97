"""Moments and other expectations of a GSN law, in any units and however sharp its teeth."""

import math
import warnings
from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.integrate import IntegrationWarning

from gsn_pymc.series.elementwise import log_likelihood
from gsn_pymc.series.law import MAX_EXACT_COUNT
from gsn_pymc.series.quadrature import Array, integrals, long_sum

_DEPTH = 500.0
"""Probabilities under e^-_DEPTH are left out, and the user's function is not called there."""

_TOOTH_EDGES = np.array([-np.inf, -40, -8, -3, 0, 3, 8, 40, np.inf])
"""In a tooth's own standard deviations."""


def raw_moment(order: int, mu: Array, sigma: Array, p: Array) -> Array:
    """Return E[X^order], from the power series of M = p A + (1 - p) A M.

    M is the mgf and A that of one term. Reflected to mu >= 0, every coefficient is positive.
    """
    mu, sigma, p = np.broadcast_arrays(*(np.asarray(v, dtype=float) for v in (mu, sigma, p)))
    term, whole = np.full((2, order + 2, *mu.shape), -np.inf)
    term[0] = whole[0] = 0.0
    with np.errstate(all="ignore"):
        log_mu, log_variance = np.log(abs(mu)), 2 * np.log(sigma)
        for n in range(1, order + 1):
            term[n] = np.logaddexp(log_mu + term[n - 1], log_variance + term[n - 2]) - math.log(n)
            mixed = np.logaddexp.reduce(term[1:n] + whole[1:n][::-1], initial=-np.inf)
            whole[n] = np.logaddexp(term[n], np.log1p(-p) + mixed) - np.log(p)
        return np.sign(mu) ** (order % 2) * np.exp(whole[order] + math.lgamma(order + 1))


def expectation(
    function: Callable[[Array, Array], Array],
    theta: tuple[float, float, float],
    lower: float = -math.inf,
    upper: float = math.inf,
    log_mass: float = 0.0,
) -> float:
    """Integrate ``function(x, log f(x))`` against f(x) / exp(log_mass), between two bounds.

    The k-th tooth of a comb is integrated over the cell within mu / 2 of k mu, and the cells are
    summed. Before the first cell, and once the teeth have merged, the density is smooth.
    """
    unit = math.copysign(max(abs(theta[0]), theta[1]), theta[0])
    mu, sigma, p = theta[0] / unit, theta[1] / abs(unit), theta[2]  # mu is 1 if there are teeth
    lower, upper = sorted((lower / unit, upper / unit))
    low, high = _range_with_mass(mu, sigma, p, lower, upper)
    teeth = math.floor(min(2 / sigma / sigma, MAX_EXACT_COUNT)) if sigma < 1 else 0

    def weighted(x: Array, log_density: Array, dx: Array) -> Array:
        log_weight = log_density + np.log(dx) - log_mass
        kept = log_weight > -_DEPTH
        values = function(unit * x[kept], log_density[kept] - math.log(abs(unit)))
        result = np.zeros(x.shape, dtype=np.result_type(values, float))
        result[kept] = values * np.exp(log_weight[kept])
        return result

    def smooth(_: Array, x: Array, dx: Array) -> Array:
        return weighted(x, log_likelihood(x, x, mu, sigma, p)[0], dx)

    def cells(counts: Array) -> Array:
        def tooth(rows: Array, offset: Array, dx: Array) -> Array:
            k = np.broadcast_to(counts[rows], offset.shape)
            return weighted(k + offset, _log_density_in_cell(k, offset, sigma, p), dx)

        k = counts[:, None]
        ends = np.maximum(lower - k, -0.5), np.minimum(upper - k, 0.5)
        return integrals(tooth, np.clip(sigma * np.sqrt(k) * _TOOTH_EDGES, *ends), 60 * len(k))[0]

    with np.errstate(over="ignore", divide="ignore"):
        rungs = 4.0 ** np.arange(512)
        ladder = np.r_[-np.inf, -sigma * rungs[::-1], 0, sigma * rungs, np.inf]
        outside = np.clip([[low, 0.5], [teeth + 0.5, high]], low, high)
        edges = np.clip(ladder, outside[:, :1], outside[:, 1:])
        parts = [integrals(smooth, edges, 20_000)]
        first, last = max(np.floor(low + 0.5), 1), min(np.floor(high + 0.5), teeth)
        if first <= last:
            blocks = np.minimum(first - 1 + 2.0 ** np.arange(53), last + 1)
            parts.append(long_sum(cells, blocks, 300))
    values, errors = map(np.concatenate, zip(*parts, strict=True))
    if abs(values) @ errors > 1e-4 * abs(values).sum():
        message = "The function varies too quickly for its expectation to be accurate."
        warnings.warn(message, IntegrationWarning, stacklevel=3)
    return values.sum()


def _range_with_mass(
    mu: float, sigma: float, p: float, lower: float, upper: float
) -> tuple[float, float]:
    """Narrow the bounds by the reach of the first Normal term and of the exponential tails."""
    rate = -math.log1p(-p) if p < 1 else math.inf
    left = sigma * sigma / (mu + math.hypot(mu, sigma * math.sqrt(2 * rate)))
    right = (mu / rate + math.hypot(mu / rate, sigma * math.sqrt(2 / rate))) / 2
    low = min(upper, 0.0) - 40 * sigma - _DEPTH * left
    high = max(lower, mu) + 40 * sigma + _DEPTH * right
    return max(lower, low), min(upper, high, np.finfo(float).max)


def _log_density_in_cell(k: Array, offset: Array, sigma: float, p: float) -> Array:
    """Return log f(k + offset) for mu = 1, even if the tooth is too narrow to add its offset."""
    is_sharp, result = sigma * np.sqrt(k) < 0.05, np.empty(offset.shape)
    x = (k + offset)[~is_sharp]
    result[~is_sharp] = log_likelihood(x, x, 1.0, sigma, p)[0]
    shifts = np.array([[-1.0], [0.0], [1.0]])
    counts = np.maximum(k[is_sharp] + shifts, 1)
    sds = sigma * np.sqrt(counts)
    z = (offset[is_sharp] - shifts) / sds
    terms = special.xlog1py(counts - 1, -p) - z * z / 2 - np.log(sds * math.sqrt(2 * math.pi))
    terms[0, k[is_sharp] == 1] = -np.inf
    result[is_sharp] = math.log(p) + np.logaddexp.reduce(terms)
    return result
