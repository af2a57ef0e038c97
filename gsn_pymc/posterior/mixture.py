"""A mixture of multivariate Student-t densities, used as a proposal."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.posterior.stretch import slope, stretch, unstretch

POWER = 12
"""Each part falls as (1 + distance^2 / dof)^-POWER: a whole power needs no logarithm."""


class Mixture(NamedTuple):
    """The parts of a mixture. Build one with ``make_mixture``.

    The parts live where the first coordinate is stretched by ``unit``; its draws do not.
    """

    weights: np.ndarray
    means: np.ndarray
    roots: np.ndarray
    inverse_roots: np.ndarray
    heights: np.ndarray
    dof: float
    unit: float = 0.0


def make_mixture(weights: np.ndarray, means: np.ndarray, scatters: np.ndarray) -> Mixture:
    """Build a mixture from its parts' weights, centres and scale matrices."""
    size = means.shape[1]
    dof = 2.0 * POWER - size
    units = np.sqrt(np.einsum("kii->ki", scatters))[:, :, None]
    roots = np.linalg.cholesky(scatters / units / units.mT + 1e-10 * np.eye(size))
    inverse_roots, roots = np.linalg.inv(roots) / units.mT, units * roots
    constant = math.gamma(POWER) / math.gamma(dof / 2) / (dof * math.pi) ** (size / 2)
    weights = weights / weights.sum()
    heights = constant * weights / np.einsum("kii->ki", roots).prod(axis=1)
    arrays = map(np.ascontiguousarray, (weights, means, roots, inverse_roots, heights))
    return Mixture(*arrays, dof)  # type: ignore[call-arg, arg-type]


def blend(mixtures: list[Mixture], shares: Sequence[float]) -> Mixture:
    """Join mixtures in the given proportions."""
    weights, means, roots, inverses, heights = (
        np.concatenate([mixture[field] for mixture in mixtures]) for field in range(5)
    )
    factors = np.repeat(shares, [len(mixture.weights) for mixture in mixtures]) / sum(shares)
    return Mixture(weights * factors, means, roots, inverses, heights * factors, mixtures[0].dof)


@jit
def closeness(mixture: Mixture, part: int, point: np.ndarray) -> float:
    """Return 1 / (1 + distance^2 / dof) for one part."""
    square = 0.0
    for i in range(len(point)):
        whitened = 0.0
        for j in range(i + 1):
            whitened += mixture.inverse_roots[part, i, j] * (point[j] - mixture.means[part, j])
        square += whitened * whitened
    return mixture.dof / (mixture.dof + square)


@jit_inner
def log_proposal(mixture: Mixture, point: np.ndarray) -> float:
    """Return the mixture's log density."""
    total, straight = 0.0, point.copy()
    straight[0] = stretch(point[0], mixture.unit)
    for part in range(len(mixture.weights)):
        total += mixture.heights[part] * closeness(mixture, part, straight) ** POWER
    return math.log(total / slope(point[0], mixture.unit))


@jit
def log_proposals(mixture: Mixture, points: np.ndarray) -> np.ndarray:
    """Return the mixture's log density at each row."""
    result = np.empty(len(points))
    for i in range(len(points)):
        result[i] = log_proposal(mixture, points[i])
    return result


@jit_inner
def pick_part(rng: np.random.Generator, mixture: Mixture) -> int:
    """Draw a part by its weight."""
    remaining = rng.random()
    for part in range(len(mixture.weights) - 1):
        remaining -= mixture.weights[part]
        if remaining < 0:
            return part
    return len(mixture.weights) - 1


@jit_inner
def scatter(
    rng: np.random.Generator, mixture: Mixture, part: int, centre: np.ndarray, spread: float
) -> np.ndarray:
    """Draw about a stretched ``centre``, from a Normal that is ``spread`` times a part's size."""
    point = centre.copy()
    for j in range(len(point)):
        normal = spread * rng.standard_normal()
        for i in range(j, len(point)):
            point[i] += mixture.roots[part, i, j] * normal
    point[0] = unstretch(point[0], mixture.unit)
    return point


@jit_inner
def draw_point(rng: np.random.Generator, mixture: Mixture) -> np.ndarray:
    """Draw from the mixture."""
    part = pick_part(rng, mixture)
    spread = math.sqrt(mixture.dof / 2 / rng.standard_gamma(mixture.dof / 2))
    return scatter(rng, mixture, part, mixture.means[part], spread)


@jit
def draw_points(rng: np.random.Generator, mixture: Mixture, count: int) -> np.ndarray:
    """Draw ``count`` rows from the mixture."""
    points = np.empty((count, mixture.means.shape[1]))
    for i in range(count):
        point = draw_point(rng, mixture)
        for j in range(len(point)):
            points[i, j] = point[j]
    return points
