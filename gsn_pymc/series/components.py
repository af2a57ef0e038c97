"""Single terms of the series, and draws from it, in NumPy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlog1py

from gsn_pymc.series.elementwise import log_likelihood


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
