"""Bayes factors between two sets of priors."""

import math
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from gsn_pymc.comparison.evidence import evidence_of
from gsn_pymc.comparison.training import log_pair_marginals, training_pairs
from gsn_pymc.data.checks import Seed, as_count, as_positive
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.keywords import Keywords, describe
from gsn_pymc.model.priors import Priors, PriorsLike, as_priors
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.search.optimum import estimate_from, optima_of
from gsn_pymc.search.posterior import Posterior, make_posterior, posterior_of, require_plain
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


def rivals(
    data: Any, null: PriorsLike, *alternatives: PriorsLike, **keywords: Unpack[Keywords]
) -> list[Landscape]:
    """Return each model's landscape, all under one treatment of the data's rounding and zeros."""
    priors = [as_priors(null, "null"), *(as_priors(a, "alternative") for a in alternatives)]
    # Whether zeros are in excess is judged under the first alternative, and holds for all.
    first = make_posterior(data, priors[1], **keywords)
    keywords["zeros"] = first.model.has_atom or (None if priors[0].zero_probability else False)
    posteriors = [
        first if i == 1 else make_posterior(data, given, **keywords)
        for i, given in enumerate(priors)
    ]
    coarsest = max(
        (posterior.model.sample for posterior in posteriors), key=lambda s: s.rounded_below
    )
    return [
        Landscape(
            own
            if own.model.sample.rounded_below == coarsest.rounded_below
            else Posterior(replace(own.model, sample=coarsest))
        )
        for own in posteriors
    ]


def plain_sample(data: Any, resolution: float | None, user: str) -> Sample:
    """Check data for a function that can model neither censoring nor zeros."""
    model = describe(data, resolution=resolution)
    require_plain(model, user)
    model.sample.require_complete(user)
    return model.sample


def bayes_factor(
    data: Any,
    null: PriorsLike = NORMAL,
    alternative: PriorsLike = None,
    *,
    prior_odds: float = 1.0,
    random_seed: Seed = None,
    **keywords: Unpack[Keywords],
) -> BayesFactor:
    """Compare two sets of priors; by default the Normal model against the full GSN.

    ``Priors(p=1)`` tests for normality, ``Priors(mu=0)`` for symmetry, and fixing all three
    parameters gives a point null. ``prior_odds`` is P(null) / P(alternative). ``keywords`` are
    those of ``build_model``, for both models.
    """
    prior_odds = as_positive(prior_odds, "prior_odds")
    return _between(
        rivals(data, null, alternative, **keywords), prior_odds, as_generator(random_seed)
    )


def bayes_factor_bound(
    data: Any, null: PriorsLike, *, prior_odds: float = 1.0, **recording: Any
) -> BayesFactor:
    """Return the least BF01 that any prior on the alternative can give a point null.

    It is the null's likelihood over the maximum likelihood.
    """
    prior_odds = as_positive(prior_odds, "prior_odds")
    posterior = posterior_of(describe(data, as_priors(null, "null"), **recording), zeros=False)
    require_plain(posterior.model, "bayes_factor_bound")
    if posterior.modes:
        raise ValueError("null must fix all of mu, sigma and p, as in Priors(mu=0, sigma=1, p=1).")
    at_null = evidence_of(Landscape(posterior), np.random.default_rng()).value
    free = replace(posterior.model, priors=Priors(), is_flat=True)
    highest = estimate_from(optima_of(free, zeros=False)).log_likelihood
    return BayesFactor(min(0.0, at_null - highest), 0.0, prior_odds)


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
    sample, rng = (
        plain_sample(data, resolution, "intrinsic_bayes_factors"),
        as_generator(random_seed),
    )
    training, share = training_pairs(rng, sample.values, as_count(pairs, "pairs", least=2))
    landscapes = rivals(sample, null, alternative, zeros=False)
    for landscape in landscapes:
        require_plain(landscape.posterior.model, "intrinsic_bayes_factors")
    log_ratios = np.subtract(
        *(log_pair_marginals(rng, own.posterior, training) for own in landscapes)
    )
    ordinary = _between(landscapes, prior_odds, rng)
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


def _between(landscapes: list[Landscape], odds: float, rng: np.random.Generator) -> BayesFactor:
    null, alternative = (evidence_of(landscape, rng) for landscape in landscapes)
    return BayesFactor(
        null.value - alternative.value, math.hypot(null.error, alternative.error), odds
    )
