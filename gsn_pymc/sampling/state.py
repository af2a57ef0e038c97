"""A chain's state, and the Metropolis-Hastings rule that moves it."""

import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.model.log_priors import PLAIN, VALUE, constrain, unconstrain
from gsn_pymc.model.target import Target, log_density, unfolded_at


class State(NamedTuple):
    """A point in unconstrained coordinates and the log posterior there."""

    point: np.ndarray
    log_density: float


class Candidate(NamedTuple):
    """A proposed point, and log q(current | proposed) - log q(proposed | current)."""

    point: np.ndarray
    log_hastings: float


@jit
def accepts(rng: np.random.Generator, log_ratio: float) -> bool:
    """Accept with probability min(1, exp(log_ratio)). NaN is rejected."""
    return log_ratio > -rng.standard_exponential()


@jit
def decide(
    rng: np.random.Generator, target: Target, state: State, candidate: Candidate
) -> tuple[State, bool]:
    """Move to the candidate or stay, and say which."""
    if candidate.log_hastings > -math.inf:
        height = log_density(target, candidate.point)
        if accepts(rng, height - state.log_density + candidate.log_hastings):
            return State(candidate.point, height), True
    return state, False


@jit
def theta_at(target: Target, point: np.ndarray) -> tuple[float, float, float]:
    """Return (mu, sigma, p) of a single component."""
    work = unfolded_at(target, point)
    return work[VALUE, 0], work[VALUE, 1], work[VALUE, 2]


@jit_inner
def stretched(target: Target, entry: int, plain: float) -> float:
    """Return the coordinate of a plain one, in a chart that at most stretches it."""
    unit = target.space.units[entry]
    return math.asinh(plain / unit) if unit else plain


@jit
def from_theta(
    target: Target, point: np.ndarray, theta: tuple[float, float, float], log_hastings: float
) -> Candidate:
    """Restate a proposal that was made in (mu, sigma, p), for a model without a location."""
    proposed, before = point.copy(), unfolded_at(target, point)[PLAIN]
    for j, entry in enumerate(target.space.free[:3]):
        if entry < 3:
            prior, unit = target.space.priors[entry], target.space.units[entry]
            plain = unconstrain(prior, theta[entry])
            if not abs(plain) < math.inf:
                return Candidate(point, -math.inf)
            proposed[j] = stretched(target, entry, plain)
            log_hastings += constrain(prior, before[entry])[1] - constrain(prior, plain)[1]
            if unit:
                log_hastings += math.log(math.hypot(before[entry], unit) / math.hypot(plain, unit))
    return Candidate(proposed, log_hastings)
