"""Passing over the optima that owe their height to ties or to chance."""

import math

import numpy as np

from gsn_pymc.data.sample import Sample
from gsn_pymc.posterior.newton import Mode
from gsn_pymc.posterior.search import refine
from gsn_pymc.posterior.target import Target, to_points, to_thetas

_SPIKE_COST = 10.0
"""A comb on the grid wins by more than this only if the data really are counts."""

_CROWDED_SPIKE_COST = 2.0
"""With several values on each of its first teeth, it is no more prone to chance than other laws."""


def credible_optima(target: Target, sample: Sample, modes: list[Mode]) -> list[Mode]:
    """Return the best optimum once each has paid its cost, and the lower ones after it."""
    thetas = to_thetas(target, np.array([mode.point for mode in modes]))
    if (np.abs(thetas[:, 0]) < 4 * sample.unit).any():
        # The smooth rival may be the exponential law, which GSN approaches along the ridge.
        mu, _, p = thetas[np.argmin(np.abs(thetas[:, 0]))] / 200
        limit = to_points(target, np.array([[mu, abs(mu), p]]))
        modes = refine(target, np.vstack([*(m.point for m in modes), limit]), len(sample), 1e-3)
        thetas = to_thetas(target, np.array([mode.point for mode in modes]))
    costs = [_cost(sample, *theta) if 0 in target.free else 0.0 for theta in thetas]
    best = int(
        np.argmax([mode.log_density - cost for mode, cost in zip(modes, costs, strict=True)])
    )
    return [
        modes[best],
        *(modes[i] for i in range(best + 1, len(modes)) if costs[i] <= costs[best]),
    ]


def _cost(sample: Sample, mu: float, sigma: float, p: float) -> float:
    is_sparse = len(sample) * p < 3
    if sample.is_spike(mu, sigma, p):
        cells = abs(mu) / sample.unit if sample.unit else math.inf
        if abs(cells - 1) < p / 2:
            return _SPIKE_COST if is_sparse or p < 0.1 else _CROWDED_SPIKE_COST
        # Teeth that drift across neighbouring cells only fit chance in the ties.
        return _SPIKE_COST if cells > (2.5 if p < 0.1 else 1.25) else 1e3 * len(sample)
    if is_sparse and max(10 * sigma, sample.unit / 8) < abs(mu):
        # Among the many combs with hardly a value on any tooth, one fits a small sample by chance.
        # Its gain is up to about half the log of how many can be told apart.
        return 0.6 * math.log(abs(mu) / sigma * math.sqrt(len(sample) / p))
    return 0.0
