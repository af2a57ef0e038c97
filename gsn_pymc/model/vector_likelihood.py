"""The compiled log-likelihood of the multivariate model."""

import math

import numpy as np

from gsn_pymc.jit import Linked, jit_inner, jit_linked, jit_sum
from gsn_pymc.model.likelihood import SIGNATURE, Predictors
from gsn_pymc.model.pooling import add_root_score, scaled_root
from gsn_pymc.series.block import BLOCK, OFF_AXIS, block_density, new_block
from gsn_pymc.series.law import is_valid, make_law
from gsn_pymc.series.special import dot
from gsn_pymc.series.tally import Tally
from gsn_pymc.series.vectors import evaluate_vectors


@jit_linked
def _vector_log_likelihood(
    predictors: Predictors, tally: Tally, values: np.ndarray, score: np.ndarray
) -> float:
    """Like ``_log_likelihood``. The entries are mu, sigma, p, the vine and any rounding errors.

    The design holds a row of d centres and d widths for each observation. A rounded column is
    listed in ``columns`` with the entry at which its errors start.
    """
    design, columns, _, size = predictors
    root, p = scaled_root(values, size, 2 * size + 1, size), values[2 * size]
    drift, d_drift = values[:size].copy().reshape(size, 1), np.zeros((size, 1))
    _whiten(root, drift)
    length = math.sqrt(dot(drift.ravel(), drift.ravel()) + 1e-100)
    if not is_valid(length, 1.0, p):
        return -math.inf
    law, log, d_root = make_law(length, 1.0, p), 0.0, np.zeros(root.shape)
    block, white, d_white = new_block(), np.zeros((size, BLOCK)), np.zeros((size, BLOCK))
    for first in range(0, len(design), BLOCK):
        count = min(BLOCK, len(design) - first)
        white[:] = 0.0
        for i in range(count):
            for j in range(size):
                white[j, i] = design[first + i, j]
            for column in columns:
                white[column[0], i] += (
                    design[first + i, size + column[0]] * values[column[1] + first + i]
                )
        _whiten(root, white)
        _project(white, drift, length, block)
        evaluate_vectors(law, block, count, float(size))
        for i in range(count):
            log += block_density(block, i).log
        if len(score) == 0:
            continue
        d_white[:] = 0.0
        for i in range(count):
            at = block_density(block, i)
            score[2 * size] += max(at.d_p, -1e100)
            for j in range(size):
                d_white[j, i] = drift[j, 0] - at.mean_inverse_count * white[j, i]
                d_drift[j, 0] += white[j, i] - at.mean_count * drift[j, 0]
        _unwhiten_score(root, white, d_white, d_root)
        for column in columns:
            for i in range(count):
                score[column[1] + first + i] = (
                    d_white[column[0], i] * design[first + i, size + column[0]]
                )
    for j in range(size):
        log -= len(design) * math.log(root[j, j])
        d_root[j, j] -= len(design) / root[j, j]
    if len(score) == 0:
        return log if log < math.inf else -math.inf
    _unwhiten_score(root, drift, d_drift, d_root)
    for j in range(size):
        score[j] = d_drift[j, 0]
    add_root_score(values, size, 2 * size + 1, root, d_root, score)
    return log if log < math.inf else -math.inf


@jit_sum
def _whiten(root: np.ndarray, vectors: np.ndarray) -> None:
    """Solve root @ white = vectors, in place."""
    for i in range(len(root)):
        for j in range(i):
            for k in range(vectors.shape[1]):
                vectors[i, k] -= root[i, j] * vectors[j, k]
        for k in range(vectors.shape[1]):
            vectors[i, k] /= root[i, i]


@jit_inner
def _project(white: np.ndarray, drift: np.ndarray, length: float, block: np.ndarray) -> None:
    """Put each vector's coordinate along the drift, and its square off that axis, in a block."""
    for i in range(BLOCK):
        block[i] = block[OFF_AXIS + i] = 0.0
    for j in range(len(white)):
        share = drift[j, 0] / length
        for i in range(BLOCK):
            block[i] += white[j, i] * share
    for j in range(len(white)):
        share = drift[j, 0] / length
        for i in range(BLOCK):
            block[OFF_AXIS + i] += (white[j, i] - block[i] * share) ** 2


@jit_sum
def _unwhiten_score(
    root: np.ndarray, white: np.ndarray, d_white: np.ndarray, d_root: np.ndarray
) -> None:
    """Run ``_whiten`` backwards: make ``d_white`` the vectors' derivative, and add the root's."""
    for i in range(len(root) - 1, -1, -1):
        for k in range(white.shape[1]):
            d_white[i, k] /= root[i, i]
        for j in range(i):
            for k in range(white.shape[1]):
                d_white[j, k] -= d_white[i, k] * root[i, j]
        for j in range(i + 1):
            d_root[i, j] -= dot(d_white[i], white[j])


linked_vector_likelihood = Linked(_vector_log_likelihood, SIGNATURE)
