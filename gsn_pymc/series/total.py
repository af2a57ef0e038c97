"""The log-likelihood of a whole sample that shares one set of parameters."""

import math
from typing import NamedTuple

import numba
import numpy as np

from gsn_pymc.jit import Linked, jit
from gsn_pymc.series.law import Law, is_valid, make_law
from gsn_pymc.series.likelihood import finite, likelihood

type Total = tuple[float, float, float, float]
"""A log-likelihood and its derivatives in mu, sigma and p."""


class Tally(NamedTuple):
    """A sample, reduced to its distinct observations and how often each occurs."""

    points: np.ndarray
    weights: np.ndarray
    # Rows of (lower, upper, weight). Truncation is a row with the weight -n.
    intervals: np.ndarray
    # Where sigma < rounded_below, a point stands for an interval as wide as the resolution.
    resolution: float
    rounded_below: float
    low: float
    high: float


@jit
def _add(total: Total, law: Law, lower: float, upper: float, weight: float) -> Total:
    at = likelihood(law, lower, upper)
    return (
        total[0] + weight * at.log,
        total[1] + weight * at.d_mu,
        total[2] + weight * at.d_sigma,
        total[3] + weight * at.d_p,
    )


@jit
def _total(tally: Tally, mu: float, sigma: float, p: float) -> Total:
    if not is_valid(mu, sigma, p):
        return -math.inf, 0.0, 0.0, 0.0
    law = make_law(mu, sigma, p)
    total = 0.0, 0.0, 0.0, 0.0
    half = tally.resolution / 2 if sigma < tally.rounded_below else 0.0
    for i in range(len(tally.points)):
        x = tally.points[i]
        lower, upper = max(x - half, tally.low), min(x + half, tally.high)
        total = _add(total, law, lower, upper, tally.weights[i])
    for row in tally.intervals:
        total = _add(total, law, row[0], row[1], row[2])
    log = total[0] - (tally.weights.sum() * math.log(2 * half) if half > 0 else 0.0)
    if not log < math.inf:
        return -math.inf, 0.0, 0.0, 0.0
    return log, finite(total[1]), finite(total[2]), finite(total[3])


_TALLY = numba.typeof(Tally(np.empty(0), np.empty(0), np.empty((0, 3)), 0.0, 0.0, 0.0, 0.0))
linked_total = Linked(_total, numba.types.UniTuple(numba.f8, 4)(_TALLY, *[numba.f8] * 3))
