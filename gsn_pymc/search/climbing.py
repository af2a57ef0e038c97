"""Climbing a model's log posterior, in the chart that suits each start."""

import math
from functools import partial
from typing import Any

import numpy as np

from gsn_pymc.model.base import Model
from gsn_pymc.model.charts import charted, is_unbounded, recharted
from gsn_pymc.model.description import Description
from gsn_pymc.model.target import Target, log_densities, sketch_of, survey, to_values, unfolded
from gsn_pymc.search.newton import Mode, climb, distinct

CROWDED = 3
"""A tooth shows if so many values are expected on it."""


def points_of(modes: list[Mode]) -> np.ndarray:
    """Stack the modes' points."""
    return np.array([mode.point for mode in modes])


def climb_from(model: Model, target: Target, starts: np.ndarray, tolerance: float) -> list[Mode]:
    """Return the distinct modes above some points of the target, highest first."""
    if not isinstance(model, Description) or not (model.location.can_shift or model.groups):
        return climb_in(model, target, starts, tolerance)
    values, modes = to_values(target, starts), []
    blurs = ~is_comb(model, values) & bool(model.groups)
    kinds = np.column_stack([blurs, is_smooth(model, values) & model.location.can_shift])
    for kind in np.unique(kinds, axis=0):
        rows = np.flatnonzero((kinds == kind).all(axis=1))
        own = (
            with_location_chart(model, target, values[rows[0]], kind[1:])
            if model.location.can_shift
            else target
        )
        found = climb_in(model, own, recharted(target, own, starts[rows])[0], tolerance, kind[0])
        modes += [restated(model, own, target, mode) for mode in found]
    return distinct(modes) if modes else []


def climb_in(
    model: Model, target: Target, starts: np.ndarray, tolerance: float, blurs: bool = False
) -> list[Mode]:
    """Climb in the target's own chart.

    The joint mode of many small groups is far from their mass: a sharp edge can sit on each one's
    least value. With ``blurs`` the objective is the mean at one sd to either side of every effect.
    """
    (columns, levels), scales_at = model.local_shape, partial(scales, model, target)
    if not blurs:
        objective = partial(survey, target, keep=False)
        return climb(objective, scales_at, starts, len(model), tolerance, model.local_shape)
    signs = np.zeros(starts.shape[1])
    signs[-columns * levels :] = np.random.default_rng(0).choice([-1.0, 1.0], columns * levels)
    sketch = sketch_of(target) or target

    def blurred(points: np.ndarray) -> tuple[np.ndarray, ...]:
        both = survey(sketch, np.vstack([points + signs, points - signs]), keep=False)[:2]
        return tuple((part[: len(points)] + part[len(points) :]) / 2 for part in both)

    def raised(mode: Mode) -> Mode:
        """Restore the height of the Normal law that has this mean, within reason."""
        own = signs[-columns * levels :].reshape(columns, levels).T[..., None]
        fall = (own * np.linalg.solve(mode.blocks, own)).sum() / 2
        error = np.subtract(*(log_densities(own, mode.point[None])[0] for own in (sketch, target)))
        return mode._replace(log_density=mode.log_density + min(fall, columns * levels) - error)

    tolerance = max(tolerance, 1e-4 * levels)
    return list(
        map(raised, climb(blurred, scales_at, starts, len(model), tolerance, (columns, levels)))
    )


def is_comb(model: Description, values: np.ndarray) -> np.ndarray:
    """Say which rows have teeth that a single group can show."""
    (mu, sigma, p), size = model.thetas(values), len(model) / max(model.local_shape[1], 1)
    are_seen = (3 * sigma < np.abs(mu) * np.sqrt(p)) | (size * p > CROWDED)
    return ((3 * sigma < np.abs(mu)) & are_seen).any(axis=1)


def scales(model: Model, target: Target, points: np.ndarray) -> np.ndarray:
    """Return roughly each coordinate's standard deviation if the counts were known."""
    at, space = unfolded(target, points), target.space
    mu, sigma, p = model.thetas(at.values)
    unit = sigma * np.sqrt(p)
    by_parameter: dict[str, Any] = {
        "mu": unit,
        "location": sigma / p**0.25,
        "p": 1 / np.sqrt(np.maximum(1 - p, 1 / len(model))),
    }
    result = np.empty(at.values.shape)
    for variable in filter(lambda variable: variable.is_free, model.variables):
        entries, own = model.entries[variable.name], by_parameter.get(variable.parameter)
        if own is None:
            own = 0.7 if variable.parameter else 1.0
        elif own.shape[1] != variable.size:
            own = own.min(axis=1, keepdims=True)
        own = own * variable.reach
        is_bounded = min(abs(variable.marginal.low), abs(variable.marginal.high)) < math.inf
        if is_bounded and variable.parameter in ("mu", "location"):
            own = np.minimum(1.0, own / at.slopes[:, entries])
        result[:, entries] = own
    for entry in np.flatnonzero(space.units):
        result[:, entry] /= np.hypot(at.values[:, entry], space.units[entry])
    for k in np.flatnonzero(space.by_moments):
        result[:, k] = 1.0
        result[:, len(space.by_moments) + k] /= np.sqrt(1 + np.abs(mu / unit)[:, k])
    return result[:, space.free] / math.sqrt(len(model))


def is_smooth(model: Model, values: np.ndarray) -> np.ndarray:
    """Say, for each row and component, whether the data can show no teeth."""
    mu, sigma, p = model.thetas(values)
    return (np.abs(mu) < 2 * sigma) | (
        (len(model) * p < CROWDED) & (np.abs(mu) < 2 * sigma / np.sqrt(p))
    )


def with_location_chart(
    model: Description, target: Target, values: np.ndarray, smooth: Any
) -> Target:
    """Move the location to the first tooth or, for the components that are smooth, to the mean."""
    size, space = model.components, target.space
    on_sigma, is_movable = space.priors[size], is_unbounded(space)
    can_twist = (
        is_movable[0] and size in space.free and on_sigma["high"] - on_sigma["low"] == np.inf
    )
    by_moments = np.asarray(smooth) & bool(can_twist and on_sigma["low"] == 0)
    shifts, shift = np.zeros_like(space.shifts), model.location.shift
    if model.terms_of("scale") and size == 1:
        rows = model.some_rows
        scale = model.laws(values).components[0].sigma / values[1]
        shift = model.location.closest(rows, np.broadcast_to(scale, len(model))[rows])
    for k in range(size):
        shifts[k, int(by_moments[k])] = (
            shift if size == 1 else np.arange(len(shift)) == 3 * size + k
        )
    shifts[0, 0] -= model.location.tooth_shift
    return charted(target, by_moments=by_moments, shifts=shifts * is_movable)


def restated(model: Model, source: Target, goal: Target, mode: Mode) -> Mode:
    """Carry a mode to another chart, to first order. Given the rest, the local ones must agree."""
    shared = len(mode.covariance)
    steps = np.maximum(
        1e-3 * scales(model, source, mode.point[None])[0], 1e-10 * np.abs(mode.point)
    )
    offsets = np.eye(shared, len(steps)) * steps
    around = mode.point + np.vstack([0 * steps, offsets, -offsets])
    points, log_jacobians = recharted(source, goal, around)
    spans = np.diag(around[1 : shared + 1] - around[shared + 1 :])[:shared]
    slopes, local = np.vsplit(
        ((points[1 : shared + 1] - points[shared + 1 :]) / spans[:, None]).T, [shared]
    )
    height = mode.log_density - log_jacobians[0] * source.space.jacobian
    regression = np.linalg.solve(slopes.T, (mode.regression + local).T).T if len(local) else local
    return Mode(points[0], height, slopes @ mode.covariance @ slopes.T, regression, mode.blocks)
