"""From a sample to the tally that the compiled likelihood sums."""

import math
from typing import Any

import numpy as np

from gsn_pymc.data.sample import Sample
from gsn_pymc.series.tally import WEIGHT, Tally, merged, panels_for


def tally_of(sample: Sample, strata: Any = 0, log: bool = False, has_atom: bool = False) -> Tally:
    """Tally a sample, given each observation's stratum."""
    zeros, nonzeros = np.empty((WEIGHT + 1, 0)), 0.0
    if has_atom or log:
        is_zero = sample.may_be_zero(sample.values) if has_atom else sample.is_zero(sample.values)
        nonzeros = float(np.sum(sample.admits_zero & ~is_zero)) * has_atom
        if is_zero.any():
            zeros = _zeros(sample.select(is_zero), _at(strata, is_zero))
            sample, strata = sample.select(~is_zero), _at(strata, ~is_zero)
    parts = [_known(sample, strata)]
    if sample.is_censored.any():
        censored = sample.select(sample.is_censored)
        parts += _intervals(_at(strata, sample.is_censored), *censored.bounds(math.inf))
    if sample.is_truncated:
        limits = (np.broadcast_to(limit, len(sample)) for limit in _limits(sample))
        parts += [part * np.c_[[1, 1, 1, 1, 1, -1]] for part in _intervals(strata, *limits)]
    observations = np.ascontiguousarray(np.hstack(parts) if parts[1:] else parts[0])
    panels = panels_for(parts)
    known, rounded_below = parts[0].shape[1], float(sample.rounded_below)
    return Tally(observations, known, panels, zeros, nonzeros, rounded_below, log)


def _at(field: Any, rows: Any) -> Any:
    return field[rows] if np.ndim(field) else field


def _limits(sample: Sample) -> tuple[Any, Any]:
    return sample.truncated_below, sample.truncated_above


def _cells(sample: Sample, values: np.ndarray) -> tuple[Any, ...]:
    """Return the centres of the rounding cells, their reach within the truncation, and widths."""
    (centres, widths), (low, high) = sample.rounding_cells(values), _limits(sample)
    if not sample.is_truncated:
        return centres, widths / 2, widths / 2, widths
    centres = centres.clip(low, high)
    below, above = np.minimum(widths / 2, centres - low), np.minimum(widths / 2, high - centres)
    return centres, below, above, widths


def _known(sample: Sample, strata: Any) -> np.ndarray:
    if not any(map(np.ndim, (strata, sample.resolution, *_limits(sample)))):
        values, counts = sample.distinct  # sorted already
        table = np.zeros((WEIGHT + 1, len(values)))
        for row, field in zip(table, (strata, *_cells(sample, values), counts), strict=True):
            if np.any(field):  # memory that is never written costs nothing
                row[:] = field
        return table
    is_known = np.broadcast_to(~sample.is_censored, len(sample))
    known = sample.select(is_known)
    return merged(_at(strata, is_known), *_cells(known, known.values))


def _reach(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return a finite point of each interval, and how far the interval reaches below and above."""
    x = np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, 0.0))
    return x, x - lower, upper - x


def _intervals(strata: Any, lower: np.ndarray, upper: np.ndarray) -> list[np.ndarray]:
    """Tally intervals by kind, since a tail's probability is a smooth function of its one end."""
    kinds = np.isinf(lower) + 2 * np.isinf(upper)
    masks = [kinds == kind for kind in np.unique(kinds)]
    return [merged(_at(strata, rows), *_reach(lower[rows], upper[rows]), 0.0) for rows in masks]


def _zeros(sample: Sample, strata: Any) -> np.ndarray:
    lower, upper, _ = sample.cells(sample.values, 0.0)
    widths = np.where(sample.is_censored, 0.0, sample.widths)
    table = np.array(np.broadcast_arrays(strata, lower, upper, widths, *_limits(sample)), float)
    (strata, lower, upper, widths, low, high), counts = np.unique(table, axis=1, return_counts=True)
    own = np.array([strata, *_reach(lower, upper), widths, counts])
    truncation = np.array([strata, *_reach(low, high), 0 * widths, counts])
    return np.ascontiguousarray(np.stack([own, truncation], axis=-1).reshape(WEIGHT + 1, -1))
