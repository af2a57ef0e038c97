"""The log-likelihood of several samples, each with its own parameters, from flat arrays."""

from collections.abc import Sequence

import numpy as np
from numba import f8, i8

from gsn_pymc.jit import Linked, jit
from gsn_pymc.series.total import MATRIX, VECTOR, Tally, linked_total

POINTS, PANELS, INTERVALS = range(3)
"""The columns of ``starts``, whose rows say where each group begins in those arrays."""

_call_total = linked_total.call


def concatenated(tallies: Sequence[Tally]) -> list[np.ndarray]:
    """Return the tallies' five arrays end to end, the limits that they share, and ``starts``."""
    sizes = [(len(tally.points), len(tally.panels), len(tally.intervals)) for tally in tallies]
    arrays = (np.concatenate([tally[field] for tally in tallies]) for field in range(5))
    return [*arrays, np.array(tallies[0][5:]), np.cumsum([(0, 0, 0), *sizes], axis=0)]


@jit
def _group_totals(
    thetas: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    widths: np.ndarray,
    panels: np.ndarray,
    intervals: np.ndarray,
    limits: np.ndarray,
    starts: np.ndarray,
    gradient: np.ndarray,
) -> float:
    log = 0.0
    for g in range(len(thetas)):
        tally = Tally(
            points[starts[g, POINTS] : starts[g + 1, POINTS]],
            weights[starts[g, POINTS] : starts[g + 1, POINTS]],
            widths[starts[g, POINTS] : starts[g + 1, POINTS]],
            panels[starts[g, PANELS] : starts[g + 1, PANELS]],
            intervals[starts[g, INTERVALS] : starts[g + 1, INTERVALS]],
            limits[0],
            limits[1],
            limits[2],
        )
        total = _call_total((tally, thetas[g, 0], thetas[g, 1], thetas[g, 2]))
        log += total[0]
        gradient[g, 0], gradient[g, 1], gradient[g, 2] = total[1:]
    return log


linked_group_totals = Linked(
    _group_totals,
    f8(MATRIX, VECTOR, VECTOR, VECTOR, MATRIX, MATRIX, VECTOR, i8[:, ::1], MATRIX),
    calls=linked_total,
)
