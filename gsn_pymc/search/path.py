"""Iterating EM from one start, plainly or with SQUAREM (Varadhan and Roland, 2008)."""

from typing import NamedTuple

import numpy as np

from gsn_pymc.model.charts import to_points
from gsn_pymc.model.description import Description
from gsn_pymc.model.target import Target, survey
from gsn_pymc.search.em import em_step

_LARGEST_P = 1 - 1e-12


class Iterate(NamedTuple):
    """One point on the path."""

    point: np.ndarray
    values: np.ndarray
    objective: float
    log_likelihood: float
    score: np.ndarray


def iterate_at(target: Target, point: np.ndarray) -> Iterate:
    """Evaluate the objective and the E-step at unconstrained coordinates."""
    at = survey(target, point[None])
    return Iterate(point, at.values[0], at.log_density[0], at.log_likelihood[0], at.score[0])


def iterate_from(target: Target, values: np.ndarray) -> Iterate:
    """Evaluate at the values of a single component's entries, with p held just under one."""
    inside = np.r_[values[:2], min(values[2], _LARGEST_P), values[3:]]
    return iterate_at(target, to_points(target, inside[None])[0])


def em_path(
    model: Description,
    target: Target,
    first: Iterate,
    accelerate: bool,
    steps: int,
    tolerance: float,
) -> tuple[list[Iterate], bool]:
    """Iterate until no parameter changes by more than ``tolerance``; say whether that happened."""
    path = [first]
    for _ in range(steps):
        last = path[-1]
        following = (_squarem if accelerate else _em)(model, target, last)
        if not np.isfinite(following.objective):
            break
        path.append(following)
        if (np.abs(following.values - last.values)[:3] < tolerance * last.values[[1, 1, 2]]).all():
            return path, True
    return path, False


def _em(model: Description, target: Target, at: Iterate) -> Iterate:
    return iterate_from(target, em_step(model, target, at.values[None], at.score[None])[0])


def _squarem(model: Description, target: Target, at: Iterate) -> Iterate:
    """Extrapolate two EM steps, unless that does worse than they do."""
    once = _em(model, target, at)
    twice = _em(model, target, once)
    change, bend = once.point - at.point, twice.point - 2 * once.point + at.point
    units = np.where(target.space.free == 0, at.values[1], 1.0)
    length = np.linalg.norm(change / units) / (np.linalg.norm(bend / units) + 1e-300)
    for stride in (min(length, 1e4), min(length, 1e4) ** 0.5):
        if stride > 1:
            leap = iterate_at(target, at.point + 2 * stride * change + stride**2 * bend)
            following = _em(model, target, leap)
            if following.objective >= twice.objective:
                return following
    return twice
