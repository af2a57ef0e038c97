"""One step of the EM algorithm, for many starting values at once."""

import math
from typing import Any

import numpy as np

from gsn_pymc.posterior.target import Target
from gsn_pymc.priors import Family
from gsn_pymc.series.elementwise import log_likelihood


def em_step(target: Target, thetas: np.ndarray, scores: np.ndarray, size: Any) -> np.ndarray:
    """Update rows of (mu, sigma, p), given the log-likelihood's gradient at each.

    By Fisher's identity the gradient holds the E-step's sums, for censored and rounded
    observations too. With M = sum E[N | x] and K = sum E[(x - N mu)^2 / N | x]:

        d/dmu = (sum x - M mu) / sigma^2,   d/dsigma = (K / sigma^2 - n) / sigma,
        d/dp = n / p - (M - n) / (1 - p).

    The M-step maximises in mu, then in sigma with the new mu. Custom priors count as flat.
    """
    (mu, sigma, p), (d_mu, d_sigma, d_p) = thetas.T, scores.T
    on_mu, on_sigma, on_p = target.priors
    low, high = target.tally.low, target.tally.high
    if math.isfinite(low) or math.isfinite(high):
        # Truncation hid further observations, which count as missing data.
        size = size / np.exp(log_likelihood(low, high, mu, sigma, p)[0])
    counts = size + (1 - p) * (size / p - d_p)

    shift = np.zeros_like(mu)
    if on_mu.family != Family.FIXED:
        precision = on_mu.b**-2 if on_mu.family == Family.NORMAL else 0.0
        shift = (d_mu + (on_mu.a - mu) * precision) / (counts / sigma**2 + precision)

    # K at the new mu, in units of sigma^2. It can cancel to nothing when mu moves far.
    moved = (shift / sigma) ** 2 * counts
    squares = np.maximum(size + sigma * d_sigma - 2 * shift * d_mu + moved, 1e-12 * moved)
    shape, scale = on_sigma.a, on_sigma.b
    if on_sigma.family == Family.INVERSE_GAMMA_ON_SQUARE:
        sigma = sigma * np.sqrt((2 * scale / sigma**2 + squares) / (2 * shape + size + 2))
    elif on_sigma.family == Family.INVERSE_GAMMA:
        power = size + shape + 1
        sigma = (scale + np.hypot(scale, 2 * sigma * np.sqrt(power * squares))) / (2 * power)
    elif on_sigma.family == Family.LOG_UNIFORM:  # its upper end lies far above any optimum
        sigma = sigma * np.sqrt((2 * (on_sigma.a / sigma) ** 2 + squares) / (size + 1))
    elif on_sigma.family != Family.FIXED:
        sigma = sigma * np.sqrt(squares / size)

    if on_p.family != Family.FIXED:
        a, b = (on_p.a, on_p.b) if on_p.family == Family.BETA else (1.0, 1.0)
        p = np.minimum(1.0, (size + a - 1) / (counts + a + b - 2))
    return np.column_stack([mu + shift, sigma, p])
