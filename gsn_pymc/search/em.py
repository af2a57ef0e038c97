"""One step of the EM algorithm, for many starting values at once."""

from typing import Any

import numpy as np

from gsn_pymc.model.description import Description
from gsn_pymc.model.priors import Family
from gsn_pymc.model.target import Target
from gsn_pymc.series.elementwise import log_likelihood
from gsn_pymc.series.tally import WEIGHT


def em_step(
    model: Description,
    target: Target,
    values: np.ndarray,
    scores: np.ndarray,
    holds_mu: bool = False,
) -> np.ndarray:
    """Update each component's weight, mu, sigma and p, given the log-likelihood's gradient.

    By Fisher's identity the gradient holds the E-step's sums, for censored and rounded
    observations too. With M = sum E[N | x] and K = sum E[(x - N mu)^2 / N | x]:

        d/dmu = (sum x - M mu) / sigma^2,   d/dsigma = (K / sigma^2 - n) / sigma,
        d/dp = n / p - (M - n) / (1 - p).

    The M-step maximises in mu, then in sigma with the new mu. Custom priors count as flat. Where
    rows have their own parameters the step is a heuristic, which the caller has to check.
    """
    (mu, sigma, p), (d_mu, d_sigma, d_p) = model.thetas(values), model.thetas(scores)
    components, sample, values = model.components, model.sample, values.copy()
    on_mu, on_sigma, on_p = target.space.priors[: 3 * components : components]
    size: Any = np.full(mu.shape, target.tally.observations[WEIGHT].clip(0).sum())
    for k, stick in enumerate(range(4 * components, 5 * components - 1)):
        share, rest = values[:, stick], size[:, k].copy()
        size[:, k] = np.clip(share * (rest + (1 - share) * scores[:, stick]), 1e-3, rest - 1e-3)
        size[:, k + 1], values[:, stick] = rest - size[:, k], size[:, k] / rest
    if model.is_plain and sample.is_truncated:
        # Truncation hid further observations, which count as missing data.
        limits = np.median(sample.truncated_below), np.median(sample.truncated_above)
        size = size / np.exp(log_likelihood(*limits, mu, sigma, p)[0])
    counts = size + (1 - p) * (size / p - d_p)

    shift = np.zeros_like(mu)
    if on_mu["family"] != Family.FIXED and not (holds_mu or model.location.tooth_shift.any()):
        precision = on_mu["b"] ** -2 if on_mu["family"] == Family.NORMAL else 0.0
        shift = (d_mu + (on_mu["a"] - mu) * precision) / (counts / sigma**2 + precision)

    # K at the new mu, in units of sigma^2. It can cancel to nothing when mu moves far.
    moved = (shift / sigma) ** 2 * counts
    squares = np.maximum(size + sigma * d_sigma - 2 * shift * d_mu + moved, 1e-12 * moved)
    family, shape, scale = on_sigma.item()[:3]
    if family == Family.INVERSE_GAMMA_ON_SQUARE:
        sigma = sigma * np.sqrt((2 * scale / sigma**2 + squares) / (2 * shape + size + 2))
    elif family == Family.INVERSE_GAMMA:
        power = size + shape + 1
        sigma = (scale + np.hypot(scale, 2 * sigma * np.sqrt(power * squares))) / (2 * power)
    elif family == Family.LOG_UNIFORM:  # its upper end lies far above any optimum
        sigma = sigma * np.sqrt((2 * (shape / sigma) ** 2 + squares) / (size + 1))
    elif family != Family.FIXED:
        sigma = sigma * np.sqrt(squares / size)

    if on_p["family"] != Family.FIXED:
        a, b = (on_p["a"], on_p["b"]) if on_p["family"] == Family.BETA else (1.0, 1.0)
        p = np.minimum(1.0, (size + a - 1) / (counts + a + b - 2))
    values[:, : 3 * components] = np.hstack([mu + shift, sigma, p])
    return values
