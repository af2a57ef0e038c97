"""Iterating EM from one start, plainly or with SQUAREM (Varadhan and Roland, 2008)."""

from typing import NamedTuple

import numpy as np

from gsn_pymc.posterior.em import em_step
from gsn_pymc.posterior.target import Target, survey, to_points, to_thetas

_LARGEST_P = 1 - 1e-12


class Iterate(NamedTuple):
    """One point on the path."""

    point: np.ndarray
    theta: np.ndarray
    objective: float
    log_likelihood: float
    score: np.ndarray


def iterate_at(target: Target, point: np.ndarray) -> Iterate:
    """Evaluate the objective and the E-step at unconstrained coordinates."""
    at = survey(target, point[None])
    theta = to_thetas(target, point[None])[0]
    return Iterate(point, theta, at.log_density[0], at.log_likelihood[0], at.score[0])


def iterate_from(target: Target, theta: np.ndarray) -> Iterate:
    """Evaluate at (mu, sigma, p), with p held just under one."""
    inside = np.minimum(theta, [np.inf, np.inf, _LARGEST_P])
    return iterate_at(target, to_points(target, inside[None])[0])


def em_path(
    target: Target, first: Iterate, size: int, accelerate: bool, steps: int, tolerance: float
) -> tuple[list[Iterate], bool]:
    """Iterate until no parameter changes by more than ``tolerance``; say whether that happened."""
    path = [first]
    for _ in range(steps):
        last = path[-1]
        following = _squarem(target, last, size) if accelerate else _em(target, last, size)
        if not np.isfinite(following.objective):
            break
        path.append(following)
        if (np.abs(following.theta - last.theta) < tolerance * last.theta[[1, 1, 2]]).all():
            return path, True
    return path, False


def _em(target: Target, at: Iterate, size: int) -> Iterate:
    return iterate_from(target, em_step(target, at.theta[None], at.score[None], size)[0])


def _squarem(target: Target, at: Iterate, size: int) -> Iterate:
    """Extrapolate two EM steps, unless that does worse than they do."""
    once = _em(target, at, size)
    twice = _em(target, once, size)
    change, bend = once.point - at.point, twice.point - 2 * once.point + at.point
    units = np.where(target.free == 0, at.theta[1], 1.0)
    length = np.linalg.norm(change / units) / (np.linalg.norm(bend / units) + 1e-300)
    for stride in (min(length, 1e4), min(length, 1e4) ** 0.5):
        if stride > 1:
            leap = iterate_at(target, at.point + 2 * stride * change + stride**2 * bend)
            settled = _em(target, leap, size)
            if settled.objective >= twice.objective:
                return settled
    return twice
