"""Adaptive integrals and long sums, over many ranges at once.

SciPy's ``quad`` takes one point at a time, and ``nsum`` needs monotone terms.
"""

from collections.abc import Callable

import numpy as np

type Array = np.ndarray
type Rule = Callable[[Array, Array, Array], Array]
"""Estimates the pieces (start, stop) of the rows with the given numbers."""

# With nodes at its ends no jump can hide in a piece. Just inside them, a pole there does no harm.
_NODES = -np.cos(np.linspace(0, np.pi, 13)) * (1 - 1e-9)
_SHORT_SUM = 64
_TOLERANCE = 1e-11
_MOST_HALVINGS = 200


def _weights(nodes: Array, terms: Array | float) -> Array:
    """Return the weights at nodes in [-1, 1] that average a polynomial over evenly spaced terms.

    Gram's polynomials are orthogonal on those terms, so all but the first average zero.
    """
    gram = [np.ones_like(nodes), nodes]
    for m in range(1, nodes.shape[-1] - 1):
        gram.append(nodes * gram[m] - m * m * (1 - (m / terms) ** 2) / (4 * m * m - 1) * gram[-2])
    return np.linalg.inv(np.stack(gram, axis=-2))[..., 0]


_WEIGHTS = _weights(_NODES, np.inf)


def integrals(function: Rule, edges: Array, most_splits: int) -> tuple[Array, Array]:
    """Integrate over each row of sorted edges; return the values and their relative errors.

    ``function(row, x, dx)`` returns the integrand times ``dx``, so that it can work in logs.
    """

    def rule(rows: Array, start: Array, stop: Array) -> Array:
        width = (stop - start)[:, None]
        return function(rows[:, None], start[:, None] + width / 2 * (1 + _NODES), width) @ _WEIGHTS

    return _refine(rule, lambda start, stop: start / 2 + stop / 2, edges, most_splits)


def long_sum(term: Callable[[Array], Array], edges: Array, most_splits: int) -> tuple[Array, Array]:
    """Sum over the integers in [edges[0], edges[-1]), interpolating where the terms are smooth."""

    def rule(_: Array, start: Array, stop: Array) -> Array:
        size, steps = (stop - start)[:, None], np.arange(_SHORT_SUM)
        offsets, weights = np.tile(steps, (len(size), 1)), (steps < size).astype(float)
        is_long = size[:, 0] > _SHORT_SUM
        terms = size[is_long]
        nodes = np.rint((terms - 1) * (1 + _NODES / _NODES[-1]) / 2)
        offsets[is_long, : len(_NODES)], weights[is_long] = nodes, 0.0
        weights[is_long, : len(_NODES)] = terms * _weights((2 * nodes + 1) / terms - 1, terms)
        counts, positions = np.unique((start[:, None] + offsets)[weights != 0], return_inverse=True)
        parts = term(counts)[positions] * weights[weights != 0]
        return _by_row(np.nonzero(weights)[0], parts, len(size))

    return _refine(rule, lambda start, stop: (start + stop) // 2, edges[None], most_splits)


def _refine(
    rule: Rule, middle_of: Callable[[Array, Array], Array], edges: Array, most_splits: int
) -> tuple[Array, Array]:
    """Halve each piece until that changes nothing beside the size of its row."""
    rows, columns = np.nonzero(np.diff(edges) > 0)
    start, stop = edges[rows, columns], edges[rows, columns + 1]
    whole = rule(rows, start, stop)
    total, size, error = np.zeros((3, len(edges)))
    for halvings_left in reversed(range(_MOST_HALVINGS)):
        if not len(rows):
            break
        middle = middle_of(start, stop)
        pieces = np.tile(rows, 2), np.r_[start, middle], np.r_[middle, stop]
        halves = rule(*pieces).reshape(2, -1)
        change, magnitude = abs(halves.sum(axis=0) - whole), abs(halves).sum(axis=0)
        is_open = change > _TOLERANCE * (size + _by_row(rows, magnitude, len(edges)))[rows]
        most_splits -= is_open.sum()
        is_open &= most_splits >= 0 and halvings_left > 0
        total, size, error = (
            so_far + _by_row(rows[~is_open], part[~is_open], len(edges))
            for so_far, part in ((total, halves.sum(axis=0)), (size, magnitude), (error, change))
        )
        rows, start, stop, whole = (v[np.tile(is_open, 2)] for v in (*pieces, halves.ravel()))
    return total, error / np.where(size > 0, size, 1)


def _by_row(rows: Array, values: Array, length: int) -> Array:
    sums = np.zeros(length, dtype=values.dtype)
    np.add.at(sums, rows, values)
    return sums
