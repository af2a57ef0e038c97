"""The log-likelihood of one observation, which is a point or an interval.

Censoring, rounding, truncation and both tails are all intervals, so this is the one function
that the PyTensor Op, the estimators and the samplers need.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from numba import f8, types

from gsn_pymc.jit import Linked, jit_inline, jit_inner, jit_linked
from gsn_pymc.series.density import Density, density
from gsn_pymc.series.law import LAW_TYPE, Law, is_laplace
from gsn_pymc.series.special import log1mexp
from gsn_pymc.series.tails import Spill, Tail, spill_at, tails

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(5)
_LARGEST = sys.float_info.max


class Likelihood(NamedTuple):
    """A log density or log probability, and its partial derivatives."""

    log: float
    d_lower: float
    d_upper: float
    d_mu: float
    d_sigma: float
    d_p: float


@jit_inline
def likelihood(law: Law, lower: float, upper: float) -> Likelihood:
    """Return log f(lower) if the bounds are equal, and log P(lower < X <= upper) otherwise."""
    if lower == upper and abs(lower) < math.inf:
        return at_point(density(law, lower))
    if lower < upper:
        return _call_interval((law, lower, upper))
    return Likelihood(-math.inf if lower >= upper else math.nan, 0.0, 0.0, 0.0, 0.0, 0.0)


@jit_inline
def at_point(at: Density) -> Likelihood:
    """Restate a density, of whose slope each of the two equal bounds takes half."""
    return Likelihood(at.log, at.d_x / 2, at.d_x / 2, at.d_mu, at.d_sigma, at.d_p)


@jit_inline
def finite(derivative: float) -> float:
    """Bound a derivative that overflowed, so that a zero weight on it gives zero and not NaN."""
    return 0.0 if math.isnan(derivative) else min(max(derivative, -_LARGEST), _LARGEST)


@jit_linked
def _interval(law: Law, lower: float, upper: float) -> Likelihood:
    if lower > -math.inf and upper < math.inf:
        if law.p < 1 and lower * upper > 0 and is_laplace(law, min(abs(lower), abs(upper))):
            return _in_laplace_limit(law, lower, upper)
        if change_across(law, lower, upper) < 1:
            return _by_quadrature(law, lower, upper)
    return _by_tails(law, lower, upper)


@jit_inner
def _by_tails(law: Law, lower: float, upper: float) -> Likelihood:
    if lower == -math.inf:
        mass = Tail(0.0, 0.0) if upper == math.inf else tails(law, upper)[0]
    elif upper == math.inf:
        mass = tails(law, lower)[1]
    else:
        mass = _between(law, lower, upper)
        if math.isnan(mass.log):
            return _by_quadrature(law, lower, upper)
    d_lower, lower_mu, lower_sigma = _flux(law, lower, mass.log)
    d_upper, upper_mu, upper_sigma = _flux(law, upper, mass.log)
    d_mu, d_sigma = upper_mu - lower_mu, upper_sigma - lower_sigma
    return Likelihood(mass.log, -d_lower, d_upper, d_mu, d_sigma, mass.d_p)


@jit_inner
def _flux(law: Law, x: float, log_mass: float) -> tuple[float, float, float]:
    """Return the cdf's derivatives in x, mu and sigma, divided by a mass.

    They are f, -f E[N | x] and -sigma df/dmu.
    """
    if abs(x) == math.inf or log_mass == -math.inf:
        return 0.0, 0.0, 0.0
    at = density(law, x)
    ratio = math.exp(at.log - log_mass)
    if ratio == 0:
        return 0.0, 0.0, 0.0
    return ratio, -ratio * at.mean_count, -ratio * law.sigma * at.d_mu


@jit_inner
def _in_laplace_limit(law: Law, lower: float, upper: float) -> Likelihood:
    """Integrate an exponential. Its log's derivatives are linear, so take those at the mean."""
    near, far = (lower, upper) if lower > 0 else (upper, lower)
    decay = law.right_decay if law.sign * near > 0 else law.left_decay
    fall = (upper - lower) * decay
    if not 1e-300 < fall < math.inf:
        return _by_quadrature(law, lower, upper) if fall < 1 else _by_tails(law, lower, upper)
    lost = -math.expm1(-fall)
    share = 1 / fall - (1 - lost) / lost if fall > 1e-2 else 0.5 - fall / 12 + fall**3 / 720
    at, on_near = density(law, near + share * (far - near)), decay / lost
    on_far = on_near * math.exp(-fall)
    ends = (-on_near, on_far) if lower > 0 else (-on_far, on_near)
    return Likelihood(at.log + share * fall - math.log(on_near), *ends, at.d_mu, at.d_sigma, at.d_p)


@jit_inner
def change_across(law: Law, lower: float, upper: float) -> float:
    """Return about how much the log of any term of the density can change across the gap."""
    z = abs(law.sign * lower - law.mu) / law.sigma
    steepest = z if law.p == 1 else min(law.s + law.m, max(z, law.m))
    return (upper - lower) / law.sigma * (steepest + 2)


@jit_inner
def _by_quadrature(law: Law, lower: float, upper: float) -> Likelihood:
    half_width = upper / 2 - lower / 2
    top, total, d_mu, d_sigma, d_p = -_LARGEST, 0.0, 0.0, 0.0, 0.0
    for j in range(len(_GAUSS_NODES)):
        at = density(law, lower + half_width * (1 + _GAUSS_NODES[j]))
        rescale = math.exp(min(top - at.log, 0.0))
        top = max(top, at.log)
        weight = _GAUSS_WEIGHTS[j] * math.exp(at.log - top)
        total = total * rescale + weight
        d_mu = d_mu * rescale + weight * at.d_mu
        d_sigma = d_sigma * rescale + weight * at.d_sigma
        d_p = d_p * rescale + weight * at.d_p
    log = top + math.log(total) + math.log(half_width)
    d_lower, d_upper = -_flux(law, lower, log)[0], _flux(law, upper, log)[0]
    return Likelihood(log, d_lower, d_upper, d_mu / total, d_sigma / total, d_p / total)


@jit_inner
def _between(law: Law, lower: float, upper: float) -> Tail:
    """Return the mass of a bounded interval, or NaN if it is lost to cancellation."""
    (below_lower, above_lower), (below_upper, above_upper) = tails(law, lower), tails(law, upper)
    if below_upper.log < above_lower.log:
        whole, part = below_upper, below_lower
    else:
        whole, part = above_lower, above_upper
    log_share = part.log - whole.log
    if part.log == -math.inf:
        return whole
    is_comb = law.p < 1 and not (law.slow_nodes or is_laplace(law, max(-lower, upper)))
    if is_comb and log_share > -1e-3:
        left = spill_at(law, min(law.sign * lower, law.sign * upper))
        right = spill_at(law, max(law.sign * lower, law.sign * upper))
        if left.passed == right.passed:
            return _between_teeth(left, right)
    if log_share > -1e-8:
        return Tail(math.nan, 0.0)
    d_p = (whole.d_p - math.exp(log_share) * part.d_p) / -math.expm1(log_share)
    return Tail(whole.log + log1mexp(log_share), d_p)


@jit_inner
def _between_teeth(left: Spill, right: Spill) -> Tail:
    """Subtract the spills, which stay exact where the cdf is flat to all its digits."""
    top = max(left.log_scale, right.log_scale)
    if top == -math.inf:
        return Tail(top, 0.0)
    on_left, on_right = math.exp(left.log_scale - top), math.exp(right.log_scale - top)
    mass = on_right * right.value - on_left * left.value
    return Tail(top + math.log(mass), (on_right * right.d_p - on_left * left.d_p) / mass)


linked_interval = Linked(_interval, types.NamedUniTuple(f8, 6, Likelihood)(LAW_TYPE, f8, f8))
"""Load this before any compiled caller of ``likelihood`` runs."""

_call_interval = linked_interval.call
