"""The result of ``fit_mle`` and ``fit_map``."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gsn_pymc.priors import PARAMETERS, Priors

_COLUMNS = [*PARAMETERS, "log_likelihood", "objective"]


class Criteria:
    """AIC and BIC for a result with a log-likelihood."""

    log_likelihood: float
    n_observations: int
    n_parameters: int

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return self.n_parameters * math.log(self.n_observations) - 2 * self.log_likelihood


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Criteria):
    """A point estimate of (mu, sigma, p).

    Attributes
    ----------
    mu, sigma, p, log_likelihood, aic, bic : float
    standard_errors : dict
        From the objective's curvature. NaN for a fixed parameter and for p on its boundary at 1,
        where the Normal approximation fails; those of mu and sigma are then the Normal model's.
    path : pandas.DataFrame
        The parameters, log-likelihood and objective at each iteration.
    other_optima : pandas.DataFrame
        The lesser local optima that the search found, best first.
    converged : bool
    priors : Priors
        The priors used. For ``fit_mle`` they hold only what was fixed.
    recording : str
        How the data were taken to have been rounded.
    """

    mu: float
    sigma: float
    p: float
    standard_errors: dict[str, float]
    log_likelihood: float
    n_observations: int
    n_parameters: int
    converged: bool
    priors: Priors
    recording: str
    _path: np.ndarray
    _other_optima: np.ndarray

    @cached_property
    def path(self) -> pd.DataFrame:
        return pd.DataFrame(self._path, columns=_COLUMNS).rename_axis("iteration")

    @cached_property
    def other_optima(self) -> pd.DataFrame:
        return pd.DataFrame(self._other_optima, columns=_COLUMNS)

    def __repr__(self) -> str:
        lines = [f"{'':6}{'estimate':>13}{'std. error':>13}"]
        for name in PARAMETERS:
            lines.append(f"{name:6}{getattr(self, name):13.6g}{self.standard_errors[name]:13.3g}")
        lines.append(
            f"log-likelihood {self.log_likelihood:.4f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        )
        if self.recording != "exact":
            lines.append(f"resolution: {self.recording}")
        if self.p == 1 and self.priors.p != 1:
            lines.append(
                "p is on its boundary: the best fit is Normal, and p has no standard error."
            )
        if not self.converged:
            lines.append("Not converged.")
        return "\n".join(lines)
