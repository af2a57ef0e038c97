"""Guesses for the multivariate model, and its step of EM."""

from contextlib import suppress
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from gsn_pymc.data.sample import Sample
from gsn_pymc.model.description import Description
from gsn_pymc.model.priors import Priors
from gsn_pymc.model.terms import vine_of
from gsn_pymc.model.vectors import VectorDescription
from gsn_pymc.search.guide import Guide, Search
from gsn_pymc.series.elementwise import count_moments, vector_log_density

_EM_STEPS = 25


def vector_guide(model: VectorDescription, search: Search) -> Guide:
    """Guess along the ridge, and from the counts that single directions suggest."""
    rows = model.some_rows
    x = model.x[rows]
    mean, cov, unit = x.mean(axis=0), np.atleast_2d(np.cov(x.T)), x.std(axis=0)
    smooth = [_as_values(model, p * mean, p * cov, p) for p in (0.97, 0.85, 0.6, 0.3, 0.1)]
    # The teeth are sharpest along the direction that separates the mean best from zero.
    sharpest = (x / unit) @ np.linalg.solve(cov / np.outer(unit, unit), mean / unit)
    samples = [model.columns[j].select(rows) for j in np.argsort(-np.abs(mean) / unit)[:4]]
    moments = []
    for sample in samples + [Sample(sharpest)] * bool(np.ptp(sharpest) > 1e-6):
        for theta in search(Description(sample, Priors().with_defaults(sample))).values[:3, :3]:
            if not sample.is_spike(*theta):
                moments.append(count_moments(sample.values, sample.values, *theta))
    # In a small sample, almost any few rows can be the ones with two terms.
    rng = np.random.default_rng(0)
    for share in (0.05, 0.1, 0.3) * (12 if len(x) < 200 else 1):
        counts = 1.0 + (rng.random(len(x)) < share)
        moments.append(np.array([counts, 1 / counts]))
    others = np.array([_maximised(model, x, *pair) for pair in moments])
    return Guide(
        np.array(smooth), others, partial(_em_step, model, x), _EM_STEPS, lambda known: known[:0]
    )


def conditional_sds(model: VectorDescription, values: np.ndarray) -> np.ndarray:
    """Return each column's sd given all the others, beside which its rounding counts."""
    free = model.split(values)
    return free["sigma"] / np.linalg.norm(np.linalg.pinv(model.root(free), rcond=0), axis=0)


def _as_values(model: VectorDescription, mu: np.ndarray, cov: np.ndarray, p: float) -> np.ndarray:
    values, sds = np.full(model.n_entries, np.nan), np.sqrt(np.diag(cov))
    with suppress(np.linalg.LinAlgError):  # counts that explain a column exactly
        vine = vine_of(cov / np.outer(sds, sds), len(sds))
        known = np.r_[mu, sds, min(p, 1 - 0.5 / len(model)), vine]
        values = np.pad(known, (0, model.n_entries - len(known)))
    return values


def _maximised(
    model: VectorDescription, x: np.ndarray, counts: np.ndarray, inverses: np.ndarray
) -> np.ndarray:
    """Take the M-step, given each row's E[N | x] and E[1/N | x]."""
    mu = x.sum(axis=0) / counts.sum()
    centred, excess = x - mu / inverses[:, None], np.maximum(counts - 1 / inverses, 0).sum()
    cov = ((centred.T * inverses) @ centred + excess * np.outer(mu, mu)) / len(x)
    return _as_values(model, mu, cov, len(x) / counts.sum())


def _em_step(
    model: VectorDescription, x: np.ndarray, values: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    free, result = model.split(values), values.copy()
    roots = free["sigma"][..., None] * model.root(free)
    for i in np.flatnonzero(
        np.isfinite(scores).all(axis=1) & (np.einsum("mii->mi", roots) > 0).all(axis=1)
    ):
        white, drift = (solve_triangular(roots[i], v.T, lower=True).T for v in (x, free["mu"][i]))
        length, p = np.linalg.norm(drift) + 1e-50, free["p"][i]
        along = white @ drift / length
        off_axis = np.square(white - np.outer(along, drift / length)).sum(axis=1)
        _, _, d_off_axis, _, _, d_p = vector_log_density(along, off_axis, length, len(drift), p)
        result[i] = _maximised(model, x, 1 + (1 - p) * (1 / p - d_p), -2 * d_off_axis)
    return result
