"""Newton's method with a trust region, from many starting points at once."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

type Objective = Callable[[np.ndarray], tuple[np.ndarray, ...]]
"""Maps rows of points to their values and gradients."""

type Scales = Callable[[np.ndarray], np.ndarray]
"""Maps rows of points to a lower bound on each coordinate's standard deviation there."""

_MOST_STEPS = 60


class Mode(NamedTuple):
    """A local maximum and its Normal approximation."""

    point: np.ndarray
    log_density: float
    covariance: np.ndarray

    @property
    def log_mass(self) -> float:
        """Laplace's approximation to the log of the integral around the mode."""
        return self.log_density + 0.5 * np.linalg.slogdet(2 * np.pi * self.covariance)[1]

    @property
    def conditional_sds(self) -> np.ndarray:
        """Each coordinate's standard deviation given the others."""
        return np.diag(_inverse(self.covariance)) ** -0.5

    @property
    def widths(self) -> np.ndarray:
        """How far all coordinates can move at once, each either way, and stay on the mode."""
        return np.minimum(1.5 * np.sqrt(np.diag(self.covariance)), 2.5 * self.conditional_sds)


def mode_shares(modes: list[Mode]) -> np.ndarray:
    """Return each mode's share of the posterior mass, by Laplace's approximation."""
    return softmax([mode.log_mass for mode in modes])


def modes_above(modes: list[Mode], least_share: float) -> list[Mode]:
    """Return the modes that hold more than this share of the mass."""
    return list(itertools.compress(modes, mode_shares(modes) > least_share))


def curvatures(
    objective: Objective, points: np.ndarray, gradients: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Return minus the Hessian at each point, in units of its scales."""
    size = points.shape[1]
    steps = np.maximum(1e-4 * scales, 1e-13 * np.abs(points))
    moved = points[:, None] + steps[:, None] * np.eye(size)
    steps = np.einsum("mii->mi", moved) - points
    rises = objective(moved.reshape(-1, size))[1].reshape(moved.shape) - gradients[:, None]
    result = -rises * (scales / steps)[:, :, None] * scales[:, None]
    return np.clip(np.nan_to_num(result + result.mT) / 2, -1e100, 1e100)


def climb(
    objective: Objective, scales_at: Scales, starts: np.ndarray, size: float, tolerance: float
) -> list[Mode]:
    """Return the distinct maxima above ``starts``, highest first.

    ``size`` is the number of observations. A climb ends when it expects to gain less than
    ``tolerance``, or when it has come close to a higher one.
    """
    values, gradients = objective(starts)[:2]
    usable = np.isfinite(values) & np.isfinite(gradients).all(axis=1)
    points, values, gradients = starts[usable], values[usable], gradients[usable]
    radii = np.full(len(points), 0.5 * np.sqrt(size))
    precisions = np.zeros((*points.shape, points.shape[1]))
    alive, active = np.ones(len(points), dtype=bool), np.arange(len(points))
    for _ in range(_MOST_STEPS):
        if len(active) == 0:
            break
        scales = scales_at(points[active])
        bends, axes = np.linalg.eigh(
            curvatures(objective, points[active], gradients[active], scales)
        )
        slopes = np.einsum("mij,mi->mj", axes, gradients[active] * scales)
        # A flat direction is reported as a few log units wide.
        widths = np.maximum(np.abs(bends), 0.02 / size)
        precisions[active] = (
            (axes * widths[:, None]) @ axes.mT / scales[:, None] / scales[..., None]
        )
        expected = (slopes**2 / np.maximum(np.abs(bends), 1e-4 / size)).sum(axis=1) / 2
        moves = slopes / np.maximum(np.abs(bends), np.abs(slopes) / radii[active, None] + 1e-300)
        trials = points[active] + np.einsum("mij,mj->mi", axes, moves) * scales
        trial_values, trial_gradients = objective(trials)[:2]
        better = (trial_values >= values[active]) & np.isfinite(trial_gradients).all(axis=1)
        moved = active[better]
        points[moved], values[moved] = trials[better], trial_values[better]
        gradients[moved] = trial_gradients[better]
        lengths = np.abs(moves).max(axis=1)
        radii[active] = np.where(better, np.maximum(radii[active], 2 * lengths), lengths / 4)
        alive &= ~_shadowed(points, values, precisions, alive)
        active = active[(expected > tolerance) & (radii[active] > 1e-6) & alive[active]]
    order = [i for i in np.argsort(-values) if alive[i]]
    return [Mode(points[i], float(values[i]), _inverse(precisions[i])) for i in order]


def _shadowed(
    points: np.ndarray, values: np.ndarray, precisions: np.ndarray, alive: np.ndarray
) -> np.ndarray:
    """Find the points that are within a standard deviation of a higher one, as both see it."""
    apart = points[:, None] - points
    distances = np.einsum("abi,aij,abj->ab", apart, precisions, apart)
    rank = np.argsort(np.argsort(-values))
    close = np.maximum(distances, distances.T) < 1
    return (close & (rank[:, None] > rank) & alive).any(axis=1)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Invert a positive definite matrix whose rows are in very different units."""
    units = np.outer(*[np.sqrt(np.diag(matrix))] * 2)
    return np.linalg.inv(matrix / units + 1e-12 * np.eye(len(matrix))) / units
