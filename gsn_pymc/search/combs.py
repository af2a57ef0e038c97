"""Guesses for a regression whose errors form a sharp comb.

With a small p, few rows lie on the first tooth, and even a low quantile's regression is off by
whole teeth. But any d rows, given their counts and mu, fix all d coefficients. So rows near the
lower edge are given small counts, mu is scanned, and a choice is scored by how well other rows then
line up on teeth.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

_BASES, _PATTERNS, _WITNESSES = 10, 200, 40
"""The sets of low rows that are tried, the choices of their counts, and the rows that score."""

_TEETH_IN_VIEW = np.arange(1.5, 60, 0.15)
"""How many teeth the scoring rows may span. A step moves the last by under a sixth of a tooth."""

_KEPT = 5


def comb_guesses(
    x: np.ndarray, y: np.ndarray, edge: np.ndarray, design: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield fitted values with (mu, sigma, p), for mu > 0. ``edge`` is a low quantile's fit.

    ``x`` is a basis of the constant and the ``design`` matrix.
    """
    rng, (size, width) = np.random.default_rng(0), x.shape
    ranks = np.argsort(np.argsort(y - edge))
    found = []
    for _ in range(_BASES):
        # Pivoting picks low rows that are far apart, and that reach every level of a factor.
        favour = rng.exponential(size=size) ** 0.5 / (1 + ranks / width) ** 2
        base = linalg.qr((x * favour[:, None]).T, mode="r", pivoting=True)[1][:width]
        # From nearly all on the first tooth to most off it.
        stops = np.linspace(0.95, 0.3, _PATTERNS)[:, None]
        patterns = np.unique(rng.geometric(stops, (_PATTERNS, width)), axis=0)
        for share in {max(share, min(_WITNESSES / size, 1)) for share in (0, 0.3, 0.95)}:
            wanted = np.linspace(0, share * (size - 1), _WITNESSES).astype(int)
            rows = np.setdiff1d(np.flatnonzero(np.isin(ranks, wanted)), base)
            if len(rows) > 3 and (reach := np.ptp((y - edge)[rows])) > 0:
                found.append(_lined_up(x, y, base, patterns, rows, reach))
    levels = _levels(x, design)
    for _, fitted, mu in sorted(found, key=lambda entry: -entry[0])[:_KEPT]:
        # From the lowest tooth on, try the wider combs of which this may be an alias.
        lowest = fitted + mu * np.rint((y - fitted) / mu).min()
        for multiple in (1, 2, 3):
            yield _refined(x, y, lowest, multiple * mu, levels)


def _levels(x: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return the sets of rows that can slip by whole teeth alone, as a factor's levels can."""
    dummies = design[:, np.isin(design, (0, 1)).all(axis=0) & (np.ptp(design, axis=0) > 0)]
    sets = np.column_stack([dummies, 1 - dummies, ~dummies.any(axis=1)])
    is_free = np.abs(x @ np.linalg.lstsq(x, sets)[0] - sets).max(axis=0) < 1e-6
    return sets.T[is_free & sets.any(axis=0)] > 0


def _lined_up(
    x: np.ndarray, y: np.ndarray, base: np.ndarray, patterns: np.ndarray, rows: Any, reach: float
) -> tuple[float, np.ndarray, float]:
    """Return the best score over the base's counts and mu, with its fitted values and mu."""
    inverse = np.linalg.pinv(x[base])
    through = x[rows] @ inverse
    # A row's count is its height over the base's plane, in units of mu, plus the plane's own count.
    from_counts = _on_circle(patterns @ through.T)
    from_heights = _on_circle(np.outer(_TEETH_IN_VIEW / reach, through @ y[base] - y[rows]))
    # Half of mu lines up as well as mu does.
    scores = from_counts @ from_heights.T - np.log(_TEETH_IN_VIEW, dtype=np.float32)
    pattern, teeth = np.unravel_index(scores.argmax(), scores.shape)
    mu = float(reach / _TEETH_IN_VIEW[teeth])
    return scores.max(), x @ (inverse @ (y[base] - mu * patterns[pattern])), mu


def _on_circle(turns: np.ndarray) -> np.ndarray:
    """Return rows of cosines, then sines. Two rows' product sums their differences' cosines."""
    angles = (2 * np.pi * turns).astype(np.float32)
    return np.hstack([np.cos(angles), np.sin(angles)])


def _refined(
    x: np.ndarray, y: np.ndarray, fitted: np.ndarray, mu: float, levels: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Put each row on its nearest tooth and refit, taking in the higher teeth by degrees."""
    for most in np.geomspace(min(_WITNESSES, len(y)), len(y), 6).astype(int).repeat(2):
        counts = np.rint((y - fitted) / mu)
        counts += 1 - counts.min()
        for level in levels:
            counts[level] += 1 - counts[level].min()
        # Keep two teeth in view, however many rows the first holds.
        second = counts[counts > 1].min(initial=np.inf)
        rows = np.flatnonzero(counts <= max(np.partition(counts, most - 1)[most - 1], second))
        roots = counts[rows] ** -0.5
        design = np.column_stack([x[rows], counts[rows]]) * roots[:, None]
        *beta, slope = np.linalg.lstsq(design, y[rows] * roots)[0]
        if not slope > 0.5 * mu:
            break
        fitted, mu = x @ beta, slope
    sigma = np.sqrt(np.mean((y - fitted - counts * mu) ** 2 / counts))
    return fitted, np.array([mu, max(sigma, 1e-9 * mu), min(1 / counts.mean(), 0.99)])
