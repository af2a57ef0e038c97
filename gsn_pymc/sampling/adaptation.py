"""Fitting the proposal to the posterior by adaptive importance sampling."""

import math

import numpy as np
from scipy.special import softmax

from gsn_pymc.jit import jit
from gsn_pymc.model.target import Target, log_densities
from gsn_pymc.sampling.proposal import (
    Proposal,
    blend,
    closeness,
    draw_points,
    log_proposals,
    make_proposal,
)
from gsn_pymc.search.newton import Mode, mode_shares

_ROUND_SIZES = (600, 600, 1000, 1000, 1500, 1500, 2000, 2000, 3000, 3000)
# The shares of the fitted parts, their widened copies and the guard.
_SHARES, _SHARES_WHILE_FITTING = (0.9, 0.07, 0.03), (0.5, 0.3, 0.2)
_MOST_PARTS = 24

_FEW_DIMENSIONS, _POOR = 4, 0.5
"""In more dimensions, a refit to few points only adds noise, unless the efficiency is this poor."""

_EVEN_RATIO = 3
"""A larger weight hints at more such beyond the points so far."""

MOST_MOVES = 30
"""For one draw. NUTS takes about as many gradients on such a posterior."""


def importance_sample(
    rng: np.random.Generator, target: Target, proposal: Proposal, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw points from the proposal, and return them with their log importance weights."""
    points = draw_points(rng, proposal, count)
    return points, log_densities(target, points) - log_proposals(proposal, points)


def fit_proposal(target: Target, modes: list[Mode], guard: Proposal) -> tuple[Proposal, float, int]:
    """Start with a part at each mode, then refit and add parts where the weights are large.

    ``guard`` holds wide parts, which stay in the proposal for its tails. Also returns the log
    evidence, and how many moves leave consecutive draws nearly independent. The fixed seed makes
    all three a function of the posterior alone. They bear on speed, never on the law of the draws.
    """
    rng, size = np.random.default_rng(0), len(target.space.free)
    fitted = make_proposal(
        mode_shares(modes) + 0.01, *(np.array([m[i] for m in modes]) for i in (0, 2))
    )
    # The best that parts with heavy tails can do falls with the dimension.
    good, largest_ratio = 0.8 - 0.015 * max(size - 3, 0), max(4, size)
    is_worth_refitting = size <= _FEW_DIMENSIONS
    used: list[Proposal] = []
    points, heights = np.empty((0, size)), np.empty(0)
    for number, count in enumerate(_ROUND_SIZES):
        parts = [fitted, _widened(fitted), guard]
        used.append(blend(parts, _SHARES_WHILE_FITTING))
        fresh = draw_points(rng, used[-1], count)
        points, heights = np.vstack([points, fresh]), np.r_[heights, log_densities(target, fresh)]
        # All draws so far count as one sample from the blend of all proposals.
        log_weights = heights - log_proposals(blend(used, _ROUND_SIZES[: number + 1]), points)
        weights = softmax(log_weights)
        log_evidence = np.logaddexp.reduce(log_weights) - np.log(len(points))
        proposal = blend(parts, _SHARES)
        ratios = np.exp(np.minimum(heights - log_evidence - log_proposals(proposal, points), 50))
        efficiency = min(1.0, 1 / (weights @ ratios))
        is_worth_refitting |= efficiency < _POOR
        # Nearly Normal posteriors leave at once; the others must first be explored.
        if number and efficiency > good and ratios.max() < largest_ratio:
            if is_worth_refitting:
                proposal = blend([_refit(fitted, points, weights), *parts[1:]], _SHARES)
            return proposal, log_evidence, 1 if number < 3 and ratios.max() < _EVEN_RATIO else 2
        if (
            number >= 3
            and efficiency > good - 0.03 * number
            and ratios.max() < largest_ratio * number
        ):
            break
        if number or is_worth_refitting:
            fitted = _refit(_with_parts(fitted, points, weights, ratios), points, weights)
    is_cheap = size <= 3 and target.tally.rounded_below < math.inf
    # With more parameters or rounding cells a move is dear, and autocorrelation costs less.
    moves = math.ceil((2.5 if is_cheap else 1.3) / efficiency**2)
    return proposal, log_evidence, min(moves, MOST_MOVES)


def _widened(proposal: Proposal) -> Proposal:
    """Widen the parts, so that the proposal's tails follow the posterior's shape."""
    factor = 5 ** min(1, (3 / proposal.means.shape[1]) ** 0.5)
    return make_proposal(
        np.sqrt(proposal.weights), proposal.means, factor * proposal.roots @ proposal.roots.mT
    )


def _with_parts(
    proposal: Proposal, points: np.ndarray, weights: np.ndarray, ratios: np.ndarray
) -> Proposal:
    """Add two parts where the proposal falls furthest short, shaped like the nearest part."""
    if len(proposal.weights) + 2 > _MOST_PARTS:
        return proposal
    scatters = proposal.roots @ proposal.roots.mT
    shortfall = weights * ratios
    centres, shapes = [], []
    for _ in range(2):
        centre = points[np.argmax(shortfall)]
        parts = range(len(scatters))
        part = max(
            parts,
            key=lambda k: proposal.heights[k] * closeness(proposal, k, centre) ** proposal.power,
        )
        distances = np.linalg.norm((points - centre) @ proposal.inverse_roots[part].T, axis=1)
        shortfall = np.where(distances < 2, 0.0, shortfall)
        centres.append(centre)
        shapes.append(scatters[part])
    return make_proposal(
        np.r_[proposal.weights, 0.1, 0.1],
        np.vstack([proposal.means, centres]),
        np.concatenate([scatters, shapes]),
    )


def _refit(proposal: Proposal, points: np.ndarray, weights: np.ndarray) -> Proposal:
    """Run weighted EM. A part with few effective points keeps most of its old shape."""
    weights = np.minimum(weights, 1 / np.sqrt(len(weights)))
    points, weights = points[weights > 1e-7], weights[weights > 1e-7]
    for _ in range(4):
        mass, effective, shifts, scatters = _weighted_moments(proposal, points, weights)
        trust = (effective / (effective + 4 * max(1, points.shape[1] / 3) ** 3))[:, None]
        old = proposal.roots @ proposal.roots.mT
        scatters = trust[..., None] * scatters + (1 - trust[..., None]) * old
        kept = mass > 1e-4 * mass.sum()
        means = proposal.means + shifts
        proposal = make_proposal(mass[kept] + 0.002 * mass.sum(), means[kept], scatters[kept])
    return proposal


@jit
def _weighted_moments(
    proposal: Proposal, points: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each part's mass, effective number of points, shift of centre and scale matrix."""
    parts, size = proposal.means.shape
    mass, squares, pull = np.zeros(parts), np.zeros(parts), np.zeros(parts)
    shifts, scatters = np.zeros((parts, size)), np.zeros((parts, size, size))
    near = np.empty(parts)
    for row in range(len(points)):
        total = 0.0
        for k in range(parts):
            near[k] = closeness(proposal, k, points[row])
            total += proposal.heights[k] * near[k] ** proposal.power
        for k in range(parts):
            share = weights[row] * proposal.heights[k] * near[k] ** proposal.power / total
            # A t density is a scale mixture of Normals; this is the expected precision.
            strength = share * near[k] * 2 * proposal.power / proposal.dof
            mass[k] += share
            squares[k] += share * share
            pull[k] += strength
            for i in range(size):
                offset = points[row, i] - proposal.means[k, i]
                shifts[k, i] += strength * offset
                for j in range(size):
                    scatters[k, i, j] += strength * offset * (points[row, j] - proposal.means[k, j])
    for k in range(parts):
        squares[k] = mass[k] ** 2 / (squares[k] + 1e-300)
        for i in range(size):
            shifts[k, i] /= pull[k]
        for i in range(size):
            for j in range(size):
                scatters[k, i, j] = scatters[k, i, j] / pull[k] - shifts[k, i] * shifts[k, j]
    return mass, squares, shifts, scatters
