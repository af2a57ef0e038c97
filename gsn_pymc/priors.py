"""Priors for mu, sigma and p: their checks, and defaults that follow the data's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from gsn_pymc.data.checks import is_number
from gsn_pymc.data.sample import Sample

PARAMETERS = ("mu", "sigma", "p")

_PAIRS = {
    "mu": ("mean", "sd"),
    "sigma": ("shape", "scale"),
    "sigma2": ("shape", "scale"),
    "p": ("a", "b"),
}
_RANGES = {
    "mu": (-math.inf, math.inf),
    "sigma": (0.0, math.inf),
    "sigma2": (0.0, math.inf),
    "p": (0.0, 1.0),
}

type Prior = tuple[float, float] | float | Any
"""A pair of hyperparameters, a fixed value or an unnamed PyMC distribution."""

type PriorsLike = Priors | Mapping[str, Prior] | None


class Family(IntEnum):
    """The form of one parameter's prior."""

    FIXED = 0
    FLAT = 1
    NORMAL = 2
    INVERSE_GAMMA = 3
    INVERSE_GAMMA_ON_SQUARE = 4
    BETA = 5
    CUSTOM = 6
    LOG_UNIFORM = 7


@dataclass(frozen=True)
class LogUniform:
    """The default prior for sigma: flat in log sigma between two soft ends.

    The density of log sigma is (exp(-(low / sigma)^2) - exp(-(high / sigma)^2)) / log(high / low).
    It is that of a log-uniform scale over the root of a standard exponential.
    """

    low: float
    high: float

    def __repr__(self) -> str:
        return f"LogUniform({self.low:.3g}, {self.high:.3g})"


_FAMILIES = {
    "mu": Family.NORMAL,
    "sigma": Family.INVERSE_GAMMA,
    "sigma2": Family.INVERSE_GAMMA_ON_SQUARE,
    "p": Family.BETA,
}


class Marginal(NamedTuple):
    """The prior of one of mu, sigma and p. A fixed value is in ``a``."""

    keyword: str
    family: Family
    a: float
    b: float
    low: float
    high: float
    distribution: Any = None

    def hyperparameters(self) -> dict[str, Any]:
        """Name the prior's numbers, as results record them in ``constant_data``."""
        if self.family in (Family.FIXED, Family.FLAT, Family.CUSTOM):
            return {}
        labels = ("low", "high") if self.family == Family.LOG_UNIFORM else _PAIRS[self.keyword]
        return {
            f"{self.keyword}_prior_{labels[0]}": self.a,
            f"{self.keyword}_prior_{labels[1]}": self.b,
        }


@dataclass(frozen=True, repr=False)
class Priors:
    """Independent priors for the parameters of a GSN distribution.

    Each is a pair of hyperparameters, a single number that fixes the parameter, or an unnamed
    PyMC distribution such as ``pm.LogNormal.dist(0, 1)``. What is left out gets a weak default
    that is scaled to the data.

    Parameters
    ----------
    mu : (mean, sd), optional
        Normal prior. ``mu=0`` is the symmetric model.
    sigma : (shape, scale), optional
        InverseGamma prior on sigma.
    sigma2 : (shape, scale), optional
        InverseGamma prior on sigma squared, in place of ``sigma``.
    p : (a, b), optional
        Beta prior. ``p=1`` is the Normal model.
    """

    mu: Prior = None
    sigma: Prior = None
    sigma2: Prior = None
    p: Prior = None

    def __post_init__(self) -> None:
        if self.sigma is not None and self.sigma2 is not None:
            raise ValueError("Priors got both sigma and sigma2. Give only one of them.")
        for keyword, prior in self.given().items():
            object.__setattr__(self, keyword, _checked(keyword, prior))

    def __repr__(self) -> str:
        return f"Priors({', '.join(f'{key}={prior}' for key, prior in self.given().items())})"

    def given(self) -> dict[str, Prior]:
        """Return the priors that were not left out, by keyword."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {keyword: prior for keyword, prior in values.items() if prior is not None}

    def fixed(self) -> Self:
        """Return only the fixed values."""
        return type(self)(**{key: v for key, v in self.given().items() if isinstance(v, float)})

    def with_defaults(self, sample: Sample) -> Self:
        """Fill in what was left out, in the units of the sample.

        The teeth of a comb can be very narrow, so sigma's prior reaches as far down as the data
        can resolve. Sigma is at most the root mean square of the law.
        """
        defaults: dict[str, Prior] = {}
        size = math.sqrt(np.mean(np.square(sample.values)))
        if self.mu is None:
            defaults["mu"] = 0.0, 2.5 * size
        if self.sigma is None and self.sigma2 is None:
            defaults["sigma"] = LogUniform(sample.least_sigma(size), 5 * size)
        if self.p is None:
            defaults["p"] = 1.0, 1.0
        return replace(self, **defaults)

    def marginals(self) -> tuple[Marginal, ...]:
        """Describe the priors of mu, sigma and p. One that was left out is flat."""
        keywords = "mu", "sigma" if self.sigma2 is None else "sigma2", "p"
        return tuple(_marginal(keyword, getattr(self, keyword)) for keyword in keywords)

    def hyperparameters(self) -> dict[str, float]:
        """Name each number in these priors."""
        return {
            key: v for marginal in self.marginals() for key, v in marginal.hyperparameters().items()
        }


def as_priors(priors: PriorsLike, name: str = "priors") -> Priors:
    """Accept ``Priors``, a mapping with the same keys, or None for the defaults."""
    if isinstance(priors, Priors):
        return priors
    if priors is None:
        return Priors()
    if not isinstance(priors, Mapping):
        raise TypeError(f"{name} must be a Priors or a dict, not a {type(priors).__name__}.")
    if unknown := [key for key in priors if key not in _PAIRS]:
        known = ", ".join(_PAIRS)
        raise ValueError(f"{name} has the unknown key {unknown[0]!r}. The keys are {known}.")
    return Priors(**priors)


def as_fixed(fixed: Mapping[str, float] | None) -> Priors:
    """Accept a mapping of parameters that are held at given values."""
    priors = as_priors(fixed, "fixed")
    if priors.fixed().given().keys() != priors.given().keys():
        raise ValueError("fixed takes a single number for each parameter, and no priors.")
    return priors


def robust_spread(values: np.ndarray) -> float:
    """Return the standard deviation, unless outliers make it larger than the central 80%."""
    low, high = np.quantile(values, [0.1, 0.9])
    return float(min(values.std(), high - low or math.inf))


def _checked(keyword: str, prior: Any) -> Prior:
    low, high = _RANGES[keyword]
    first, second = _PAIRS[keyword]
    if is_number(prior):
        if not (low < prior <= high and prior < math.inf):
            allowed = "(0, 1]" if keyword == "p" else f"({low:g}, {high:g})"
            raise ValueError(f"The fixed value of {keyword} must lie in {allowed}, not {prior}.")
        return float(prior)
    if isinstance(prior, LogUniform) and keyword == "sigma":
        return prior
    if hasattr(prior, "owner"):
        _marginal(keyword, prior)
        return prior
    pair = tuple(prior) if isinstance(prior, tuple | list | np.ndarray) else ()
    if len(pair) != 2 or not all(map(is_number, pair)):
        raise TypeError(
            f"The prior for {keyword} must be a pair ({first}, {second}), a fixed number or an "
            f"unnamed PyMC distribution, not {prior!r}."
        )
    for label, number, least in ((first, pair[0], low), (second, pair[1], 0.0)):
        if not least < number < math.inf:
            needed = "positive and finite" if least == 0 else "finite"
            raise ValueError(f"The {label} of the prior for {keyword} must be {needed}: {number}.")
    return float(pair[0]), float(pair[1])


def _marginal(keyword: str, prior: Prior) -> Marginal:
    low, high = _RANGES[keyword]
    if prior is None:
        return Marginal(keyword, Family.FLAT, 0.0, 0.0, low, high)
    if isinstance(prior, tuple):
        return Marginal(keyword, _FAMILIES[keyword], prior[0], prior[1], low, high)
    if isinstance(prior, LogUniform):
        return Marginal(keyword, Family.LOG_UNIFORM, float(prior.low), float(prior.high), low, high)
    if isinstance(prior, float):
        value = math.sqrt(prior) if keyword == "sigma2" else prior
        return Marginal(keyword, Family.FIXED, value, 0.0, low, high)
    from gsn_pymc.custom_priors import support

    start, stop = support(prior, keyword)
    if start < low or stop > high:
        raise ValueError(
            f"The prior for {keyword} covers ({start:g}, {stop:g}), but {keyword} lies in "
            f"({low:g}, {high:g}). Restrict it with pm.Truncated.dist."
        )
    if keyword == "sigma2":
        start, stop = math.sqrt(start), math.sqrt(stop)
    return Marginal(keyword, Family.CUSTOM, 0.0, 0.0, start, stop, prior)
