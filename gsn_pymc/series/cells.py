"""The probabilities of rounding cells, by quadrature on a block of densities.

Two cells fill a block, which is several times quicker than their tails, one cell at a time.
"""

import math

import numpy as np

from gsn_pymc.jit import jit_inline, jit_inner
from gsn_pymc.series.block import BLOCK, block_density
from gsn_pymc.series.law import Law, is_laplace
from gsn_pymc.series.likelihood import Likelihood, change_across
from gsn_pymc.series.special import exp

CELL_SIZE = BLOCK // 2
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(CELL_SIZE)

_LARGEST_CHANGE = 3.5
"""Up to this, the rule's relative error is under 1e-12."""


@jit_inner
def is_smooth_cell(law: Law, lower: float, upper: float) -> bool:
    """Say whether the rule is exact on an interval that has no closed form."""
    if not (lower < upper and law.p < 1) or is_laplace(law, min(abs(lower), abs(upper))):
        return False
    return change_across(law, lower, upper) < _LARGEST_CHANGE


@jit_inline
def set_cell(block: np.ndarray, slot: int, lower: float, upper: float) -> None:
    """Put a cell's nodes in one half of a block."""
    for j in range(CELL_SIZE):
        block[slot * CELL_SIZE + j] = lower + (upper - lower) * (1 + _NODES[j]) / 2


@jit_inner
def mean_density(block: np.ndarray, slot: int) -> Likelihood:
    """Return the mean density over a cell of an evaluated block. Its ends share the slope."""
    first = slot * CELL_SIZE
    middle = block_density(block, first + CELL_SIZE // 2).log
    total = d_x = d_mu = d_sigma = d_p = 0.0
    for j in range(CELL_SIZE):
        at = block_density(block, first + j)
        weight = _WEIGHTS[j] * exp(at.log - middle)
        total, d_x, d_mu = total + weight, d_x + weight * at.d_x, d_mu + weight * at.d_mu
        d_sigma, d_p = d_sigma + weight * at.d_sigma, d_p + weight * at.d_p
    log, d_end = middle + math.log(total / 2), d_x / total / 2
    return Likelihood(log, d_end, d_end, d_mu / total, d_sigma / total, d_p / total)
