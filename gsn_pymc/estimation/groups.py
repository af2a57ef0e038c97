"""What groups of observations say about the population of their parameters."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gsn_pymc.data.groups import rows_by_group
from gsn_pymc.data.sample import Sample
from gsn_pymc.estimation.coordinates import prior_target
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.priors import Priors

_TELLING_SIZE = 8
"""Smaller groups are too ambiguous to take part in the first guess at the population."""


class Population(NamedTuple):
    """The mean and sd over groups of those of (mu, log sigma, logit p) that are free."""

    centre: np.ndarray
    spread: np.ndarray

    def as_priors(self, fixed: Priors) -> Priors:
        """Return priors from the report's families with about these moments."""
        pairs: dict[str, Any] = {}
        for which, centre, spread in zip(prior_target(fixed).free, *self, strict=True):
            variance = spread**2
            if which == 0:
                pairs["mu"] = centre, spread
            elif which == 1:
                pairs["sigma"] = 0.5 + 1 / variance, np.exp(centre) / variance
            else:
                pairs["p"] = tuple(0.5 + (1 + np.exp([centre, -centre])) / variance)
        return replace(fixed, **pairs)


def fit_groups(
    sample: Sample, positions: np.ndarray, fixed: Priors
) -> tuple[Sample, Population, list[Posterior]]:
    """Guess the population from the groups' modes, and return each group's posterior under it.

    Also returns the sample, with the treatment of its rounding settled.
    """
    groups = [sample.select(rows) for rows in rows_by_group(positions)]
    telling = [group for group in groups if len(group) >= _TELLING_SIZE] or [sample]
    priors = fixed.with_defaults(sample)
    population = _population([Posterior(group, priors) for group in telling[:100]], robust=True)
    posteriors = [Posterior(group, population.as_priors(fixed)) for group in telling[:100]]
    population = _population(posteriors, robust=False)
    sample = sample.settled([posterior.dominant_theta[1] for posterior in posteriors])
    groups = [group.recorded_as(rounded_below=sample.rounded_below) for group in groups]
    return sample, population, [Posterior(group, population.as_priors(fixed)) for group in groups]


def _population(posteriors: list[Posterior], robust: bool) -> Population:
    points = np.array([posterior.modes[0].point for posterior in posteriors])
    variances = np.array([np.diag(posterior.modes[0].covariance) for posterior in posteriors])
    # At first some groups may sit at an alias. The spread errs on the wide side throughout.
    centre = np.median(points, axis=0) if robust else points.mean(axis=0)
    spread = np.sqrt(np.mean((points - centre) ** 2, axis=0) + 2 * np.median(variances, axis=0))
    return Population(centre, spread * (1.5 if robust else 1.0))
