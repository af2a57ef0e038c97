"""The inverse of the distribution function."""

import math
import sys

from gsn_pymc.jit import jit_inner
from gsn_pymc.series.density import density
from gsn_pymc.series.law import Law
from gsn_pymc.series.tails import tails

_LARGEST = sys.float_info.max
_MAX_STEPS = 400


@jit_inner
def quantile(law: Law, log_below: float, log_above: float) -> float:
    """Return the x that has these log probabilities below and above it.

    Only the smaller of the two is used, so that both tails keep their relative accuracy.
    """
    if not (log_below <= 0 and log_above <= 0):
        return math.nan
    side, target = (1.0, log_below) if log_below < log_above else (-1.0, log_above)
    if target == -math.inf:
        return -side * math.inf
    x = min(max(_first_guess(law, side, target), -_LARGEST), _LARGEST)
    low, high = -math.inf, math.inf
    stride, last_step = max(law.mu, law.sigma, 1e-3 * abs(x)), math.inf
    for _ in range(_MAX_STEPS):
        log_tail = tails(law, x)[0 if side > 0 else 1].log
        excess = side * (log_tail - target)
        if abs(excess) <= 1e-15 * abs(target):
            break
        low, high = (low, x) if excess > 0 else (x, high)
        if low == _LARGEST or high == -_LARGEST:
            return x * math.inf
        # Newton's step on the log tail, unless the flat parts of a comb mislead it.
        step = -excess * math.exp(log_tail - density(law, x).log)
        if x + step == x and abs(excess) < 1e-3:
            break
        if high - low == math.inf:
            if not (abs(step) < stride and x + step != x):
                step = -math.copysign(stride, excess)
            stride *= 4
        elif not (low < x + step < high and abs(step) < last_step / 2):
            step = low / 2 + high / 2 - x
            if not low < x + step < high:
                break
        x, last_step = min(max(x + step, -_LARGEST), _LARGEST), abs(step)
    return x


@jit_inner
def _first_guess(law: Law, side: float, target: float) -> float:
    """Use the first Normal component if p is large, and the Laplace limit otherwise."""
    if law.p > 0.5:
        return law.sign * law.mu - side * law.sigma * math.sqrt(-2 * target - 1.3)
    log_left_share = math.log(law.rate / (1 + law.m_over_s)) - 2 * math.log(law.s)
    if side * law.sign < 0:
        return -law.sign * target / law.right_decay
    if target < log_left_share:
        return law.sign * (target - log_left_share) / law.left_decay
    share = math.exp(target) - math.exp(log_left_share)
    return -law.sign * math.log1p(-share) / law.right_decay if share > 0 else 0.0
