"""The GSN model with one count N per observation."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.pytensorf import normalize_rng_param

from gsn_pymc.builders.parts import add_observations, add_parameters
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.distributions.counts import CountRV
from gsn_pymc.distributions.gsn import draw_count
from gsn_pymc.distributions.recorded import arguments_of
from gsn_pymc.posterior.posterior import make_posterior
from gsn_pymc.priors import PriorsLike
from gsn_pymc.series.elementwise import count_moments
from gsn_pymc.steps.recognition import remember

MAX_OBSERVATIONS = 50_000
"""Four chains of 2,000 draws of this many counts take 3 GiB."""


def build_latent_model(
    data: Any, priors: PriorsLike = None, *, resolution: float | None = None
) -> pm.Model:
    """Build the model of ``build_model`` with each observation's number of terms, ``N``.

    A bare ``pm.sample()`` picks ``GSNGibbs``. Pointwise log-likelihoods and predictions have N
    summed out, because the model holds N given x. For the same reason, condition on known counts
    with ``pm.observe``: ``pm.do`` would cut them off from the data.
    """
    sample = as_sample(data, resolution)
    sample.require_complete("build_latent_model")
    if len(sample) > MAX_OBSERVATIONS:
        raise ValueError(
            f"data has {len(sample):,} observations, and storing their counts would exhaust "
            f"memory (the limit is {MAX_OBSERVATIONS:,}). Use build_model or fit, and then "
            "count_probabilities."
        )
    posterior = make_posterior(sample, priors)
    if not posterior.modes:
        raise ValueError("priors fixes mu, sigma and p. Use geomskewnorm.count_rvs for N alone.")
    start = np.rint(count_moments(sample.values, sample.values, *posterior.dominant_theta)[0])
    with pm.Model(model=None) as model:
        mu, sigma, p = add_parameters(posterior.priors, posterior.anchors)
        model.add_coord(OBSERVATION, length=len(sample))
        _, count = draw_count(normalize_rng_param(None), (model.dim_lengths[OBSERVATION],), p)
        x = add_observations("x", sample, mu, sigma, p, count=count)
        counts = CountRV.given(count, sample.values, arguments_of(x), start)
        model.register_rv(counts, "N", dims=(OBSERVATION,))
    remember(model, posterior)
    return model
