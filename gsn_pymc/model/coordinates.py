"""From a point in unconstrained coordinates to the values of a model's entries, with their prior.

A *chart* (``charts.py``) leads from the point to the entries' plain coordinates. With K components,
the first entries are K each of mu, sigma, p and the location.
"""

import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit_inner
from gsn_pymc.model.log_priors import (
    PLAIN,
    RISE,
    SCORE,
    SLOPE,
    TOTAL,
    VALUE,
    constrain,
    log_prior,
    prior_rise,
)
from gsn_pymc.model.pooling import pool_gradient, unpool
from gsn_pymc.model.priors import Family

_LARGEST_KAPPA = 1e11
"""Beyond this, mu and the location cancel so far that the data are lost in their rounding."""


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
            if abs(kappa) > _LARGEST_KAPPA:
                return -math.inf, 0.0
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
        own, log_slope = unpool(group, space.pooling, work)
        log, log_jacobian = log + own, log_jacobian + log_slope
    log += log_chart if space.jacobian else 0.0
    return log if log < math.inf else -math.inf, log_jacobian + log_chart


@jit_inner
def fold_gradient(space: Space, work: np.ndarray, gradient: np.ndarray) -> None:
    """Run ``unfold`` backwards, from the score to the log posterior's gradient at the point."""
    priors, size, values, total = space.priors, len(space.by_moments), work[VALUE], work[TOTAL]
    for entry in range(len(priors)):
        total[entry] = work[SCORE, entry]
    for group in space.groups:
        pool_gradient(group, space.pooling, work)
    for entry in space.free[::-1]:
        if priors[entry].family == Family.POOLED:
            continue
        z, slope = work[PLAIN, entry], work[SLOPE, entry]
        rise = total[entry] * slope + prior_rise(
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
