"""Maximum likelihood for the multivariate GSN, from a global search by EM."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import solve_triangular

from gsn_pymc.data.checks import as_numbers, require_spread
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import Sample
from gsn_pymc.estimation.estimate import Criteria
from gsn_pymc.posterior.posterior import make_posterior
from gsn_pymc.series.elementwise import count_moments, vector_log_density
from gsn_pymc.series.vectors import MAX_DIMENSIONS

_EM_STEPS = 25
_SEARCH_ROWS = 2000
_LEAST_P = 1e-10


@dataclass(frozen=True, eq=False)
class MultivariateEstimate(Criteria):
    """The mean ``mu`` and covariance ``cov`` of one term, and ``p``; also ``aic`` and ``bic``."""

    mu: np.ndarray
    cov: np.ndarray
    p: float
    log_likelihood: float
    n_observations: int
    converged: bool

    @property
    def n_parameters(self) -> int:  # type: ignore[override]
        return len(self.mu) * (len(self.mu) + 3) // 2 + 1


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
    some, columns = _thinned(x), list(map(as_sample, x.T))
    starts = search_multivariate(x, columns)[:3]
    found = _ranked([_climb(some, start) for start in starts], columns)
    # Thinning blurs the differences between optima.
    contenders = [fit for fit in found if fit.log_likelihood > found[0].log_likelihood - 20]
    return _ranked([_climb(x, start) for start in contenders], columns)[0]


def search_multivariate(x: np.ndarray, columns: list[Sample]) -> list[MultivariateEstimate]:
    """Run short EMs along the ridge, and from the counts that single directions suggest."""
    rows = _thinned(np.arange(len(x)))
    x = x[rows]
    mean, cov = x.mean(axis=0), np.atleast_2d(np.cov(x.T))
    starts = [(p * mean, p * cov, p) for p in (0.97, 0.85, 0.6, 0.3, 0.1)]
    # The teeth are sharpest along the direction that separates the mean best from zero.
    unit = x.std(axis=0)
    sharpest = (x / unit) @ np.linalg.solve(cov / np.outer(unit, unit), mean / unit)
    samples = [columns[j].select(rows) for j in np.argsort(-np.abs(mean) / unit)[:4]]
    for sample in samples + [Sample(sharpest)] * bool(np.ptp(sharpest) > 1e-6):
        posterior, values = make_posterior(sample, None), sample.values
        for theta in posterior.thetas_at(posterior.modes[:3]):
            if not sample.is_spike(*theta):
                starts.append(_maximised(x, *count_moments(values, values, *theta)))
    # In a small sample, almost any few rows can be the ones with two terms.
    rng = np.random.default_rng(0)
    for share in (0.05, 0.1, 0.3) * (12 if len(x) < 200 else 1):
        counts = 1.0 + (rng.random(len(x)) < share)
        starts.append(_maximised(x, counts, 1 / counts))
    found = []
    for start in starts:
        with suppress(np.linalg.LinAlgError):  # counts that explain a column exactly
            found.append(_em(x, *start))
    return _ranked(found, columns)


def _thinned(x: np.ndarray) -> np.ndarray:
    return x[:: 1 + len(x) // _SEARCH_ROWS]


def conditional_sds(cov: np.ndarray) -> np.ndarray:
    """Return each column's sd given all the others, beside which its rounding counts."""
    sds = np.sqrt(np.diag(cov))
    return sds / np.sqrt(np.abs(np.diag(np.linalg.pinv(cov / np.outer(sds, sds), rcond=0))))


def _ranked(fits: list[MultivariateEstimate], columns: list[Sample]) -> list[MultivariateEstimate]:
    """Return the distinct fits, best first. Rounding spikes count only if there is no other."""

    def is_spike(fit: MultivariateEstimate) -> bool:
        laws = zip(columns, fit.mu, np.diag(fit.cov) ** 0.5, conditional_sds(fit.cov), strict=True)
        return any(
            column.is_spike(mu, sd, fit.p) or column.is_spike(0.0, given_others, fit.p)
            for column, mu, sd, given_others in laws
        )

    smooth = [fit for fit in fits if not is_spike(fit)]
    ordered = sorted(smooth or fits, key=lambda fit: fit.log_likelihood)
    return list({round(fit.log_likelihood, 1): fit for fit in ordered}.values())[::-1]


class _Expectations(NamedTuple):
    """The log-likelihood, its derivative in p, and each row's E[N | x] and E[1/N | x]."""

    log_likelihood: float
    d_p: float
    counts: np.ndarray
    inverses: np.ndarray


def _expectations(x: np.ndarray, mu: np.ndarray, chol: np.ndarray, p: float) -> _Expectations:
    white, drift = (solve_triangular(chol, v.T, lower=True).T for v in (x, mu))
    length = np.linalg.norm(drift) + 1e-50
    along = white @ drift / length
    off_axis = np.square(white - np.outer(along, drift / length)).sum(axis=1)
    logs, _, d_off_axis, _, _, d_p = vector_log_density(along, off_axis, length, len(mu), p)
    total = logs.sum() - len(x) * np.log(np.diag(chol)).sum()
    return _Expectations(
        total, d_p.clip(-1e100).sum(), 1 + (1 - p) * (1 / p - d_p), -2 * d_off_axis
    )


def _scatter(x: np.ndarray, mu: np.ndarray, counts: np.ndarray, inverses: np.ndarray) -> np.ndarray:
    """Return the mean over rows of E[(x - N mu) (x - N mu)' / N | x]."""
    centred = x - mu / inverses[:, None]
    excess = np.maximum(counts - 1 / inverses, 0).sum()
    return ((centred.T * inverses) @ centred + excess * np.outer(mu, mu)) / len(x)


def _maximised(
    x: np.ndarray, counts: np.ndarray, inverses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Take the M-step."""
    mu = x.sum(axis=0) / counts.sum()
    return mu, _scatter(x, mu, counts, inverses), min(1.0, len(x) / counts.sum())


def _em(x: np.ndarray, mu: np.ndarray, cov: np.ndarray, p: float) -> MultivariateEstimate:
    at = _expectations(x, mu, np.linalg.cholesky(cov), p)
    for _ in range(_EM_STEPS):
        mu, cov, p = _maximised(x, at.counts, at.inverses)
        last, at = at, _expectations(x, mu, np.linalg.cholesky(cov), p)
        if at.log_likelihood - last.log_likelihood < 1e-11 * len(x):
            break
    return MultivariateEstimate(mu, cov, float(p), float(at.log_likelihood), len(x), False)


def _climb(x: np.ndarray, start: MultivariateEstimate) -> MultivariateEstimate:
    """Finish by L-BFGS, as EM crawls along the ridge. Every optimum has mu = p * mean.

    The coordinates are log p and a triangular factor B with a log diagonal, where the Cholesky
    factor of cov / p is the start's times B. The gradient follows from the E-step.
    """
    mean, identity = x.mean(axis=0), np.eye(x.shape[1])
    base, lower = np.linalg.cholesky(start.cov / start.p), np.tril_indices(x.shape[1])

    def unpacked(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        p, factor = np.exp(point[0]), np.zeros_like(base)
        factor[lower] = np.where(identity[lower], np.exp(point[1:]), point[1:])
        return p, factor, np.sqrt(p) * base @ factor

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        p, factor, chol = unpacked(point)
        at, whiten = _expectations(x, p * mean, chol, p), np.linalg.inv(chol)
        excess = whiten @ _scatter(x, p * mean, at.counts, at.inverses) @ whiten.T - identity
        d_factor = np.linalg.solve(factor.T, excess) * np.where(identity, factor, 1)
        through_mu = p * np.sum((whiten @ mean) ** 2) * (1 - p * at.counts.mean())
        d_log_p = p * at.d_p / len(x) + np.trace(excess) / 2 + through_mu
        # Less the units' constant, so that the tolerance does not depend on them.
        value = at.log_likelihood / len(x) + np.log(np.diag(base)).sum()
        return -value, -np.r_[d_log_p, d_factor[lower]]

    first = np.r_[np.log(start.p), np.zeros(len(lower[0]))]
    bounds = [(np.log(_LEAST_P), 0.0)] + [(-20.0, 20.0)] * len(lower[0])
    options = {"ftol": 1e-14, "gtol": 1e-7, "maxiter": 500}
    result = optimize.minimize(loss, first, jac=True, bounds=bounds, options=options)
    p, _, chol = unpacked(result.x)
    total = _expectations(x, p * mean, chol, p).log_likelihood
    converged = result.nit < options["maxiter"]
    return MultivariateEstimate(p * mean, chol @ chol.T, float(p), float(total), len(x), converged)
