"""Maximum likelihood for the multivariate GSN, by EM from a global search."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from gsn_pymc.data.checks import as_numbers, require_spread
from gsn_pymc.data.sample import as_sample
from gsn_pymc.estimation.estimate import Criteria
from gsn_pymc.posterior.posterior import make_posterior
from gsn_pymc.series.elementwise import count_moments, vector_log_density
from gsn_pymc.series.vectors import MAX_DIMENSIONS

_TRIAL_STEPS, _FINAL_STEPS = 25, 3000
_SEARCH_ROWS = 2000


@dataclass(frozen=True, eq=False)
class MultivariateEstimate(Criteria):
    """The mean ``mu`` and covariance ``cov`` of one term, and ``p``; also ``aic`` and ``bic``."""

    mu: np.ndarray
    cov: np.ndarray
    p: float
    log_likelihood: float
    n_observations: int
    n_parameters: int
    converged: bool


def as_vectors(data: Any) -> np.ndarray:
    """Check a table with a row for each observation."""
    if hasattr(data, "num_censored"):
        raise ValueError("The multivariate model cannot use censored data.")
    x = as_numbers(data, "data")
    if x.ndim != 2 or not x.shape[1] <= MAX_DIMENSIONS or len(x) < x.shape[1] + 3:
        raise ValueError(
            f"data must have a row for each observation, at most {MAX_DIMENSIONS} columns, and "
            f"three more rows than columns; its shape is {x.shape}."
        )
    for j, column in enumerate(x.T):
        require_spread(column, f"Column {j} of data")
    left = np.abs(np.diag(np.linalg.qr((x - x.mean(axis=0)) / x.std(axis=0), mode="r")))
    for j in np.flatnonzero(left < 1e-6 * np.sqrt(len(x)))[:1]:
        raise ValueError(f"Column {j} of data is collinear with the ones before it. Drop it.")
    return x


def fit_multivariate_mle(data: Any) -> MultivariateEstimate:
    """Find the maximum likelihood estimate of ``MvGSN`` from a table of observations."""
    x = as_vectors(data)
    finished = (_em(x, f.mu, f.cov, f.p, _FINAL_STEPS) for f in search_multivariate(x)[:3])
    return max(finished, key=lambda estimate: estimate.log_likelihood)


def search_multivariate(x: np.ndarray) -> list[MultivariateEstimate]:
    """Run short EMs along the ridge, and from the counts that single directions suggest."""
    x = x[:: 1 + len(x) // _SEARCH_ROWS]
    mean, cov = x.mean(axis=0), np.atleast_2d(np.cov(x.T))
    starts = [(p * mean, p * cov, p) for p in (0.97, 0.85, 0.6, 0.3, 0.1)]
    # The teeth are sharpest along the direction that separates the mean best from zero.
    unit = x.std(axis=0)
    sharpest = (x / unit) @ np.linalg.solve(cov / np.outer(unit, unit), mean / unit)
    by_sharpness = np.argsort(-np.abs(mean) / unit)[:4]
    for values in (*x.T[by_sharpness], *([sharpest] if np.ptp(sharpest) > 1e-6 else [])):
        posterior = make_posterior(as_sample(values), None)
        for theta in posterior.thetas_at(posterior.modes[:3]):
            if abs(theta[0]) > 2.5 * posterior.sample.resolution:  # not the rounding spike
                starts.append(_maximised(x, *count_moments(values, values, *theta)))
    # In a small sample, almost any few rows can be the ones with two terms.
    rng = np.random.default_rng(0)
    for share in (0.05, 0.1, 0.3) * (12 if len(x) < 200 else 1):
        counts = 1.0 + (rng.random(len(x)) < share)
        starts.append(_maximised(x, counts, 1 / counts))
    found = []
    for start in starts:
        with suppress(np.linalg.LinAlgError):  # counts that explain a column exactly
            found.append(_em(x, *start, _TRIAL_STEPS))
    distinct = {round(estimate.log_likelihood, 1): estimate for estimate in found}
    return sorted(distinct.values(), key=lambda estimate: -estimate.log_likelihood)


def _maximised(
    x: np.ndarray, counts: np.ndarray, inverses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Take the M-step, given E[N | x] and E[1/N | x]."""
    mu = x.sum(axis=0) / counts.sum()
    centred = x - mu / inverses[:, None]
    excess = np.maximum(counts - 1 / inverses, 0).sum()
    cov = ((centred.T * inverses) @ centred + excess * np.outer(mu, mu)) / len(x)
    return mu, cov, min(1.0, len(x) / counts.sum())


def _em(
    x: np.ndarray, mu: np.ndarray, cov: np.ndarray, p: float, steps: int
) -> MultivariateEstimate:
    (size, dimensions), last = x.shape, -np.inf
    for step in range(steps + 1):
        chol = np.linalg.cholesky(cov)
        white, drift = (solve_triangular(chol, v.T, lower=True).T for v in (x, mu))
        length = np.linalg.norm(drift) + 1e-50
        along = white @ drift / length
        off_axis = np.square(white - np.outer(along, drift / length)).sum(axis=1)
        logs, _, d_off_axis, _, _, d_p = vector_log_density(along, off_axis, length, dimensions, p)
        total = logs.sum() - size * np.log(np.diag(chol)).sum()
        converged = total - last < 1e-11 * size
        if converged or step == steps:
            break
        counts = 1 + (1 - p) * (1 / p - d_p)
        (mu, cov, p), last = _maximised(x, counts, -2 * d_off_axis), total
    count = dimensions * (dimensions + 3) // 2 + 1
    return MultivariateEstimate(mu, cov, float(p), float(total), size, count, bool(converged))
