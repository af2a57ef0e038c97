"""Putting a description's guesses together from those of its terms."""

from functools import partial

import numpy as np

from gsn_pymc.model.assembly import errors_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.priors import Family
from gsn_pymc.model.target import Target, to_values
from gsn_pymc.search import components, groups, guesses, locations, modifiers
from gsn_pymc.search.em import em_step
from gsn_pymc.search.guide import Guide, Search

ALIASES = np.array([2, 3, 3 / 2, 1 / 2, 1 / 3, 2 / 3])
RIDGE_POWERS = np.array([1.0, 0.5, 1.0])
"""Scaling (mu, sigma, p) by r to these powers keeps the mean, and the law's outline."""


def guide_for(model: Description, target: Target, search: Search) -> Guide:
    """Guess the group effects, then the location given those, then the error's law."""

    def step(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        values, size = em_step(model, target, values, scores), model.components
        values[:, 2 * size : 3 * size] = values[:, 2 * size : 3 * size].clip(
            max=1 - 0.5 / len(model)
        )
        return values

    bases = groups.with_effects(model, _neutral(model, target))
    if model.components > 1 and not model.has_rows:
        found = components.first_guesses(model, bases[0], search)
        return Guide(found[:1], found[1:], step, 25, partial(components.swapped, model))
    if model.components > 1:
        found = modifiers.refitted(model, locations.least_squares(model, bases[0]), search)
        return Guide(
            found[:1], found[1:], step, 2, lambda known: modifiers.refitted(model, known[0], search)
        )

    pairs = [_for_errors(model, target, base) for base in bases]
    smooth, others = map(np.vstack, zip(*pairs, strict=True))
    leads = np.vstack(
        [
            groups.from_levels(model, bases[0], search),
            modifiers.from_strata(model, bases[0], search),
        ]
    )
    if model.is_plain and target.space.jacobian:
        leads = to_values(target, guesses.guesses_out_of_sight(model, target)[::6])

    def neighbours(known: np.ndarray) -> np.ndarray:
        near = _aliases(model, target, known)
        return (
            np.vstack([near, modifiers.refitted(model, known[0], search)])
            if modifiers.terms_of(model)
            else near
        )

    return Guide(smooth, others, step, 2, neighbours, leads, 0.15 * model.location.can_shift)


def smooth_guesses(model: Description, target: Target) -> np.ndarray:
    """Return only the guesses that match moments, for a single component without groups."""
    return _for_errors(model, target, _neutral(model, target), with_combs=False)[0]


def _neutral(model: Description, target: Target) -> np.ndarray:
    """Return values at which the terms do nothing, and the atom has the share that it shows."""
    priors = target.space.priors
    values = np.where(
        priors["high"] - priors["low"] < np.inf, (priors["low"] + priors["high"]) / 2, 0.0
    )
    values[model.components : 2 * model.components] = 1.0
    zeros = np.sum(model.sample.values == 0)
    values[5 * model.components - 1] = (zeros + 0.5) / (len(model) + 1)
    return np.where(priors["family"] == Family.FIXED, priors["a"], values)


def _for_errors(
    model: Description, target: Target, base: np.ndarray, with_combs: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return smooth guesses and others, for a single component."""
    if len(model.location.free) == 0:
        errors = errors_of(model, model.location_at(base))[0]
        on_mu, _, on_p = target.space.priors[:3]
        thetas = guesses.guesses_for(errors, on_mu, on_p, model.sample.is_truncated)
        rows = modifiers.with_slopes(
            model, np.hstack([thetas, np.tile(base[3:], (len(thetas), 1))])
        )
        return rows[: guesses.SMOOTH_GUESSES], rows[guesses.SMOOTH_GUESSES :]
    smooth, others = locations.guesses(model, base, model.some_rows, with_combs)
    return modifiers.with_slopes(model, smooth), others


def _aliases(model: Description, target: Target, known: np.ndarray) -> np.ndarray:
    """Return the aliases of the highest mode that are not modes already.

    A location keeps the first tooth where it is, and can also slip by whole teeth.
    """
    mu, sigma, p = best = known[0, :3]
    thetas = best * ALIASES[:, None] ** RIDGE_POWERS
    is_known = (np.abs(thetas[:, :1] / known[:, 0] - 1) < 0.04).any(axis=1)
    thetas = thetas[~is_known & (thetas[:, 2] < 1.5)]
    shifts = mu - thetas[:, 0]
    if model.location.can_shift and abs(mu) > sigma:
        slips = np.array([-2.0, -1.0, 1.0, 2.0])
        slipped = np.column_stack(
            np.broadcast_arrays(mu, sigma, 1 / np.maximum(1 / p - slips, 1.05))
        )
        thetas, shifts = np.vstack([thetas, thetas, slipped]), np.r_[shifts, 0 * shifts, slips * mu]
    if model.location.can_shift and abs(mu) < 3 * sigma:  # the skew's sign may be open
        thetas, shifts = np.vstack([thetas, [-mu, sigma, p]]), np.r_[shifts, 2 * mu / p]
    return locations.with_laws(model, known[0], thetas, shifts)
