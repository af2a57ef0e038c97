"""Second derivatives of the log-likelihood in (lower, upper, mu, sigma, p)."""

import math

import numpy as np

from gsn_pymc.jit import jit
from gsn_pymc.series.density import Density, density, normal_ratio
from gsn_pymc.series.law import Law, is_laplace, make_law, reach_of
from gsn_pymc.series.likelihood import likelihood
from gsn_pymc.series.terms import term_at, term_count, window_at


@jit
def hessian(law: Law, lower: float, upper: float) -> np.ndarray:
    """Return the 5 x 5 Hessian: exact at a point, from differenced gradients for an interval."""
    if not (lower == upper and abs(lower) < math.inf):
        return _by_differences(law, lower, upper)
    in_x = _at_point(law, lower)
    result = np.empty((5, 5))
    for i in range(5):
        for j in range(5):
            # Both bounds are x, and each takes half of its derivative.
            share = (0.5 if i < 2 else 1.0) * (0.5 if j < 2 else 1.0)
            result[i, j] = share * in_x[max(i - 1, 0), max(j - 1, 0)]
    return result


@jit
def _at_point(law: Law, x: float) -> np.ndarray:
    """Use Louis's identity: the mean Hessian given N, plus the covariance of the scores."""
    at = density(law, x)
    sigma, q = law.sigma, 1 - law.p
    u, m = x / sigma, law.sign * law.m
    result = np.zeros((4, 4))
    if q > 0:
        # The scores for x, mu, sigma and p are linear in 1/N, N, z^2 and N.
        covariance = _covariance(law, law.sign * x, at)
        statistic, slope = (0, 1, 2, 1), (-u / sigma, -m / sigma, 1 / sigma, -1 / q)
        for i in range(4):
            for j in range(i, 4):
                result[i, j] = slope[i] * slope[j] * covariance[statistic[i], statistic[j]]
        result[3, 3] -= 1 / law.p**2 + (1 / law.p - at.d_p) / q
    else:
        second = normal_ratio(law, x, 2.0)
        result[0, 3] = -second * u / (2 * sigma)
        result[1, 3] = second * m / sigma
        result[2, 3] = second * (u * u / 2 - m * m) / sigma
        result[3, 3] = 2 * normal_ratio(law, x, 3.0) - second * second - 1
    result[0, 0] -= at.mean_inverse_count / sigma**2
    result[0, 1] += 1 / sigma**2
    result[0, 2] -= 2 * at.d_x / sigma
    result[1, 1] -= at.mean_count / sigma**2
    result[1, 2] -= 2 * at.d_mu / sigma
    result[2, 2] -= (2 / sigma + 3 * at.d_sigma) / sigma
    for i in range(4):
        for j in range(i):
            result[i, j] = result[j, i]
    return result


@jit
def _covariance(law: Law, x: float, at: Density) -> np.ndarray:
    """Return the covariance of (1/N, N, z^2) given a reflected ``x``."""
    result = np.zeros((3, 3))
    reach = reach_of(law, x)
    if is_laplace(law, x):
        # N is generalised inverse Gaussian, and z^2 + 2 rate N is a shifted chi-square.
        unit, twice_rate = 1 / law.s**2, 2 * law.rate
        result[0, 0] = unit / reach**3
        result[0, 1] = result[1, 0] = -unit / reach
        result[1, 1] = unit * (reach + 2 * unit)
        result[0, 2] = result[2, 0] = -twice_rate * result[0, 1]
        result[1, 2] = result[2, 1] = 2 * unit - twice_rate * result[1, 1]
        result[2, 2] = 2 - twice_rate * (2 * unit + result[1, 2])
        return result
    window = window_at(law, x, reach, 0.0)
    total, mean = 0.0, np.zeros(3)
    for index in range(term_count(window)):
        term = term_at(law, window, index, 0.0)
        centred = (term.inverse - at.mean_inverse_count, term.shift, term.extra_square)
        total += term.value
        for i in range(3):
            mean[i] += term.value * centred[i]
            for j in range(3):
                result[i, j] += term.value * centred[i] * centred[j]
    for i in range(3):
        for j in range(3):
            result[i, j] = (result[i, j] - mean[i] * mean[j] / total) / total
    return result


@jit
def _by_differences(law: Law, lower: float, upper: float) -> np.ndarray:
    result = np.zeros((5, 5))
    point = np.array([lower, upper, law.sign * law.mu, law.sigma, law.p])
    along = min(law.sigma, upper - lower)
    scales = (along, along, law.sigma * math.sqrt(law.p), law.sigma, law.p)
    for i in range(5):
        centre = point[i]
        if not (lower < upper and abs(centre) < math.inf):
            continue
        left, right = centre - 1e-5 * scales[i], centre + 1e-5 * scales[i]
        right = min(right, 1.0) if i == 4 else right
        for end, sign in ((left, -1.0), (right, 1.0)):
            point[i] = end
            gradient = likelihood(make_law(point[2], point[3], point[4]), point[0], point[1])[1:]
            for j in range(5):
                result[i, j] += sign * gradient[j] / (right - left)
        point[i] = centre
    return result
