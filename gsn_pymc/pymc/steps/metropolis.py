"""Garg's Metropolis-Hastings as a step method."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from pymc.blocking import PointType

from gsn_pymc.data.checks import as_count
from gsn_pymc.pymc.steps.base import ProposingStep
from gsn_pymc.sampling import metropolis as report
from gsn_pymc.sampling.state import State, theta_at
from gsn_pymc.search.posterior import require_plain


class GSNMetropolis(ProposingStep):
    """Metropolis-Hastings with the proposal of Garg's report, and its Hastings correction.

    It proposes mu' ~ Normal(mu, s^2), sigma' ~ Gamma(sigma / b, scale b) and
    p' ~ Beta(kappa p, kappa (1 - p)) together. It cannot cross between distant modes.

    Parameters
    ----------
    mu_scale, sigma_scale, p_concentration : float, optional
        The proposal's s, b and kappa. Those that are left out are tuned during warm-up.
    thin : int
        Proposals for each recorded draw; PyMC's bookkeeping for a draw costs as much as ten.
        Use 1 to see every step of the chain.
    """

    name = "gsn_metropolis"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        name: (np.float64, []) for name in ("acceptance_rate", *report.Scales._fields)
    }

    def __init__(
        self,
        vars: Any = None,
        *,
        mu_scale: float | None = None,
        sigma_scale: float | None = None,
        p_concentration: float | None = None,
        thin: int = report.DEFAULT_THIN,
        **kwargs: Any,
    ) -> None:
        self.given = report.given_scales(mu_scale, sigma_scale, p_concentration)
        self.thin = as_count(thin, "thin")
        super().__init__(vars, **kwargs)
        require_plain(self.landscape.posterior.model, "GSNMetropolis")
        self.reset_tuning()

    def reset_tuning(self) -> None:
        self.tuning = report.start_tuning(self.landscape.target, self.landscape.modes[0])
        self.proposal_scales = report.scales_from(self.tuning, self.given)

    def advance(self, point: PointType, state: State) -> tuple[State, dict[str, Any]]:
        target, scales = self.landscape.target, self.proposal_scales
        if self.model_logp is None:
            state, rate = report.metropolis(self.rng, target, scales, state, self.thin)
        else:
            propose = partial(report.propose_as_reported, self.rng, target, scales)
            state, rate = self.on_model(point, state, propose, self.thin)
        if self.tune:
            self.tuning = report.tune(self.tuning, theta_at(target, state.point), rate)
            self.proposal_scales = report.scales_from(self.tuning, self.given)
        return state, {"acceptance_rate": rate, **scales._asdict()}
