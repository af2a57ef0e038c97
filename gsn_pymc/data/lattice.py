"""Grids that hold the data exactly: an evenly spaced lattice, or significant digits."""

import itertools
from typing import Any

import numpy as np

from gsn_pymc.jit import jit

STRAY_SHARE = 0.1
"""So few finer readings do not remove a grid's spike, and are taken to be on the grid."""

ENOUGH_DISTINCT = 8
"""Fewer values can fit a lattice by chance."""

_SINGLE_ERROR = 2.4e-7
"""Relative: two units in the last place of a float32."""


SURPRISE = 7.0
"""A pattern is taken for real if chance gives it less often than once in e^7, about 1,000."""

_PROBES = 256
_MOST_DIGITS = 6


def float_errors(sizes: Any, span: float) -> Any:
    """Return how far values of these sizes may be off, if they have passed through float32.

    Those that vary by far less than their size cannot have.
    """
    return 1e-15 * sizes + _SINGLE_ERROR * np.minimum(sizes, 100 * span)


def probes_of(distinct: np.ndarray, counts: np.ndarray, most: int = _PROBES) -> np.ndarray:
    """Return at most so many observations, at evenly spaced ranks."""
    ranks = np.cumsum(counts)
    return distinct[np.searchsorted(ranks, np.linspace(1, ranks[-1], min(ranks[-1], most)))]


def lattice_spacing(distinct: np.ndarray, counts: np.ndarray, stray_share: float) -> float:
    """Return the widest spacing of a lattice that holds the data, or zero if there is none.

    The lattice need not pass through zero: converted temperatures do not.
    """
    if len(distinct) < 2:
        return 0.0
    largest, span = max(-distinct[0], distinct[-1]), distinct[-1] - distinct[0]
    # Wide enough for values that passed through float32 or a file with seven digits.
    error = 1e-15 * largest + 5e-7 * min(np.median(np.abs(distinct)) * 4, 100 * span)
    probes, tied = probes_of(distinct, counts), counts > 1
    landmarks = distinct[tied] if tied.sum() >= ENOUGH_DISTINCT else distinct
    anchor, strays = distinct[np.argmax(counts)], int(stray_share * len(probes))
    divisions, slack = 4096, 0.02
    if len(distinct) < ENOUGH_DISTINCT:
        # Against chance, ask for a close fit that also holds zero.
        divisions, slack = 128, 1e-5
        landmarks, probes, strays = np.union1d(distinct, 0.0), np.append(distinct, 0.0), 0
    gaps = np.sort(np.diff(landmarks))
    gaps = gaps[gaps > 1e-14 * largest]
    if len(gaps) == 0:
        return 0.0
    offsets = probes - anchor
    offsets = offsets[np.argsort(np.abs(offsets))]
    tried = {gaps[0], gaps[len(gaps) // 3]}
    spacing = max(_lattice(offsets, gap, divisions, error, slack, strays) for gap in tried)
    return spacing if spacing > 1e-11 * largest else 0.0  # doubles are a lattice themselves


@jit
def _lattice(
    offsets: np.ndarray, gap: float, most_divisions: int, error: float, slack: float, strays: int
) -> float:
    """Try gap, gap / 2, ... as the spacing, refining it from the nearest offsets outward."""
    for divisions in range(1, most_divisions + 1):
        spacing, baseline, missed = gap / divisions, gap, 0
        for offset in offsets:
            steps = np.rint(offset / spacing)
            tolerance = min(error * (1 + abs(offset) / baseline), slack * spacing)
            if abs(offset - steps * spacing) > tolerance:
                missed += 1
                if missed > strays:
                    break
            elif abs(offset) > baseline:
                spacing, baseline = offset / steps, abs(offset)
        if missed <= strays:
            return spacing
    return 0.0


def significant_digits(distinct: np.ndarray, counts: np.ndarray, unit: float) -> tuple[int, float]:
    """Return the number of significant digits and the finest step, if they explain the data.

    They must do so better than the lattice ``unit``, which also serves as the decimal scale of
    values that were converted after their rounding. Otherwise the digits are zero.
    """
    sizes, copies = np.unique(np.abs(probes_of(distinct, counts)), return_counts=True)
    sizes, copies = sizes[sizes > 0], copies[sizes > 0]
    errors = float_errors(sizes, np.ptp(distinct))
    finer = np.maximum(unit, 2 * errors)
    for digits, scale in itertools.product(range(1, _MOST_DIGITS + 1), (1.0, unit or 1.0)):
        steps = scale * 10 ** (np.floor(np.log10(sizes / scale) + _SINGLE_ERROR) - digits + 1)
        fits = np.abs(sizes - steps * np.rint(sizes / steps)) <= errors
        # Further copies of a round value may be a heap, as at an upper limit.
        if fits.all() and np.log(steps / finer).clip(0) @ np.minimum(copies, 2) > SURPRISE:
            finest = steps[steps <= unit * 1.01].max(initial=steps[0])
            return digits if steps[-1] > finest else 0, finest
    return 0, unit
