"""Finding the grid on which values were recorded."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gsn_pymc.data.lattice import (
    ENOUGH_DISTINCT,
    STRAY_SHARE,
    SURPRISE,
    lattice_spacing,
    probes_of,
    significant_digits,
)
from gsn_pymc.data.recording import Recording
from gsn_pymc.data.teeth import LEAST_RATIO, Teeth, candidate_teeth
from gsn_pymc.data.verdict import ROUND_RATIOS, judge, log_odds_by_weights
from gsn_pymc.exceptions import RecordingWarning

_JUDGED_VALUES = 1000
_MOST_PEAKS, _MOST_GRIDS = 4, 4
_LEVEL = 2.0
"""Log odds under this leave grid against comb open."""

_MOST_FILLED_VALUES, MOST_FILLED_SHARE = 5, 0.15


class Grid(NamedTuple):
    """The fields of ``Recording`` that describe the rounding."""

    resolution: Any = 0.0
    digits: float = 0.0

    def widths(self, values: np.ndarray) -> np.ndarray:
        """Return the width of each value's cell."""
        return np.broadcast_to(Recording(**self._asdict()).rounding_cells(values)[1], values.shape)


def detect_grid(distinct: np.ndarray, counts: np.ndarray) -> Grid:
    """Return the grid of sorted distinct values: one resolution, or one for each of them."""
    if len(distinct) < 2:
        return Grid()
    loose = lattice_spacing(distinct, counts, STRAY_SHARE)
    unit = lattice_spacing(distinct, counts, 0.0) if loose else 0.0
    digits, unit = significant_digits(distinct, counts, unit)
    grid = Grid(float(unit), float(digits))
    if (
        (loose or unit)
        and counts.max() == 1
        and _has_near_ties(distinct, np.maximum(grid.widths(distinct), loose))
    ):
        return Grid()
    if loose or unit or counts.max() > 1:
        grid = _with_coarser_grids(grid, distinct, counts, loose)
    if np.ndim(grid.resolution) == 0 and grid.resolution and not grid.digits:
        # Nobody takes whole numbers for a comb, nor any other unit that is the last decimal.
        written = min(10 ** math.floor(math.log10(grid.resolution * 1.001)), 1)
        if grid.resolution > 1.001 * written:
            finer = float(unit if 0 < unit < grid.resolution else written)
            log_odds = log_odds_by_weights(distinct, counts, grid.resolution)
            if log_odds < _LEVEL:  # an exponential law has geometric weights too
                _warn_of_doubt(grid.resolution, log_odds > 0, finer)
            grid = grid if log_odds > 0 else Grid(finer)
    return _with_filled_values(grid, distinct, counts)


def _has_near_ties(distinct: np.ndarray, widths: np.ndarray) -> bool:
    """Say whether values differ within a cell, as a very sharp comb's do. Rounding gives ties."""
    gaps = np.diff(distinct)
    return bool(((1e-12 * np.abs(distinct[1:]) < gaps) & (gaps < 0.02 * widths[1:])).any())


def _with_coarser_grids(grid: Grid, x: np.ndarray, counts: np.ndarray, loose: float) -> Grid:
    """Widen the cells of the values that lie on a coarser grid, or of all if few lie off it."""
    rows, weights = np.arange(len(x)), counts
    if len(x) > _JUDGED_VALUES:
        rows, weights = np.unique(probes_of(rows, counts, _JUDGED_VALUES), return_counts=True)
    span, candidates = np.ptp(x[rows]), _candidates(x[rows], weights, grid.resolution, loose)
    # Each grid that is found widens some cells, and the others are judged again beside it.
    for _ in range(_MOST_GRIDS):
        widths = grid.widths(x)
        verdicts = filter(None, (judge(x[rows], weights, widths[rows], t) for t in candidates))
        if not (ranked := sorted(verdicts, key=lambda verdict: -verdict.gain)):
            break
        best, *others = ranked
        spacing, origin = best.teeth
        candidates = [v.teeth for v in others if not v.teeth.divide(best.teeth, span)]
        if abs(best.log_odds) < _LEVEL:
            _warn_of_doubt(spacing, best.log_odds > 0, widths.min())
        if best.log_odds <= 0:  # the comb also explains any bunching at about its own scale
            candidates = [teeth for teeth in candidates if teeth.spacing < spacing / 2]
        else:
            held = best.teeth.hold(x, widths, best.jitter)
            x = np.where(held, x - best.teeth.place(x)[1], x)
            held |= np.average(held | (widths > spacing), weights=counts) >= 1 - STRAY_SHARE
            grid = Grid(
                _collapsed(np.where(held & (widths < spacing * LEAST_RATIO), spacing, widths))
            )
            # Heaps at tens often come with lesser ones at fives.
            candidates.append(Teeth(spacing / 2, origin))
    return grid


def _candidates(x: np.ndarray, counts: np.ndarray, unit: float, loose: float) -> list[Teeth]:
    """List the lattice that holds most values, round heaps, and the periodogram's peaks."""
    found = [Teeth(loose, x[counts.argmax()])] if loose > 1.5 * unit else []
    for ratio in ROUND_RATIOS if unit else ():
        teeth, expected = Teeth(ratio * unit, 0.0), counts.sum() / ratio
        if counts @ teeth.hold(x, np.full_like(x, unit)) > expected + 3 * math.sqrt(expected):
            found.append(teeth)
    peaks: list[Teeth] = []
    for teeth in candidate_teeth(x, counts, unit):
        if not any(teeth.divide(wider, np.ptp(x)) for wider in peaks):
            peaks.append(teeth)
        if len(peaks) == _MOST_PEAKS:
            break
    return found + peaks


def _collapsed(widths: np.ndarray) -> Any:
    return widths if np.ptp(widths) else float(widths[0])


def _warn_of_doubt(spacing: float, is_grid: bool, finer: float) -> None:
    warnings.warn(
        f"The values bunch at steps of {spacing:.6g}. Rounding to that unit and a comb with that "
        f"mu explain this about equally well, and it is taken for "
        f"{'rounding' if is_grid else 'a comb'}. Say which it is: "
        f"resolution={spacing:.6g} for rounding, or resolution={finer:.6g} for a comb.",
        RecordingWarning,
        stacklevel=2,
    )


def _with_filled_values(grid: Grid, distinct: np.ndarray, counts: np.ndarray) -> Grid:
    """Widen the cell of a value with far more copies than any other, as a filled-in mean has.

    The cell reaches over as many other values on each side, so no law gains by a spike there.
    Zero and the extremes are left to ``heaps.py``: heaps there are real, or come from censoring.
    """
    most = min(_MOST_FILLED_VALUES + 1, len(counts))
    tops = np.argpartition(-counts, most - 1)[:most]
    tops = tops[np.argsort(-counts[tops])]
    # On a grid, some ties are to be expected.
    stand_out = counts[tops[:-1]] > 2 * counts[tops[1:]] + 2 * np.any(grid.resolution)
    stand_out &= np.cumsum(counts[tops[:-1]]) <= MOST_FILLED_SHARE * counts.sum()
    heaps = tops[: np.flatnonzero(stand_out).max(initial=-1) + 1]
    heaps = heaps[(distinct[heaps] != 0) & (heaps > 0) & (heaps < len(counts) - 1)]
    if len(heaps) == 0:
        return grid
    ends, widths = np.cumsum(counts), grid.widths(distinct).copy()
    reached = np.searchsorted(ends, [ends[heaps - 1] - counts[heaps], ends[heaps] + counts[heaps]])
    nearer = np.abs(distinct.take(reached, mode="clip") - distinct[heaps]).min(axis=0)
    widths[heaps] = np.maximum(widths[heaps], 2 * nearer)
    return Grid(widths)


def grid_by_row(values: np.ndarray, distinct: np.ndarray, counts: np.ndarray) -> Grid:
    """Return the grid with a resolution for each value, if they differ.

    A value that is not among the distinct ones, being censored, gets a neighbour's.
    """
    grid = detect_grid(distinct, counts)
    if np.ndim(grid.resolution) == 0:
        return grid
    return Grid(grid.resolution.take(np.searchsorted(distinct, values), mode="clip"))


def grid_by_group(values: np.ndarray, pooled: Grid, groups: Sequence[np.ndarray]) -> Grid:
    """Give each group of rows its own grid, where it has enough values to show one."""
    shared = pooled.widths(values)
    widths = shared.copy()
    for rows in groups:
        distinct, counts = np.unique(values[rows], return_counts=True)
        own = grid_by_row(values[rows], distinct, counts).widths(values[rows])
        with np.errstate(divide="ignore", invalid="ignore"):
            coarser = np.nan_to_num(np.log(own / shared[rows]), posinf=50.0, neginf=-50.0).mean()
        is_coarser = coarser * (len(distinct) - 1) > SURPRISE + math.log(len(groups))
        if is_coarser or (coarser < -0.01 and len(distinct) >= ENOUGH_DISTINCT):
            widths[rows] = own
    return pooled if np.array_equal(widths, shared) else Grid(_collapsed(widths))


def coarse_below(widths: np.ndarray) -> float:
    """Return the sigma under which rounding to cells of these widths has to be modelled.

    Ignored, it inflates sigma by the share (width / sigma)^2 / 24. Above the returned value that is
    less than a twentieth of sigma's standard error, which is at least 1 / sqrt(2 n).
    """
    typical = math.sqrt(np.mean(np.square(widths)))
    return typical / min(0.5, math.sqrt(0.05 * 24 / math.sqrt(2 * len(widths))))
