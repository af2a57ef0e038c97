"""A global search for the modes of a GSN likelihood or posterior.

The modes lie along the ridge mu / p = mean, with aliases near (mu / 2, p / 2), (mu / 3, p / 3),
and so on. The search scans that ridge, lets EM settle each guess, climbs from the best ones and
then tries the aliases of the winner.
"""

import math
from functools import partial

import numpy as np

from gsn_pymc.posterior.em import em_step
from gsn_pymc.posterior.guesses import SMOOTH_GUESSES, guesses_for, guesses_out_of_sight
from gsn_pymc.posterior.newton import Mode, climb
from gsn_pymc.posterior.target import Target, survey, to_points, to_thetas
from gsn_pymc.series.total import Tally

ALIASES = np.array([2, 3, 3 / 2, 1 / 2, 1 / 3, 2 / 3])
RIDGE_POWERS = np.array([1.0, 0.5, 1.0])
"""Scaling (mu, sigma, p) by r to these powers keeps the mean, and the law's outline."""

_SCAN_POINTS = 320
_CLIMBS = 8


def find_modes(target: Target, values: np.ndarray, tolerance: float = 1e-3) -> list[Mode]:
    """Return the modes of ``target``, highest first. ``values`` are the data, for the guesses."""
    size = len(values)
    rough = target._replace(tally=thinned(target.tally))
    with np.errstate(all="ignore"):
        starts = _scan(rough, guesses_for(target, values), size)
        if target.jacobian:
            starts = np.vstack([starts, guesses_out_of_sight(rough, values)[::6]])
        modes = refine(rough, starts, size, tolerance)
        if not modes:
            raise ValueError(
                "The data have no probability under these priors or fixed values. "
                "Check that they are in the data's units."
            )
        for _ in range(4):
            best = modes[0]
            aliases = _settled(rough, _aliases(target, modes), size, steps=1)
            promising = aliases[0][aliases[1] > best.log_density - _margin(size)]
            if len(promising) == 0:
                break
            starts = np.vstack([*(mode.point for mode in modes), promising])
            modes = refine(rough, starts, size, tolerance)
            if modes[0].log_density < best.log_density + 0.1:
                break
        if len(rough.tally.points) < len(target.tally.points):
            starts = np.array([mode.point for mode in modes])
            heights = survey(target, starts).log_density
            contenders = starts[heights > heights.max() - _margin(size)]
            modes = refine(target, contenders, size, tolerance)
    return modes


def refine(target: Target, starts: np.ndarray, size: float, tolerance: float) -> list[Mode]:
    """Climb from each start, and return the distinct modes."""
    return climb(partial(survey, target), partial(scales, target, size), starts, size, tolerance)


def scales(target: Target, size: float, points: np.ndarray) -> np.ndarray:
    """Return roughly each coordinate's standard deviation if the counts were known."""
    _, sigma, p = to_thetas(target, points).T
    on_mu = target.priors[0]
    mu_scale = sigma * np.sqrt(p)
    if math.isfinite(on_mu.low) or math.isfinite(on_mu.high):
        moved = to_thetas(target, points + 1e-3)[:, 0] - to_thetas(target, points)[:, 0]
        mu_scale = np.minimum(1.0, mu_scale * 1e-3 / np.abs(moved))
    p_scale = 1 / np.sqrt(np.maximum(1 - p, 1 / size))
    per_observation = np.column_stack([mu_scale, np.full_like(p, 0.7), p_scale])
    return per_observation[:, target.free] / math.sqrt(size)


def _margin(size: float) -> float:
    """How far under the best a rough guess may lie and still lead to a mode that matters."""
    return 25 + 0.15 * size


def thinning(weights: np.ndarray, most: int = _SCAN_POINTS) -> tuple[np.ndarray, np.ndarray]:
    """Choose about ``most`` of many sorted points, and return their positions and new weights.

    They are densest at the ends, where the sharp teeth are.
    """
    last = len(weights)
    if last <= 2 * most:
        return np.arange(last), weights
    shares = (1 - np.cos(np.linspace(0, math.pi, most))) / 2
    edges = np.unique(np.r_[np.rint(shares * last).astype(int), 1, 2, 3, last - 3 : last])
    return (edges[:-1] + edges[1:]) // 2, np.add.reduceat(weights, edges[:-1])


def thinned(tally: Tally) -> Tally:
    """Keep a few hundred order statistics."""
    kept, weights = thinning(tally.weights)
    if len(kept) == len(tally.points):
        return tally
    points, widths = tally.points[kept], tally.widths[kept]
    return tally._replace(points=points, weights=weights, widths=widths, panels=tally.panels[:0])


def _aliases(target: Target, modes: list[Mode]) -> np.ndarray:
    """Return the aliases of the highest mode that are not modes already."""
    known = to_thetas(target, np.array([mode.point for mode in modes]))
    aliases = known[0] * ALIASES[:, None] ** RIDGE_POWERS
    is_known = (np.abs(aliases[:, :1] / known[:, 0] - 1) < 0.04).any(axis=1)
    return aliases[~is_known & (aliases[:, 2] < 1.5)]


def _settled(
    target: Target, thetas: np.ndarray, size: int, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Take a few EM steps, and return the highest point on each path with its log density."""
    points = to_points(target, thetas)
    at = survey(target, points)
    best, heights = points.copy(), at.log_density.copy()
    rows = np.arange(len(points))
    for step in range(steps):
        # The first step repairs a guess; one that is still far behind after it is dropped.
        kept = (heights[rows] >= heights.max() - 1.5 * _margin(size)) | (step == 0)
        rows, points = rows[kept], points[kept]
        thetas = em_step(target, to_thetas(target, points), at.score[kept], size)
        thetas[:, 2] = np.minimum(thetas[:, 2], 1 - 0.5 / size)
        points = to_points(target, thetas)
        at = survey(target, points)
        better = at.log_density > heights[rows]
        best[rows[better]], heights[rows[better]] = points[better], at.log_density[better]
    return best, heights


def _scan(target: Target, guesses: np.ndarray, size: int) -> np.ndarray:
    """Return the best settled guesses, no two of them alike."""
    points, heights = _settled(target, guesses, size, steps=2)
    thetas = to_thetas(target, points)
    # The best smooth guess is always climbed, as many combs can score higher by chance.
    chosen = {int(np.argmax(heights[:SMOOTH_GUESSES]))}
    open_ = heights > heights.max() - _margin(size)
    while open_.any() and len(chosen) < _CLIMBS:
        best = int(np.argmax(np.where(open_, heights, -np.inf)))
        chosen.add(best)
        mu, sigma, _ = thetas[best]
        alike = np.abs(thetas[:, 0] - mu) <= 0.5 * sigma * np.sqrt(thetas[best, 2])
        open_ &= ~(alike & (np.abs(np.log(thetas[:, 1] / sigma)) < 0.7))
    return points[sorted(chosen)]
