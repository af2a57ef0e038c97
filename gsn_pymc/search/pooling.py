"""The Normal approximations to the groups' likelihoods, by which their effects are pooled."""

import numpy as np

from gsn_pymc.model.charts import centre_of, charted, effect_priors
from gsn_pymc.model.description import Description
from gsn_pymc.model.target import Target, unfolded
from gsn_pymc.search.climbing import is_comb
from gsn_pymc.search.newton import Mode


def with_held_correlations(model: Description, target: Target, values: np.ndarray) -> Target:
    """Tie the correlations of group effects to a guess, for the search alone.

    Pooling treats a term's columns in turn, so its density grows towards a perfect correlation,
    although the mass does not.
    """
    priors = target.space.priors.copy()
    for term in model.groups:
        if term.is_correlated:
            vine = model.entries[term.shared[-1].name]
            priors["a"][vine], priors["b"][vine] = (
                8 * term.levels * np.array([values[vine], 1 - values[vine]])
            )
    return charted(target, priors=priors)


def rough_pooling(model: Description, target: Target, values: np.ndarray) -> np.ndarray:
    """Approximate each effect's likelihood from a guess, and from its group's size."""
    mu, sigma, p = (float(theta.min()) for theta in model.thetas(values[None]))
    spread = np.hypot(sigma, mu * ((1 - p) / p) ** 0.5) / p**0.5
    errors = {
        "location": max(np.hypot(sigma, mu * 0.5) / p**0.5, 0.4 * spread),
        "mu": spread * p,
        "sigma": min(p**-0.5, np.hypot(1, mu / sigma / p**0.5)),
        "p": 2.5,
    }
    pooling = target.space.pooling.copy()
    for term, group in zip(model.groups, target.space.groups, strict=True):
        for name, column in zip(term.names, term.grouping.design.x.T, strict=True):
            sizes = np.bincount(term.grouping.index, column**2) + 0.01 * np.mean(column**2)
            estimates = values[model.entries[name]] + np.ravel(centre_of(group, values[None]))
            pooling[:, model.entries[name]] = (
                estimates,
                errors.get(term.parameter, 1.0) / np.sqrt(sizes),
            )
    return pooling


def fitted_pooling(model: Description, target: Target, mode: Mode) -> np.ndarray:
    """Approximate each effect's likelihood by dividing its prior out of a mode."""
    at, sds = unfolded(target, mode.point[None]), np.zeros(model.n_entries)
    local = np.einsum("gii->ig", np.linalg.cholesky(mode.blocks))
    sds[target.space.free] = np.r_[mode.conditional_sds, local.ravel()]
    pooling = target.space.pooling.copy()
    # Without teeth, a group's likelihood can be sharper than its size allows only by chance.
    least = rough_pooling(model, target, at.values[0])[1] / 2 * ~is_comb(model, at.values)
    for group in target.space.groups:
        entries, means, spreads = effect_priors(group, at.values)
        most = 1 / (1 + 1e-12 + (least[entries] / spreads) ** 2)
        trust = np.minimum(1 - (sds * at.slopes)[:, entries] ** 2 / spreads**2, most).clip(0.02)
        estimates = centre_of(group, at.values) + means + (at.values[:, entries] - means) / trust
        pooling[:, entries] = np.vstack([estimates, spreads * np.sqrt(1 / trust - 1)])
    return pooling


def following_ridge(model: Description, target: Target, values: np.ndarray) -> Target:
    """Let the pooling move with p, where no teeth pin down the groups' own mu, sigma and p."""
    if not model.groups or model.components > 1 or is_comb(model, values[None])[0]:
        return target
    groups = target.space.groups.copy()
    for term, group in zip(model.groups, groups, strict=True):
        group["from_p"], group["power"] = values[2], term.parameter == "mu"
        group["slide"] = term.is_whole * {"sigma": 0.5, "p": 1 / (1.1 - values[2])}.get(
            term.parameter, 0
        )
    return charted(target, groups=groups)
