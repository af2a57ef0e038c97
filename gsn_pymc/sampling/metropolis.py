"""The Metropolis-Hastings sampler of Garg's report, and the tuning of its three scales."""

import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.data.checks import as_positive
from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.model.target import Target, to_values
from gsn_pymc.sampling.state import Candidate, State, decide, from_theta, theta_at
from gsn_pymc.search.newton import Mode

DEFAULT_THIN = 10
_TARGET_ACCEPTANCE = 0.27


class Scales(NamedTuple):
    """The sd of the Normal proposal, the scale of the Gamma and the concentration of the Beta."""

    mu_scale: float
    sigma_scale: float
    p_concentration: float


class Tuning(NamedTuple):
    """Running moments of (mu, sigma, p), and the factor between their sds and the proposal's."""

    draws: int
    mean: np.ndarray
    variance: np.ndarray
    log_factor: float


@jit_inner
def _log_gamma(value: float, centre: float, scale: float) -> float:
    shape = centre / scale
    return shape * math.log(value / scale) - math.log(value) - value / scale - math.lgamma(shape)


@jit_inner
def _log_beta(value: float, centre: float, concentration: float) -> float:
    a, b = concentration * centre, concentration * (1 - centre)
    log_kernel = (a - 1) * math.log(value) + (b - 1) * math.log1p(-value)
    return log_kernel - math.lgamma(a) - math.lgamma(b)


@jit
def propose_as_garg(
    rng: np.random.Generator, target: Target, scales: Scales, point: np.ndarray
) -> Candidate:
    """Propose from a Normal, a Gamma and a Beta, each with its mean at the current value."""
    mu, sigma, p = theta_at(target, point)
    log_hastings = 0.0
    for which in target.space.free:
        if which == 0:
            mu += scales.mu_scale * rng.standard_normal()
        elif which == 1:
            old, scale = sigma, scales.sigma_scale
            sigma = scale * rng.standard_gamma(old / scale)
            log_hastings += _log_gamma(old, sigma, scale) - _log_gamma(sigma, old, scale)
        else:
            old, size = p, scales.p_concentration
            stop = rng.standard_gamma(size * old)
            p = stop / (stop + rng.standard_gamma(size * (1 - old)))
            log_hastings += _log_beta(old, p, size) - _log_beta(p, old, size)
    return from_theta(target, point, (mu, sigma, p), log_hastings)


@jit
def metropolis(
    rng: np.random.Generator, target: Target, scales: Scales, state: State, moves: int
) -> tuple[State, float]:
    """Make several moves, and return the new state and the share that was accepted."""
    accepted = 0
    for _ in range(moves):
        candidate = propose_as_garg(rng, target, scales, state.point)
        state, moved = decide(rng, target, state, candidate)
        accepted += moved
    return state, accepted / moves


def given_scales(*scales: float | None) -> Scales:
    """Check the user's scales. NaN marks those that are left to be tuned."""
    named = zip(scales, Scales._fields, strict=True)
    return Scales(
        *(math.nan if scale is None else as_positive(scale, name) for scale, name in named)
    )


def start_tuning(target: Target, mode: Mode) -> Tuning:
    """Take the first guess of the posterior's spread from its dominant mode."""
    low, centre, high = to_values(target, mode.point + np.outer([-0.5, 0, 0.5], mode.widths))[
        :, :3
    ].copy()
    return Tuning(0, centre, (high - low) ** 2, math.log(0.7))


@jit
def tune(tuning: Tuning, theta: tuple[float, float, float], acceptance: float) -> Tuning:
    """Learn from one warm-up draw, by Robbins-Monro steps."""
    gain = 2 / (tuning.draws + 40)
    mean, variance = tuning.mean.copy(), tuning.variance.copy()
    for i in range(3):
        variance[i] += gain * ((theta[i] - mean[i]) ** 2 - variance[i])
        mean[i] += gain * (theta[i] - mean[i])
    change = (acceptance - _TARGET_ACCEPTANCE) * (tuning.draws + 1) ** -0.6
    return Tuning(tuning.draws + 1, mean, variance, tuning.log_factor + change)


@jit
def scales_from(tuning: Tuning, given: Scales) -> Scales:
    """Fill in the scales that the user left out."""
    factor = math.exp(2 * tuning.log_factor)
    sigma, p = tuning.mean[1], tuning.mean[2]
    # Below this the Beta is J-shaped, and proposes values that round to 0 or 1.
    least = 2 / min(p, 1 - p)
    tuned = (
        math.sqrt(factor * tuning.variance[0]),
        factor * tuning.variance[1] / sigma,
        max(p * (1 - p) / (factor * tuning.variance[2]) - 1, least),
    )
    return Scales(
        tuned[0] if math.isnan(given[0]) else given[0],
        tuned[1] if math.isnan(given[1]) else given[1],
        tuned[2] if math.isnan(given[2]) else given[2],
    )
