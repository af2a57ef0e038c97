"""Sharp teeth that lie about as close as the rounding cells, or closer.

No data can show them. But they beat with the cells, and the beat can fit a liking for some digits,
or chance in many copies. The gain grows with n, so a fixed cost does not stop it.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from gsn_pymc.model.assembly import errors_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.priors import LogUniform

_MOST_CELLS, _LEAST_SHARPNESS = 2.5, 4.0
"""Teeth can beat if they are under so many cells apart, and mu / sigma is over the second."""

_LEAST_CELLS = 0.75
"""Closer teeth are never taken for real."""

_FEWEST_EXPECTED, _CHANCE = 5, 1e-3

_FIRST_FLOOR, _GROWTH = 0.25, 2.0
"""The lower end of sigma's prior, in cells; and its factor whenever the teeth stay sharp."""


@np.errstate(all="ignore")
def is_beat(model: Description, values: np.ndarray) -> bool:
    """Say whether the teeth at one row of values only beat with the cells, under the defaults."""
    sample, priors, (mu, sigma) = model.sample, model.priors, values[:2]
    if model.has_rows or model.components > 1 or not sigma < sample.rounded_below:
        return False
    is_free = isinstance(priors.sigma, LogUniform) and model.variables[0].is_free
    if not (is_free and _LEAST_SHARPNESS * sigma < abs(mu)) or sample.is_censored.any():
        return False
    cells = abs(mu) / errors_of(model)[0].unit
    return cells < _LEAST_CELLS or (cells < _MOST_CELLS and _misses_the_counts(model, values))


def with_blunter_teeth(model: Description, values: np.ndarray) -> Description | None:
    """Raise the lower end of sigma's prior against a beat, since a sampler cannot pass one over."""
    prior = model.priors.sigma
    if model.is_flat or not (isinstance(prior, LogUniform) and is_beat(model, values)):
        return None
    floor = max(_FIRST_FLOOR * errors_of(model)[0].unit, _GROWTH * prior.low)
    if _GROWTH * floor > prior.high:
        return None
    return model.with_priors(sigma=replace(prior, low=floor))


def _misses_the_counts(model: Description, values: np.ndarray) -> bool:
    """Run Pearson's test on the well-filled cells. Real counts, or a real comb, pass it."""
    distinct, rows = model.sample.without_ties
    logs = model.laws(values).log_likelihood(distinct, distinct.values)
    expected, counts = len(model) * np.exp(logs) * distinct.widths, np.bincount(rows)
    is_filled = expected >= _FEWEST_EXPECTED
    statistic = np.sum((counts - expected) ** 2 / expected, where=is_filled)
    return special.chdtrc(is_filled.sum(), statistic) < _CHANCE
