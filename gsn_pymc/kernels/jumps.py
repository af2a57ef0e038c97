"""Independence Metropolis-Hastings from the fitted mixture, with local and ridge moves.

Draws from the mixture cross between modes in one step. The other two moves keep the chain going
wherever the mixture is too thin.
"""

import math

import numpy as np

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.kernels.state import Candidate, State, decide, from_theta
from gsn_pymc.posterior.mixture import Mixture, draw_point, log_proposal, pick_part, scatter
from gsn_pymc.posterior.search import ALIASES, RIDGE_POWERS
from gsn_pymc.posterior.stretch import slope, stretch
from gsn_pymc.posterior.target import Target, theta_at

_LOCAL_SHARE = 0.05


@jit
def propose_from_mixture(
    rng: np.random.Generator, mixture: Mixture, point: np.ndarray
) -> Candidate:
    """Propose a draw that does not depend on the current point."""
    proposed = draw_point(rng, mixture)
    return Candidate(proposed, log_proposal(mixture, point) - log_proposal(mixture, proposed))


@jit
def propose_nearby(rng: np.random.Generator, mixture: Mixture, point: np.ndarray) -> Candidate:
    """Propose a random-walk step, shaped like a random part of the mixture."""
    centre, unit = point.copy(), mixture.unit
    centre[0] = stretch(point[0], unit)
    spread = math.exp(0.7 * rng.standard_normal())
    proposed = scatter(rng, mixture, pick_part(rng, mixture), centre, spread)
    return Candidate(proposed, math.log(slope(proposed[0], unit) / slope(point[0], unit)))


@jit_inner
def draw_ridge_factor(rng: np.random.Generator) -> float:
    """Draw a factor that is as likely as its reciprocal: an alias, or a smooth stretch."""
    if rng.random() < 0.5:
        return ALIASES[int(rng.random() * len(ALIASES))]
    return math.exp(rng.standard_normal() * math.exp(rng.standard_normal() - 1))


@jit
def propose_along_ridge(rng: np.random.Generator, target: Target, point: np.ndarray) -> Candidate:
    """Propose (r mu, sqrt(r) sigma, r p), which has the same mean."""
    factor = draw_ridge_factor(rng)
    mu, sigma, p = theta_at(target, point)
    power = 0.0
    for which in target.free:
        power += RIDGE_POWERS[which]
    theta = factor * mu, math.sqrt(factor) * sigma, factor * p
    return from_theta(target, point, theta, power * math.log(factor))


@jit
def propose_jump(
    rng: np.random.Generator, target: Target, mixture: Mixture, point: np.ndarray, local: float
) -> Candidate:
    """Propose one of the three moves; each local one has the probability ``local``."""
    choice = rng.random()
    if choice < local:
        return propose_nearby(rng, mixture, point)
    if choice < 2 * local:
        return propose_along_ridge(rng, target, point)
    return propose_from_mixture(rng, mixture, point)


@jit
def jump(
    rng: np.random.Generator, target: Target, mixture: Mixture, state: State, moves: int
) -> tuple[State, float]:
    """Make several moves, and return the new state and the share that was accepted."""
    accepted = 0
    for _ in range(moves):
        candidate = propose_jump(rng, target, mixture, state.point, local_share(moves))
        state, moved = decide(rng, target, state, candidate)
        accepted += moved
    return state, accepted / moves


@jit
def local_share(moves: int) -> float:
    """Return how often to make each local move: more often where the mixture fits worse."""
    return min(_LOCAL_SHARE * (moves - 0.7), 0.2)
