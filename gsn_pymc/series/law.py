"""One set of parameters, with everything that its observations share.

The series is written for mu >= 0, and mu < 0 follows by reflection. With

    u = x / sigma,   m = |mu| / sigma,   rate = -log(1 - p),   s^2 = m^2 + 2 rate,

its k-th term is proportional to k^(-1/2) exp(-s^2 (k - reach)^2 / (2 k)), where reach = |u| / s.
"""

import math
from typing import NamedTuple

from numba import types

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.series.nodes import nodes_to_reach
from gsn_pymc.series.special import LOG_SQRT_2PI

DEPTH = 32.0
"""Terms and errors below e^-DEPTH of the largest term are left out."""

MAX_EXACT_COUNT = 2.0**50
"""Beyond this count, neighbouring doubles are about a whole term of the sum apart."""


class Law(NamedTuple):
    """A GSN distribution, reflected so that ``mu >= 0``."""

    sign: float
    mu: float
    sigma: float
    p: float
    rate: float
    m: float
    s: float
    m_over_s: float
    # Terms are multiplied by min(s, 1), so that their moments cannot overflow however small p
    # is. This is the log of the constant that remains.
    log_scale: float
    reach_per_x: float
    # From this reach on the sum equals its integral, which is an asymmetric Laplace density.
    laplace_reach: float
    laplace_log_height: float
    right_decay: float
    left_decay: float
    # How many weighted nodes a slowly decaying series needs; zero for a quick one.
    slow_nodes: int


LAW_TYPE = types.NamedTuple([types.f8] * (len(Law._fields) - 1) + [types.i8], Law)


@jit_inner
def is_valid(mu: float, sigma: float, p: float) -> bool:
    """Say whether the parameters define a distribution."""
    return abs(mu) < math.inf and 0 < sigma < math.inf and 0 < p <= 1


@jit
def make_law(mu: float, sigma: float, p: float) -> Law:
    """Prepare valid parameters for the series."""
    sign, mu = (-1.0 if mu < 0 else 1.0), abs(mu)
    rate = -math.log1p(-p)
    m = mu / sigma
    s = math.hypot(m, math.sqrt(2 * rate))
    log_p = math.log(p)
    # m may overflow and sigma * s underflow, so divide by the larger of mu and sigma.
    if m > 1:
        unit, s_in_units = mu, math.sqrt(1 + 2 * rate / m / m)
        m_over_s = 1 / s_in_units
    else:
        unit, s_in_units = sigma, s
        m_over_s = m / s
    s_plus_m = s_in_units * (1 + m_over_s)
    # By Poisson summation, sum and integral differ by exp(-|u| (Re sqrt(s^2 + 4 pi i) - s)).
    modulus = math.hypot(s * s, 4 * math.pi) + s * s
    gap = 8 * math.pi**2 / modulus / (math.sqrt(modulus / 2) + s)
    return Law(
        sign,
        mu,
        sigma,
        p,
        rate,
        m,
        s,
        m_over_s,
        log_p - math.log(sigma) - LOG_SQRT_2PI - (math.log(s) if s < 1 else 0.0),
        1 / s_in_units / unit,
        (DEPTH + 4) / (gap * s) if s * s < MAX_EXACT_COUNT / 2.1 else MAX_EXACT_COUNT,
        log_p + rate - math.log(unit) - math.log(s_in_units),
        2 * rate / s_plus_m / unit,
        (s + m) / sigma,
        nodes_to_reach(60 / s + 2 * (DEPTH + 4) / s / s) if s < 1 else 0,
    )


@jit_inner
def reach_of(law: Law, x: float) -> float:
    """Return |u| / s, the count near which the terms peak."""
    return abs(x) * law.reach_per_x if x != 0 else 0.0


@jit_inner
def is_laplace(law: Law, x: float) -> bool:
    """Say whether so many terms matter at ``x`` that their sum equals their integral."""
    return reach_of(law, x) >= law.laplace_reach


@jit_inner
def laplace_fall(law: Law, x: float) -> float:
    """Return how far the Laplace limit's log density at a reflected ``x`` is below its peak."""
    if x > 0 and law.right_decay < 1e-300:  # it has underflowed
        return reach_of(law, x) * 2 * law.rate / (1 + law.m_over_s)
    return law.right_decay * x if x > 0 else -law.left_decay * x
