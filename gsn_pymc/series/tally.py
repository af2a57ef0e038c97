"""Observations in the form that the summed likelihood takes.

A *stratum* is a set of observations that share their parameters. Within one, equal observations
are merged, and long runs of like ones get panels.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import b1, f8, i8, types

from gsn_pymc.codegen import borrowed
from gsn_pymc.series.panels import NEXT, PANEL_SIZE, WEIGHTS, WORTHWHILE, panels_of

STRATUM, X, BELOW, ABOVE, WIDTH, WEIGHT = range(6)
"""The fields of an observation, which stands for the interval (X - BELOW, X + ABOVE].

If WIDTH is positive that is a rounding cell, and gives way to the point X at a large sigma.
Truncation is an interval with a negative weight.
"""

_THINNED = 320
_RUNS, _ROWS_FOR_RUNS = 8, 60
"""A sketch cuts a stratum of up to so many rows into so many runs."""


VECTOR, MATRIX = f8[::1], f8[:, ::1]


@borrowed
class Tally(NamedTuple):
    """Distinct observations, with a row for each field."""

    observations: np.ndarray
    # How many come first that are neither censored nor a truncation.
    known: int
    panels: np.ndarray
    # The observations that can be the atom at zero, each followed by its truncation's interval.
    zeros: np.ndarray
    # How many others could have been zero.
    nonzeros: float
    rounded_below: float
    # Whether the law is that of log x.
    log: bool


TALLY_TYPE = types.NamedTuple([MATRIX, i8, MATRIX, MATRIX, f8, f8, b1], Tally)


def merged(*fields: Any) -> np.ndarray:
    """Sort observations of weight one, given the first five fields, and merge the equal ones."""
    table = np.array(np.broadcast_arrays(*fields, 1.0), dtype=float).reshape(WEIGHT + 1, -1)
    keys = [row for row in table[:WEIGHT] if (row != row[:1]).any()]
    if not keys:
        return table[:, :1] * np.c_[[1, 1, 1, 1, 1, table.shape[1]]]
    table = table[:, np.lexsort(keys[::-1])]
    firsts = np.flatnonzero(np.r_[True, (table[:, 1:] != table[:, :-1]).any(axis=0)])
    return np.vstack([table[:WEIGHT, firsts], np.diff(firsts, append=table.shape[1])])


def panels_for(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Return the panels of sorted parts that are laid end to end."""
    panels, offset, rows = [np.empty((0, PANEL_SIZE))], 0, 0
    for part in parts:
        edges = np.searchsorted(part[STRATUM], np.arange(part[STRATUM, -1:].sum() + 2))
        for stratum in np.flatnonzero(np.diff(edges) >= WORTHWHILE):
            run = part[:, edges[stratum] : edges[stratum + 1]]
            changes = (run[BELOW:WEIGHT, 1:] != run[BELOW:WEIGHT, :-1]).any(axis=0)
            panels.append(own := panels_of(run[X], run[WEIGHT], changes))
            own[:, :NEXT] += offset + edges[stratum]
            own[:, NEXT] += rows
            rows += len(own)
        offset += part.shape[1]
    return np.vstack(panels)


def thinning(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose a few hundred of many sorted points, and return their positions and new weights.

    They are densest at the ends, where the sharp teeth are.
    """
    last = len(weights)
    if last <= 2 * _THINNED:
        return np.arange(last), weights
    shares = (1 - np.cos(np.linspace(0, np.pi, _THINNED))) / 2
    edges = np.unique(np.r_[np.rint(shares * last).astype(int), 1, 2, 3, last - 3 : last])
    return (edges[:-1] + edges[1:]) // 2, np.add.reduceat(weights, edges[:-1])


def thinned(tally: Tally) -> Tally:
    """Keep a few hundred of each kind of observation, in a tally of one stratum."""
    table = tally.observations
    if table.shape[1] <= 2 * _THINNED:
        return tally
    kinds = np.isinf(table[BELOW]), np.isinf(table[ABOVE]), table[WEIGHT] > 0
    cuts = 1 + np.flatnonzero(np.diff(kinds).any(axis=0))
    parts, known, start = [], 0, 0
    for stop in np.union1d(cuts, [tally.known, table.shape[1]]).astype(int):
        kept, weights = thinning(table[WEIGHT, start:stop])
        parts.append(np.vstack([table[:WEIGHT, start + kept], weights]))
        known, start = known + len(kept) * int(stop <= tally.known), stop
    observations = np.ascontiguousarray(np.hstack(parts))
    return tally._replace(observations=observations, known=known, panels=tally.panels[:0])


def condensed(tally: Tally) -> Tally:
    """Stand a few points in for each stratum's known observations.

    The sorted values are cut into runs, shorter at the ends. Each becomes the two points that have
    its first three moments.
    """
    table, rest = np.hsplit(tally.observations, [tally.known])
    strata, x, weights = table[STRATUM].astype(int), table[X], table[WEIGHT]
    totals, passed = np.bincount(strata, weights), np.cumsum(weights) - weights / 2
    shares = (passed - (np.cumsum(totals) - totals)[strata]) / totals[strata]
    # The error falls with the fourth power of the runs' length.
    counts = _RUNS * np.ceil((totals[strata] / _ROWS_FOR_RUNS) ** 0.25)
    is_first = np.diff([strata, counts * np.arccos(1 - 2 * shares) // np.pi], prepend=-1).any(
        axis=0
    )
    run, runs = np.cumsum(is_first) - 1, np.repeat(table[:, is_first], 2, axis=1)
    mass = np.bincount(run, weights)
    mean = np.bincount(run, weights * x) / mass
    sd = np.sqrt(np.bincount(run, weights * (x - mean[run]) ** 2) / mass)
    skew = np.bincount(run, weights * ((x - mean[run]) / np.where(sd, sd, 1)[run]) ** 3) / mass
    nodes = skew / 2 + np.c_[[-1, 1]] * np.hypot(1, skew / 2)
    runs[X], runs[WEIGHT] = (mean + sd * nodes).T.ravel(), (mass / (1 + nodes**2)).T.ravel()
    observations = np.ascontiguousarray(np.hstack([runs, rest]))
    return tally._replace(observations=observations, known=runs.shape[1], panels=tally.panels[:0])


def reweighted(tally: Tally, factor: float) -> Tally:
    """Let each observation count this many times."""
    factors, panels = np.c_[[1, 1, 1, 1, 1, factor]], tally.panels.copy()
    panels[:, WEIGHTS:] *= factor
    counted = {"observations": tally.observations * factors, "zeros": tally.zeros * factors}
    return tally._replace(**counted, panels=panels, nonzeros=tally.nonzeros * factor)
