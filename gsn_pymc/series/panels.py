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

# A panel is a row of these, then its weights. Its descendants follow it, up to the row NEXT.
# WIDTH is that of its points' rounding cells, or NaN if they differ.
START, STOP, NEXT, CENTRE, RADIUS, WIDTH, WEIGHTS = range(7)

_WORTHWHILE = 400
_LEAVES = 2048
_CHUNK = 256


def build_panels(points: np.ndarray, weights: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Summarise sorted points, in one pass over them. Small samples get no panels."""
    rows: list[np.ndarray] = []
    leaf_size = max(2 * FEWEST_POINTS, len(points) // _LEAVES)

    def add(start: int, stop: int, depth: int) -> np.ndarray:
        row = np.empty(WEIGHTS + ORDER)
        rows.append(row)
        radius = (points[stop - 1] - points[start]) / 2
        centre = points[start] + radius
        if stop - start <= leaf_size or depth == 200:
            offsets, masses = points[start:stop] - centre, weights[start:stop]
            cells = widths[start:stop]
        else:
            middle = start + max(1, int(np.searchsorted(points[start:stop], centre)))
            # To a polynomial, the halves' weighted nodes are as good as their points.
            halves = np.array([add(start, middle, depth + 1), add(middle, stop, depth + 1)])
            offsets = (halves[:, [CENTRE]] - centre + halves[:, [RADIUS]] * NODES).ravel()
            masses, cells = halves[:, WEIGHTS:].ravel(), halves[:, WIDTH]
        width = cells[0] if (cells == cells[0]).all() else np.nan
        row[:WEIGHTS] = start, stop, len(rows), centre, radius, width
        row[WEIGHTS:] = _moments(offsets / (radius or 1.0), masses) @ _TO_COEFFICIENTS
        return row

    if len(points) >= _WORTHWHILE:
        add(0, len(points), 0)
    return np.reshape(rows, (-1, WEIGHTS + ORDER))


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
