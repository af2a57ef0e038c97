"""The exact Gibbs sampler for the model with one count N per observation."""

import math
from typing import Any

import numpy as np

from gsn_pymc.jit import jit
from gsn_pymc.model.log_priors import log_upper_end
from gsn_pymc.model.priors import Family
from gsn_pymc.model.target import Target, log_density
from gsn_pymc.sampling.jumps import Jumps, jump
from gsn_pymc.sampling.state import State, accepts, stretched, theta_at
from gsn_pymc.series.counts import linked_complete

_call_complete = linked_complete.call


@jit
def complete_data(
    rng: np.random.Generator, target: Target, cells: np.ndarray, point: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each observation's count, and its value before rounding.

    ``cells`` holds the observations' bounds, first as points and then as rounding cells.
    """
    theta = theta_at(target, point)
    completed = _call_complete((rng, cells[int(theta[1] < target.tally.rounded_below)], theta))
    return completed[0], completed[1]


@jit
def log_sigma_correction(prior: Any, sigma: float) -> float:
    """Return the factor of the prior on sigma that is not conjugate."""
    if prior.family == Family.LOG_UNIFORM:
        return log_upper_end(prior, sigma)
    return -prior.b / sigma if prior.family == Family.INVERSE_GAMMA else 0.0


@jit
def update_given_counts(
    rng: np.random.Generator,
    target: Target,
    counts: np.ndarray,
    exact: np.ndarray,
    point: np.ndarray,
) -> np.ndarray:
    """Draw mu, sigma and p in turn from their conditionals. Custom priors are passed over."""
    mu, sigma, _ = theta_at(target, point)
    size, total = len(counts), counts.sum()
    point = point.copy()
    for j in range(len(point)):
        prior = target.space.priors[target.space.free[j]]
        if prior.family == Family.NORMAL:
            precision = total + (sigma / prior.b) ** 2
            mean = (exact.sum() + prior.a * (sigma / prior.b) ** 2) / precision
            mu = mean + sigma * rng.standard_normal() / math.sqrt(precision)
            point[j] = stretched(target, 0, mu)
        elif prior.family == Family.BETA:
            stops = rng.standard_gamma(prior.a + size)
            log_odds = math.log(stops / rng.standard_gamma(prior.b + total - size))
            point[j] = log_odds if abs(log_odds) < math.inf else point[j]
        elif prior.family != Family.CUSTOM:
            scale = 0.0
            for i in range(size):
                scale += (exact[i] - counts[i] * mu) ** 2 / (2 * counts[i])
            if prior.family == Family.INVERSE_GAMMA:
                proposed = math.sqrt(scale / rng.standard_gamma((prior.a + size) / 2))
            elif prior.family == Family.LOG_UNIFORM:
                proposed = math.sqrt((scale + prior.a**2) / rng.standard_gamma(size / 2))
            else:
                proposed = math.sqrt((scale + prior.b) / rng.standard_gamma(prior.a + size / 2))
            log_ratio = log_sigma_correction(prior, proposed) - log_sigma_correction(prior, sigma)
            # The completed data belong to one side of the switch to the interval likelihood.
            limit = target.tally.rounded_below
            if accepts(rng, log_ratio) and (proposed < limit) == (sigma < limit):
                point[j] = math.log(proposed)
    return point


@jit
def gibbs(
    rng: np.random.Generator,
    target: Target,
    jumps: Jumps,
    cells: np.ndarray,
    state: State,
) -> tuple[State, float, np.ndarray]:
    """Move with the counts summed out, then draw the counts, then the parameters given them.

    Plain Gibbs creeps along the mu / p ridge and cannot change mode; the marginal moves do both.
    Returns the new state, the share of marginal moves that was accepted, and the counts.
    """
    state, acceptance = jump(rng, target, jumps, state)
    counts, exact = complete_data(rng, target, cells, state.point)
    point = update_given_counts(rng, target, counts, exact, state.point)
    return State(point, log_density(target, point)), acceptance, counts
