"""Newton's method with a trust region, from many starting points at once.

The last coordinates can be *local*: columns of effects, whose levels are independent given the
other, *shared* coordinates. Their part of the Hessian is block-diagonal, so it takes one gradient a
column, and is eliminated level by level.
"""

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
    # Of the shared coordinates.
    covariance: np.ndarray
    # The local coordinates' regression on the shared ones, and each level's covariance about it.
    regression: np.ndarray
    blocks: np.ndarray

    @property
    def log_local_volume(self) -> float:
        """What integrating out the local coordinates adds to the log density."""
        return 0.5 * np.linalg.slogdet(2 * np.pi * self.blocks)[1].sum() if self.blocks.size else 0

    @property
    def log_mass(self) -> float:
        """Laplace's approximation to the log of the integral around the mode."""
        log_volume = 0.5 * np.linalg.slogdet(2 * np.pi * self.covariance)[1]
        return self.log_density + log_volume + self.log_local_volume

    @property
    def conditional_sds(self) -> np.ndarray:
        """Each shared coordinate's standard deviation given the others."""
        return np.diag(inverse(self.covariance)) ** -0.5

    @property
    def widths(self) -> np.ndarray:
        """How far all shared coordinates can move at once, either way, and stay on the mode."""
        return np.minimum(1.5 * np.sqrt(np.diag(self.covariance)), 2.5 * self.conditional_sds)


def mode_shares(modes: list[Mode]) -> np.ndarray:
    """Return each mode's share of the posterior mass, by Laplace's approximation."""
    return softmax([mode.log_mass for mode in modes])


def modes_above(modes: list[Mode], least_share: float) -> list[Mode]:
    """Return the modes that hold more than this share of the mass."""
    return list(itertools.compress(modes, mode_shares(modes) > least_share))


def curvatures(
    objective: Objective,
    points: np.ndarray,
    gradients: np.ndarray,
    scales: np.ndarray,
    shape: tuple[int, int],
) -> np.ndarray:
    """Return minus the Hessian, in units of the scales, along each shared axis and local column."""
    columns, levels = shape
    shared = points.shape[1] - columns * levels
    axes = np.repeat(np.eye(shared + columns), [1] * shared + [levels] * columns, axis=1)
    # The same step in every coordinate, so that it divides out of a whole column.
    steps = np.maximum(1e-4, 1e-13 * np.abs(points) / scales)
    steps[:, shared:] = 1e-4
    moved = points[:, None] + (steps * scales)[:, None] * axes
    steps = ((moved - points[:, None]) / scales[:, None]).max(axis=2, keepdims=True)
    rises = (
        objective(moved.reshape(-1, points.shape[1]))[1].reshape(moved.shape) - gradients[:, None]
    )
    return np.clip(np.nan_to_num(-rises * scales[:, None] / steps), -1e100, 1e100)


def _eliminated(
    hessians: np.ndarray, slopes: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, ...]:
    """Maximise over the local coordinates.

    Returns the shared ones' Hessian and gradient, and the local ones' regression on them,
    covariance and own Newton step.
    """
    (count, _, size), (columns, levels) = hessians.shape, shape
    shared = size - columns * levels
    blocks = (
        hessians[:, shared:, shared:].reshape(count, columns, columns, levels).transpose(0, 3, 1, 2)
    )
    bends, axes = np.linalg.eigh((blocks + blocks.mT) / 2)
    blocks = (axes / np.maximum(np.abs(bends), 0.05)[..., None, :]) @ axes.mT
    coupling = hessians[:, :shared, shared:]
    both = np.concatenate([-coupling, slopes[:, None, shared:]], axis=1)
    solved = np.einsum("mgij,mdjg->migd", blocks, both.reshape(count, -1, columns, levels))
    solved = solved.reshape(count, columns * levels, -1)
    regression, own = solved[..., :-1], solved[..., -1]
    reduced = hessians[:, :shared, :shared] + coupling @ regression
    return (
        reduced,
        slopes[:, :shared] - (coupling @ own[..., None])[..., 0],
        regression,
        blocks,
        own,
    )


def climb(
    objective: Objective,
    scales_at: Scales,
    starts: np.ndarray,
    size: float,
    tolerance: float,
    shape: tuple[int, int] = (0, 0),
) -> list[Mode]:
    """Return the distinct maxima above ``starts``, highest first.

    ``size`` is the number of observations, and ``shape`` that of the local coordinates, whose
    scales must be one. A climb ends when it expects to gain less than ``tolerance``, or when it has
    come close to a higher one.
    """
    values, gradients = objective(starts)[:2]
    usable = np.isfinite(values) & np.isfinite(gradients).all(axis=1)
    points, values, gradients = starts[usable], values[usable], gradients[usable]
    count, (columns, levels) = len(points), shape
    shared, radii = points.shape[1] - columns * levels, np.full(count, 0.5 * np.sqrt(size))
    precisions = np.zeros((count, shared, shared))
    regressions = np.zeros((count, columns * levels, shared))
    blocks = np.zeros((count, levels, columns, columns))
    # A flat direction is reported as a few log units wide. Groups can be much further apart.
    flat = (2e-8 if levels else 0.02) / size
    alive, active = np.ones(count, dtype=bool), np.arange(count)
    for step in range(_MOST_STEPS):
        if len(active) == 0:
            break
        scales, reach = scales_at(points[active]), radii[active, None]
        slopes = gradients[active] * scales
        hessians = curvatures(objective, points[active], gradients[active], scales, shape)
        expected, units = np.zeros(len(active)), scales[:, :shared]
        if levels:
            local = slopes[:, shared:]
            hessians, slopes, regression, blocks[active], own = _eliminated(hessians, slopes, shape)
            regressions[active] = regression / units[:, None]
            expected = (local * own).sum(axis=1) / 2
        bends, axes = np.linalg.eigh((hessians + hessians.mT) / 2)
        slopes, bends = np.einsum("mij,mi->mj", axes, slopes), np.abs(bends)
        widths = np.maximum(bends, flat)
        precisions[active] = (axes * widths[:, None]) @ axes.mT / units[:, None] / units[..., None]
        expected += (slopes**2 / np.maximum(bends, flat / 200)).sum(axis=1) / 2
        moves = slopes / np.maximum(bends, np.abs(slopes) / reach + 1e-300)
        lengths, moves = np.abs(moves).max(axis=1, initial=0), np.einsum("mij,mj->mi", axes, moves)
        if levels:
            own = own * np.minimum(1, reach / np.abs(own).max(axis=1, keepdims=True))
            lengths = np.maximum(lengths, np.abs(own).max(axis=1))
            moves = np.hstack([moves, own + (regression @ moves[..., None])[..., 0]])
        trials = points[active] + moves * scales
        trial_values, trial_gradients = objective(trials)[:2]
        better = (trial_values >= values[active]) & np.isfinite(trial_gradients).all(axis=1)
        moved = active[better]
        points[moved], values[moved] = trials[better], trial_values[better]
        gradients[moved] = trial_gradients[better]
        radii[active] = np.where(better, np.maximum(radii[active], 2 * lengths), lengths / 4)
        alive &= ~_shadowed(points[:, :shared], values, precisions, alive)
        if levels and step >= 3:  # such climbs are dear, so give up those that lie far behind
            alive[active] &= values[active] + 3 * expected > values.max() - 30 - 0.02 * size
        active = active[(expected > tolerance) & (radii[active] > 1e-6) & alive[active]]
    return [
        Mode(points[i], float(values[i]), inverse(precisions[i]), regressions[i], blocks[i])
        for i in np.argsort(-values)
        if alive[i]
    ]


def distinct(modes: list[Mode]) -> list[Mode]:
    """Merge the results of several climbs, highest first."""
    precisions = np.array([inverse(mode.covariance) for mode in modes])
    points = np.array([mode.point[: len(mode.covariance)] for mode in modes])
    values = np.array([mode.log_density for mode in modes])
    hidden = _shadowed(points, values, precisions, np.ones(len(modes), dtype=bool))
    return [modes[i] for i in np.argsort(-values) if not hidden[i]]


def _shadowed(
    points: np.ndarray, values: np.ndarray, precisions: np.ndarray, alive: np.ndarray
) -> np.ndarray:
    """Find the points that are within a standard deviation of a higher one, as both see it."""
    apart = points[:, None] - points
    distances = (apart @ precisions * apart).sum(axis=2)
    rank = np.argsort(np.argsort(-values))
    close = np.maximum(distances, distances.T) < 1
    return (close & (rank[:, None] > rank) & alive).any(axis=1)


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Invert a positive definite matrix whose rows are in very different units."""
    units = np.outer(*[np.sqrt(np.abs(np.diag(matrix)))] * 2)
    return np.linalg.inv(matrix / units + 1e-12 * np.eye(len(matrix))) / units
