"""The marginal density of a pair of observations, for intrinsic Bayes factors.

Under vague priors a pair's posterior is a thicket of spikes, one for each pair of counts, so it is
summed over the counts. Given (j, k), with K = j + k, these two are independent, and their
Jacobian is one:

    x + y ~ Normal(K mu, K sigma^2),      (k x - j y) / K ~ Normal(0, sigma^2 j k / K).

Then mu integrates in closed form, and p and sigma by quadrature.
"""

import math
from typing import Any

import numpy as np

from gsn_pymc.jit import jit
from gsn_pymc.model.log_priors import log_prior
from gsn_pymc.model.priors import Family
from gsn_pymc.search.posterior import Posterior

_LISTED_TOTAL = 30
"""Pairs of counts up to this sum are listed, and larger ones sampled."""


def training_pairs(
    rng: np.random.Generator, values: np.ndarray, most: int
) -> tuple[np.ndarray, float]:
    """Return all pairs of observations, or ``most`` random ones, and their share of all."""
    count = len(values) * (len(values) - 1) // 2
    index = rng.choice(count, min(most, count), replace=False)
    later = ((1 + np.sqrt(1 + 8 * index)) // 2).astype(int)
    earlier = index - later * (later - 1) // 2
    return np.column_stack([values[earlier], values[later]]), len(index) / count


def log_pair_marginals(
    rng: np.random.Generator, posterior: Posterior, pairs: np.ndarray
) -> np.ndarray:
    """Return the log marginal density of each row of ``pairs`` under the posterior's priors."""
    on_mu, on_sigma, on_p = posterior.target.space.priors[:3].view(np.recarray)
    if on_mu.family == Family.CUSTOM:
        raise ValueError("Intrinsic Bayes factors need the prior for mu as (mean, sd) or a number.")
    # The integrand falls at least as 1 / sigma beyond the data's scale.
    scale = (
        np.abs(pairs).max()
        + abs(on_mu.a)
        + on_sigma.b ** (0.5 if on_sigma.family == Family.INVERSE_GAMMA_ON_SQUARE else 1)
    )
    top = math.log(1e4 * scale) if on_sigma.high == math.inf else 30.0
    sigmas = _quadrature(on_sigma, top - 60, top)
    counts = _count_pairs(rng, *_quadrature(on_p, -30.0, 60.0))
    # Rounding enters as Sheppard's variance; without it, tied values would be infinitely likely.
    noise = np.mean(posterior.model.sample.widths**2) / 12
    return _log_marginals(pairs, counts, *sigmas, on_mu.a, on_mu.b, noise)


def _quadrature(prior: Any, start: float, stop: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a parameter's values and their weights, from a range of its coordinate."""
    if prior.family == Family.FIXED:
        return np.array([prior.a]), np.ones(1)
    grid = np.linspace(start, stop, 60_001)
    values, log_weights = _prior_on_grid(prior, grid)
    (inside,) = np.nonzero(log_weights > log_weights.max() - 25)
    stride = max(1, min(len(inside) // 40, int(0.4 / (grid[1] - grid[0]))))
    kept = inside[::stride]
    return values[kept], np.exp(log_weights[kept]) * stride * (grid[1] - grid[0])


@jit
def _prior_on_grid(prior: Any, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, log_weights = np.empty(len(grid)), np.empty(len(grid))
    for i in range(len(grid)):
        values[i], _, log_weights[i] = log_prior(prior, grid[i], True)
    return values, log_weights


def _count_pairs(rng: np.random.Generator, p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return rows of (j, k, prior probability)."""
    weights = weights / weights.sum()
    j, k = np.mgrid[1:_LISTED_TOTAL, 1:_LISTED_TOTAL].reshape(2, -1)
    j, k = j[j + k <= _LISTED_TOTAL], k[j + k <= _LISTED_TOTAL]
    listed = np.column_stack([j, k, (p * p * (1 - p) ** (j + k - 2)[:, None]) @ weights])
    size = 4000 if listed[:, 2].sum() < 0.8 else 20_000
    drawn = rng.geometric(rng.choice(p, size, p=weights).clip(1e-12), (2, size)).T
    drawn = drawn[drawn.sum(axis=1) > _LISTED_TOTAL][:4000]
    rest = np.full(len(drawn), max(0.0, 1 - listed[:, 2].sum()) / max(1, len(drawn)))
    rows = np.vstack([listed, np.column_stack([drawn, rest])])
    return rows[rows[:, 2] > 0]


@jit
def _log_marginals(
    pairs: np.ndarray,
    counts: np.ndarray,
    sigmas: np.ndarray,
    weights: np.ndarray,
    mu_mean: float,
    mu_sd: float,
    noise: float,
) -> np.ndarray:
    tops, totals = np.full(len(pairs), -1e300), np.zeros(len(pairs))
    for row in counts:
        j, k, both = row[0], row[1], row[0] + row[1]
        for node in range(len(sigmas)):
            of_sum = both * sigmas[node] ** 2 + (both * mu_sd) ** 2 + 2 * noise
            of_contrast = sigmas[node] ** 2 * j * k / both + noise * (j * j + k * k) / both**2
            log_weight = math.log(row[2] * weights[node] / (2 * math.pi))
            log_weight -= (math.log(of_sum) + math.log(of_contrast)) / 2
            for i in range(len(pairs)):
                x, y = pairs[i, 0], pairs[i, 1]
                log = log_weight - (x + y - both * mu_mean) ** 2 / (2 * of_sum)
                log -= ((k * x - j * y) / both) ** 2 / (2 * of_contrast)
                if log > tops[i]:
                    tops[i], totals[i] = log, 1 + totals[i] * math.exp(tops[i] - log)
                elif log > tops[i] - 25:
                    totals[i] += math.exp(log - tops[i])
    return tops + np.log(totals)
