"""The compiled log posterior of any model, with its gradient.

A model only fills in the arrays of a ``Target``, so no model needs code of its own.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import b1, f8, from_dtype, i8, types

from gsn_pymc.codegen import borrowed
from gsn_pymc.jit import Linked, by_address, jit, jit_linked
from gsn_pymc.model.coordinates import Space, fold_gradient, unfold
from gsn_pymc.model.likelihood import PREDICTORS_TYPE, SIGNATURE, Predictors
from gsn_pymc.model.log_priors import PLAIN, PRIOR, SCORE, SLOPE, VALUE, WORK_ROWS
from gsn_pymc.model.pooling import GROUPS
from gsn_pymc.series.cells import CELL_SIZE
from gsn_pymc.series.panels import ON_TRIAL, STANDING, TRIED
from gsn_pymc.series.tally import MATRIX, STRATUM, TALLY_TYPE, VECTOR, Tally, condensed
from gsn_pymc.threads import by_threads

_LEAST_SAVING = 2
"""A sketch must be this many times smaller than the data, to pay for judging its moves."""

_WORTH_THREADS = 50_000
"""In observations times points, which take about a tenth of a microsecond each."""

_call_likelihood = by_address(SIGNATURE)


@borrowed
class Target(NamedTuple):
    """Everything that the log posterior depends on. It holds addresses, so it cannot be pickled."""

    space: Space
    predictors: Predictors
    tally: Tally
    # The address of the compiled likelihood, or zero for the prior alone.
    likelihood: int


class Survey(NamedTuple):
    """The log posterior at many points, and what lies behind it, with a column for each entry."""

    log_density: np.ndarray
    gradient: np.ndarray
    log_likelihood: np.ndarray
    log_jacobian: np.ndarray
    work: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.work[:, VALUE]

    @property
    def plain(self) -> np.ndarray:
        return self.work[:, PLAIN]

    @property
    def slopes(self) -> np.ndarray:
        """Each value's derivative in its plain coordinate."""
        return self.work[:, SLOPE]

    @property
    def score(self) -> np.ndarray:
        """The log-likelihood's derivative in each value."""
        return self.work[:, SCORE]


@jit_linked
def _log_posterior(
    target: Target, point: np.ndarray, gradient: np.ndarray, work: np.ndarray
) -> tuple[float, float, float]:
    """Return the log posterior, log-likelihood and log Jacobian. ``gradient`` may be empty."""
    log, log_jacobian = unfold(target.space, point, work)
    log_likelihood, score = 0.0, work[SCORE, : work.shape[1] if len(gradient) else 0]
    for entry in range(len(score)):
        score[entry] = 0.0
    if target.likelihood and log > -math.inf:
        arguments = target.likelihood, target.predictors, target.tally, work[VALUE], score
        log_likelihood = _call_likelihood(arguments)
    if len(gradient):
        fold_gradient(target.space, work, gradient)
    return log + log_likelihood, log_likelihood, log_jacobian


_TABLES = [from_dtype(PRIOR)[::1], i8[::1], from_dtype(GROUPS)[::1]]
_SPACE = types.NamedTuple([*_TABLES, VECTOR, b1[::1], f8[:, :, ::1], MATRIX, b1], Space)
TARGET_TYPE = types.NamedTuple([_SPACE, PREDICTORS_TYPE, TALLY_TYPE, i8], Target)
linked_posterior = Linked(
    _log_posterior, types.UniTuple(f8, 3)(TARGET_TYPE, VECTOR, VECTOR, MATRIX)
)
evaluate = linked_posterior.call


@jit
def new_work(target: Target) -> np.ndarray:
    """Allocate the work space that ``evaluate`` needs."""
    return np.zeros((WORK_ROWS, len(target.space.priors)))


@jit
def log_density(target: Target, point: np.ndarray) -> float:
    """Return the log of prior times likelihood, with all their constants."""
    return evaluate((target, point, point[:0], new_work(target)))[0]


@jit
def unfolded_at(target: Target, point: np.ndarray) -> np.ndarray:
    """Return the work space at a point, without the likelihood."""
    work = new_work(target)
    evaluate((Target(target.space, target.predictors, target.tally, 0), point, point[:0], work))
    return work


@jit
def _survey(
    target: Target, points: np.ndarray, gradients: np.ndarray, work: np.ndarray
) -> np.ndarray:
    logs = np.empty((3, len(points)))
    for i in range(len(points)):
        own = work[min(i, len(work) - 1)]
        logs[0, i], logs[1, i], logs[2, i] = evaluate((target, points[i], gradients[i], own))
    return logs


def survey(target: Target, points: np.ndarray, gradient: bool = True, keep: bool = True) -> Survey:
    """Evaluate the log posterior at each row. Without ``keep``, the entries are not kept."""
    points = np.ascontiguousarray(points)
    gradients = np.empty((len(points), points.shape[1] * gradient))
    shape = WORK_ROWS, len(target.space.priors)
    work = np.zeros((len(points) * keep, *shape))

    def of(rows: slice) -> np.ndarray:
        return _survey(
            target, points[rows], gradients[rows], work[rows] if keep else np.zeros((1, *shape))
        )

    cost = len(points) * max(target.tally.observations.shape[1], len(target.predictors.design))
    cost *= CELL_SIZE if target.tally.rounded_below == math.inf else 1
    logs = np.hstack(by_threads(of, len(points), target.likelihood and cost > _WORTH_THREADS))
    return Survey(logs[0], gradients, logs[1], logs[2], work)


def log_densities(target: Target, points: np.ndarray) -> np.ndarray:
    """Return ``log_density`` at each row."""
    return survey(target, points, gradient=False, keep=False).log_density


def unfolded(target: Target, points: np.ndarray) -> Survey:
    """Survey the entries at each row, without the likelihood."""
    return survey(target._replace(likelihood=0), points, gradient=False)


def to_values(target: Target, points: np.ndarray) -> np.ndarray:
    """Return the values of all entries at each row."""
    blocks = np.array_split(points, 1 + len(points) * len(target.space.priors) // 200_000)
    return np.vstack([unfolded(target, block).values for block in blocks])


def pruned(target: Target, point: np.ndarray) -> Target:
    """Return the same density, without the panels that are too wide at this point."""
    panels = target.tally.panels.copy()
    result = target._replace(tally=target.tally._replace(panels=panels))
    standings = panels[:, STANDING]
    standings[:] = ON_TRIAL
    log_density(result, point)
    standings[standings == ON_TRIAL] = TRIED
    return result


def sketch_of(target: Target) -> Target | None:
    """Return a much quicker likeness without teeth, if many rows share each law."""
    size, strata = target.tally.observations.shape[1], target.tally.observations[STRATUM]
    if size < _LEAST_SAVING * 2 * (strata.max(initial=0) + 1):
        return None
    tally = condensed(target.tally)
    is_quicker = _LEAST_SAVING * tally.observations.shape[1] < size
    return target._replace(tally=tally) if is_quicker else None
