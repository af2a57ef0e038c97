"""Moves that can cross between modes.

Draws from the fitted proposal cross in one step, and local and ridge moves keep the chain going
wherever it is too thin. A model that is too large for a proposal maps one mode onto another.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.codegen import borrowed
from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.model.target import Target, log_density
from gsn_pymc.sampling.proposal import Proposal, draw_point, log_proposal, pick_part, scatter
from gsn_pymc.sampling.state import Candidate, State, accepts, decide, from_theta, theta_at
from gsn_pymc.search.terms import ALIASES, RIDGE_POWERS

_LOCAL_SHARE = 0.05
"""Of all moves, for each that a draw needs: those are more where the proposal fits worse."""

_LEAST_CEILING, _CEILING_PER_MOVE = 1.2, 0.8
"""Of the posterior over the proposal. A draw takes about as many tries as the ceiling."""

_MOST_TRIES_PER_MOVE = 20


type ModeSet = tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]
"""Some coordinates, and the centres and covariances of the modes that differ in them."""


@borrowed
class Maps(NamedTuple):
    """Affine maps between modes, each with its inverse among them, laid end to end."""

    # Where each map starts in the next two arrays.
    starts: np.ndarray
    coordinates: np.ndarray
    # The log Jacobian, the source's centre, and for each coordinate the goal's and a matrix row.
    numbers: np.ndarray


@borrowed
class Jumps(NamedTuple):
    """The moves for one draw. If the proposal has no parts, they use the maps."""

    proposal: Proposal
    # An estimate of the target's integral, which bears only on speed.
    log_evidence: float
    maps: Maps
    moves: int
    # Whether scaling mu, sigma and p together keeps the mean.
    has_ridge: bool


def make_maps(sets: list[ModeSet]) -> Maps:
    """Return the maps between all pairs of modes within each set."""
    coordinates, numbers = [np.empty(0, np.int64)], [np.empty(0)]
    for own, centres, covariances in sets:
        roots = np.linalg.cholesky(covariances)
        for source, goal in itertools.permutations(range(len(roots)), 2):
            matrix = roots[goal] @ np.linalg.inv(roots[source])
            log_jacobian = np.log(np.diag(roots[goal]) / np.diag(roots[source])).sum()
            rows = np.column_stack([centres[goal], matrix])
            coordinates.append(own)
            numbers.append(np.r_[log_jacobian, centres[source], rows.ravel()])
    starts = np.cumsum(
        [(len(a), len(b)) for a, b in zip(coordinates, numbers, strict=True)], axis=0
    )
    return Maps(starts, np.concatenate(coordinates), np.concatenate(numbers))


@jit
def propose_by_map(rng: np.random.Generator, maps: Maps, point: np.ndarray) -> Candidate:
    """Map a random mode onto another. The reverse is as likely, which leaves the Jacobian."""
    chosen = int(rng.random() * (len(maps.starts) - 1))
    own = maps.coordinates[maps.starts[chosen, 0] : maps.starts[chosen + 1, 0]]
    numbers, proposed = maps.numbers[maps.starts[chosen, 1] :], point.copy()
    for i in range(len(own)):
        row = numbers[(i + 1) * (len(own) + 1) :]
        proposed[own[i]] = row[0]
        for j in range(i + 1):
            proposed[own[i]] += row[1 + j] * (point[own[j]] - numbers[1 + j])
    return Candidate(proposed, numbers[0])


@jit
def propose_independently(
    rng: np.random.Generator, proposal: Proposal, point: np.ndarray
) -> Candidate:
    """Propose a draw that does not depend on the current point."""
    proposed = draw_point(rng, proposal)
    return Candidate(proposed, log_proposal(proposal, point) - log_proposal(proposal, proposed))


@jit
def propose_nearby(rng: np.random.Generator, proposal: Proposal, point: np.ndarray) -> Candidate:
    """Propose a random-walk step, shaped like a random part of the proposal."""
    spread = math.exp(0.7 * rng.standard_normal()) * min(1.0, math.sqrt(3 / len(point)))
    return Candidate(scatter(rng, proposal, pick_part(rng, proposal), point, spread), 0.0)


@jit_inner
def draw_ridge_factor(rng: np.random.Generator) -> float:
    """Draw a factor that is as likely as its reciprocal: an alias, or a smooth change."""
    if rng.random() < 0.5:
        return ALIASES[int(rng.random() * len(ALIASES))]
    return math.exp(rng.standard_normal() * math.exp(rng.standard_normal() - 1))


@jit
def propose_along_ridge(rng: np.random.Generator, target: Target, point: np.ndarray) -> Candidate:
    """Propose (r mu, sqrt(r) sigma, r p), which has the same mean."""
    factor = draw_ridge_factor(rng)
    mu, sigma, p = theta_at(target, point)
    power = 0.0
    for entry in target.space.free[:3]:
        power += RIDGE_POWERS[entry] if entry < 3 else 0.0
    theta = factor * mu, math.sqrt(factor) * sigma, factor * p
    return from_theta(target, point, theta, power * math.log(factor))


@jit
def local_share(jumps: Jumps) -> float:
    """Return the share of the moves that start from the current point."""
    if len(jumps.proposal.weights) == 0:
        return 1.0
    return min(_LOCAL_SHARE * (jumps.moves - 0.7), 0.2) * (1 + jumps.has_ridge)


@jit
def propose_locally(
    rng: np.random.Generator, target: Target, jumps: Jumps, point: np.ndarray
) -> Candidate:
    """Propose one of the moves that start from the current point."""
    if len(jumps.proposal.weights) == 0:
        return propose_by_map(rng, jumps.maps, point)
    if jumps.has_ridge and rng.random() < 0.5:
        return propose_along_ridge(rng, target, point)
    return propose_nearby(rng, jumps.proposal, point)


@jit
def redraw(
    rng: np.random.Generator, target: Target, jumps: Jumps, state: State
) -> tuple[State, bool]:
    """Draw from the proposal by rejection, and correct for where it fails to dominate the target.

    This is Tierney's (1994) rejection chain. Under the ceiling its draws are independent, whereas
    Metropolis-Hastings would repeat some of them for the same work.
    """
    ceiling = jumps.log_evidence + math.log(max(_CEILING_PER_MOVE * jumps.moves, _LEAST_CEILING))
    for _ in range(_MOST_TRIES_PER_MOVE * jumps.moves):
        point = draw_point(rng, jumps.proposal)
        height = log_density(target, point)
        excess = height - log_proposal(jumps.proposal, point) - ceiling
        if accepts(rng, excess):
            own = state.log_density - log_proposal(jumps.proposal, state.point) - ceiling
            if accepts(rng, max(excess, 0.0) - max(own, 0.0)):
                return State(point, height), True
            break
    return state, False


@jit
def jump(
    rng: np.random.Generator, target: Target, jumps: Jumps, state: State
) -> tuple[State, float]:
    """Make one draw's moves, and return the new state and the share that was accepted."""
    made = accepted = 0
    if len(jumps.proposal.weights):
        state, moved = redraw(rng, target, jumps, state)
        made, accepted = 1, int(moved)
    for _ in range(jumps.moves):
        if rng.random() < local_share(jumps):
            candidate = propose_locally(rng, target, jumps, state.point)
            state, moved = decide(rng, target, state, candidate)
            made, accepted = made + 1, accepted + moved
    return state, accepted / max(made, 1)
