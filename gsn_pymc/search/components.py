"""Guesses for a mixture of one sample.

They are the best mixture with one component fewer plus a law from a dictionary, and slices of the
sorted data. Then each component in turn is swapped for a new one, which undoes aliases.
"""

import itertools
from dataclasses import replace

import numpy as np

from gsn_pymc.data.sample import Sample
from gsn_pymc.model.assembly import errors_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.model.mixtures import FEWEST_MEMBERS, in_order, sorting_keys, stick_weights, sticks_of
from gsn_pymc.model.priors import robust_spread
from gsn_pymc.search.guide import Search

_SEARCH_SIZE, _ADDITIONS = 500, 4
"""The values on which the dictionary is scored, and how many of its laws are tried."""


def parts_of(model: Description, values: np.ndarray) -> np.ndarray:
    """Turn one row of values into a row of (mu, sigma, p, location, weight) a component."""
    size = model.components
    weights = stick_weights(values[4 * size : 5 * size - 1]) if size > 1 else 1.0
    return np.vstack([values[: 4 * size].reshape(4, size), weights]).T


def _as_values(parts: np.ndarray, base: np.ndarray) -> np.ndarray:
    values = np.r_[parts[:, :4].T.ravel(), sticks_of(parts[:, 4]), base[5 * len(parts) - 1 :]]
    return in_order(values, len(parts), 0)


def sorting_key(model: Description, values: np.ndarray) -> int:
    """Return which of ``sorting_keys`` separates the closest two components best."""
    mu, sigma, p, location, weights = parts_of(model, values).T
    first_tooth, mean, _ = sorting_keys(mu, sigma, p, location)
    roots = np.sqrt(weights * len(model))
    errors = 2 * sigma / roots, np.sqrt(sigma**2 * p + mu**2 * (1 - p)) / p / roots, 1.5 / roots
    gaps = []
    for key, error in zip((first_tooth, mean, np.log(sigma)), errors, strict=True):
        order = np.argsort(key)
        gaps.append((np.diff(key[order]) / np.hypot(error[order][1:], error[order][:-1])).min())
    if len(model.location.free):  # smooth data then leave the first tooth open
        gaps[0] = 0.0
    return 0 if gaps[0] > 4 else int(np.argmax(gaps))


def _some_errors(model: Description) -> Sample:
    errors = errors_of(model)[0]
    ranks = np.unique(np.linspace(0, len(errors) - 1, _SEARCH_SIZE).round().astype(int))
    return errors.select(np.argsort(errors.values)[ranks])


def first_guesses(model: Description, base: np.ndarray, search: Search) -> np.ndarray:
    """Return guesses for a mixture of two or more components."""
    errors, size = _some_errors(model), model.components
    fewer = replace(model, components=size - 1)
    found = _grown(model, errors, [parts_of(fewer, search(fewer).values[0])])
    x, single = errors.values, replace(model.priors, zero_probability=None)
    by_value = np.searchsorted(x, np.linspace(x[0], x[-1], size + 1)[1:-1])
    for cuts in {tuple(by_value), tuple(len(x) * np.arange(1, size) // size)}:
        slices = np.split(np.arange(len(x)), cuts)
        if min(map(len, slices)) >= FEWEST_MEMBERS and all(np.ptp(x[rows]) for rows in slices):
            weights = [len(rows) / len(x) for rows in slices]
            laws = [
                search(Description(errors.select(rows), single)).values[0, :4] for rows in slices
            ]
            found.insert(0, np.column_stack([laws, weights]))
            if len(model.location.free):  # a slice's hard edges mislead, so try it as a Normal too
                laws = [np.r_[0, x[rows].std(), 0.8, x[rows].mean()] for rows in slices]
                found.insert(0, np.column_stack([laws, weights]))
    return np.array([_as_values(parts, base) for parts in found])


def swapped(model: Description, known: np.ndarray) -> np.ndarray:
    """Return the best mode with each component in turn replaced from the dictionary."""
    parts = parts_of(model, known[0])
    fewer = [np.delete(parts, k, axis=0) for k in range(len(parts))]
    return np.array(
        [_as_values(grown, known[0]) for grown in _grown(model, _some_errors(model), fewer)]
    )


def _dictionary(model: Description, x: np.ndarray) -> np.ndarray:
    """Return rows of (mu, sigma, p, location) that cover the sorted errors."""
    centres = np.quantile(x, np.r_[np.linspace(0.02, 0.98, 40) ** 1.5, 0.88, 0.94, 0.98])
    spread, laws = robust_spread(x), []
    if len(model.location.free):
        for centre, sigma, skew in itertools.product(centres, (0.05, 0.15, 0.5), (-1.5, 0, 1.5)):
            mu = skew * sigma * spread
            laws.append((mu, sigma * spread, 0.6, centre - mu))
    else:
        location = model.priors.location or 0.0
        centres = np.unique(np.r_[centres - location, (centres[:40:4] - location) / 3])
        for mu, p in itertools.product(centres, (0.25, 0.6, 0.95)):
            sharp = abs(mu) * np.array([0.03, 0.12]) + 1e-4 * spread
            laws += [(mu, sigma, p, location) for sigma in (*sharp, 0.15 * spread, 0.5 * spread)]
    table = np.array(laws)
    for j, variable in enumerate(model.variables[:3]):
        if not variable.is_free:
            table[:, 3] += (table[:, 0] - variable.marginal.a) * (
                j == 0 and len(model.location.free) > 0
            )
            table[:, j] = variable.marginal.a
    return table


def _grown(model: Description, errors: Sample, mixtures: list[np.ndarray]) -> list[np.ndarray]:
    """Add to each mixture, one at a time, the few laws of the dictionary that help it most."""
    laws, shares, found = _dictionary(model, errors.values), np.array([0.05, 0.2, 0.5]), []
    distinct, positions = errors.without_ties
    counts = np.bincount(positions)
    logs = Laws([Component(*laws.T[..., None])]).log_likelihood(distinct, distinct.values)
    for parts in mixtures:
        parts = parts / [1, 1, 1, 1, parts[:, 4].sum()]
        known = Laws([Component(*part) for part in parts]).log_likelihood(distinct, distinct.values)
        ratios = np.exp(np.minimum(logs - known, 300))
        gains = np.nan_to_num(
            [np.log(1 - share + share * ratios) @ counts for share in shares], nan=-np.inf
        )
        heights, teeth = gains.max(axis=0), laws[:, 0] + laws[:, 3]
        for _ in range(_ADDITIONS):
            best = np.argmax(heights)
            share = shares[np.argmax(gains[:, best])]
            heights[np.abs(teeth - teeth[best]) <= laws[best, 1]] = -np.inf
            found.append(np.vstack([parts * [1, 1, 1, 1, 1 - share], np.r_[laws[best], share]]))
    return found
