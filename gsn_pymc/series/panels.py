"""A summary of the data from which the sum of any smooth function over them follows.

The sorted data are split in halves of their range, again and again. Each panel keeps weights at
Chebyshev nodes such that, for every polynomial g of lower degree than their number, the weighted
sum of g over the nodes equals its sum over the panel's data. Whether the log density is close
enough to such a polynomial is checked at each use, from its last Chebyshev coefficients.
"""

import numpy as np
from numpy.polynomial import chebyshev

from gsn_pymc.jit import jit, jit_sum
from gsn_pymc.series.special import dot

ORDER = 32
NODES = chebyshev.chebpts2(ORDER)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(NODES, ORDER - 1))
LAST_COEFFICIENTS, _FROM_MOMENTS = _TO_COEFFICIENTS[-4:].copy(), _TO_COEFFICIENTS.T.copy()

FEWEST_POINTS = 3 * ORDER
"""A panel with fewer points is summed directly."""

WORTHWHILE = 400
"""Fewer points than this get no panels."""

# A panel is a row of these, then its weights. Its descendants follow it, up to the row NEXT.
# IS_EVEN says whether its points all stand for intervals of one shape.
START, STOP, NEXT, CENTRE, RADIUS, IS_EVEN, STANDING, WEIGHTS = range(8)
PANEL_SIZE = WEIGHTS + ORDER

TRIED, ON_TRIAL, SKIPPED = range(3)
"""A panel's standing. One on trial is skipped from its first failure on."""

_LEAVES, _DEEPEST = 2048, 200
_CHUNK = 256


def panels_of(points: np.ndarray, weights: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Summarise sorted points, in one pass over them.

    ``changes`` says where the next point's interval has another shape.
    """
    leaf_size, spans = max(2 * FEWEST_POINTS, len(points) // _LEAVES), list[list[int]]()

    def split(start: int, stop: int, depth: int) -> None:
        spans.append(span := [start, stop])
        if stop - start > leaf_size and depth < _DEEPEST:
            centre = points[start] + (points[stop - 1] - points[start]) / 2
            middle = start + max(1, int(points[start:stop].searchsorted(centre)))
            split(start, middle, depth + 1)
            split(middle, stop, depth + 1)
        span.append(len(spans))

    split(0, len(points), 0)
    panels, (starts, stops, _) = np.zeros((len(spans), PANEL_SIZE)), np.transpose(spans)
    panels[:, :CENTRE], panels[:, RADIUS] = spans, (points[stops - 1] - points[starts]) / 2
    panels[:, CENTRE], breaks = points[starts] + panels[:, RADIUS], np.flatnonzero(changes)
    panels[:, IS_EVEN] = breaks.searchsorted(starts) == breaks.searchsorted(stops - 1)
    _fill_weights(panels, np.ascontiguousarray(points), np.ascontiguousarray(weights))
    return panels


@jit
def _fill_weights(panels: np.ndarray, points: np.ndarray, weights: np.ndarray) -> None:
    """Work from the leaves up. To a polynomial, the halves' nodes are as good as their points."""
    work = np.empty((4, _CHUNK))
    positions, previous, current, moments = work[0], work[1], work[2], work[3, :ORDER]
    for row in range(len(panels) - 1, -1, -1):
        panel, is_leaf = panels[row], panels[row, NEXT] == row + 1
        start, stop = (int(panel[START]), int(panel[STOP])) if is_leaf else (0, 2 * ORDER)
        for j in range(ORDER):
            moments[j] = 0.0
        for first in range(start, stop, _CHUNK):
            size = min(_CHUNK, stop - first)
            for i in range(size):
                if is_leaf:
                    offset, current[i] = points[first + i] - panel[CENTRE], weights[first + i]
                else:
                    half, node = row + 1 if i < ORDER else int(panels[row + 1, NEXT]), i % ORDER
                    offset = (
                        panels[half, CENTRE] - panel[CENTRE] + panels[half, RADIUS] * NODES[node]
                    )
                    current[i] = panels[half, WEIGHTS + node]
                positions[i] = offset / (panel[RADIUS] or 1.0)
                previous[i] = current[i] * positions[i]
            _add_moments(positions[:size], previous, current, moments)
        for j in range(ORDER):
            panel[WEIGHTS + j] = dot(moments, _FROM_MOMENTS[j])


@jit_sum
def _add_moments(
    positions: np.ndarray, previous: np.ndarray, current: np.ndarray, moments: np.ndarray
) -> None:
    """Add the sums of mass * T_j(position), given those terms for j = -1 and 0."""
    for j in range(ORDER):
        total = 0.0
        for i in range(len(positions)):
            total += current[i]
            previous[i], current[i] = current[i], 2 * positions[i] * current[i] - previous[i]
        moments[j] += total
