"""The posterior of one sample, as the builders, samplers and comparisons share it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gsn_pymc.data.intake import Truncation, as_sample
from gsn_pymc.data.sample import Sample
from gsn_pymc.posterior.adaptation import Proposal, fit_proposal
from gsn_pymc.posterior.guesses import guesses_out_of_sight
from gsn_pymc.posterior.newton import Mode, modes_above
from gsn_pymc.posterior.search import find_modes
from gsn_pymc.posterior.spikes import credible_optima
from gsn_pymc.posterior.stretch import stretch_unit, stretched
from gsn_pymc.posterior.target import Target, make_target, to_thetas
from gsn_pymc.priors import LogUniform, Priors, PriorsLike, as_priors

NOTABLE_SHARE = 0.02
"""A mode with less of the mass than this does not decide how to model or to sample."""


@dataclass(eq=False)
class Posterior:
    """A sample and its priors. What follows from them is worked out when first needed.

    Without ``jacobian`` the density is in the user's parameters, for point estimates.
    """

    sample: Sample
    priors: Priors
    jacobian: bool = True

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "target"}

    @cached_property
    def target(self) -> Target:
        """The compiled log density."""
        return make_target(self.sample.tally, self.priors.marginals(), self.jacobian)

    @cached_property
    def modes(self) -> list[Mode]:
        """The local maxima: the most massive first or, for point estimates, the highest."""
        if len(self.target.free) == 0:
            return []
        if not self.jacobian:
            modes = find_modes(self.target, self.sample.values, tolerance=1e-2)
            with np.errstate(all="ignore"):
                return credible_optima(self.target, self.sample, modes)
        return sorted(find_modes(self.target, self.sample.values), key=lambda mode: -mode.log_mass)

    @cached_property
    def notable_modes(self) -> list[Mode]:
        """The modes that matter, and always the first."""
        return modes_above(self.modes, NOTABLE_SHARE) or self.modes[:1]

    @cached_property
    def unit(self) -> float:
        """The unit by which samplers stretch mu."""
        return stretch_unit(self.target, self.notable_modes)

    @cached_property
    def proposal(self) -> Proposal:
        """A mixture that approximates the posterior over all its modes."""
        leads = guesses_out_of_sight(self.target, self.sample.values)
        return fit_proposal(self.target, self.modes, self.unit, leads)

    @property
    def dominant_theta(self) -> np.ndarray:
        """The parameters (mu, sigma, p) at the first mode."""
        return self.thetas_at(self.modes[:1])[0]

    @property
    def anchors(self) -> list[np.ndarray]:
        """For each of mu, sigma and p: its coordinate at the dominant mode, and the width there.

        If mu is stretched, its unit follows.
        """
        anchors = np.zeros((3, 2))
        if not self.modes:
            return list(anchors)
        mode = stretched(self.modes[0], self.unit)
        anchors[self.target.free] = np.column_stack([mode.point, mode.widths])
        return [np.r_[anchors[0], self.unit] if self.unit else anchors[0], *anchors[1:]]

    def thetas_at(self, modes: list[Mode]) -> np.ndarray:
        """Return a row of (mu, sigma, p) for each of these modes."""
        return to_thetas(self.target, np.array([mode.point for mode in modes]))

    def shared_mass(self) -> str:
        """Describe the modes if more than one matters; otherwise return an empty string."""
        if len(self.notable_modes) == 1:
            return ""
        places = ", ".join(f"mu = {mu:.3g}" for mu in self.thetas_at(self.notable_modes)[:, 0])
        return f"The posterior's mass is shared between modes, near {places}."

    def with_settled_rounding(self) -> "Posterior":
        """Decide by the notable modes how to treat rounding, and what sigma it lets data show."""
        if not (self.sample.rounded_below and self.modes):
            return self
        mu, sigma, _ = self.thetas_at(self.notable_modes).T
        sample, priors, unit = self.sample.settled(sigma), self.priors, self.sample.unit
        # Teeth about as close as the cells would use a tiny sigma only to fit chance in the ties.
        are_unresolved = ((np.abs(mu) < 4 * unit) & (sigma < 2 * unit)).any()
        if are_unresolved and isinstance(priors.sigma, LogUniform) and priors.sigma.low < unit / 10:
            priors = replace(priors, sigma=replace(priors.sigma, low=unit / 10))
        if sample is self.sample and priors is self.priors:
            return self
        return Posterior(sample, priors, self.jacobian)


def make_posterior(
    data: Any, priors: PriorsLike, resolution: float | None = None, truncation: Truncation = None
) -> Posterior:
    """Check users' input, fill in the default priors and decide how to treat rounding."""
    priors, sample = as_priors(priors), as_sample(data, resolution, truncation)
    return Posterior(sample, priors.with_defaults(sample)).with_settled_rounding()
