"""Many observations that share mu, sigma and p, but not their location or scale.

Their log-likelihood and its derivatives are then functions of the residual alone. Where residuals
crowd, a polynomial through 16 Chebyshev nodes stands in for the series, if its last coefficients
are negligible. The other observations are left for the direct sum.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64, types
from numba.extending import intrinsic
from numpy.polynomial import chebyshev

from gsn_pymc.jit import jit, jit_inline, jit_inner, jit_sum
from gsn_pymc.series import special
from gsn_pymc.series.block import BLOCK, block_density, evaluate_block
from gsn_pymc.series.law import Law
from gsn_pymc.series.likelihood import at_point, likelihood
from gsn_pymc.series.rows import LOCATION, MU, SCALE, SHIFT, SIGMA, P, is_interval
from gsn_pymc.series.tally import ABOVE, BELOW, STRATUM, WEIGHT, WIDTH, Tally, X

FEWEST_ROWS = 8 * BLOCK
"""Fewer like observations than this get no curve."""

_NODES = chebyshev.chebpts1(BLOCK)
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))
_LAST_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, BLOCK - 1))[-2:].copy()
_TOLERANCE = 1e-10
# A piece is a row: the log-likelihood's coefficients; for each power, those of its derivatives in
# the residual, mu, sigma and p; then these.
_CENTRE, _PER_RADIUS, _PIECE_SIZE = (5 * BLOCK + offset for offset in (0, 1, 4))

_LEAST_BINS, _BINS_PER_TOOTH = 2, 0.9
"""A piece spans so many bins near zero, and more with each tooth, as the teeth blur. These and the
bins' width are about the most that meets the tolerance, for any law."""


def _side_by_side(lanes: int) -> Any:
    """Return an intrinsic for interleaved polynomials, which numba would evaluate term by term."""
    index, fused = ir.IntType(32), ["contract"]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def picked(vector: Any, places: Any) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(index, len(places))(places))

        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        kind = ir.VectorType(ir.DoubleType(), BLOCK * lanes)
        first = builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())
        terms, powers = builder.load(first, align=8), [arguments[2]]
        while 2 ** len(powers) < BLOCK:
            powers.append(builder.fmul(powers[-1], powers[-1]))
        for power in reversed(powers):  # fold the upper half of the terms onto the lower
            half = terms.type.count // 2
            low, high = (picked(terms, list(range(at, at + half))) for at in (0, half))
            factor = picked(builder.insert_element(terms, power, index(0)), [0] * half)
            terms = builder.fadd(low, builder.fmul(high, factor, flags=fused), flags=fused)
        values = [builder.extract_element(terms, index(i)) for i in range(lanes)]
        return context.make_tuple(builder, signature.return_type, values)

    def polynomials(typing_context: Any, coefficients: Any, start: Any, t: Any) -> Any:
        return types.UniTuple(float64, lanes)(coefficients, start, t), generate

    return intrinsic(polynomials)


_one_polynomial, _four_polynomials = _side_by_side(1), _side_by_side(4)


@jit_inner
def _fit_piece(
    law: Law, below: float, above: float, block: np.ndarray, values: np.ndarray, piece: np.ndarray
) -> bool:
    """Fill in the coefficients for each row of ``values``, and say whether they can be trusted."""
    is_point, is_finite = below + above == 0, True
    for j in range(BLOCK):
        block[j] = piece[_CENTRE] + _NODES[j] / piece[_PER_RADIUS]
    if is_point:
        evaluate_block(law, block, BLOCK)
    for j in range(BLOCK):
        if is_point:
            at = at_point(block_density(block, j))
        else:
            at = likelihood(law, block[j] - below, block[j] + above)
        parts = at.log, at.d_lower + at.d_upper, at.d_mu, at.d_sigma, at.d_p
        for part in range(len(values)):
            values[part, j] = parts[part]
    for part in range(len(values)):
        # About one of the values, so that the powers' large weights cancel less.
        own, base = values[part], values[part, BLOCK // 2]
        for j in range(BLOCK):
            own[j] -= base
        for j in range(BLOCK):
            coefficient = special.dot(_TO_POWERS[j], own) + base * (j == 0)
            piece[BLOCK + 4 * j + part - 1 if part else j] = coefficient
            is_finite &= abs(coefficient) < math.inf
    tail = 0.0
    for row in range(len(_LAST_COEFFICIENTS)):
        tail += abs(special.dot(_LAST_COEFFICIENTS[row], values[0]))
    return is_finite and tail < _TOLERANCE * (1 + 0.01 * abs(piece[0]))


@jit_inline
def _shape(
    rows: np.ndarray, i: Any, sigma: float, rounded_below: float
) -> tuple[float, float, float]:
    """Return how far an observation reaches below and above, and its cell's width."""
    if is_interval(rows, i, sigma, rounded_below):
        return rows[BELOW, i], rows[ABOVE, i], rows[WIDTH, i]
    return 0.0, 0.0, 0.0


@jit_inner
def _end_of_run(tally: Tally, sigma: float, scales: np.ndarray, start: int) -> int:
    """Return where the observations stop having the shape of the one at ``start``."""
    rows, limit = tally.observations, tally.rounded_below
    if start < tally.known and limit == 0:
        return tally.known
    shape = _shape(rows, start, sigma * scales[int(rows[STRATUM, start])], limit)
    for row in range(start + 1, rows.shape[1]):
        i = np.uint64(row)
        if _shape(rows, i, sigma * scales[np.uint64(rows[STRATUM, i])], limit) != shape:
            return row
    return rows.shape[1]


@jit_sum
def _residuals(
    rows: np.ndarray, start: int, log: bool, location: float, shifts: np.ndarray, result: np.ndarray
) -> tuple[float, float, bool]:
    """Fill in the residuals; return the least, the largest, and whether any is scaled."""
    for j in range(len(result)):
        result[j] = rows[X, np.uint64(start + j)]
    for j in range(len(result) * log):
        result[j] = special.log(result[j]) if result[j] > 1e-300 else -math.inf
    low, high, is_scaled = math.inf, -math.inf, False
    for j in range(len(result)):
        stratum = np.uint32(rows[STRATUM, np.uint64(start + j)])
        result[j] = own = (result[j] - (location + shifts[SHIFT, stratum])) / shifts[SCALE, stratum]
        low, high = low if low < own else own, high if high > own else own
        is_scaled |= shifts[SCALE, stratum] != 1
    return low, high, is_scaled


@jit
def _fitted_pieces(
    law: Law,
    below: float,
    above: float,
    residuals: np.ndarray,
    low: float,
    high: float,
    block: np.ndarray,
    values: np.ndarray,
    which: np.ndarray,
) -> np.ndarray:
    """Fit pieces where residuals crowd, and note which each is in, or -1.

    A piece is a run of equal bins. The outer two bins hold the Laplace limit, which is straight.
    """
    edge = law.laplace_reach / law.reach_per_x if law.p < 1 else math.inf
    edge += below + above if below + above < math.inf else 0.0
    first, last = max(low, -edge), min(high, edge)
    width = law.sigma * min(0.625, 1.3 / law.s + 0.05) if law.p < 1 else law.sigma
    inner = np.ceil(max(last - first, 0.0) / width)
    if not inner < len(residuals):
        return np.empty((0, _PIECE_SIZE))
    bins, per_width = np.zeros(int(inner) + 2, np.int32), 1 / width
    for j in range(len(residuals)):
        which[j] = int(min(max((residuals[j] - first) * per_width + 1, 0.0), inner + 1))
    for j in range(len(residuals)):
        bins[np.uint64(which[j])] += 1
    pieces = np.empty((min(len(bins), len(residuals) // BLOCK + 1), _PIECE_SIZE))
    growth, done, used = _BINS_PER_TOOTH / law.sigma / max(law.s, 1.0), 0, 0
    while done < len(bins):
        start, span = first + (done - 1) * width if done else low, 1
        if 0 < done <= inner:
            # By the end that is nearer to zero, of the piece and of its residuals' intervals.
            distance = max(abs(start) - (below + above if below + above < math.inf else 0.0), 0.0)
            allowed = (1.1 + growth * distance) / (1 + growth * width * (start < 0))
            span = int(min(max(allowed, _LEAST_BINS), inner + 1 - done))
        stop = first + (done + span - 1) * width if done <= inner else high
        own, piece = bins[done : done + span], pieces[used]
        piece[_CENTRE], piece[_PER_RADIUS] = start / 2 + stop / 2, 2 / (stop - start)
        is_worthwhile = own.sum() > BLOCK and stop - start > 1e-3 * width
        is_used = is_worthwhile and _fit_piece(law, below, above, block, values, piece)
        for j in range(span):  # from its count to its piece
            own[j] = used if is_used else -1
        done, used = done + span, used + int(is_used)
    for j in range(len(residuals)):
        which[j] = bins[np.uint64(which[j])]
    return pieces[:used]


@jit_sum
def _add_pieces(
    law: Law,
    rows: np.ndarray,
    start: int,
    residuals: np.ndarray,
    which: np.ndarray,
    pieces: np.ndarray,
    shifts: np.ndarray,
    partials: np.ndarray,
    d_shifts: np.ndarray,
) -> float:
    """Add up the observations that have a piece. Their weights replace their residuals."""
    log = d_mu = d_sigma = d_p = d_location = 0.0
    # Several short loops overlap their rows better than one long one.
    for j in range(len(residuals)):
        k = np.uint64(max(which[j], 0))
        residuals[j] = (residuals[j] - pieces[k, _CENTRE]) * pieces[k, _PER_RADIUS]
    mu = law.sign * law.mu
    for j in range(len(residuals) if d_shifts.size else 0):
        if which[j] >= 0:
            i, first = np.uint64(start + j), which[j] * _PIECE_SIZE + BLOCK
            by_x, by_mu, by_sigma, by_p = _four_polynomials(pieces, first, residuals[j])
            stratum, weight = np.uint32(rows[STRATUM, i]), rows[WEIGHT, i]
            by_location = -weight / shifts[SCALE, stratum] * by_x
            d_mu, d_sigma = d_mu + weight * by_mu, d_sigma + weight * by_sigma
            d_p, d_location = d_p + weight * by_p, d_location + by_location
            d_shifts[SHIFT, stratum] += by_location
            d_shifts[SCALE, stratum] += weight * (mu * by_mu + law.sigma * by_sigma)
    for j in range(len(residuals)):
        t, residuals[j] = residuals[j], 0.0
        if which[j] >= 0:
            residuals[j] = weight = rows[WEIGHT, np.uint64(start + j)]
            log += weight * _one_polynomial(pieces, which[j] * _PIECE_SIZE, t)[0]
    partials[0, MU, 0] += d_mu
    partials[0, SIGMA, 0] += d_sigma
    partials[0, P, 0] += d_p
    partials[0, LOCATION, 0] += d_location
    return log


@jit_sum
def _log_jacobian(
    rows: np.ndarray, start: int, weights: np.ndarray, log: bool, scales: np.ndarray
) -> float:
    total = 0.0
    for j in range(len(weights)):
        i = np.uint64(start + j)
        slope = scales[np.uint64(rows[STRATUM, i])] * (rows[X, i] if log else 1.0)
        total += weights[j] * special.log(slope)
    return total


@jit
def by_curves(
    law: Law,
    location: float,
    tally: Tally,
    shifts: np.ndarray,
    block: np.ndarray,
    partials: np.ndarray,
    d_shifts: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Add what curves can stand in for; return its log-likelihood, and the other observations."""
    rows, size, scales = tally.observations, tally.observations.shape[1], shifts[SCALE]
    numbers, places, others = np.empty(size), np.empty(size, np.int32), np.empty(size, np.int32)
    total, start, left, values = 0.0, 0, 0, np.empty((5 if d_shifts.size else 1, BLOCK))
    while start < size:
        stop = _end_of_run(tally, law.sigma, scales, start)
        residuals, which = numbers[: stop - start], places[: stop - start]
        below, above, width = _shape(
            rows, start, law.sigma * scales[int(rows[STRATUM, start])], tally.rounded_below
        )
        pieces = np.zeros((0, _PIECE_SIZE))
        if stop - start >= FEWEST_ROWS:
            low, high, is_scaled = _residuals(rows, start, tally.log, location, shifts, residuals)
            is_warped = tally.log or is_scaled  # then a bounded interval's width differs by row
            if high - low < math.inf and not (is_warped and 0 < below + above < math.inf):
                pieces = _fitted_pieces(
                    law, below, above, residuals, low, high, block, values, which
                )
            if len(pieces):
                total += _add_pieces(
                    law, rows, start, residuals, which, pieces, shifts, partials, d_shifts
                )
                if width:
                    total -= residuals.sum() * math.log(width)
                elif is_warped and below + above == 0:
                    total -= _log_jacobian(rows, start, residuals, tally.log, scales)
        for j in range(stop - start):
            others[np.uint64(left)] = start + j
            left += len(pieces) == 0 or which[j] < 0
        start = stop
    rest = np.empty((len(rows), left))
    for field in range(len(rows)):
        for j in range(left):
            rest[field, j] = rows[field, np.uint64(others[j])]
    return total, rest
