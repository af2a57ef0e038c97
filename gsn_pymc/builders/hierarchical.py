"""Groups whose parameters are partially pooled."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from gsn_pymc.builders.parts import add_observations, add_parameter, recorded_constant
from gsn_pymc.builders.settling import worth_a_hop
from gsn_pymc.data.checks import as_positive
from gsn_pymc.data.groups import as_coordinate, as_groups, rows_by_group
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.distributions.anchored import Centred, Pooled, anchored
from gsn_pymc.estimation.coordinates import rough_anchors
from gsn_pymc.estimation.groups import Population, fit_groups
from gsn_pymc.kernels.hops import ModeFamily
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.target import to_thetas
from gsn_pymc.priors import PARAMETERS, Family, PriorsLike, as_priors
from gsn_pymc.steps.hops import Landscape, attach_landscape

GROUP = "group"

# For each parameter: the name of its pooled form, the map to that form and the map back.
_LINKS = {
    "mu": ("mu", None, None),
    "sigma": ("log_sigma", pt.log, pt.exp),
    "p": ("logit_p", pm.math.logit, pt.sigmoid),
}


def build_hierarchical_model(
    data: Any,
    groups: Any = None,
    priors: PriorsLike = None,
    *,
    column: str | None = None,
    spreads: dict[str, float] | None = None,
    resolution: float | None = None,
) -> pm.Model:
    """Build a model in which each group has its own ``mu``, ``sigma`` and ``p``.

    Over the groups, mu, log sigma and logit p are Normal, about ``mu_population``,
    ``sigma_population`` and ``p_population``, with the sds ``mu_spread``, ``log_sigma_spread`` and
    ``logit_p_spread``. Groups can have any size, down to one observation.

    Parameters
    ----------
    data, groups, column
        Values and a label for each; or a DataFrame and the names of its two columns; or a mapping
        from labels to arrays. The labels become the coordinate ``group``, as text unless they
        are numbers. Series are matched by their index.
    priors : Priors or dict, optional
        For the population's values. A fixed parameter is the same in all groups.
    spreads : dict, optional
        The scales of the HalfNormal priors on the three sds, by ``"mu"``, ``"sigma"`` and ``"p"``.
        The defaults are half the data's root mean square, 0.5 and 0.75.
    resolution : float, optional
        As for ``build_model``.
    """
    values, labels, positions = as_groups(data, groups, column)
    sample = as_sample(values, resolution, groups=rows_by_group(positions))
    if len(labels) < 2:
        raise ValueError("groups has a single label. For one sample, use build_model.")
    priors = as_priors(priors).with_defaults(sample)
    scales = {"mu": 0.5 * np.sqrt(np.mean(values**2)), "sigma": 0.5, "p": 0.75}
    for name, scale in (spreads or {}).items():
        if name not in scales:
            raise ValueError(f"spreads has the unknown key {name!r}. The keys are mu, sigma and p.")
        scales[name] = as_positive(scale, f"spreads[{name!r}]")
    if len(priors.fixed().given()) == 3:
        raise ValueError("priors fixes mu, sigma and p, so there is nothing to pool.")
    sample, population, posteriors = fit_groups(sample, positions, priors.fixed())
    typical = to_thetas(posteriors[0].target, population.centre[None])
    anchors = [anchor[:, 0] for anchor in rough_anchors(priors, typical, len(sample))]
    evidence = _likelihoods(population, posteriors)

    parameters: list[Any] = []
    pooled: list[Any] = []
    coords = {GROUP: as_coordinate(labels), OBSERVATION: range(len(sample))}
    with pm.Model(coords=coords, model=None) as model:
        index = recorded_constant("group_index", positions, OBSERVATION, int)
        for name, marginal, anchor in zip(PARAMETERS, priors.marginals(), anchors, strict=True):
            if marginal.family == Family.FIXED:
                parameters.append(add_parameter(name, marginal, np.zeros((2, len(labels))), GROUP))
                continue
            (form, link, inverse), j = _LINKS[name], len(pooled)
            centre = add_parameter(f"{name}_population", marginal, anchor)
            prior = pm.HalfNormal.dist(
                recorded_constant(f"{form}_spread_prior_scale", scales[name])
            )
            start = np.array([np.log(population.spread[j]), 0.2])
            spread = anchored(f"{form}_spread", prior, start, Centred(low=0))
            prior = pm.Normal.dist(link(centre) if link else centre, spread, shape=len(labels))
            pooled.append(anchored(form, prior, evidence[..., j], Pooled(), dims=GROUP))
            own = pm.Deterministic(name, inverse(pooled[-1]), dims=GROUP) if inverse else pooled[-1]
            parameters.append(own)
        add_observations("x", sample, *(parameter[index] for parameter in parameters))
    names = [model.rvs_to_values[variable].name for variable in pooled]
    attach_landscape(model, Landscape(names, _families(population, posteriors, evidence)))
    return model


def _likelihoods(population: Population, posteriors: list[Posterior]) -> np.ndarray:
    """Return the mean and sd of each group's likelihood, by dividing the prior out of its mode."""
    points = np.array([posterior.modes[0].point for posterior in posteriors])
    variances = np.array([np.diag(posterior.modes[0].covariance) for posterior in posteriors])
    trust = np.clip(1 - variances / population.spread**2, 0.05, None)
    sds = np.sqrt(np.minimum(variances, population.spread**2) / trust)
    return np.stack([population.centre + (points - population.centre) / trust, sds])


def _families(
    population: Population, posteriors: list[Posterior], evidence: np.ndarray
) -> list[ModeFamily]:
    """Return the modes of each group that has several, in the ``Pooled`` coordinates."""
    units = (evidence[1] ** -2 + population.spread**-2) ** -0.5
    families = []
    for group, posterior in enumerate(posteriors):
        if len(modes := worth_a_hop(posterior.modes)) > 1:
            indices = group + len(posteriors) * np.arange(units.shape[1])
            families.append(ModeFamily.of(indices, modes, modes[0].point, units[group]))
    return families
