"""The result of ``fit_mle`` and ``fit_map``."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.model.priors import Priors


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


def entry_labels(name: str, coordinates: Iterable[Any]) -> list[str]:
    """Label each entry of a variable, as ArviZ does."""
    places = itertools.product(*coordinates)
    return [f"{name}[{', '.join(map(str, at))}]" if at else name for at in places]


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Criteria):
    """A point estimate.

    Attributes
    ----------
    mu, sigma, p, location, beta, zero_probability, ... : float or pandas.Series
        Each variable that ``fit`` would report. ``estimates`` has them all by name.
    log_likelihood, aic, bic : float
        Group effects are integrated out by Laplace's method, and do not count as parameters.
    standard_errors : dict
        From the objective's curvature. NaN for a fixed parameter and for p on its boundary at 1,
        where the Normal approximation fails; the others are then the Normal model's.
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

    estimates: dict[str, Any]
    standard_errors: dict[str, Any]
    log_likelihood: float
    n_observations: int
    n_parameters: int
    converged: bool
    priors: Priors
    recording: str
    # The columns of these two tables: the estimates but for group effects, and the two heights.
    _columns: list[str]
    _path: np.ndarray
    _other_optima: np.ndarray

    def __getattr__(self, name: str) -> Any:
        if name in (estimates := vars(self).get("estimates", {})):
            return estimates[name]
        raise AttributeError(f"The estimate has no {name!r}. It has {', '.join(estimates)}.")

    @cached_property
    def path(self) -> pd.DataFrame:
        return pd.DataFrame(self._path, columns=self._columns).rename_axis("iteration")

    @cached_property
    def other_optima(self) -> pd.DataFrame:
        return pd.DataFrame(self._other_optima, columns=self._columns)

    def __repr__(self) -> str:
        labels = self._columns[:-2]
        width = max(6, *(len(label) + 1 for label in self._columns[:-2]))
        errors = np.hstack([np.ravel(error) for error in self.standard_errors.values()])
        lines = [f"{'':{width}}{'estimate':>13}{'std. error':>13}"]
        for label, estimate, error in zip(labels, self._path[-1], errors, strict=False):
            lines.append(f"{label:{width}}{estimate:13.6g}{error:13.3g}")
        lines.append(
            f"log-likelihood {self.log_likelihood:.4f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        )
        if self.recording != "exact":
            lines.append(f"resolution: {self.recording}")
        if np.all(self.p == 1) and self.priors.p != 1:
            lines.append(
                "p is on its boundary: the best fit is Normal, and p has no standard error."
            )
        if not self.converged:
            lines.append("Not converged.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class MultivariateEstimate(Criteria):
    """The mean ``mu`` and covariance ``cov`` of one term, and ``p``; also ``aic`` and ``bic``."""

    mu: np.ndarray
    cov: np.ndarray
    p: float
    log_likelihood: float
    n_observations: int
    n_parameters: int
    converged: bool
