"""The points at which a series over the counts 1, 2, ... is evaluated, and their weights.

A series that decays quickly is summed over consecutive integers. One that decays slowly is a
weighted sum over a fixed set of nodes: 48 integers whose last weights carry the Euler-Maclaurin
correction, then a quadrature rule for the integral from 36.5 on. Its nodes grow geometrically,
so that reaching the count K costs 4 log K of them. Both sets lie in one table, and one loop
serves both.
"""

import math
from fractions import Fraction

import numpy as np

from gsn_pymc.jit import jit_inner

LANES = 8
"""Node counts are multiples of this, which leaves vector instructions no scalar remainder."""

MAX_WINDOW = 160
"""The table starts with 0, 1, ..., MAX_WINDOW - 1, at weight one."""

_CUT, _STENCIL = 36, 12
_LOG_STEP, _FIRST_LOG, _LAST_LOG = 0.25, -3.5, 698.0
_HEAD = _CUT + _STENCIL


def _head_weights() -> np.ndarray:
    """Weigh the integers so that sum_k h(k) = sum_k w_k h(k) + the integral beyond the cut.

    The midpoint rule's correction is (1/D - 1/delta) h at the cut, where D is the derivative and
    delta = 2 sinh(D/2) the central difference. It is expanded in odd powers of delta.
    """
    arcsinh = [Fraction(math.comb(2 * j, j), (-16) ** j * (2 * j + 1)) for j in range(_STENCIL + 1)]
    reciprocal = [Fraction(1)]
    for j in range(1, _STENCIL + 1):
        reciprocal.append(-Fraction(sum(arcsinh[i] * reciprocal[j - i] for i in range(1, j + 1))))
    weights = [Fraction(k <= _CUT) for k in range(1, _HEAD + 1)]
    for j in range(1, _STENCIL + 1):
        for i in range(2 * j):
            weights[_CUT + j - 1 - i] += reciprocal[j] * (-1) ** i * math.comb(2 * j - 1, i)
    return np.array(weights, dtype=float)


def _table() -> tuple[np.ndarray, np.ndarray]:
    # The trapezoid rule in t, where count = cut + 1/2 + 8 exp(t - exp(-t)).
    t = np.arange(_FIRST_LOG, _LAST_LOG, _LOG_STEP)
    beyond = 8 * np.exp(t - np.exp(-t))
    nodes = [np.arange(MAX_WINDOW), np.arange(1, _HEAD + 1), _CUT + 0.5 + beyond]
    weights = [np.ones(MAX_WINDOW), _head_weights(), _LOG_STEP * beyond * (1 + np.exp(-t))]
    return np.concatenate(nodes), np.concatenate(weights)


NODES, WEIGHTS = _table()


@jit_inner
def whole_vectors(count: float) -> int:
    """Round a number of nodes up to a multiple of ``LANES``."""
    return LANES * math.ceil(count / LANES)


@jit_inner
def nodes_to_reach(count: float) -> int:
    """Return how many of the weighted nodes cover the series up to ``count``."""
    needed = _HEAD + (min(math.log(count / 8), _LAST_LOG) + 0.25 - _FIRST_LOG) / _LOG_STEP
    return min(whole_vectors(needed), len(NODES) - MAX_WINDOW)
