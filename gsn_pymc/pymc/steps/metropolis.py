"""Garg's Metropolis-Hastings as a step method."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gsn_pymc.data.checks import as_count
from gsn_pymc.pymc.steps.base import ProposingStep
from gsn_pymc.sampling import metropolis as report
from gsn_pymc.sampling.chains import Batch, MetropolisChain
from gsn_pymc.sampling.state import Candidate, theta_at
from gsn_pymc.search.posterior import require_plain


class GSNMetropolis(ProposingStep[MetropolisChain]):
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

    def new_chain(self, tune: int, start: np.ndarray) -> MetropolisChain:
        require_plain(self.landscape.posterior.model, "GSNMetropolis")
        return MetropolisChain(self.landscape, self.rng, tune, start, self.given, self.thin)

    def moves(self, chain: MetropolisChain) -> tuple[Callable[[np.ndarray], Candidate], int]:
        scales = report.scales_from(chain.tuning, self.given)
        return partial(report.propose_as_garg, self.rng, self.landscape.target, scales), self.thin

    def record(self, chain: MetropolisChain, batch: Batch, acceptance: float) -> None:
        batch.statistics[0, 2:] = report.scales_from(chain.tuning, self.given)
        if chain.done < chain.tune:
            theta = theta_at(self.landscape.target, chain.state.point)
            chain.tuning = report.tune(chain.tuning, theta, acceptance)
        super().record(chain, batch, acceptance)
