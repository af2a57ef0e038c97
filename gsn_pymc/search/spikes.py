"""Passing over the optima that owe their height to ties or to chance."""

import math

import numpy as np

from gsn_pymc.data.sample import Sample
from gsn_pymc.model.assembly import errors_of
from gsn_pymc.model.base import Model
from gsn_pymc.model.charts import to_points
from gsn_pymc.model.description import Description
from gsn_pymc.model.mixtures import FEWEST_MEMBERS
from gsn_pymc.model.target import Target, to_values
from gsn_pymc.model.vectors import VectorDescription
from gsn_pymc.search.beats import is_beat
from gsn_pymc.search.climbing import CROWDED, climb_from, points_of
from gsn_pymc.search.components import parts_of
from gsn_pymc.search.locations import with_laws
from gsn_pymc.search.newton import Mode
from gsn_pymc.search.vectors import conditional_sds

_SPIKE_COST = 10.0
"""A comb on the grid wins by more than this only if the data really are counts."""

_CROWDED_SPIKE_COST = 2.0
"""With several values on each of its first teeth, it is no more prone to chance than other laws."""


def is_spike(model: Model, values: np.ndarray) -> bool:
    """Say whether the likelihood owes its height, at one row of values, to a few points or to ties.

    For one component, ``credible_optima`` weighs the doubtful cases that rounding brings.
    """
    if isinstance(model, VectorDescription):
        free = model.split(values)
        laws = zip(
            model.columns, free["mu"], free["sigma"], conditional_sds(model, values), strict=True
        )
        return not model.coarse and any(
            column.is_spike(mu, sd, free["p"]) or column.is_spike(0.0, given_others, free["p"])
            for column, mu, sd, given_others in laws
        )
    assert isinstance(model, Description)
    mu, sigma, p, _, weights = parts_of(model, values).T
    members, is_spiky = weights * len(model), np.zeros(len(mu), dtype=bool)
    if len(model.location.free):
        # A first tooth that should be empty stands out of a smooth law, on the least value.
        is_spiky = (
            (members * p < 1) & (2 * sigma < np.abs(mu)) & (np.abs(mu) < 2 * sigma / np.sqrt(p))
        )
    if model.components > 1:
        is_spiky |= (members < FEWEST_MEMBERS - 1) | errors_of(model)[0].is_spike(mu, sigma, p)
    return bool(is_spiky.any() or (model.is_flat and is_beat(model, values)))


def without_spikes(model: Model, target: Target, modes: list[Mode]) -> list[Mode]:
    """Drop the spikes, unless there is nothing else."""
    values = to_values(target, points_of(modes))
    kept = [mode for mode, row in zip(modes, values, strict=True) if not is_spike(model, row)]
    if isinstance(model, Description) and model.components == 1 and is_spike(model, values[0]):
        # The smooth law behind such a spike is the exponential, which GSN reaches as p goes to 0.
        limit = _towards_exponential(model, target, values[0], 1e-6)
        found = climb_from(model, target, np.vstack([limit, *(mode.point for mode in kept)]), 1e-2)
        values = to_values(target, points_of(found))
        kept = [mode for mode, row in zip(found, values, strict=True) if not is_spike(model, row)]
    return kept or modes


def _towards_exponential(
    model: Description, target: Target, values: np.ndarray, factor: float
) -> np.ndarray:
    """Return the point with the same mean and a smaller p, whose teeth are blurred."""
    mu, _, p = values[:3] * factor
    blur = 1.0 if factor > 1e-4 else 0.05 / math.sqrt(p)
    return to_points(target, with_laws(model, values, np.array([[mu, blur * abs(mu), p]]), 0.0))


def credible_optima(model: Description, target: Target, modes: list[Mode]) -> list[Mode]:
    """Return the best optimum once each has paid its cost, and the lower ones after it."""
    if model.components > 1 or 0 not in target.space.free:
        return modes
    errors, values = errors_of(model)[0], to_values(target, points_of(modes))
    if (np.abs(values[:, 0]) < 4 * errors.unit).any():
        # The smooth rival may be the exponential law, which GSN approaches along the ridge.
        limit = _towards_exponential(
            model, target, values[np.argmin(np.abs(values[:, 0]))], 1 / 200
        )
        modes = climb_from(model, target, np.vstack([points_of(modes), limit]), 1e-3)
        modes = without_spikes(model, target, modes)
        values = to_values(target, points_of(modes))
    # Each free coefficient lets a comb fit one more value by chance.
    costs = [_cost(errors, 1 + len(model.location.free), *row[:3]) for row in values]
    best = int(
        np.argmax([mode.log_density - cost for mode, cost in zip(modes, costs, strict=True)])
    )
    return [
        modes[best],
        *(modes[i] for i in range(best + 1, len(modes)) if costs[i] <= costs[best]),
    ]


def _cost(sample: Sample, freedom: int, mu: float, sigma: float, p: float) -> float:
    is_sparse = len(sample) * p < CROWDED
    if sample.is_spike(mu, sigma, p):
        cells = abs(mu) / sample.unit if sample.unit else math.inf
        if abs(cells - 1) < p / 2:
            return _SPIKE_COST if is_sparse or p < 0.1 else _CROWDED_SPIKE_COST
        # Teeth that drift across neighbouring cells only fit chance in the ties.
        return _SPIKE_COST if cells > (2.5 if p < 0.1 else 1.25) else 1e3 * len(sample)
    if is_sparse and max(10 * sigma, sample.unit / 8) < abs(mu):
        # Among the many combs with hardly a value on any tooth, one fits a small sample by chance.
        # Its gain is up to about half the log of how many can be told apart.
        return 0.6 * freedom * math.log(abs(mu) / sigma * math.sqrt(len(sample) / p))
    return 0.0
