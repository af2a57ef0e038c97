"""Single terms of the series, and draws from it, in NumPy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlog1py

from gsn_pymc.series.elementwise import log_likelihood, quantiles


def log_joint(
    lower: ArrayLike, upper: ArrayLike, mu: Any, sigma: Any, p: Any, count: Any
) -> np.ndarray:
    """Return the log-likelihood of an observation together with N = ``count``."""
    given_count = log_likelihood(lower, upper, count * mu, np.sqrt(count) * sigma, 1.0)[0]
    return np.log(p) + xlog1py(count - 1, -p) + given_count


def draw_sums(rng: Any, mu: Any, sigma: Any, p: Any, size: Any) -> np.ndarray:
    """Draw from the GSN distribution. NumPy's integer counts would overflow when p is tiny."""
    with np.errstate(divide="ignore"):
        count = 1 + np.floor(rng.standard_exponential(size) / -np.log1p(-p))
    return count * mu + np.sqrt(count) * sigma * rng.standard_normal(size)


def draw_truncated(
    rng: Any, low: Any, high: Any, mu: Any, sigma: Any, p: Any, size: Any
) -> np.ndarray:
    """Draw from the GSN distribution within an interval, by inversion from the nearer tail."""
    mass, share = np.exp(log_likelihood(low, high, mu, sigma, p)[0]), rng.random(size)
    below = np.exp(log_likelihood(-np.inf, low, mu, sigma, p)[0]) + mass * share
    above = np.exp(log_likelihood(high, np.inf, mu, sigma, p)[0]) + mass * (1 - share)
    return quantiles(below.clip(max=1), above.clip(max=1), mu, sigma, p)[0].clip(low, high)
