"""Guesses for the formulas of scale, mu, sigma and p, and for a law given such terms."""

from dataclasses import replace
from typing import Any

import numpy as np

from gsn_pymc.data.groups import rows_by_group
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.assembly import errors_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import from_link, to_link
from gsn_pymc.model.priors import PARAMETERS
from gsn_pymc.model.terms import Coefficients
from gsn_pymc.search.groups import fixed_law
from gsn_pymc.search.guide import Search
from gsn_pymc.search.locations import least_squares

_MOST_STRATA, _FEWEST_ROWS = 8, 12
"""Sets of like rows are searched on their own only if they are so few, and each so large."""


def terms_of(model: Description) -> list[Coefficients]:
    """Return the coefficients that are not the location's."""
    return [term for term in model.coefficients if term.parameter != "location"]


def _regressed(term: Coefficients, rows: Any, response: np.ndarray) -> np.ndarray:
    """Return the intercept, and then the term's entries."""
    return np.linalg.lstsq(np.insert(term.columns(rows), 0, 1, axis=1), response)[0]


def with_slopes(model: Description, values: np.ndarray) -> np.ndarray:
    """Give guesses the slopes of the errors' mean for mu, and of their size for scale or sigma."""
    if not (terms := terms_of(model)):
        return values
    errors, rows = errors_of(model, model.location_at(least_squares(model, values[0])))
    sizes = np.log(np.abs(errors.values) + 0.1 * errors.size)
    for term in terms:
        if term.parameter == "mu" and not model.terms_of("location"):
            values[:, term.span(model.entries)] = (
                values[:, [2]] * _regressed(term, rows, errors.values)[1:]
            )
        elif term.parameter == "scale" and term.origin.any():
            values[:, term.span(model.entries)] = _regressed(term, rows, sizes)[1:]
    return values


def one_sample(model: Description, errors: Sample) -> Description:
    """Return the model of some errors alone, with a location of their own if they can shift."""
    fixed = fixed_law(model.priors)
    if not model.location.can_shift:
        return Description(errors, fixed.with_defaults(errors), components=model.components)
    mean = errors.values.mean()
    centred = Sample(errors.values - mean, resolution=errors.resolution)
    priors = replace(fixed, location=(mean, 3 * centred.size)).with_defaults(centred)
    return Description(errors, priors, components=model.components)


def refitted(model: Description, values: np.ndarray, search: Search) -> np.ndarray:
    """Search for the law of the errors that these values leave, and keep the terms as they are."""
    size, scale = model.components, 1.0
    if model.terms_of("scale"):
        only_scale = values.copy()
        only_scale[size : 2 * size] = 1.0
        scale = np.squeeze(model.laws(only_scale).components[0].sigma)
    found = search(one_sample(model, errors_of(model, model.location_at(values), scale)[0])).values[
        :4
    ]
    rows = values + np.outer(found[:, 0] - values[0], model.location.tooth_shift)
    if size > 1:
        found[:, 3 * size : 4 * size] += values[3 * size : 4 * size].mean()
        rows[:, : 5 * size - 1] = found[:, : 5 * size - 1]
        return rows
    everywhere = np.arange(len(model))
    shift = model.location.closest(everywhere, scale + 0.0 * everywhere) * model.location.can_shift
    rows[:, :3] = found[:, :3]
    return rows + np.outer(found[:, 3], shift)


def from_strata(model: Description, base: np.ndarray, search: Search) -> np.ndarray:
    """If the formulas tell only a few sets of rows apart, fit each and regress on the fits."""
    nothing, terms = np.empty((0, len(base))), terms_of(model)
    if not terms or model.priors.p == 1:
        return nothing
    values = least_squares(model, base)
    location = model.location_at(values)
    errors, rows = errors_of(model, location)
    keys = np.hstack([term.design.x[rows] for term in terms])
    kinds = np.unique(keys @ np.sqrt(np.arange(2, 2 + keys.shape[1])), return_inverse=True)[1]
    if kinds.max() >= _MOST_STRATA or np.bincount(kinds).min() < _FEWEST_ROWS:
        return nothing
    parts = [errors.select(own) for own in rows_by_group(kinds)]
    if not all(np.ptp(part.values) for part in parts):
        return nothing
    fits = np.array([search(one_sample(model, part)).values[0, :4] for part in parts])[kinds]
    by_parameter = {term.parameter: term for term in terms}
    if term := by_parameter.get("scale"):
        entries = _regressed(term, rows, np.log(np.hypot(fits[:, 0], fits[:, 1])))[1:]
        values[term.span(model.entries)] = entries
        fits[:, :2] /= np.exp(term.columns(rows) @ entries)[:, None]
    for j, name in enumerate(PARAMETERS):
        linked = to_link(name, fits[:, j].clip(max=0.999) if name == "p" else fits[:, j])
        intercept = linked.mean()
        if term := by_parameter.get(name):
            intercept, *values[term.span(model.entries)] = _regressed(term, rows, linked)
        values += (from_link(name, intercept) - values[j]) * model.location.tooth_shift * (j == 0)
        values[j] = from_link(name, intercept)
    if model.location.can_shift:
        values += model.location.closest(np.arange(len(model))[rows], fits[:, 3])
    return values[None]
