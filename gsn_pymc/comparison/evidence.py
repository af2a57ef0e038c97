"""The marginal likelihood."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np
from scipy import optimize, stats
from scipy.special import expit, logsumexp

from gsn_pymc.data.checks import Seed
from gsn_pymc.model.keywords import Keywords
from gsn_pymc.model.mixtures import component_order
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.model.target import log_densities, to_values
from gsn_pymc.results.convergence import diagnostics
from gsn_pymc.sampling.adaptation import importance_sample
from gsn_pymc.sampling.chains import NutsChain
from gsn_pymc.sampling.driver import run_chains
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.search.optimum import estimate_from, optima_of
from gsn_pymc.search.posterior import make_posterior
from gsn_pymc.seeds import as_generator

_BATCH, _MOST_BATCHES = 4000, 25
_TARGET_ERROR, _LARGEST_ERROR = 0.004, 0.03
_MOST_DENSE = 150


@dataclass(frozen=True)
class Evidence:
    """A log marginal likelihood, and its Monte Carlo standard error (NaN for an approximation)."""

    value: float
    error: float
    method: str

    def __repr__(self) -> str:
        error = "" if math.isnan(self.error) else f" ± {self.error:.3f}"
        return f"log evidence {self.value:.3f}{error} ({self.method})"


def log_evidence(
    data: Any,
    priors: PriorsLike = None,
    *,
    method: Literal["importance", "laplace", "bic"] = "importance",
    random_seed: Seed = None,
    **keywords: Unpack[Keywords],
) -> Evidence:
    """Return the log of the data's density under the priors.

    Parameters
    ----------
    data, priors, **keywords
        The model, as for ``build_model``. The density is of y itself, also under the log form.
    method : {"importance", "laplace", "bic"}
        Importance sampling from a proposal that is fitted over all the modes, or bridge sampling
        where a model is too large for that; Laplace's approximation, summed over the modes; or
        -BIC / 2, which ignores all priors but fixed values.
    """
    if method not in ("importance", "laplace", "bic"):
        raise ValueError(f"method must be 'importance', 'laplace' or 'bic', not {method!r}.")
    posterior = make_posterior(data, priors, **keywords)
    if method == "importance" or not posterior.modes:
        return evidence_of(Landscape(posterior), as_generator(random_seed))
    if method == "laplace":
        log_mass = logsumexp([mode.log_mass for mode in posterior.modes])
        return Evidence(
            float(log_mass + math.lgamma(posterior.model.components + 1)), math.nan, method
        )
    estimate = estimate_from(optima_of(replace(posterior.model, is_flat=True), zeros=False))
    return Evidence(-estimate.bic / 2, math.nan, method)


def evidence_of(landscape: Landscape, rng: np.random.Generator) -> Evidence:
    """Draw importance samples until the standard error is small, or their budget is spent."""
    if not landscape.posterior.modes:
        return Evidence(
            float(log_densities(landscape.posterior.target, np.empty((1, 0)))[0]), 0.0, "exact"
        )
    if not landscape.has_proposal:
        return _by_bridge(landscape, rng)
    log_weights = np.empty(0)
    for _ in range(_MOST_BATCHES):
        points, fresh = importance_sample(rng, landscape.target, landscape.jumps.proposal, _BATCH)
        log_weights = np.r_[log_weights, fresh + _log_labellings(landscape, points)]
        value = logsumexp(log_weights) - math.log(len(log_weights))
        error = np.exp(log_weights - value).std() / math.sqrt(len(log_weights))
        if error < _TARGET_ERROR:
            break
    found = Evidence(float(value), float(error), "importance")
    return (
        found
        if error < _LARGEST_ERROR
        else min(found, _by_bridge(landscape, rng), key=lambda e: e.error)
    )


@np.errstate(all="ignore")
def _log_labellings(landscape: Landscape, points: np.ndarray) -> Any:
    """Count one order of a mixture's components K! times, and the others not at all."""
    posterior, size = landscape.posterior, landscape.posterior.model.components
    if size == 1:
        return 0.0
    values = np.vstack([posterior.values, to_values(landscape.target, points)])
    orders = component_order(values, size, posterior.order_by)
    return np.where((orders[1:] == orders[0]).all(axis=1), math.lgamma(size + 1), -np.inf)


def _by_bridge(landscape: Landscape, rng: np.random.Generator) -> Evidence:
    """Bridge from a Normal law, fitted to some draws, to the others (Meng and Wong, 1996)."""
    chains = [NutsChain(landscape, child, NutsChain.warm_up) for child in rng.spawn(4)]
    points, metric = run_chains(chains, 2000).points, chains[0].metric
    first, second = (half.reshape(-1, points.shape[2]) for half in np.split(points, 2, axis=1))
    centre = first.mean(axis=0)
    scatter = (
        np.atleast_2d(np.cov(metric.whitened(first - centre).T))
        if len(centre) <= _MOST_DENSE
        else None
    )
    root = None if scatter is None else np.linalg.cholesky(scatter)
    noise = rng.standard_normal(second.shape)
    proposed = centre + metric.coloured(noise if root is None else noise @ root.T)
    white = metric.whitened(second - centre)
    white = white if root is None else np.linalg.solve(root, white.T).T
    log_volume = metric.log_determinant + (0.0 if root is None else np.log(np.diag(root)).sum())
    own, other = (
        log_densities(landscape.target, x)
        + _log_labellings(landscape, x)
        - stats.norm.logpdf(z).sum(axis=1)
        + log_volume
        for x, z in ((second, white), (proposed, noise))
    )
    efficiency = diagnostics(own.clip(own.max() - 1e3).reshape(1, 4, -1))[0].item() / len(own)
    own = own[np.isfinite(own)]

    def terms(value: float) -> tuple[np.ndarray, np.ndarray]:
        return expit(value - own), expit(other - value)

    def imbalance(value: float) -> float:
        return float(terms(value)[0].mean() - terms(value)[1].mean())

    value = optimize.brentq(imbalance, own.min() - 1e3, own.max() + 1e3)
    variances = [part.var() / part.mean() ** 2 / len(part) for part in terms(value)]
    return Evidence(float(value), math.sqrt(variances[0] / efficiency + variances[1]), "bridge")
