"""The density at a block of points that share their parameters.

``density`` runs its vector instructions along one point's terms, and spends most of its time
getting in and out of that short loop. Here the same steps run across points, several times faster.
"""

import math

import numpy as np

from gsn_pymc.jit import jit, jit_inline, jit_inner
from gsn_pymc.series.density import Density, density, from_sums, weighted
from gsn_pymc.series.law import Law, is_laplace, reach_of
from gsn_pymc.series.nodes import MAX_WINDOW
from gsn_pymc.series.terms import Window, term_at, window_at

BLOCK = 16

_WORTH_SHARING = 1.4
"""By this factor a term is quicker if its count is that of all points."""

# A block is one array of rows of BLOCK numbers. With constant offsets, the compiler can see that
# the rows do not overlap.
OFF_AXIS, _WINDOW, _SUMS, _RESULT, _IS_BARE = (row * BLOCK for row in (1, 2, 8, 13, 20))


@jit
def new_block(is_bare: bool = False) -> np.ndarray:
    """Allocate a block. Its first ``BLOCK`` entries are for the points.

    Of a bare one's results only the log density may be used, which spares most of the sums.
    """
    block = np.zeros(_IS_BARE + 1)
    block[_IS_BARE] = is_bare
    return block


@jit_inline
def _five(block: np.ndarray, at: int) -> tuple[float, float, float, float, float]:
    return (
        block[at],
        block[at + BLOCK],
        block[at + 2 * BLOCK],
        block[at + 3 * BLOCK],
        block[at + 4 * BLOCK],
    )


@jit_inline
def window_of(block: np.ndarray, i: int) -> Window:
    """Read the ``i``-th point's window."""
    return Window(*_five(block, _WINDOW + i), block[_WINDOW + 5 * BLOCK + i])


@jit_inline
def _store(block: np.ndarray, at: int, values: tuple[float, ...]) -> None:
    for row in range(len(values)):
        block[at + row * BLOCK] = values[row]


@jit_inline
def block_density(block: np.ndarray, i: int) -> Density:
    """Read the result for the ``i``-th point."""
    at = _RESULT + i
    return Density(*_five(block, at), block[at + 5 * BLOCK], block[at + 6 * BLOCK])


@jit_inline
def set_density(block: np.ndarray, i: int, at: Density) -> None:
    """Write the result for the ``i``-th point."""
    _store(block, _RESULT + i, at)


@jit_inline
def set_window(block: np.ndarray, i: int, window: Window) -> None:
    """Prepare the ``i``-th point for ``sum_block``, which passes over a window of size zero."""
    _store(block, _WINDOW + i, window)
    _store(block, _SUMS + i, (0.0, 0.0, 0.0, 0.0, 0.0))


@jit_inline
def _add_term(law: Law, block: np.ndarray, i: int, window: Window, j: int, power: float) -> None:
    a, b, c, d, e = _five(block, _SUMS + i)
    parts = weighted(term_at(law, window, j, power))
    _store(block, _SUMS + i, (a + parts[0], b + parts[1], c + parts[2], d + parts[3], e + parts[4]))


@jit_inline
def sum_block(law: Law, block: np.ndarray, count: int, extra_power: float) -> None:
    """Sum the windows of the first ``count`` points. Each takes as many terms as the longest."""
    size, first, stop = 0.0, math.inf, 0.0
    for i in range(count):
        offset, own = window_of(block, i)[:2]
        if own:
            size, first, stop = max(size, own), min(first, offset), max(stop, offset + own)
    # If all points take the same counts, their roots and reciprocals are worked out once.
    is_shared = size > 0 and stop - first <= min(_WORTH_SHARING * size, MAX_WINDOW)
    for j in range(int(stop - first) if is_shared and block[_IS_BARE] else 0):
        for i in range(BLOCK):
            window = Window(first, *window_of(block, i)[1:])
            block[_SUMS + i] += term_at(law, window, j, extra_power).value
    for j in range(int(stop - first) if is_shared and not block[_IS_BARE] else 0):
        for i in range(BLOCK):
            _add_term(law, block, i, Window(first, *window_of(block, i)[1:]), j, extra_power)
    for j in range(0 if is_shared else int(size)):
        for i in range(BLOCK):
            _add_term(law, block, i, window_of(block, i), j, extra_power)
    for i in range(BLOCK if size else 0):
        set_density(block, i, from_sums(law, window_of(block, i), _five(block, _SUMS + i)))


@jit_inner
def evaluate_block(law: Law, block: np.ndarray, count: int) -> None:
    """Evaluate the density at the block's first ``count`` points, which must be finite."""
    summed = count if law.p < 1 and count > 3 else 0
    for i in range(BLOCK if summed else 0):
        x = law.sign * block[i]
        window = window_at(law, x, reach_of(law, x), 0.0)
        is_series = (window.size > 1) & (not is_laplace(law, x))
        set_window(block, i, Window(window.offset, window.size * is_series, *window[2:]))
    sum_block(law, block, summed, 0.0)
    for i in range(count):
        if not (summed and window_of(block, i).size):
            set_density(block, i, density(law, block[i]))
