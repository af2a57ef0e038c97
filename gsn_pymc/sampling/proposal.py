"""The fitted proposal: a weighted sum of multivariate Student-t densities, its *parts*."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gsn_pymc.codegen import borrowed
from gsn_pymc.jit import jit, jit_inner


@borrowed
class Proposal(NamedTuple):
    """Build one with ``make_proposal``."""

    weights: np.ndarray
    means: np.ndarray
    roots: np.ndarray
    inverse_roots: np.ndarray
    # Each part's weighted density at its centre, over exp(log_height).
    heights: np.ndarray
    log_height: float
    # Each part falls as (1 + distance^2 / dof)^-power: a whole power needs no logarithm.
    power: int
    dof: float


def make_proposal(weights: np.ndarray, means: np.ndarray, scatters: np.ndarray) -> Proposal:
    """Build a proposal from its parts' weights, centres and scale matrices."""
    size = means.shape[1]
    # In many dimensions a heavy tail would put most draws at the wrong radius.
    power = 12 + 4 * max(size - 3, 0)
    dof = 2.0 * power - size
    units = np.sqrt(np.einsum("kii->ki", scatters))[:, :, None]
    roots = np.linalg.cholesky(scatters / units / units.mT + 1e-10 * np.eye(size))
    inverse_roots, roots = np.linalg.inv(roots) / units.mT, units * roots
    weights = weights / weights.sum()
    logs = np.log(weights) - np.log(np.einsum("kii->ki", roots)).sum(axis=1)
    top = logs.max(initial=-1e300)
    constant = math.lgamma(power) - math.lgamma(dof / 2) - size / 2 * math.log(dof * math.pi)
    arrays = map(np.ascontiguousarray, (weights, means, roots, inverse_roots, np.exp(logs - top)))
    return Proposal(*arrays, top + constant, power, dof)  # type: ignore[call-arg, arg-type]


def blend(proposals: list[Proposal], shares: Sequence[float]) -> Proposal:
    """Join proposals in the given proportions."""
    weights, means, roots, inverses, heights = (
        np.concatenate([proposal[field] for proposal in proposals]) for field in range(5)
    )
    sizes, logs = zip(*((len(own.weights), own.log_height) for own in proposals), strict=True)
    factors = np.repeat(shares, sizes) / sum(shares)
    heights *= factors * np.exp(np.repeat(logs, sizes) - max(logs))
    return Proposal(
        weights * factors, means, roots, inverses, heights, max(logs), *proposals[0][6:]
    )


@jit
def closeness(proposal: Proposal, part: int, point: np.ndarray) -> float:
    """Return 1 / (1 + distance^2 / dof) for one part."""
    square = 0.0
    for i in range(len(point)):
        whitened = 0.0
        for j in range(i + 1):
            whitened += proposal.inverse_roots[part, i, j] * (point[j] - proposal.means[part, j])
        square += whitened * whitened
    return proposal.dof / (proposal.dof + square)


@jit_inner
def log_proposal(proposal: Proposal, point: np.ndarray) -> float:
    """Return the proposal's log density."""
    total = 0.0
    for part in range(len(proposal.weights)):
        total += proposal.heights[part] * closeness(proposal, part, point) ** proposal.power
    return proposal.log_height + math.log(total)


@jit
def log_proposals(proposal: Proposal, points: np.ndarray) -> np.ndarray:
    """Return the proposal's log density at each row."""
    result = np.empty(len(points))
    for i in range(len(points)):
        result[i] = log_proposal(proposal, points[i])
    return result


@jit_inner
def pick_part(rng: np.random.Generator, proposal: Proposal) -> int:
    """Draw a part by its weight."""
    remaining = rng.random()
    for part in range(len(proposal.weights) - 1):
        remaining -= proposal.weights[part]
        if remaining < 0:
            return part
    return len(proposal.weights) - 1


@jit
def scatter(
    rng: np.random.Generator, proposal: Proposal, part: int, centre: np.ndarray, spread: float
) -> np.ndarray:
    """Draw about ``centre``, from a Normal that is ``spread`` times a part's size."""
    point = centre.copy()
    for j in range(len(point)):
        normal = spread * rng.standard_normal()
        for i in range(j, len(point)):
            point[i] += proposal.roots[part, i, j] * normal
    return point


@jit
def draw_point(rng: np.random.Generator, proposal: Proposal) -> np.ndarray:
    """Draw from the proposal."""
    part = pick_part(rng, proposal)
    spread = math.sqrt(proposal.dof / 2 / rng.standard_gamma(proposal.dof / 2))
    return scatter(rng, proposal, part, proposal.means[part], spread)


@jit
def draw_points(rng: np.random.Generator, proposal: Proposal, count: int) -> np.ndarray:
    """Draw ``count`` rows from the proposal."""
    points = np.empty((count, proposal.means.shape[1]))
    for i in range(count):
        point = draw_point(rng, proposal)
        for j in range(len(point)):
            points[i, j] = point[j]
    return points
