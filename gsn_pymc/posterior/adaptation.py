"""Fitting a mixture to the posterior by adaptive importance sampling."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from gsn_pymc.jit import jit
from gsn_pymc.posterior.mixture import (
    POWER,
    Mixture,
    blend,
    closeness,
    draw_points,
    log_proposals,
    make_mixture,
)
from gsn_pymc.posterior.newton import Mode, mode_shares, modes_above
from gsn_pymc.posterior.search import RIDGE_POWERS, scales
from gsn_pymc.posterior.stretch import slope, stretch, stretched, unstretch
from gsn_pymc.posterior.target import Target, log_densities, to_points, to_thetas

_ROUND_SIZES = (600, 600, 1000, 1000, 1500, 1500, 2000, 2000, 3000, 3000)
# The shares of the fitted mixture, its widened copy and the guard.
_SHARES, _SHARES_WHILE_FITTING = (0.945, 0.035, 0.02), (0.5, 0.3, 0.2)
_MOST_PARTS = 24


class Proposal(NamedTuple):
    """A mixture, and how many moves with it leave consecutive draws nearly independent."""

    mixture: Mixture
    moves: int


def dispersed_start(rng: np.random.Generator, target: Target, modes: list[Mode]) -> np.ndarray:
    """Draw a chain's first point: in a mode picked by its mass, at twice that mode's width."""
    mode = modes[rng.choice(len(modes), p=mode_shares(modes))]
    around = make_mixture(np.ones(1), mode.point[None], 4 * mode.covariance[None])
    points = np.vstack([draw_points(rng, around, 8), mode.point])
    return points[np.argmax(log_densities(target, points) > mode.log_density - 25)]


def importance_sample(
    rng: np.random.Generator, target: Target, mixture: Mixture, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw points from the mixture, and return them with their log importance weights."""
    points = draw_points(rng, mixture, count)
    return points, log_densities(target, points) - log_proposals(mixture, points)


def fit_proposal(target: Target, modes: list[Mode], unit: float, leads: np.ndarray) -> Proposal:
    """Start with a part at each mode, then refit and add parts where the weights are large.

    ``leads`` are further points near which mass may lie. The fixed seed makes the proposal a
    function of the posterior alone. It bears on a sampler's speed, never on its stationary
    distribution.
    """
    rng = np.random.default_rng(0)
    fitted, guard = _at_modes(target, modes, unit)
    leads = leads[log_densities(target, leads) > modes[0].log_density - 20]
    if len(leads):
        guard = blend([guard, _around(target, leads)], (1, 2))
    used: list[Mixture] = []
    points, heights = np.empty((0, len(target.free))), np.empty(0)
    for number, count in enumerate(_ROUND_SIZES):
        parts = [fitted, _widened(fitted), guard]
        used.append(blend(parts, _SHARES_WHILE_FITTING))
        fresh = draw_points(rng, used[-1], count)
        points, heights = np.vstack([points, fresh]), np.r_[heights, _heights(target, fresh, unit)]
        # All draws so far count as one sample from the blend of all proposals.
        log_weights = heights - log_proposals(blend(used, _ROUND_SIZES[: number + 1]), points)
        weights = softmax(log_weights)
        log_evidence = np.logaddexp.reduce(log_weights) - np.log(len(points))
        mixture = blend(parts, _SHARES)
        ratios = np.exp(np.minimum(heights - log_evidence - log_proposals(mixture, points), 50))
        efficiency = min(1.0, 1 / (weights @ ratios))
        # Nearly Normal posteriors leave at once; the others must first be explored.
        if number and efficiency > 0.8 and ratios.max() < 4:
            mixture = blend([_refit(fitted, points, weights), *parts[1:]], _SHARES)
            return Proposal(mixture._replace(unit=unit), 1 if number < 3 else 2)
        if number >= 3 and efficiency > 0.8 - 0.03 * number and ratios.max() < 4 * number:
            break
        fitted = _refit(_with_parts(fitted, points, weights, ratios), points, weights)
    return Proposal(mixture._replace(unit=unit), min(math.ceil(2.5 / efficiency**2), 30))


def _heights(target: Target, straight: np.ndarray, unit: float) -> np.ndarray:
    """Return the log posterior in stretched coordinates."""
    points = straight.copy()
    # A far draw is cut short of overflow, and has no density either way.
    points[:, 0] = unstretch(points[:, 0].clip(-300, 300) if unit else points[:, 0], unit)
    return log_densities(target, points) + np.log(slope(points[:, 0], unit))


def _widened(mixture: Mixture) -> Mixture:
    """Stretch the parts, so that the proposal's tails follow the posterior's shape."""
    return make_mixture(
        np.sqrt(mixture.weights), mixture.means, 5 * mixture.roots @ mixture.roots.mT
    )


def _at_modes(target: Target, modes: list[Mode], unit: float) -> tuple[Mixture, Mixture]:
    """Return the Laplace mixture, and a wide one that stays in the proposal to guard its tails."""
    # Broad, low stretches of the ridge can hold mass without having a mode.
    steps = np.array([[0.25], [0.5], [0.8], [1.25], [2.0], [4.0]]) ** RIDGE_POWERS
    along = to_points(target, to_thetas(target, modes[0].point[None]) * steps)
    along[:, 0] = stretch(along[:, 0], unit)
    modes = [stretched(mode, unit) for mode in modes_above(modes, 1e-7)]
    shares, means = mode_shares(modes), np.array([mode.point for mode in modes])
    covariances = np.array([mode.covariance for mode in modes])
    outward = along - means[0]
    elongated = 4 * covariances[0] + 0.3 * outward[:, :, None] * outward[:, None]
    guard = make_mixture(
        np.r_[np.sqrt(shares) + 0.05, np.full(len(along), 0.1)],
        np.vstack([means, along]),
        np.concatenate([6 * covariances, elongated]),
    )
    return make_mixture(shares + 0.01, means, covariances), guard


def _around(target: Target, points: np.ndarray) -> Mixture:
    """Put a wide part at each point."""
    widths = scales(target, 1, points) * np.array([0.7, 0.25, 0.6])[target.free]
    return make_mixture(np.ones(len(points)), points, np.array(list(map(np.diag, widths**2))))


def _with_parts(
    mixture: Mixture, points: np.ndarray, weights: np.ndarray, ratios: np.ndarray
) -> Mixture:
    """Add two parts where the proposal falls furthest short, shaped like the nearest part."""
    if len(mixture.weights) + 2 > _MOST_PARTS:
        return mixture
    scatters = mixture.roots @ mixture.roots.mT
    shortfall = weights * ratios
    centres, shapes = [], []
    for _ in range(2):
        centre = points[np.argmax(shortfall)]
        parts = range(len(scatters))
        part = max(parts, key=lambda k: mixture.heights[k] * closeness(mixture, k, centre) ** POWER)
        distances = np.linalg.norm((points - centre) @ mixture.inverse_roots[part].T, axis=1)
        shortfall = np.where(distances < 2, 0.0, shortfall)
        centres.append(centre)
        shapes.append(scatters[part])
    return make_mixture(
        np.r_[mixture.weights, 0.1, 0.1],
        np.vstack([mixture.means, centres]),
        np.concatenate([scatters, shapes]),
    )


def _refit(mixture: Mixture, points: np.ndarray, weights: np.ndarray) -> Mixture:
    """Run weighted EM. A part with few effective points keeps most of its old shape."""
    weights = np.minimum(weights, 1 / np.sqrt(len(weights)))
    points, weights = points[weights > 1e-7], weights[weights > 1e-7]
    for _ in range(4):
        mass, effective, shifts, scatters = _weighted_moments(mixture, points, weights)
        trust = (effective / (effective + 4))[:, None]
        old = mixture.roots @ mixture.roots.mT
        scatters = trust[..., None] * scatters + (1 - trust[..., None]) * old
        kept = mass > 1e-4 * mass.sum()
        means = mixture.means + shifts
        mixture = make_mixture(mass[kept] + 0.002 * mass.sum(), means[kept], scatters[kept])
    return mixture


@jit
def _weighted_moments(
    mixture: Mixture, points: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each part's mass, effective number of points, shift of centre and scale matrix."""
    parts, size = mixture.means.shape
    mass, squares, pull = np.zeros(parts), np.zeros(parts), np.zeros(parts)
    shifts, scatters = np.zeros((parts, size)), np.zeros((parts, size, size))
    near = np.empty(parts)
    for row in range(len(points)):
        total = 0.0
        for k in range(parts):
            near[k] = closeness(mixture, k, points[row])
            total += mixture.heights[k] * near[k] ** POWER
        for k in range(parts):
            share = weights[row] * mixture.heights[k] * near[k] ** POWER / total
            # A t density is a scale mixture of Normals; this is the expected precision.
            strength = share * near[k] * 2 * POWER / mixture.dof
            mass[k] += share
            squares[k] += share * share
            pull[k] += strength
            for i in range(size):
                offset = points[row, i] - mixture.means[k, i]
                shifts[k, i] += strength * offset
                for j in range(size):
                    scatters[k, i, j] += strength * offset * (points[row, j] - mixture.means[k, j])
    for k in range(parts):
        squares[k] = mass[k] ** 2 / (squares[k] + 1e-300)
        for i in range(size):
            shifts[k, i] /= pull[k]
        for i in range(size):
            for j in range(size):
                scatters[k, i, j] = scatters[k, i, j] / pull[k] - shifts[k, i] * shifts[k, j]
    return mass, squares, shifts, scatters
