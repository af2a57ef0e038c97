"""Special functions without branches or library calls, so that loops over them vectorise."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from gsn_pymc.jit import jit_inline, jit_inner, jit_sum

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)

_LOG2_HIGH, _LOG2_LOW = 0.6931471805599453, 2.3190468138462996e-17
# Adding this rounds to an integer and leaves it, with the exponent's bias, in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023


type Coefficients = tuple[tuple[float, ...], ...]


def _in_fours(coefficients: Iterable[float]) -> Coefficients:
    """Group a polynomial's coefficients for ``_polynomial``, highest powers first."""
    return tuple(itertools.batched(map(float, coefficients), 4, strict=True))[::-1]


def _scaled_mills_ratio(y: np.ndarray) -> np.ndarray:
    """Return (z + 4) R(z), which is smooth on the whole range of y = (z - 4) / (z + 4)."""
    z = 4 * (1 + y) / (1 - y)
    return (z + 4) * math.sqrt(math.pi / 2) * erfcx(z / math.sqrt(2))


# Taylor's series, economised on the remainder's range.
_TAYLOR = Polynomial([1 / math.factorial(j) for j in range(18)])
_NEAR_ZERO = _TAYLOR.convert(kind=Chebyshev, domain=[-_LOG2_HIGH / 2, _LOG2_HIGH / 2])
_EXP = _in_fours(np.r_[1.0, _NEAR_ZERO.truncate(12).convert(kind=Polynomial).coef[1:]])
_ARTANH = _in_fours(2 / (2 * j + 1) for j in range(12))
_MILLS = _in_fours(Chebyshev.interpolate(_scaled_mills_ratio, 23).convert(kind=Polynomial).coef)


@intrinsic
def fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c with a single rounding."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return float64(float64, float64, float64), generate


@intrinsic
def _low_bits_as_exponent(typing_context: Any, rounded: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), ir.DoubleType())

    return float64(float64), generate


@intrinsic
def _exponent_as_low_bits(typing_context: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(64))
        low = builder.or_(builder.lshr(bits, bits.type(52)), bits.type(0x4338 << 48))
        return builder.bitcast(low, ir.DoubleType())

    return float64(float64), generate


@jit_inline
def _polynomial(coefficients: Coefficients, x: float) -> float:
    """Run Horner's rule in x^4 four times over: the short loops here are bound by latency."""
    square = x * x
    fourth = square * square
    a, b, c, d = coefficients[0]
    for j in range(1, len(coefficients)):
        row = coefficients[j]
        a, b = fma(a, fourth, row[0]), fma(b, fourth, row[1])
        c, d = fma(c, fourth, row[2]), fma(d, fourth, row[3])
    return fma(fma(d, x, c), square, fma(b, x, a))


@jit_inline
def exp(x: float) -> float:
    """Return e^x for x < 700, flushed to zero below e^-600 (denormal numbers are slow)."""
    bounded = x if x > -600.0 else -600.0
    rounded = fma(bounded, 1 / _LOG2_HIGH, _ROUNDER)
    doublings = rounded - _ROUNDER
    remainder = fma(-doublings, _LOG2_LOW, fma(-doublings, _LOG2_HIGH, bounded))
    value = _polynomial(_EXP, remainder) * _low_bits_as_exponent(rounded)
    return value if x > -600.0 else 0.0


@jit_inline
def log(x: float) -> float:
    """Return log x for 1e-300 < x < 1e300, from the series of 2 artanh((y - 1) / (y + 1))."""
    doublings = _exponent_as_low_bits(x * math.sqrt(2)) - _ROUNDER
    y = x * _low_bits_as_exponent(_ROUNDER - doublings)
    ratio = (y - 1) / (y + 1)
    return fma(doublings, _LOG2_HIGH, ratio * _polynomial(_ARTANH, ratio * ratio))


@jit_inline
def mills_ratio(z: float) -> float:
    """Return R(z) = Phi(-z) / phi(z) for z >= 0."""
    inverse = 1 / (z + 4)
    return _polynomial(_MILLS, fma(-8.0, inverse, 1.0)) * inverse


@jit_inner
def log1mexp(x: float) -> float:
    """Return log(1 - e^x) for x <= 0."""
    return math.log(-math.expm1(x)) if x > -0.7 else math.log1p(-math.exp(x))


@jit_inner
def log_normal_cdf(z: float) -> float:
    """Return log Phi(z), with relative accuracy in both tails."""
    smaller = math.log(mills_ratio(abs(z))) - 0.5 * z * z - LOG_SQRT_2PI
    return smaller if z < 0 else log1mexp(smaller)


@jit_sum
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product. numba's own would call BLAS, which is slow for short vectors."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
