"""The one global search for the modes of a likelihood or a posterior.

A model's terms supply guesses (``terms.py``), and EM polishes them. The search climbs from the best
ones, and then tries the neighbours of the winner, such as its aliases near (mu / 2, p / 2).
"""

import numpy as np

from gsn_pymc.model.base import Model
from gsn_pymc.model.charts import charted, to_points
from gsn_pymc.model.description import Description
from gsn_pymc.model.mixtures import in_order
from gsn_pymc.model.target import Target, log_densities, survey, to_values
from gsn_pymc.model.vectors import VectorDescription
from gsn_pymc.search.climbing import climb_from, points_of
from gsn_pymc.search.components import sorting_key
from gsn_pymc.search.groups import level_modes
from gsn_pymc.search.guide import Found, Guide
from gsn_pymc.search.newton import Mode
from gsn_pymc.search.pooling import fitted_pooling, rough_pooling, with_held_correlations
from gsn_pymc.search.spikes import credible_optima, is_spike, without_spikes
from gsn_pymc.search.terms import guide_for, smooth_guesses
from gsn_pymc.search.vectors import vector_guide

_CLIMBS, _MOST_POLISHED, _ROUNDS = 8, 200, 4
"""The most guesses that are climbed and polished, and rounds of a winner's neighbours."""

_SIFTING_ROWS = 400

_GROUPED_ROWS = 400_000
"""With groups, this many rows are evaluated over all guesses that are polished."""


@np.errstate(all="ignore")
def find_modes(model: Model, jacobian: bool = True) -> Found:
    """Return the modes: the most massive first or, without ``jacobian``, the highest."""
    target, rough = model.target(jacobian), model.target(jacobian, rough=True)
    if len(target.space.free) == 0:
        return Found([], target.space.priors["a"][None].copy(), target.space.pooling)
    if isinstance(model, VectorDescription):
        guide = vector_guide(model, find_modes)
    else:
        assert isinstance(model, Description)
        guide = guide_for(model, rough, find_modes)
    if isinstance(model, Description) and model.groups:
        target = charted(target, pooling=rough_pooling(model, target, guide.smooth[0]))
        target = rough = with_held_correlations(model, target, guide.smooth[0])

    modes = _ranked(model, rough, _scan(model, rough, guide))
    if not modes:
        raise ValueError(
            "The data have no probability under these priors or fixed values. "
            "Check that they are in the data's units."
        )
    for _ in range(_ROUNDS):
        best = modes[0]
        if not len(near := guide.neighbours(to_values(rough, points_of(modes)))):
            break
        points, heights = _polished(rough, guide, near, max(1, guide.em_steps - 1), len(model))
        promising = [
            i
            for i in np.argsort(-heights)[:_CLIMBS]
            if heights[i] > best.log_density - _margin(len(model))
        ]
        if not promising:
            break
        modes = _ranked(model, rough, np.vstack([points_of(modes), points[promising]]))
        if modes[0].log_density < best.log_density + 0.1:
            break
    if _size(rough) < _size(target):
        heights = log_densities(target, points_of(modes))
        modes = _ranked(
            model, target, points_of(modes)[heights > heights.max() - _margin(len(model))]
        )

    if isinstance(model, Description) and model.groups:
        return _with_levels(model, target, modes)
    if jacobian:
        modes.sort(key=_less_mass)
    elif isinstance(model, Description):
        modes = _over_the_plain(model, target, credible_optima(model, target, modes))
    return Found(modes, to_values(target, points_of(modes)), target.space.pooling)


@np.errstate(all="ignore")
def rough_optimum(model: Description) -> tuple[Target, np.ndarray]:
    """Return a point near the best mode without teeth, for a small part of a search's cost."""
    target = model.target(jacobian=True)
    points = to_points(target, smooth_guesses(model, target))
    best = points[[np.argmax(np.nan_to_num(log_densities(target, points), nan=-np.inf))]]
    modes = climb_from(model, target, best, 0.3)
    return target, modes[0].point if modes else best[0]


def _over_the_plain(model: Description, target: Target, modes: list[Mode]) -> list[Mode]:
    """Let a location do no worse than none. Tied data can hide that optimum from its guesses."""
    if model.has_rows or model.components > 1 or model.log or not model.location.can_shift:
        return modes
    if not model.sample.uses("resolution"):
        return modes
    plain = find_modes(model.with_priors(location=None), jacobian=False).values[:1]
    if not log_densities(target, start := to_points(target, plain))[0] > modes[0].log_density:
        return modes
    found = climb_from(model, target, start, 1e-2)
    return modes if is_spike(model, to_values(target, points_of(found))[0]) else found


def _less_mass(mode: Mode) -> float:
    return -mode.log_mass


def _ranked(model: Model, target: Target, starts: np.ndarray) -> list[Mode]:
    """Climb from some points; return the distinct modes that are no spikes, best first."""
    tolerance = 1e-3 if target.space.jacobian else 1e-2
    modes = climb_from(model, target, starts, tolerance)
    if modes and isinstance(model, Description) and model.components > 1:
        values = to_values(target, points_of(modes))  # relabelled, so that each is found once
        ordered = in_order(values, model.components, sorting_key(model, values[0]))
        modes = climb_from(model, target, to_points(target, ordered), tolerance)
    modes = without_spikes(model, target, modes) if modes else []
    if modes and len(target.space.groups):  # here height says little, and climbs are dear
        modes.sort(key=_less_mass)
        least = modes[0].log_mass - _margin(model.local_shape[1])
        return [mode for mode in modes if mode.log_mass > least]
    return modes


def _with_levels(model: Description, target: Target, modes: list[Mode]) -> Found:
    """Search each group on its own, and fit the pooling to the dominant mode."""
    values = to_values(target, points_of(modes))
    improved, levels = level_modes(model, values[0], find_modes)
    values = np.vstack([values, improved])
    for _ in range(2):
        target = charted(target, pooling=fitted_pooling(model, target, modes[0]))
        modes = _ranked(model, target, to_points(target, values))
        values = to_values(target, points_of(modes))
    # The heights go back to those of the model whose correlations are free.
    unheld = charted(model.target(target.space.jacobian), pooling=target.space.pooling)
    offset = np.subtract(*(log_densities(own, modes[0].point[None])[0] for own in (unheld, target)))
    modes = [mode._replace(log_density=mode.log_density + offset) for mode in modes]
    return Found(modes, values, target.space.pooling, levels)


def _size(target: Target) -> int:
    return target.tally.observations.size + target.predictors.design.size


def _margin(size: float) -> float:
    """How far under the best a rough guess may lie and still lead to a mode that matters."""
    return 25 + 0.15 * size


def _polished(
    target: Target, guide: Guide, values: np.ndarray, steps: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Take a few EM steps, and return the highest point on each path with its log density."""
    points = to_points(target, values)
    at = survey(target, points)
    best, heights = points.copy(), np.nan_to_num(at.log_density, nan=-np.inf, neginf=-np.inf)
    rows = np.arange(len(points))
    for step in range(steps):
        # The first step repairs a guess; one that is still far behind after it is dropped.
        kept = (heights[rows] >= heights.max() - 1.5 * _margin(size)) | (step == 0)
        rows, points = rows[kept], to_points(target, guide.em_step(at.values[kept], at.score[kept]))
        at = survey(target, points)
        better = at.log_density > heights[rows]
        best[rows[better]], heights[rows[better]] = points[better], at.log_density[better]
    return best, heights


def _for_sifting(model: Model, target: Target) -> Target:
    """Return the target on so few rows that it only tells hopeless guesses from the rest."""
    if not isinstance(model, Description) or not model.has_rows or model.groups:
        return target
    rows = np.sort(np.random.default_rng(0).permutation(len(model))[:_SIFTING_ROWS])
    predictors, tally = model.stand_in(rows)
    return target._replace(predictors=predictors, tally=tally)


def _scan(model: Model, target: Target, guide: Guide) -> np.ndarray:
    """Return the best polished guesses, no two of them alike."""
    others = guide.others
    # With groups no thinned data stand in for the whole, so each guess is dear.
    most = max(10, _GROUPED_ROWS // len(model)) if len(target.space.groups) else _MOST_POLISHED
    most = min(most, _MOST_POLISHED)
    if len(others) > 2 * most:
        heights = log_densities(_for_sifting(model, target), to_points(target, others))
        others = others[np.argsort(-heights)[:most]]
    guesses = np.vstack([guide.smooth, others])
    points, heights = _polished(target, guide, guesses, guide.em_steps, len(model))
    mu, sigma, p = model.thetas(to_values(target, points))
    # The best smooth guess is always climbed, as many combs can score higher by chance.
    chosen = {int(np.argmax(heights[: len(guide.smooth)]))}
    open_ = heights > heights.max() - _margin(len(model))
    # A Newton step takes a gradient for each coordinate.
    most = _CLIMBS if points.shape[1] < 40 else 3
    while open_.any() and len(chosen) < most:
        best = int(np.argmax(np.where(open_, heights, -np.inf)))
        chosen.add(best)
        reach = np.maximum(0.5 * sigma[best] * np.sqrt(p[best]), guide.alike * np.abs(mu[best]))
        alike = (np.abs(mu - mu[best]) <= reach) & (np.abs(np.log(sigma / sigma[best])) < 0.7)
        open_ &= ~alike.all(axis=1)
        open_[best] = False
    leads = to_points(target, guide.leads) if len(guide.leads) else points[:0]
    return np.vstack([points[sorted(chosen)], leads])
