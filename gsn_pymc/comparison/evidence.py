"""The marginal likelihood."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import logsumexp

from gsn_pymc.data.checks import Seed
from gsn_pymc.data.intake import Truncation
from gsn_pymc.estimation.optimum import fit_mle
from gsn_pymc.posterior.adaptation import importance_sample
from gsn_pymc.posterior.posterior import Posterior, make_posterior
from gsn_pymc.posterior.target import log_density
from gsn_pymc.priors import PriorsLike
from gsn_pymc.seeds import as_generator

_BATCH, _MOST_BATCHES = 4000, 25
_TARGET_ERROR = 0.004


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
    resolution: float | None = None,
    truncation: Truncation = None,
) -> Evidence:
    """Return the log of the data's density under the priors.

    Parameters
    ----------
    data, priors, resolution, truncation
        As for ``build_model``.
    method : {"importance", "laplace", "bic"}
        Importance sampling from a mixture that is fitted over all the modes; Laplace's
        approximation, summed over the modes; or -BIC / 2, which ignores all but fixed values.
    """
    if method not in ("importance", "laplace", "bic"):
        raise ValueError(f"method must be 'importance', 'laplace' or 'bic', not {method!r}.")
    posterior = make_posterior(data, priors, resolution, truncation)
    if method == "importance" or not posterior.modes:
        return evidence_of(posterior, as_generator(random_seed))
    if method == "laplace":
        return Evidence(float(logsumexp([m.log_mass for m in posterior.modes])), math.nan, method)
    fixed: Any = posterior.priors.fixed().given()
    estimate = fit_mle(posterior.sample, fixed=fixed)
    return Evidence(-estimate.bic / 2, math.nan, method)


def evidence_of(posterior: Posterior, rng: np.random.Generator) -> Evidence:
    """Draw importance samples until the standard error is small, or their budget is spent."""
    if not posterior.modes:
        return Evidence(log_density(posterior.target, np.empty(0)), 0.0, "exact")
    log_weights = np.empty(0)
    for _ in range(_MOST_BATCHES):
        fresh = importance_sample(rng, posterior.target, posterior.proposal.mixture, _BATCH)[1]
        log_weights = np.r_[log_weights, fresh]
        value = logsumexp(log_weights) - math.log(len(log_weights))
        error = np.exp(log_weights - value).std() / math.sqrt(len(log_weights))
        if error < _TARGET_ERROR:
            break
    return Evidence(float(value), float(error), "importance")
