"""Moments, tails and quantiles of y under ``Laws``, in its own units and before any recording."""

from typing import Any

import numpy as np

from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.series import elementwise
from gsn_pymc.stats import geomskewnorm

_BISECTIONS = 40


def _atom(laws: Laws) -> Any:
    return 0.0 if laws.zero_probability is None else laws.zero_probability


def density(laws: Laws, x: Any) -> np.ndarray:
    """Return the density, which leaves out the atom."""
    return (1 - _atom(laws)) * np.exp(laws.mass(x, x))


def cdf(laws: Laws, x: Any) -> np.ndarray:
    """Return P(y <= x)."""
    return (1 - _atom(laws)) * np.exp(laws.mass(-np.inf, x)) + _atom(laws) * np.greater_equal(x, 0)


def survival(laws: Laws, x: Any) -> np.ndarray:
    """Return P(y > x)."""
    return (1 - _atom(laws)) * np.exp(laws.mass(x, np.inf)) + _atom(laws) * np.less(x, 0)


def hazard(laws: Laws, x: Any) -> np.ndarray:
    """Return the density over P(y > x)."""
    with np.errstate(all="ignore"):
        atom = np.log(_atom(laws) / (1 - _atom(laws)) * np.less(x, 0))
        return np.exp(laws.mass(x, x) - np.logaddexp(laws.mass(x, np.inf), atom))


def quantile(laws: Laws, level: Any) -> np.ndarray:
    """Return the least y with at least this probability at or below it."""
    if laws.zero_probability is not None:
        rest, zero = Laws(laws.components, log=laws.log), laws.zero_probability
        negative = (1 - zero) * np.exp(rest.mass(-np.inf, 0.0))
        inside = (np.where(level < negative, level, level - zero) / (1 - zero)).clip(0, 1)
        return np.where(
            (negative <= level) & (level <= negative + zero), 0.0, quantile(rest, inside)
        )
    own = np.broadcast_arrays(
        *(part.location + _own_quantile(part, level) for part in laws.components)
    )
    # A mixture's quantile lies between those of its components.
    low, high, linked = np.min(own, axis=0), np.max(own, axis=0), Laws(laws.components)
    for _ in range(_BISECTIONS * (len(own) > 1)):
        middle = low / 2 + high / 2
        is_above = np.exp(linked.mass(-np.inf, middle)) >= level
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    with np.errstate(over="ignore"):
        return np.exp(high) if laws.log else high


def _own_quantile(part: Component, level: Any) -> np.ndarray:
    """Solve once for all rows, if they differ only in their scale."""
    mu, sigma, p = np.broadcast_arrays(*part[:3])
    ratio = mu / sigma
    if (
        np.ndim(level)
        or sigma.ndim < 2
        or np.ptp(p, axis=-1).any()
        or not np.allclose(ratio, ratio[..., :1], 1e-14, 0)
    ):
        return Laws.quantile(level, 1 - level, mu, sigma, p)
    return sigma * Laws.quantile(level, 1 - level, ratio[..., :1], 1.0, p[..., :1])


@np.errstate(all="ignore")
def mean(laws: Laws) -> np.ndarray:
    """Return E[y]. Under the log form it can be infinite."""
    if laws.log:
        return _raw_moment(laws, 1)
    return (1 - _atom(laws)) * sum(
        part.weight * (part.location + part.mu / part.p) for part in laws.components
    )


@np.errstate(all="ignore")
def sd_and_skewness(laws: Laws) -> tuple[np.ndarray, np.ndarray]:
    """Return them, or infinity where the log form's tail is too heavy."""
    centre, zero = mean(laws), _atom(laws)
    if laws.log:
        second, third = _raw_moment(laws, 2) / centre**2, _raw_moment(laws, 3) / centre**3
        sd, skewness = centre * np.sqrt(second - 1), (third - 3 * second + 2) / (second - 1) ** 1.5
        return np.where(np.isfinite(second), sd, np.inf), np.where(
            np.isfinite(third), skewness, np.inf
        )
    second, third = zero * centre**2, -zero * centre**3
    for part in laws.components:
        own, variance, skewness = geomskewnorm.stats(*part[:3], moments="mvs")
        offset, weight = own + part.location - centre, (1 - zero) * part.weight
        second = second + weight * (variance + offset**2)
        third = third + weight * (skewness * variance**1.5 + 3 * variance * offset + offset**3)
    return np.sqrt(second), third / second**1.5


def _raw_moment(laws: Laws, order: int) -> np.ndarray:
    parts = (
        c.weight * np.exp(order * c.location) * geomskewnorm.mgf(order, *c[:3])
        for c in laws.components
    )
    return (1 - _atom(laws)) * sum(parts)


@np.errstate(all="ignore")
def shortfall(laws: Laws, level: float) -> np.ndarray:
    """Return y's mean over its quantiles above a level. Under the log form it can be infinite."""
    edge = quantile(laws, level)
    excess = sum(part.weight * _mean_excess(part, laws.log, edge) for part in laws.components)
    return edge + ((1 - _atom(laws)) * excess + _atom(laws) * np.maximum(-edge, 0)) / (1 - level)


def _mean_excess(part: Component, log: bool, edge: Any) -> np.ndarray:
    """Return E[max(y - edge, 0)] under one component."""
    mu, sigma, p, location, _ = part
    start = (np.log(edge) if log else edge) - location
    log_tail, _, _, d_mu, _, d_p = elementwise.log_likelihood(start, np.inf, mu, sigma, p)
    if not log:  # E[N] and the Normal terms' share, given the tail, follow from its derivatives
        return np.exp(log_tail) * (mu * (1 + (1 - p) * (1 / p - d_p)) + sigma**2 * d_mu - start)
    # Tilted by exp(x), the law is GSN again.
    tilted = mu + sigma**2, sigma, (-np.expm1(np.log1p(-p) + mu + sigma**2 / 2)).clip(1e-300)
    whole = geomskewnorm.mgf(1, mu, sigma, p, loc=location)
    share = np.exp(elementwise.log_likelihood(start, np.inf, *tilted)[0])
    return np.where(np.isinf(whole), np.inf, whole * share - edge * np.exp(log_tail))
