"""Users' priors: their checks, and the defaults that follow the data's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from gsn_pymc.data.checks import MAGNITUDE_LIMIT, as_positive, is_number
from gsn_pymc.data.sample import Sample

PARAMETERS = ("mu", "sigma", "p")

type Prior = tuple[float, float] | float | Any
"""A pair of hyperparameters, a fixed value or an unnamed PyMC distribution."""

type PriorsLike = Priors | Mapping[str, Any] | None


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
    HALF_NORMAL = 8
    # A group's effect, which is Normal given the spread over the groups.
    POOLED = 9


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


_FARTHEST_FROM_DATA = 1e15
"""Beyond this ratio of a prior's scale to the data's, doubles lose one or the other."""

_ANY, _POSITIVE, _SHARE = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)
_KINDS = {
    "mu": (Family.NORMAL, _ANY),
    "sigma": (Family.INVERSE_GAMMA, _POSITIVE),
    "sigma2": (Family.INVERSE_GAMMA_ON_SQUARE, _POSITIVE),
    "p": (Family.BETA, _SHARE),
    "location": (Family.NORMAL, _ANY),
    "zero_probability": (Family.BETA, _SHARE),
}
"""What a pair of numbers means for each scalar, and the scalar's range."""

_LABELS = {
    Family.NORMAL: ("mean", "sd"),
    Family.INVERSE_GAMMA: ("shape", "scale"),
    Family.INVERSE_GAMMA_ON_SQUARE: ("shape", "scale"),
    Family.BETA: ("a", "b"),
    Family.LOG_UNIFORM: ("low", "high"),
    Family.HALF_NORMAL: ("scale",),
}


class Marginal(NamedTuple):
    """The prior of a variable's entries, which are independent. A fixed value is in ``a``."""

    keyword: str
    family: Family
    a: Any = 0.0
    b: Any = 0.0
    low: float = -math.inf
    high: float = math.inf
    distribution: Any = None

    def hyperparameters(self) -> dict[str, Any]:
        """Name the prior's numbers, as results record them in ``constant_data``."""
        labelled = zip(_LABELS.get(self.family, ()), (self.a, self.b), strict=False)
        return {f"{self.keyword}_prior_{label}": number for label, number in labelled}


@dataclass(frozen=True, repr=False)
class Priors:
    """Independent priors for a model's parameters.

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
    location : (mean, sd), optional
        Normal prior on the location, or on a formula's intercept. It implies ``location=True``.
    zero_probability : (a, b), optional
        Beta prior. It implies ``zeros=True``.
    beta, scale_beta, mu_beta, sigma_beta, p_beta : dict, optional
        Normal priors (mean, sd) on coefficients by name: of the location, and of the others.
    spreads : dict, optional
        For group effects by name, such as ``"Days|Subject"``: the scale of the HalfNormal prior on
        their sd, or a PyMC distribution for it.
    """

    mu: Prior = None
    sigma: Prior = None
    sigma2: Prior = None
    p: Prior = None
    location: Prior = None
    zero_probability: Prior = None
    beta: Any = None
    scale_beta: Any = None
    mu_beta: Any = None
    sigma_beta: Any = None
    p_beta: Any = None
    spreads: Any = None

    def __post_init__(self) -> None:
        if self.sigma is not None and self.sigma2 is not None:
            raise ValueError("Priors got both sigma and sigma2. Give only one of them.")
        for keyword, prior in self.given().items():
            check = _checked if keyword in _KINDS else _checked_by_name
            object.__setattr__(self, keyword, check(keyword, prior))

    def __repr__(self) -> str:
        return f"Priors({', '.join(f'{key}={prior}' for key, prior in self.given().items())})"

    def given(self) -> dict[str, Prior]:
        """Return the priors that were not left out, by keyword."""
        return {keyword: prior for keyword, prior in vars(self).items() if prior is not None}

    def fixed(self) -> Self:
        """Return only the fixed values."""

        def held(priors: Mapping[str, Any]) -> dict[str, Any]:
            inner = {
                k: held(v) for k, v in priors.items() if isinstance(v, dict) and k != "spreads"
            }
            numbers = {key: v for key, v in priors.items() if isinstance(v, float)}
            return numbers | {key: v for key, v in inner.items() if v}

        return type(self)(**held(self.given()))

    def with_defaults(self, errors: Sample) -> Self:
        """Fill in what was left out of mu, sigma and p, in the units of the errors.

        The teeth of a comb can be very narrow, so sigma's prior reaches as far down as the data
        can resolve. Sigma is at most the root mean square of the law.
        """
        self._require_units_of(errors)
        defaults: dict[str, Prior] = {}
        if self.mu is None:
            defaults["mu"] = 0.0, 2.5 * errors.size
        if self.sigma is None and self.sigma2 is None:
            defaults["sigma"] = LogUniform(errors.least_sigma(), 5 * errors.size)
        if self.p is None:
            defaults["p"] = 1.0, 1.0
        return replace(self, **defaults)

    def _require_units_of(self, errors: Sample) -> None:
        for keyword in ("mu", "location", "sigma", "sigma2"):
            prior, is_signed = getattr(self, keyword), keyword in ("mu", "location")
            if not isinstance(prior, tuple | float):
                continue
            if isinstance(prior, float):
                narrowest, largest = math.inf if is_signed else prior, abs(prior)
            elif is_signed:
                narrowest, largest = prior[1], abs(prior[0])
            else:  # an InverseGamma of small shape reaches far above its scale
                largest = prior[1] / (1 + prior[0])
                narrowest = largest if prior[0] > _FARTHEST_FROM_DATA**0.5 else math.inf
            ratios = np.power([narrowest, largest], 0.5 if keyword == "sigma2" else 1) / errors.size
            if ratios[0] < 1 / _FARTHEST_FROM_DATA or ratios[1] > _FARTHEST_FROM_DATA:
                raise ValueError(
                    f"The prior for {keyword}, {prior}, is out of all proportion to data of the "
                    f"size {errors.size:.3g}. Check its units, or fix {keyword} by one number."
                )

    def marginal(self, name: str) -> Marginal:
        """Describe the prior of one scalar. One that was left out is flat."""
        keyword = "sigma2" if name == "sigma" and self.sigma2 is not None else name
        return as_marginal(keyword, getattr(self, keyword))


def as_priors(priors: PriorsLike, name: str = "priors") -> Priors:
    """Accept ``Priors``, a mapping with the same keys, or None for the defaults."""
    if isinstance(priors, Priors):
        return priors
    if priors is None:
        return Priors()
    if not isinstance(priors, Mapping):
        raise TypeError(f"{name} must be a Priors or a dict, not a {type(priors).__name__}.")
    keys = [field.name for field in fields(Priors)]
    if unknown := [key for key in priors if key not in keys]:
        known = ", ".join(keys)
        raise ValueError(f"{name} has the unknown key {unknown[0]!r}. The keys are {known}.")
    return Priors(**priors)


def as_fixed(fixed: Mapping[str, Any] | None) -> Priors:
    """Accept a mapping of parameters that are held at given values."""
    priors = as_priors(fixed, "fixed")
    if priors.fixed() != priors:
        raise ValueError("fixed takes a single number for each parameter, and no priors.")
    return priors


def robust_spread(values: np.ndarray) -> float:
    """Return the standard deviation, unless outliers make it larger than the central 80%."""
    low, high = np.quantile(values, [0.1, 0.9])
    return float(min(values.std(), high - low or math.inf))


def _checked_by_name(keyword: str, priors: Any) -> dict[str, Prior]:
    if not isinstance(priors, Mapping):
        raise TypeError(f"The priors for {keyword} must be a dict by name, not {priors!r}.")
    checked: dict[str, Prior] = {}
    for name, prior in priors.items():
        label = f"{keyword}[{name!r}]"
        if keyword == "spreads" and not hasattr(prior, "owner"):
            checked[name] = as_positive(prior, label)
        else:
            checked[name] = _checked(label, prior, "sigma" if keyword == "spreads" else "location")
    return checked


def _checked(keyword: str, prior: Any, like: str = "") -> Prior:
    family, (low, high) = _KINDS[like or keyword]
    first, second = _LABELS[family]
    if is_number(prior):
        if not (low < prior < high or (keyword == "p" and prior == 1)):
            allowed = "(0, 1]" if keyword == "p" else f"({low:g}, {high:g})"
            raise ValueError(f"The fixed value of {keyword} must lie in {allowed}, not {prior}.")
        _require_in_range(prior, f"The fixed value of {keyword}", family == Family.BETA, low)
        return float(prior)
    if isinstance(prior, LogUniform) and keyword == "sigma":
        return prior
    if hasattr(prior, "owner"):
        as_marginal(keyword, prior, like)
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
        is_pure = family == Family.BETA or label == "shape"
        _require_in_range(number, f"The {label} of the prior for {keyword}", is_pure, least)
    return float(pair[0]), float(pair[1])


def _require_in_range(number: float, name: str, is_pure: bool, least: float) -> None:
    """Refuse what doubles cannot work with. A number with units can be a square, as sigma2 is."""
    limit = MAGNITUDE_LIMIT if is_pure else MAGNITUDE_LIMIT**2
    if abs(number) > limit or (least == 0 and number < 1 / limit):
        raise ValueError(f"{name} is {number:g}, and must lie between {1 / limit:g} and {limit:g}.")


def as_marginal(keyword: str, prior: Prior, like: str = "") -> Marginal:
    """Describe a checked prior. ``like`` names the scalar whose family and range it shares."""
    family, (low, high) = _KINDS[like or keyword]
    if prior is None:
        return Marginal(keyword, Family.FLAT, 0.0, 0.0, low, high)
    if isinstance(prior, tuple):
        return Marginal(keyword, family, prior[0], prior[1], low, high)
    if isinstance(prior, LogUniform):
        return Marginal(keyword, Family.LOG_UNIFORM, float(prior.low), float(prior.high), low, high)
    if isinstance(prior, float):
        value = math.sqrt(prior) if keyword == "sigma2" else prior
        return Marginal(keyword, Family.FIXED, value, 0.0, low, high)
    from gsn_pymc.pymc.custom_priors import support

    start, stop = support(prior, keyword)
    if start < low or stop > high:
        raise ValueError(
            f"The prior for {keyword} covers ({start:g}, {stop:g}), but {keyword} lies in "
            f"({low:g}, {high:g}). Restrict it with pm.Truncated.dist."
        )
    if keyword == "sigma2":
        start, stop = math.sqrt(start), math.sqrt(stop)
    return Marginal(keyword, Family.CUSTOM, 0.0, 0.0, start, stop, prior)
