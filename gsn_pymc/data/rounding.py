"""Finding the unit to which data were rounded, and deciding whether it matters."""

import math

import numpy as np

from gsn_pymc.jit import jit

_STRAY_SHARE = 0.1
_ENOUGH_DISTINCT = 8
_PROBES = 256


def detect_resolution(distinct: np.ndarray, counts: np.ndarray) -> float:
    """Return the widest spacing of a lattice that holds the data, or zero if there is none.

    The lattice need not pass through zero (converted temperatures do not), and a tenth of the
    values may lie off it, since a few finer readings do not remove the likelihood's spike.
    """
    if len(distinct) < 2:
        return 0.0
    largest, span = max(-distinct[0], distinct[-1]), distinct[-1] - distinct[0]
    # Wide enough for values that passed through float32 or a file with seven digits.
    error = 1e-15 * largest + 5e-7 * min(np.median(np.abs(distinct)) * 4, 100 * span)
    ranks = np.cumsum(counts)
    probes = distinct[np.searchsorted(ranks, np.linspace(1, ranks[-1], min(ranks[-1], _PROBES)))]
    tied = counts > 1
    landmarks = distinct[tied] if tied.sum() >= _ENOUGH_DISTINCT else distinct
    anchor, strays = distinct[np.argmax(counts)], int(_STRAY_SHARE * len(probes))
    divisions, slack = 4096, 0.02
    if len(distinct) < _ENOUGH_DISTINCT:
        # A few values fit a lattice by chance, so ask for a close fit that also holds zero.
        divisions, slack = 128, 1e-5
        landmarks, probes, strays = np.union1d(distinct, 0.0), np.append(distinct, 0.0), 0
    gaps = np.sort(np.diff(landmarks))
    gaps = gaps[gaps > 1e-14 * largest]
    if len(gaps) == 0:
        return 0.0
    offsets = probes - anchor
    offsets = offsets[np.argsort(np.abs(offsets))]
    tried = {gaps[0], gaps[len(gaps) // 3]}
    return max(_lattice(offsets, gap, divisions, error, slack, strays) for gap in tried)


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


def coarse_below(resolution: float, size: float) -> float:
    """Return the sigma under which rounding has to be modelled.

    Ignored, it inflates sigma by the share (resolution / sigma)^2 / 24. Above the returned value
    that is less than a twentieth of sigma's standard error, which is at least 1 / sqrt(2 n).
    """
    return resolution / min(0.5, math.sqrt(0.05 * 24 / math.sqrt(2 * size)))
