"""Guesses at (mu, sigma, p) for errors without a location."""

import itertools
import math
from typing import Any

import numpy as np

from gsn_pymc.data.sample import Sample
from gsn_pymc.data.teeth import candidate_teeth
from gsn_pymc.model.charts import to_points
from gsn_pymc.model.description import Description
from gsn_pymc.model.priors import Family, robust_spread
from gsn_pymc.model.target import Target, log_densities

SMOOTH_GUESSES = 16
"""How many of the first guesses are smooth; the rest are combs, or come from the priors."""

_MOST_MISSING = 12
"""A guess may leave first teeth empty on which it expects up to this many values."""

_SMOOTH_SHARPNESS, _GRID_SHARPNESS, _TOOTH_SHARPNESS = 0.35, 0.15, 0.08
"""sigma / mu: the least for a smooth guess; and for a spacing from a grid, or from a low value."""


def guesses_for(errors: Sample, on_mu: Any, on_p: Any, is_truncated: bool) -> np.ndarray:
    """Return rows of (mu, sigma, p) that cover the ridge, for smooth and for comb-like data.

    ``on_mu`` and ``on_p`` are rows of ``log_priors.PRIOR``.
    """
    values = errors.values
    mean = values.mean()
    variance = values.var() or 1e-6 * mean**2 or 1.0  # a sample with one value left out
    sign, centre = math.copysign(1, mean), abs(mean) + 1e-9 * math.sqrt(variance)
    ahead = sign * values
    lowest = np.sort(np.partition(ahead, min(10, len(ahead) - 1))[:10])
    nearest = lowest[:3]

    least_p = min(0.01, 0.02 * robust_spread(values) / centre, max(nearest[0] / centre / 2, 1e-4))
    least_p = max(least_p, 1e-14)
    p = np.r_[0.99, np.geomspace(0.9, least_p, SMOOTH_GUESSES - 2)]
    mu = p * centre
    sigma = np.sqrt(np.maximum(p * variance - mu**2 * (1 - p) / p, (_SMOOTH_SHARPNESS * mu) ** 2))
    guesses = [np.column_stack([mu, sigma, p]), np.array([centre, variance**0.5, 0.99])]

    # A comb's first teeth hold the values nearest to zero, unless the sample is small.
    if nearest[-1] > 0:
        teeth = (nearest[nearest > 0, None] / np.arange(1, 13)).ravel()
        skipped = np.tile(np.arange(12), (nearest > 0).sum())
        teeth = teeth[len(values) * teeth / centre * skipped < _MOST_MISSING]
        least = max(min(teeth.min(), nearest[-1]) / 1.5, 1e-7 * centre)
        grid = np.geomspace(centre, least, min(40, 2 + int(7 * abs(math.log(centre / least)))))
        combs = (grid, _GRID_SHARPNESS), (teeth, _TOOTH_SHARPNESS), _sharp_teeth(lowest, values)
        for mu, sharpness in combs:
            guesses.append(np.column_stack([mu, sharpness * mu, np.minimum(mu / centre, 0.99)]))

    if (is_truncated or errors.is_censored.any()) and len(errors.distinct[0]):
        guesses.append(_hidden_teeth(sign * errors.distinct[0], errors.distinct[1]))

    thetas = np.vstack(guesses) * [sign, 1, 1]
    if on_mu["family"] in (Family.NORMAL, Family.FIXED):
        from_prior = thetas[:15:3].copy()
        from_prior[:, 0] = on_mu["a"]
        thetas = np.vstack([thetas, from_prior])
    if on_p["family"] == Family.BETA:
        p_mean = on_p["a"] / (on_p["a"] + on_p["b"])
        thetas = np.vstack([thetas, [p_mean * mean, math.sqrt(p_mean * variance), p_mean]])
    return thetas


def _sharp_teeth(lowest: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the spacings that fit the lowest values best, and sigma / mu for each.

    The lowest is put on each tooth that it can plausibly be on. Each next value goes to its
    nearest tooth, and refines the spacing for the one after.
    """
    lowest = lowest[lowest > 0]
    first = np.arange(1.0, 200.0)
    spacing = lowest[0] / first
    spacing = spacing[len(values) * spacing * (first - 1) <= _MOST_MISSING * abs(values.mean())]
    counts = np.empty((len(lowest), len(spacing)))
    for i, value in enumerate(lowest):
        counts[i] = np.maximum(1.0, np.rint(value / spacing))
        spacing = lowest[: i + 1].sum() / counts[: i + 1].sum(axis=0)
    sharpness = np.sqrt(np.mean((lowest[:, None] / spacing - counts) ** 2 / counts, axis=0))
    sharpness = np.maximum(sharpness, 1e-9)
    best = np.argsort(np.log(sharpness * np.sqrt(counts)).sum(axis=0))[:4]
    return spacing[best], sharpness[best]


def _hidden_teeth(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Guess combs by the periodogram, since truncation or censoring can hide the first teeth."""
    order = np.argsort(points)
    points, weights, guesses = points[order], weights[order], []
    for teeth in itertools.islice(candidate_teeth(points, weights, 0.0), 3):
        # The peak is too rough to count the teeth from zero exactly.
        nearest = round(teeth.origin / teeth.spacing)
        for first in range(max(nearest - 2, 1), nearest + 3):
            counts = np.maximum(teeth.place(points)[0] + first, 1)
            mu = (weights @ points) / (weights @ counts)
            variance = np.average((points - counts * mu) ** 2 / counts, weights=weights)
            p = 1 / np.average(counts - counts[0] + 1.01, weights=weights)
            guesses.append([mu, math.sqrt(variance) + 1e-9 * abs(mu), p])
    return np.reshape(guesses, (-1, 3))


def guesses_out_of_sight(model: Description, target: Target) -> np.ndarray:
    """Return points for laws whose centre a truncation hides, highest first.

    Only a tail of such a law is seen, and a wide sheet of them fit it about equally well. So they
    can hold much mass while lying low, and with no mode of their own.
    """
    sample = model.sample
    edges = (-1, sample.truncated_below), (1, sample.truncated_above)
    if not (sides := [side for side, edge in edges if np.isfinite(edge).all()]):
        return np.empty((0, len(target.space.free)))
    values, unit = sample.values, sample.size
    mu = unit * np.r_[0, np.outer(sides, [0.1, 0.3, 0.7, 1.5, 3]).ravel(), -0.2 * sides[0]]
    sigma = values.std() * np.geomspace(0.1, 12, 30)
    grid = np.stack(np.meshgrid(mu, [0.03, 0.15, 0.5, 0.9], sigma, indexing="ij"), axis=-1)
    points = to_points(target, np.pad(grid[..., [0, 2, 1]].reshape(-1, 3), [(0, 0), (0, 2)]))
    heights = log_densities(target, points).reshape(-1, len(sigma))
    best = heights.argmax(axis=1) + len(sigma) * np.arange(len(heights))
    return points[best[np.argsort(-heights.max(axis=1))]]
