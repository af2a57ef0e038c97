"""Bayes factors between two models."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, logsumexp

from gsn_pymc.comparison.evidence import evidence_of
from gsn_pymc.comparison.training import log_pair_marginals, training_pairs
from gsn_pymc.data.checks import Seed, as_count, as_positive
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.description import Description
from gsn_pymc.model.keywords import Keywords, describe
from gsn_pymc.model.priors import Priors, PriorsLike, as_priors
from gsn_pymc.results.rows import model_of
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.search.optimum import estimate_from, optima_of
from gsn_pymc.search.posterior import (
    Posterior,
    make_posterior,
    posterior_of,
    recorded_alike,
    require_plain,
)
from gsn_pymc.seeds import as_generator

NORMAL = Priors(p=1)
_LIMITS = ("censored_below", "censored_above", "truncated_below", "truncated_above")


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
    models = [_model(null, "null"), *(_model(given, "alternative") for given in alternatives)]
    posteriors = [make_posterior(data, priors, **keywords | own) for priors, own in models]
    is_open = [
        (keywords | own).get("zeros") is None and priors.zero_probability is None
        for priors, own in models
    ]
    # Zeros are in excess if the first alternative, or a log form, needs an atom for them.
    has_atom = posteriors[1].model.has_atom or any(
        p.model.has_atom and p.model.log for p in posteriors
    )
    for i, (priors, own) in enumerate(models):
        if is_open[i] and posteriors[i].model.has_atom != has_atom:
            posteriors[i] = make_posterior(data, priors, **keywords | own | {"zeros": has_atom})
    return _comparable(posteriors)


def _model(given: Any, name: str) -> tuple[Priors, Any]:
    """Split a dict into priors and a model's keywords; ``location=True`` is one of those."""
    if not isinstance(given, Mapping):
        return as_priors(given, name), {}
    own = {
        key: value
        for key, value in given.items()
        if key in Keywords.__annotations__ and (key != "location" or isinstance(value, bool))
    }
    rest = {key: value for key, value in given.items() if key not in own}
    return as_priors(rest["priors"] if set(rest) == {"priors"} else rest, name), own


def _comparable(posteriors: list[Posterior[Description]]) -> list[Landscape]:
    first, *others = (own.model for own in posteriors)
    for other in others:
        if not np.array_equal(first.sample.values, other.sample.values) or not all(
            np.array_equal(
                np.isinf(getattr(first.sample, key)), np.isinf(getattr(other.sample, key))
            )
            for key in _LIMITS
        ):
            raise ValueError(
                "The models are not of the same observations, censored and truncated alike. "
                "For the log of the response, pass log=True in place of a transform."
            )
        if first.has_atom != other.has_atom and np.any(
            first.sample.is_zero(first.sample.values) & (first.sample.widths == 0)
        ):
            raise ValueError(
                "Only one model has an atom for the exact zeros, so it wins without bound. "
                "Give both zeros=True."
            )
    return list(map(Landscape, recorded_alike(posteriors)))


def plain_sample(data: Any, resolution: float | None, user: str) -> Sample:
    """Check data for a function that can model neither censoring nor zeros."""
    model = describe(data, resolution=resolution)
    require_plain(model, user)
    model.sample.require_complete(user)
    return model.sample


def bayes_factor(
    data: Any,
    null: Any = NORMAL,
    alternative: PriorsLike = None,
    *,
    prior_odds: float = 1.0,
    random_seed: Seed = None,
    **keywords: Unpack[Keywords],
) -> BayesFactor:
    """Compare two models of the same data; by default the Normal model against the full GSN.

    ``Priors(p=1)`` tests for normality, ``Priors(mu=0)`` for symmetry, and fixing all three
    parameters gives a point null. ``prior_odds`` is P(null) / P(alternative). ``keywords`` are
    those of ``build_model``, for both models. ``null`` and ``alternative`` can also be dicts with
    priors and keywords of their own, such as ``{"log": True, "p": 1}``. Or pass two results,
    as in ``bayes_factor(null_result, alternative_result)``.
    """
    prior_odds = as_positive(prior_odds, "prior_odds")
    if not isinstance(data, xr.DataTree):
        landscapes = rivals(data, null, alternative, **keywords)
    elif isinstance(null, xr.DataTree) and alternative is None and not keywords:
        landscapes = _comparable(
            [Posterior(model_of(own, needs_priors=True)) for own in (data, null)]
        )
    else:
        raise TypeError("With a result, bayes_factor takes one other result and no model.")
    return _between(landscapes, prior_odds, as_generator(random_seed))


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
    sample = plain_sample(data, resolution, "intrinsic_bayes_factors")
    rng = as_generator(random_seed)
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
