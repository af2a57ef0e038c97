"""Bayes factors between two sets of priors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from gsn_pymc.comparison.evidence import evidence_of
from gsn_pymc.comparison.training import log_pair_marginals, training_pairs
from gsn_pymc.data.checks import Seed, as_count, as_positive
from gsn_pymc.data.intake import Truncation, as_sample
from gsn_pymc.data.sample import Sample
from gsn_pymc.estimation.optimum import fit_mle
from gsn_pymc.posterior.posterior import Posterior, make_posterior
from gsn_pymc.priors import Priors, PriorsLike, as_priors
from gsn_pymc.seeds import as_generator

NORMAL = Priors(p=1)


@dataclass(frozen=True)
class BayesFactor:
    """The evidence for the null (0) against the alternative (1).

    ``error`` is the Monte Carlo standard error of ``log_bf01``, and ``prior_odds`` is
    P(null) / P(alternative).
    """

    log_bf01: float
    error: float
    prior_odds: float = 1.0

    @property
    def bf01(self) -> float:
        """The Bayes factor in favour of the null."""
        return math.exp(self.log_bf01) if self.log_bf01 < 709 else math.inf

    @property
    def bf10(self) -> float:
        """The Bayes factor in favour of the alternative."""
        return BayesFactor(-self.log_bf01, self.error).bf01

    @property
    def null_probability(self) -> float:
        """The posterior probability of the null."""
        return float(expit(self.log_bf01 + math.log(self.prior_odds)))

    @property
    def alternative_probability(self) -> float:
        """The posterior probability of the alternative."""
        return float(expit(-self.log_bf01 - math.log(self.prior_odds)))

    def __repr__(self) -> str:
        return (
            f"log BF01 {self.log_bf01:.3f} ± {self.error:.3f}: BF01 {self.bf01:.3g}, "
            f"BF10 {self.bf10:.3g}\nP(null | data) {self.null_probability:.3g} "
            f"at prior odds {self.prior_odds:g}"
        )


def rival_posteriors(
    sample: Sample, null: PriorsLike, *alternatives: PriorsLike
) -> list[Posterior]:
    """Return each model's posterior, all under one treatment of the data's rounding."""
    priors = [as_priors(null, "null"), *(as_priors(a, "alternative") for a in alternatives)]
    posteriors = [make_posterior(sample, given) for given in priors]
    coarsest = max((posterior.sample for posterior in posteriors), key=lambda s: s.rounded_below)
    return [p if p.sample is coarsest else Posterior(coarsest, p.priors) for p in posteriors]


def bayes_factor(
    data: Any,
    null: PriorsLike = NORMAL,
    alternative: PriorsLike = None,
    *,
    prior_odds: float = 1.0,
    random_seed: Seed = None,
    resolution: float | None = None,
    truncation: Truncation = None,
) -> BayesFactor:
    """Compare two sets of priors; by default the Normal model against the full GSN.

    ``Priors(p=1)`` tests for normality, ``Priors(mu=0)`` for symmetry, and fixing all three
    parameters gives a point null. ``prior_odds`` is P(null) / P(alternative).
    """
    prior_odds = as_positive(prior_odds, "prior_odds")
    posteriors = rival_posteriors(as_sample(data, resolution, truncation), null, alternative)
    return _between(posteriors, prior_odds, as_generator(random_seed))


def bayes_factor_bound(
    data: Any, null: PriorsLike, *, prior_odds: float = 1.0, **recording: Any
) -> BayesFactor:
    """Return the least BF01 that any prior on the alternative can give a point null.

    It is the null's likelihood over the maximum likelihood.
    """
    prior_odds = as_positive(prior_odds, "prior_odds")
    posterior = make_posterior(as_sample(data, **recording), as_priors(null, "null"))
    if posterior.modes:
        raise ValueError("null must fix all of mu, sigma and p, as in Priors(mu=0, sigma=1, p=1).")
    at_null = evidence_of(posterior, np.random.default_rng()).value
    return BayesFactor(
        min(0.0, at_null - fit_mle(posterior.sample).log_likelihood), 0.0, prior_odds
    )


def intrinsic_bayes_factors(
    data: Any,
    null: PriorsLike = NORMAL,
    alternative: PriorsLike = None,
    *,
    prior_odds: float = 1.0,
    pairs: int = 400,
    random_seed: Seed = None,
    resolution: float | None = None,
) -> pd.DataFrame:
    """Tabulate the ordinary, arithmetic intrinsic and geometric intrinsic Bayes factors.

    The intrinsic ones spend a pair of observations on training the priors, and average BF10 over
    such pairs, so they hardly depend on how vague the priors are. At most ``pairs`` random pairs
    are used, and ``error`` allows for that.
    """
    prior_odds = as_positive(prior_odds, "prior_odds")
    sample, rng = as_sample(data, resolution), as_generator(random_seed)
    sample.require_complete("intrinsic_bayes_factors")
    training, share = training_pairs(rng, sample.values, as_count(pairs, "pairs", least=2))
    posteriors = rival_posteriors(sample, null, alternative)
    log_ratios = np.subtract(*(log_pair_marginals(rng, p, training) for p in posteriors))
    ordinary = _between(posteriors, prior_odds, rng)
    log_mean = logsumexp(log_ratios) - math.log(len(training))
    corrections = {
        "ordinary": (0.0, 0.0),
        "arithmetic": (log_mean, np.exp(log_ratios - log_mean).std()),
        "geometric": (log_ratios.mean(), log_ratios.std()),
    }
    columns, rows = ["log_bf01", "error", "bf01", "bf10", "null_probability"], {}
    for name, (correction, spread) in corrections.items():
        error = math.hypot(ordinary.error, spread * math.sqrt((1 - share) / len(training)))
        factor = BayesFactor(ordinary.log_bf01 - correction, error, prior_odds)
        rows[name] = [getattr(factor, column) for column in columns]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def _between(posteriors: list[Posterior], odds: float, rng: np.random.Generator) -> BayesFactor:
    null, alternative = (evidence_of(posterior, rng) for posterior in posteriors)
    return BayesFactor(
        null.value - alternative.value, math.hypot(null.error, alternative.error), odds
    )
