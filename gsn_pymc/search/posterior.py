"""A model and its modes, as the builders, samplers and comparisons share them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from scipy import special

from gsn_pymc.data.heaps import CHANCE
from gsn_pymc.model.base import Model
from gsn_pymc.model.charts import charted, is_unbounded, stretch_unit
from gsn_pymc.model.description import Description
from gsn_pymc.model.keywords import Keywords, describe
from gsn_pymc.model.mixtures import in_order
from gsn_pymc.model.priors import LogUniform, PriorsLike
from gsn_pymc.model.target import Target
from gsn_pymc.model.terms import Labelled
from gsn_pymc.model.vectors import VectorDescription
from gsn_pymc.search.beats import with_blunter_teeth
from gsn_pymc.search.components import sorting_key
from gsn_pymc.search.false_combs import without_false_comb
from gsn_pymc.search.guide import Found
from gsn_pymc.search.modes import find_modes
from gsn_pymc.search.newton import Mode, mode_shares
from gsn_pymc.search.vectors import conditional_sds

NOTABLE_SHARE = 0.02
"""A mode with less of the mass than this does not decide how to model or to sample."""

_LEAST_EXCESS = 0.02
"""Fewer surplus zeros than this share of rounded data do not move a fit."""

_MOST_FALSE_COMBS = 4


@dataclass(eq=False)
class Posterior[M: Model]:
    """What follows from a model is worked out when first needed.

    Without ``jacobian`` the density is in the user's parameters, for point estimates.
    """

    model: M
    jacobian: bool = True

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "target"}

    @cached_property
    def found(self) -> Found:
        return find_modes(self.model, self.jacobian)

    @cached_property
    def target(self) -> Target:
        """The compiled log density, in plain coordinates."""
        target = self.model.target(self.jacobian)
        return charted(target, pooling=self.found.pooling) if len(target.space.groups) else target

    @property
    def modes(self) -> list[Mode]:
        """The local maxima: the most massive first or, for point estimates, the highest."""
        return self.found.modes

    @property
    def values(self) -> np.ndarray:
        """The value of each entry at the first mode."""
        return self.found.values[0]

    @cached_property
    def notable(self) -> np.ndarray:
        """The positions of the modes that matter; at least the first."""
        shares = mode_shares(self.modes) if self.modes else np.ones(1)
        return np.flatnonzero(shares > NOTABLE_SHARE) if shares.max() > NOTABLE_SHARE else np.r_[0]

    @cached_property
    def units(self) -> np.ndarray:
        """The unit by which samplers stretch each entry. It is zero but for mu along a ridge."""
        model, space, units = self.model, self.target.space, np.zeros(self.model.n_entries)
        (mu, _, p), sample = model.variables[:3], getattr(model, "sample", None)
        # Under truncation the ridge can run on through zero.
        if p.is_free and is_unbounded(space)[0] and not (sample and sample.is_truncated):
            sds = np.array([self.modes[i].conditional_sds[: mu.size] for i in self.notable])
            if mu.size > 1 or not (isinstance(model, Description) and model.is_plain):
                sds = 2 * sds  # the model's other unknowns widen the ridge
            values = self.found.values[self.notable, : mu.size]
            units[: mu.size] = list(map(stretch_unit, values.T, sds.T, strict=True))
        return units

    @cached_property
    def order_by(self) -> int:
        """What a mixture's components are sorted by."""
        model = self.model
        is_mixture = isinstance(model, Description) and model.components > 1
        return sorting_key(model, self.values) if is_mixture else 0  # type: ignore[arg-type]

    def in_order(self, values: np.ndarray) -> np.ndarray:
        """Sort a mixture's components, given values along the last axis."""
        return in_order(values, getattr(self.model, "components", 1), self.order_by)

    def reported(self, values: np.ndarray) -> Labelled:
        """Return the variables that users read, given values along the last axis."""
        return self.model.reported(self.model.split(self.in_order(values)), np, np.asarray)

    def shared_mass(self) -> str:
        """Describe the modes if more than one matters; otherwise return an empty string."""
        if len(self.notable) == 1:
            return "The posterior's mass is shared between modes." if self.found.levels else ""
        places = ", ".join(f"mu = {mu:.3g}" for mu in self.found.values[self.notable, 0])
        return f"The posterior's mass is shared between modes, near {places}."


def settled(posterior: Posterior[Description]) -> Posterior[Description]:
    """Decide by the notable modes how to treat rounding, and what sigma it lets data show."""
    model = posterior.model
    if not (model.sample.rounded_below and posterior.modes):
        return posterior
    values = posterior.found.values[posterior.notable]
    priors = model.priors
    unit = model.sample.unit
    sample = model.sample.settled([part.sigma.min() for part in model.laws(values).components])
    # Teeth about as close as the cells would use a tiny sigma only to fit chance in the ties.
    mu, sigma, _ = model.thetas(values)
    are_unresolved = ((np.abs(mu) < 4 * unit) & (sigma < 2 * unit)).any() and not model.log
    if are_unresolved and isinstance(priors.sigma, LogUniform) and priors.sigma.low < unit / 10:
        priors = replace(priors, sigma=replace(priors.sigma, low=unit / 10))
    if sample is model.sample and (priors is model.priors or model.is_flat):
        return posterior
    result = Posterior(replace(model, sample=sample, priors=priors), posterior.jacobian)
    widest = max(part.sigma.max() for part in model.laws(posterior.found.values).components)
    is_alike = sample.equals(replace(model.sample, rounded_below=sample.rounded_below))
    if is_alike and priors is model.priors and widest < model.sample.rounded_below:
        result.found = posterior.found  # every mode was found with the cells already
    return result


def settled_vectors(model: VectorDescription) -> Posterior[VectorDescription]:
    """Model the rounding of the columns for which it is coarse."""
    posterior = Posterior(model)
    sds = conditional_sds(model, posterior.values)
    coarse = tuple(j for j, column in enumerate(model.columns) if column.settled(sds[j]).is_coarse)
    return Posterior(replace(model, coarse=coarse)) if coarse else posterior


def posterior_of(
    model: Description, zeros: bool | None = None, jacobian: bool = True
) -> Posterior[Description]:
    """Decide what only a first fit can: the rounding, and whether rounded zeros are in excess."""
    posterior = settled(Posterior(model, jacobian))
    if zeros is None and not model.has_atom and _has_surplus_zeros(posterior):
        posterior = settled(Posterior(model.with_priors(zero_probability=(1.0, 1.0)), jacobian))
    for _ in range(_MOST_FALSE_COMBS):
        if (sample := without_false_comb(posterior.model, posterior.values)) is None:
            break
        posterior = settled(Posterior(replace(posterior.model, sample=sample), jacobian))
    return _without_beats(posterior)


def _without_beats(posterior: Posterior[Description]) -> Posterior[Description]:
    while posterior.modes and (model := with_blunter_teeth(posterior.model, posterior.values)):
        posterior = Posterior(model, posterior.jacobian)
    return posterior


def recorded_alike(posteriors: list[Posterior[Description]]) -> list[Posterior[Description]]:
    """Let all models of some data use the widest rounding cells, if any of them uses its own."""
    samples = [own.model.sample for own in posteriors]
    if not any(sample.is_coarse for sample in samples):
        return posteriors
    shared = max(samples, key=lambda sample: (sample.widths.sum(), sample.is_coarse)).settled(0.0)
    return [
        own
        if own.model.sample.equals(shared)
        else _without_beats(Posterior(replace(own.model, sample=shared), own.jacobian))
        for own in posteriors
    ]


def make_posterior(
    data: Any, priors: PriorsLike, **keywords: Unpack[Keywords]
) -> Posterior[Description]:
    """Check users' input, and fill in all that they left to the defaults."""
    return posterior_of(describe(data, priors, **keywords), keywords.get("zeros"))


def require_plain(model: Model, user: str) -> None:
    """Refuse a larger model on behalf of a function that knows only mu, sigma and p."""
    if (
        isinstance(model, Description)
        and model.has_atom
        and model.with_priors(zero_probability=None).is_plain
    ):
        raise ValueError(
            f"data has more exact zeros than GSN explains, and {user} has no atom for them. "
            "Use fit or build_model, or leave the zeros out."
        )
    if not (isinstance(model, Description) and model.is_plain):
        raise ValueError(f"{user} takes only the model of mu, sigma and p. Use fit or build_model.")


def _has_surplus_zeros(posterior: Posterior[Description]) -> bool:
    sample = posterior.model.sample
    if not sample.uses("resolution") or not posterior.modes:
        return False
    is_zero = sample.is_zero(sample.values)
    if (count := is_zero.sum()) <= _LEAST_EXCESS * len(sample):
        return False
    laws, half = posterior.model.laws(posterior.values), sample.widths[is_zero].max() / 2
    low, high = sample.truncated_below, sample.truncated_above
    chances = np.exp(
        laws.mass(np.maximum(-half, low), np.minimum(half, high)) - laws.mass(low, high)
    )
    expected = np.mean(chances) * len(sample)
    return (
        count > expected + _LEAST_EXCESS * len(sample)
        and special.pdtrc(count - 1, expected) < CHANCE
    )
