"""The series over arrays.

Each kernel takes two values and three parameters, as vectors of length one or n, and fills a
matrix with a row for each output. Invalid parameters give NaN, element by element.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from gsn_pymc.jit import Linked, jit, jit_inline, jit_inner
from gsn_pymc.series.block import BLOCK, block_density, evaluate_block, new_block
from gsn_pymc.series.counts import complete
from gsn_pymc.series.curvature import hessian
from gsn_pymc.series.density import density
from gsn_pymc.series.law import Law, is_valid, make_law
from gsn_pymc.series.likelihood import at_point, finite, likelihood, linked_interval
from gsn_pymc.series.quantile import quantile
from gsn_pymc.series.vectors import vector_density

type Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Kernel(NamedTuple):
    """A compiled loop, the number of its outputs, and the linked function that it needs."""

    fill: Callable[..., None]
    outputs: int
    calls: Linked | None = None

    def __call__(self, *arguments: ArrayLike, rng: np.random.Generator | None = None) -> np.ndarray:
        """Broadcast the five arguments, and return the outputs along a new first axis."""
        arrays = [np.asarray(argument, dtype=float) for argument in arguments]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        columns = tuple(
            (array if array.size == 1 else np.broadcast_to(array, shape)).flatten()
            for array in arrays
        )
        result = np.empty((self.outputs, math.prod(shape)))
        if self.calls:
            self.calls.load()
        self.fill(columns, result, *([] if rng is None else [rng]))
        return result.reshape(self.outputs, *shape)

    def linked(self) -> Linked:
        """Make the loop callable from a compiled graph."""
        signature = types.none(types.UniTuple(types.f8[::1], 5), types.f8[:, ::1])
        return Linked(self.fill, signature, self.calls)


@jit_inline
def _element(column: np.ndarray, i: int) -> float:
    return column[np.uint64(i if len(column) > 1 else 0)]


@jit_inner
def _next_run(columns: Columns, start: int, result: np.ndarray) -> tuple[Law, int, int]:
    """Return the next rows that share their parameters, and their law.

    If the parameters are invalid, the rows are filled with NaN and the range is empty.
    """
    mu, sigma, p = columns[2:]
    size = result.shape[1]
    first = _element(mu, start), _element(sigma, start), _element(p, start)
    stop = size if len(mu) == len(sigma) == len(p) == 1 else start + 1
    while stop < size and (_element(mu, stop), _element(sigma, stop), _element(p, stop)) == first:
        stop += 1
    if is_valid(*first):
        return make_law(*first), start, stop
    for j in range(len(result)):
        for i in range(start, stop):
            result[j, i] = math.nan
    return make_law(0.0, 1.0, 1.0), stop, stop


@jit
def _fill_likelihood(columns: Columns, result: np.ndarray) -> None:
    stop, block = 0, new_block()
    while stop < result.shape[1]:
        law, start, stop = _next_run(columns, stop, result)
        last, at = (math.nan, math.nan), likelihood(law, math.nan, math.nan)
        for first in range(start, stop, BLOCK):
            count, all_points = min(BLOCK, stop - first), True
            for i in range(count):
                lower = _element(columns[0], first + i)
                all_points &= (lower == _element(columns[1], first + i)) & (abs(lower) < math.inf)
                block[i] = lower
            if all_points:
                evaluate_block(law, block, count)
                for i in range(count):
                    _write(result, first + i, at_point(block_density(block, i)))
                continue
            for i in range(first, first + count):
                bounds = _element(columns[0], i), _element(columns[1], i)
                if bounds != last:  # pm.Truncated repeats its bounds for every observation
                    last, at = bounds, likelihood(law, *bounds)
                _write(result, i, at)


@jit_inline
def _write(result: np.ndarray, i: int, at: tuple[float, ...]) -> None:
    column = np.uint64(i)
    result[0, column] = at[0]
    result[1, column], result[2, column] = finite(at[1]), finite(at[2])
    result[3, column], result[4, column] = finite(at[3]), finite(at[4])
    result[5, column] = finite(at[5])


@jit
def _fill_hessian(columns: Columns, result: np.ndarray) -> None:
    stop = 0
    while stop < result.shape[1]:
        law, start, stop = _next_run(columns, stop, result)
        for i in range(start, stop):
            matrix = hessian(law, _element(columns[0], i), _element(columns[1], i))
            for j in range(25):
                result[j, i] = finite(matrix[j // 5, j % 5])


@jit
def _fill_quantile(columns: Columns, result: np.ndarray) -> None:
    stop = 0
    while stop < result.shape[1]:
        law, start, stop = _next_run(columns, stop, result)
        for i in range(start, stop):
            below, above = _element(columns[0], i), _element(columns[1], i)
            result[0, i] = quantile(law, math.log(below), math.log(above))


@jit
def _fill_count_moments(columns: Columns, result: np.ndarray) -> None:
    stop = 0
    while stop < result.shape[1]:
        law, start, stop = _next_run(columns, stop, result)
        for i in range(start, stop):
            x = _element(columns[0], i)
            moments = density(law, x)[5:] if abs(x) < math.inf else (math.nan, math.nan)
            result[0, i], result[1, i] = moments


@jit
def _fill_vector_density(columns: Columns, result: np.ndarray) -> None:
    along, off_axis, m, dimensions, p = columns
    stop = 0
    while stop < result.shape[1]:
        law, start, stop = _next_run((along, off_axis, m, np.ones(1), p), stop, result)
        for i in range(start, stop):
            point = _element(along, i), _element(off_axis, i), _element(dimensions, i)
            _write(result, i, vector_density(law, *point))


@jit
def _fill_counts(columns: Columns, result: np.ndarray, rng: np.random.Generator) -> None:
    stop = 0
    while stop < result.shape[1]:
        law, start, stop = _next_run(columns, stop, result)
        for i in range(start, stop):
            result[0, i] = complete(rng, law, _element(columns[0], i), _element(columns[1], i))[0]


log_likelihood = Kernel(_fill_likelihood, 6, linked_interval)
"""(lower, upper, mu, sigma, p) -> the log-likelihood and its five partial derivatives."""

log_likelihood_hessian = Kernel(_fill_hessian, 25, linked_interval)
"""(lower, upper, mu, sigma, p) -> the Hessian of the log-likelihood, row by row."""

quantiles = Kernel(_fill_quantile, 1)
"""(probability below, probability above, mu, sigma, p) -> the quantile."""

count_moments = Kernel(_fill_count_moments, 2)
"""(x, x, mu, sigma, p) -> E[N | x] and E[1/N | x]."""

count_draws = Kernel(_fill_counts, 1, linked_interval)
"""(lower, upper, mu, sigma, p, rng=) -> a draw of N given the observation."""

vector_log_density = Kernel(_fill_vector_density, 6)
"""(along, off_axis, m, dimensions, p) -> a whitened vector's log density and five partials."""
