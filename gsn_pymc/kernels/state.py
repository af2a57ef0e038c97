"""A chain's state, and the Metropolis-Hastings rule that moves it."""

import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.posterior.target import Target, constrain, log_density, unconstrain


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


@jit_inner
def from_theta(
    target: Target, point: np.ndarray, theta: tuple[float, float, float], log_hastings: float
) -> Candidate:
    """Restate a proposal that was made in (mu, sigma, p) in unconstrained coordinates."""
    proposed = np.empty(len(point))
    for j in range(len(point)):
        prior = target.priors[target.free[j]]
        proposed[j] = unconstrain(prior, theta[target.free[j]])
        if not abs(proposed[j]) < math.inf:
            return Candidate(point, -math.inf)
        log_hastings += constrain(prior, point[j])[1] - constrain(prior, proposed[j])[1]
    return Candidate(proposed, log_hastings)
