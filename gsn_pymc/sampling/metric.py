"""A square root of the posterior's covariance, in the shape that its local coordinates allow."""

from typing import NamedTuple, Self

import numpy as np

from gsn_pymc.codegen import borrowed
from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.search.newton import Mode
from gsn_pymc.series.special import dot

_MOST_DENSE = 100
"""With more shared coordinates, warm-up has too few draws to learn their correlations."""


@borrowed
class Metric(NamedTuple):
    """Maps standard Normal noise to a displacement, at a cost that is linear in the levels."""

    shared: np.ndarray
    # How the local coordinates follow the shared noise, and each level's own root.
    coupling: np.ndarray
    blocks: np.ndarray

    @classmethod
    def at(cls, mode: Mode) -> Self:
        """Return the Cholesky factor of a mode's covariance."""
        units = np.sqrt(np.diag(mode.covariance))[:, None]
        root = units * np.linalg.cholesky(
            mode.covariance / units / units.T + 1e-10 * np.eye(len(units))
        )
        blocks = np.linalg.cholesky(mode.blocks) if mode.blocks.size else mode.blocks
        return cls(*map(np.ascontiguousarray, (root, mode.regression @ root, blocks)))

    def dense(self) -> Self:
        """Count all coordinates as shared, if they are few, so that warm-up can learn more."""
        if (size := len(self.shared) + len(self.coupling)) > _MOST_DENSE:
            return self
        return type(self)(
            self.coloured(np.eye(size)).T.copy(), np.empty((0, size)), np.empty((0, 0, 0))
        )

    @property
    def log_determinant(self) -> float:
        return np.linalg.slogdet(self.shared)[1] + np.linalg.slogdet(self.blocks)[1].sum()

    def coloured(self, noise: np.ndarray) -> np.ndarray:
        """Return the displacement for each row of noise."""
        return _coloured(self, np.ascontiguousarray(noise))

    def whitened(self, displacements: np.ndarray) -> np.ndarray:
        """Invert ``coloured``."""
        size, (levels, columns, _) = len(self.shared), self.blocks.shape
        shared = np.linalg.solve(self.shared, displacements[:, :size].T)
        rest = (displacements[:, size:].T - self.coupling @ shared).reshape(
            columns, levels, len(displacements)
        )
        local = np.linalg.solve(self.blocks, rest.transpose(1, 0, 2)).transpose(1, 0, 2)
        return np.vstack([shared, local.reshape(-1, len(displacements))]).T

    def adapted(self, moves: np.ndarray, changes: np.ndarray) -> Self:
        """Learn from NUTS's moves and their changes of the gradient, both in this metric's units.

        The new covariance is the geometric mean of that of the moves and the inverse of that of the
        changes. It is exact for a Normal law, needs few draws, and ignores the jumps between modes.
        """
        size, (levels, columns, _) = len(self.shared), self.blocks.shape
        factors = (
            (np.square(moves).sum(axis=0) + 10) / (np.square(changes).sum(axis=0) + 10)
        ) ** 0.25
        root = np.diag(factors[:size])
        if size <= _MOST_DENSE:
            spread, bend = (
                v[:, :size].T @ v[:, :size] + (10 + size) * np.eye(size) for v in (moves, changes)
            )
            half = np.linalg.cholesky(bend)
            sizes, axes = np.linalg.eigh(half.T @ spread @ half)
            root = np.linalg.solve(half.T, axes * np.abs(sizes) ** 0.25)
        blocks = self.blocks * factors[size:].reshape(columns, levels).T[:, None]
        return type(self)(
            *map(np.ascontiguousarray, (self.shared @ root, self.coupling @ root, blocks))
        )


@jit_inner
def add_coloured(metric: Metric, noise: np.ndarray, factor: float, point: np.ndarray) -> None:
    """Move a point by a multiple of the noise's displacement."""
    size, (levels, columns, _) = len(metric.shared), metric.blocks.shape
    shared = noise[:size]
    for i in range(size):
        point[i] += factor * dot(metric.shared[i], shared)
    for i in range(columns):
        for level in range(levels):
            total = dot(metric.coupling[i * levels + level], shared)
            for j in range(columns):
                total += metric.blocks[level, i, j] * noise[size + j * levels + level]
            point[size + i * levels + level] += factor * total


@jit_inner
def whiten_gradient(metric: Metric, gradient: np.ndarray, result: np.ndarray) -> None:
    """Turn a gradient in the point into one in the noise."""
    size, (levels, columns, _) = len(metric.shared), metric.blocks.shape
    for j in range(len(result)):
        result[j] = 0.0
    for i in range(size):
        for j in range(size):
            result[j] += metric.shared[i, j] * gradient[i]
    for i in range(columns):
        for level in range(levels):
            own = gradient[size + i * levels + level]
            for j in range(size):
                result[j] += metric.coupling[i * levels + level, j] * own
            for j in range(columns):
                result[size + j * levels + level] += metric.blocks[level, i, j] * own


@jit
def _coloured(metric: Metric, noise: np.ndarray) -> np.ndarray:
    result = np.zeros(noise.shape)
    for i in range(len(noise)):
        add_coloured(metric, noise[i], 1.0, result[i])
    return result
