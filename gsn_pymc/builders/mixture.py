"""A mixture of GSN components."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logit

from gsn_pymc.builders.parts import add_parameter, observations_of
from gsn_pymc.builders.settling import settle
from gsn_pymc.data.checks import as_positive
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.distributions.anchored import Centred, anchored
from gsn_pymc.distributions.recorded import Arguments, RecordedGSN
from gsn_pymc.estimation.coordinates import rough_anchors, rough_units
from gsn_pymc.estimation.mixture import COMPONENT, MixtureFit, mixture_sample, search_mixtures
from gsn_pymc.priors import PARAMETERS, PriorsLike, as_priors

_UNSORTED = [f"{name}_unsorted" for name in PARAMETERS]


def build_mixture_model(
    data: Any,
    components: int = 2,
    priors: PriorsLike = None,
    *,
    concentration: float = 2.0,
    resolution: float | None = None,
) -> pm.Model:
    """Build a mixture of GSN components with Dirichlet weights, started from EM.

    ``weights``, ``mu``, ``sigma`` and ``p`` are sorted in each draw, so a label means the same in
    every chain. They are sorted by mu or, if mu does not tell the components apart, by whichever
    of the mean mu / p and sigma does so best.

    Parameters
    ----------
    data, resolution
        As for ``build_model``.
    components : int
        At least two. ``compare_mixtures`` helps to choose.
    priors : Priors or dict, optional
        For every component.
    concentration : float
        The parameter of the weights' symmetric Dirichlet prior.
    """
    sample = mixture_sample(data, components, resolution, "build_mixture_model")
    if components == 1:
        raise ValueError("components must be at least 2. For one, use build_model.")
    concentration = as_positive(concentration, "concentration")
    priors = as_priors(priors).with_defaults(sample)
    fits = search_mixtures(sample, priors, components)[-1]
    sample = sample.settled(fits[0].thetas[:, 1])
    units = rough_units(fits[0].thetas, fits[0].weights * len(sample))
    anchors = [rough_anchors(priors, fit.thetas, len(sample) / components, units) for fit in fits]

    with pm.Model(coords={COMPONENT: range(components)}, model=None) as model:
        mu, sigma, p = map(
            add_parameter, _UNSORTED, priors.marginals(), anchors[0], [COMPONENT] * 3
        )
        # The Dirichlet by stick-breaking, so that each free variable can be anchored.
        prior = pm.Beta.dist(concentration, concentration * np.arange(components - 1.0, 0, -1))
        anchor = np.stack([_sticks(fits[0]), np.full(components - 1, 2 / np.sqrt(len(sample)))])
        sticks = anchored("sticks", prior, anchor, Centred(0, 1))
        weights = pt.join(0, sticks, [1.0]) * pt.join(0, [1.0], pt.exp(pt.log1p(-sticks).cumsum()))
        observed, recording = observations_of(sample)
        parts = [
            RecordedGSN.dist(Arguments(mu[k], sigma[k], p[k], **recording))
            for k in range(components)
        ]
        pm.Mixture("x", weights, parts, observed=observed, dims=OBSERVATION)
        order = pt.argsort((mu, mu / p, sigma)[_sorting_key(fits[0])])
        for name, variable in zip(("weights", *PARAMETERS), (weights, mu, sigma, p), strict=True):
            pm.Deterministic(name, variable[order], dims=COMPONENT)
    starts = [
        dict(zip(_UNSORTED, (anchor[0] for anchor in of_fit), strict=True), sticks=_sticks(fit))
        for fit, of_fit in zip(fits, anchors, strict=True)
    ]
    settle(model, starts, len(sample))
    return model


def _sticks(fit: MixtureFit) -> np.ndarray:
    return logit(fit.weights / np.cumsum(fit.weights[::-1])[::-1])[:-1]


def _sorting_key(fit: MixtureFit) -> int:
    """Return which of (mu, mu / p, sigma) separates the closest two components best."""
    (mu, sigma, p), roots = fit.thetas.T, np.sqrt(fit.weights * fit.n_observations)
    keys = mu, mu / p, np.log(sigma)
    errors = 2 * sigma / roots, np.sqrt(sigma**2 * p + mu**2 * (1 - p)) / p / roots, 1.5 / roots
    gaps = []
    for key, error in zip(keys, errors, strict=True):
        order = np.argsort(key)
        gaps.append((np.diff(key[order]) / np.hypot(error[order][1:], error[order][:-1])).min())
    return 0 if gaps[0] > 4 else int(np.argmax(gaps))
