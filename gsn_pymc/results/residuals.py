"""Where each observation lies in its own law, allowing for how it was recorded."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from gsn_pymc.data.checks import Seed
from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.model.laws import Laws
from gsn_pymc.results.tree import fitted_data
from gsn_pymc.seeds import as_generator

_VALUES = 400_000
"""Residuals average over as many draws as give this many values, and over 5 to 200."""

_FAR_UP = 0.99
"""Above this level, the upper tail is worked out by itself, to keep its digits."""


class Position(NamedTuple):
    """The probabilities of a record below an observation's, of the same, and of one above."""

    below: np.ndarray
    within: np.ndarray
    above: np.ndarray

    def randomised(self, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities below and above a point that is spread over the record."""
        return self.below + uniforms * self.within, self.above + (1 - uniforms) * self.within


@np.errstate(all="ignore")
def position(laws: Laws, sample: Sample, sigma: float = 0.0) -> Position:
    """Place each observation. ``sigma`` decides whether fine rounding counts."""
    low, high = sample.truncated_below, sample.truncated_above
    lower, upper = sample.bounds(np.where(sample.is_zero(sample.values), 0.0, sigma))
    in_sight = laws.mass(low, high) if sample.is_truncated else 0.0

    def share(start: Any, stop: Any) -> np.ndarray:
        return np.where(start < stop, np.exp(laws.mass(start, stop) - in_sight), 0.0)

    below = share(low, lower)
    is_rest = (lower == upper) & (below < _FAR_UP)
    above = np.where(is_rest, 1 - below, share(np.where(is_rest, np.inf, upper), high))
    within = np.where(lower < upper, (1 - below - above).clip(0), 0.0)
    if laws.zero_probability is None:
        return Position(below, within, above)
    zero, holds = laws.zero_probability * sample.admits_zero, sample.may_be_zero(sample.values)
    sides = ~holds & (lower >= 0), holds, ~holds & (lower < 0)
    return Position(
        *(
            (1 - zero) * own + zero * side
            for own, side in zip((below, within, above), sides, strict=True)
        )
    )


def normal_scores(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Return the Normal quantile, from whichever tail is the smaller."""
    smaller = special.ndtri(np.minimum(below, above).clip(1e-300))
    return np.where(below < above, smaller, -smaller)


def residuals(idata: xr.DataTree, random_seed: Seed = None) -> pd.Series:
    """Return randomised quantile residuals (Dunn and Smyth, 1996), which should be standard Normal.

    Each is the Normal quantile of the observation's posterior mean probability. A censored value,
    a rounded one and an exact zero cover a range of that, in which a point is drawn. With groups,
    one random draw stands in for the mean, since fitted effects would shrink the residuals.
    """
    (draws, sample, _), rng = fitted_data(idata), as_generator(random_seed)
    uniforms, (distinct, rows) = rng.random(len(sample)), draws.distinct(sample)
    if draws.has_groups:
        draws = draws[rng.integers(len(draws)) :].thinned(1)
    draws = draws.thinned(int(np.clip(_VALUES // len(distinct), 5, 200)))
    parts = (part.mean(axis=0)[rows] for part in position(draws.laws, distinct))
    scores = normal_scores(*Position(*parts).randomised(uniforms))
    return pd.Series(scores, name="residual").rename_axis(OBSERVATION)
