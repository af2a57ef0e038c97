"""Guesses for group effects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gsn_pymc.data.groups import rows_by_group
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.assembly import errors_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import from_link, to_link
from gsn_pymc.model.priors import PARAMETERS, Family, Priors
from gsn_pymc.model.terms import GroupTerm, vine_of
from gsn_pymc.search.climbing import CROWDED, is_comb
from gsn_pymc.search.guide import Found, LevelModes, Search
from gsn_pymc.search.newton import modes_above

WORTH_A_JUMP = 0.003
"""The least share of the mass for which a sampler tries to reach a mode."""

_TELLING_SIZE = 8
"""Smaller groups are too ambiguous to take part in the first guess at the population."""


class Population(NamedTuple):
    """The mean and sd over groups of some of mu, log sigma, logit p and the location."""

    names: list[str]
    centre: np.ndarray
    spread: np.ndarray

    def as_priors(self, fixed: Priors) -> Priors:
        """Return priors from Garg's and Agarwal's families with about these moments."""
        pairs: dict[str, Any] = {}
        for name, centre, spread in zip(*self, strict=True):
            if name == "sigma":
                pairs[name] = 0.5 + spread**-2, np.exp(centre) * spread**-2
            elif name == "p":
                pairs[name] = tuple(0.5 + (1 + np.exp([centre, -centre])) * spread**-2)
            else:
                pairs[name] = centre, spread
        return replace(fixed, **pairs)


def guess_population(
    samples: list[Sample], whole: Sample, fixed: Priors, search: Search
) -> tuple[Population, list[Found]]:
    """Guess the population from the groups' own modes; also return those of the telling ones."""
    telling = [sample for sample in samples if len(sample) >= _TELLING_SIZE][:100] or [whole]
    priors = fixed.with_defaults(whole)
    names = [name for name in PARAMETERS if priors.marginal(name).family != Family.FIXED]
    for is_first in (True, False):
        fits = [search(Description(sample, priors)) for sample in telling]
        points = np.array([found.modes[0].point for found in fits])
        variances = np.array([np.diag(found.modes[0].covariance) for found in fits])
        # At first some groups may sit at an alias. The spread errs on the wide side throughout.
        centre = np.median(points, axis=0) if is_first else points.mean(axis=0)
        spread = np.sqrt(np.mean((points - centre) ** 2, axis=0) + 2 * np.median(variances, axis=0))
        population = Population(names, centre, spread * (1.5 if is_first else 1.0))
        priors = population.as_priors(fixed)
    return population, fits


def fixed_law(priors: Priors) -> Priors:
    """Return the fixed ones among mu, sigma and p."""
    return Priors(
        **{k: v for k, v in priors.fixed().given().items() if k in (*PARAMETERS, "sigma2")}
    )


def _intercepts(model: Description) -> dict[str, GroupTerm]:
    """Return, by parameter, the terms of the largest factor that begin with a constant."""
    terms = [term for term in model.local_terms if (term.grouping.design.x[:, 0] == 1).all()]
    return {
        name: term for name in (*PARAMETERS, "location") for term in terms if term.parameter == name
    }


def _set_effects(
    model: Description, values: np.ndarray, term: GroupTerm, j: int, effects: Any, floor: float
) -> None:
    values[model.entries[term.names[j]]] = effects
    values[model.entries[term.spreads[j].keyword]] = np.hypot(
        np.sqrt(np.mean(np.square(effects))), floor
    )


def with_effects(model: Description, base: np.ndarray) -> list[np.ndarray]:
    """Guess the location's effects by ridge regression, and also from each group's sharp edge."""
    if not model.groups:
        return [base]
    base, (errors, rows) = base.copy(), errors_of(model, model.location_at(base))
    for term in model.groups:
        for j, column in enumerate(term.grouping.design.x.T):
            size = {"location": errors.values.std(), "mu": 0.2 * errors.size}.get(term.parameter, 1)
            _set_effects(model, base, term, j, 0.0, 0.2 * size / np.sqrt(np.mean(column**2)))
    terms = [term for term in model.groups if term.parameter == "location"]
    if not terms:
        return [base]
    rows, y = np.arange(len(model))[rows], errors.values
    fixed = np.linalg.qr(
        np.column_stack(
            [model.location.columns(rows), np.ones(len(y))][: 2 - bool(model.location.can_shift)]
        )
    )[0]
    blocks, places = [], []
    for term in terms:
        for j, column in enumerate(term.grouping.design.x[rows].T):
            unit = np.sqrt(np.mean(column**2))
            where = (np.arange(len(y)), term.grouping.index[rows])
            blocks.append(sparse.csr_array((column / unit, where), (len(y), term.levels)))
            places.append((term, j, unit))
    z = sparse.hstack(blocks, format="csr")

    def unexplained(vector: np.ndarray) -> np.ndarray:
        return vector - fixed @ (vector @ fixed)

    operator = sparse.linalg.LinearOperator(
        z.shape, lambda b: unexplained(z @ b), lambda r: unexplained(r) @ z
    )
    effects = sparse.linalg.lsqr(operator, unexplained(y), damp=0.5, iter_lim=100)[0]
    residuals = unexplained(y - z @ effects)
    parts = np.split(effects, np.cumsum([term.levels for term, _, _ in places])[:-1])
    for (term, j, unit), own in zip(places, parts, strict=True):
        _set_effects(model, base, term, j, own / unit, 0.1 * residuals.std() / unit)
    for term in terms:
        if term.is_correlated:
            own = np.array([base[model.entries[name]] for name in term.names])
            own = own / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-300)
            base[model.entries[term.shared[-1].name]] = vine_of(
                0.9 * own @ own.T + 0.1 * np.eye(len(own)), len(own)
            )
    if "location" not in _intercepts(model) or model.priors.p == 1 or model.priors.mu == 0:
        return [base]
    term = _intercepts(model)["location"]
    sign, edged = np.sign(np.mean(residuals**3)) or 1.0, base.copy()
    edges = np.full(term.levels, np.inf)
    np.minimum.at(edges, term.grouping.index[rows], sign * residuals)
    effects = base[model.entries[term.names[0]]] + sign * np.nan_to_num(edges, posinf=0.0)
    _set_effects(model, edged, term, 0, effects - effects.mean(), 0.01 * residuals.std())
    return [base, edged]


def from_levels(model: Description, base: np.ndarray, search: Search) -> np.ndarray:
    """Guess from each group's own fit, since pooled data blur the teeth if mu varies by group."""
    terms = _intercepts(model)
    if "mu" not in terms or len(model.location.free) or "location" in terms:
        return np.empty((0, len(base)))
    errors, samples = _by_level(model, model.location_at(base))
    fixed, values = fixed_law(model.priors), base.copy()
    population, telling = guess_population(samples, errors, fixed, search)
    fits: Sequence[Found | None] = telling
    if len(fits) < len(samples):
        priors = population.as_priors(fixed)
        fits = [search(Description(sample, priors)) if len(sample) else None for sample in samples]
    points = np.array([found.modes[0].point if found else population.centre for found in fits])
    for name, centre, spread, own in zip(*population, points.T, strict=True):
        values[PARAMETERS.index(name)] = from_link(name, centre)
        if name in terms:
            _set_effects(model, values, terms[name], 0, own - centre, 0.2 * spread)
    return values[None]


def _by_level(model: Description, location: Any) -> tuple[Sample, list[Sample]]:
    (errors, rows), term = errors_of(model, location), model.groups[-1]
    index = np.r_[term.grouping.index[rows], term.levels]  # one more, so that none is left out
    return errors, [errors.select(own) for own in rows_by_group(index)[:-1]]


def level_modes(
    model: Description, values: np.ndarray, search: Search
) -> tuple[np.ndarray, list[LevelModes]]:
    """Search each group given the rest, where its teeth can be miscounted.

    Returns the values with each group at its best mode, if that is another, and the groups that
    have several.
    """
    terms, nothing = _intercepts(model), np.empty((0, len(values)))
    is_crowded = values[2] * len(model) > CROWDED * model.local_shape[1]  # on a group's first tooth
    has_teeth = is_comb(model, values[None])[0]
    if (
        model.components > 1
        or model.priors.p == 1
        or model.terms_of("scale")
        or not (
            (has_teeth and "location" in terms) or ((has_teeth or is_crowded) and "mu" in terms)
        )
    ):
        return nothing, []
    entries = np.array([np.r_[model.entries[term.names[0]]] for term in terms.values()]).T
    without = values.copy()
    without[entries] = 0.0
    law = dict(zip(PARAMETERS, values.tolist(), strict=False))
    centre = np.array([to_link(name, law.get(name, 0.0)) for name in terms])
    spreads = np.array(
        [values[model.entries[term.spreads[0].keyword]][0] for term in terms.values()]
    )
    priors = Population(list(terms), centre, 1.2 * spreads).as_priors(Priors(**law))
    improved, levels = values.copy(), []
    for own, sample in zip(entries, _by_level(model, model.location_at(without))[1], strict=True):
        if len(sample):
            modes = modes_above(search(Description(sample, priors)).modes, WORTH_A_JUMP)
            modes = [mode._replace(point=mode.point - centre) for mode in modes]
            if (np.abs(modes[0].point - values[own]) > 2 * modes[0].widths).any():
                improved[own] = modes[0].point
            if len(modes) > 1:
                levels.append(LevelModes(own, modes))
    return nothing if np.array_equal(improved, values) else improved[None], levels
