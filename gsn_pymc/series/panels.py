"""A summary of the data from which the sum of any smooth function over them follows.

The sorted data are split in halves of their range, again and again. Each panel keeps weights at
Chebyshev nodes such that, for every polynomial g of lower degree than their number, the weighted
sum of g over the nodes equals its sum over the panel's data. Whether the log density is close
enough to such a polynomial is checked at each use, from its last Chebyshev coefficients.
"""

import numpy as np
from numpy.polynomial import chebyshev

from gsn_pymc.jit import jit

ORDER = 32
NODES = chebyshev.chebpts2(ORDER)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(NODES, ORDER - 1))
LAST_COEFFICIENTS = _TO_COEFFICIENTS[-4:].copy()

FEWEST_POINTS = 3 * ORDER
"""A panel with fewer points is summed directly."""

WORTHWHILE = 400
"""Fewer points than this get no panels."""

# A panel is a row of these, then its weights. Its descendants follow it, up to the row NEXT.
# IS_EVEN says whether its points all stand for intervals of one shape.
START, STOP, NEXT, CENTRE, RADIUS, IS_EVEN, WEIGHTS = range(7)
PANEL_SIZE = WEIGHTS + ORDER

_LEAVES = 2048
_CHUNK = 256


def add_panels(
    rows: list[np.ndarray], points: np.ndarray, weights: np.ndarray, changes: np.ndarray, first: int
) -> None:
    """Summarise sorted points, in one pass over them.

    ``changes`` says where the next point's interval has another shape, and ``first`` is the
    position of the first point among all.
    """
    leaf_size = max(2 * FEWEST_POINTS, len(points) // _LEAVES)

    def add(start: int, stop: int, depth: int) -> np.ndarray:
        row = np.empty(PANEL_SIZE)
        rows.append(row)
        radius = (points[stop - 1] - points[start]) / 2
        centre = points[start] + radius
        if stop - start <= leaf_size or depth == 200:
            offsets, masses = points[start:stop] - centre, weights[start:stop]
        else:
            middle = start + max(1, int(np.searchsorted(points[start:stop], centre)))
            # To a polynomial, the halves' weighted nodes are as good as their points.
            halves = np.array([add(start, middle, depth + 1), add(middle, stop, depth + 1)])
            offsets = (halves[:, [CENTRE]] - centre + halves[:, [RADIUS]] * NODES).ravel()
            masses = halves[:, WEIGHTS:].ravel()
        is_even = not changes[start : stop - 1].any()
        row[:WEIGHTS] = first + start, first + stop, len(rows), centre, radius, is_even
        row[WEIGHTS:] = _moments(offsets / (radius or 1.0), masses) @ _TO_COEFFICIENTS
        return row

    add(0, len(points), 0)


@jit
def _moments(positions: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Return the sums of mass * T_j(position)."""
    moments, previous, current = np.zeros(ORDER), np.empty(_CHUNK), np.empty(_CHUNK)
    for first in range(0, len(positions), _CHUNK):
        chunk = positions[first : first + _CHUNK]
        for i in range(len(chunk)):
            # The recurrence starts from T_(-1) = T_1 and T_0.
            previous[i], current[i] = masses[first + i] * chunk[i], masses[first + i]
        for j in range(ORDER):
            total = 0.0
            for i in range(len(chunk)):
                total += current[i]
                previous[i], current[i] = current[i], 2 * chunk[i] * current[i] - previous[i]
            moments[j] += total
    return moments
