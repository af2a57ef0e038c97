"""Giving a description its terms and its default priors, and refusing what is not identified."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gsn_pymc.data.design import INTERCEPT, Design
from gsn_pymc.data.grouping import Grouping
from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import MODELLED, qualified
from gsn_pymc.model.mixtures import COMPONENT
from gsn_pymc.model.priors import PARAMETERS, Priors
from gsn_pymc.model.terms import Coefficients, GroupTerm, as_name, coefficients_of, spread_prior

type Formulas = Mapping[str, tuple[Design, list[Grouping]]]
"""The ordinary terms and the group terms of each parameter that has a formula."""

MOST_SHARED_EFFECTS = 1500
"""The effects of all factors but the largest have a dense covariance."""

_TAKEN = {"x", "y", "beta", "theta", "X", "weights", "coefficient", "basis", COMPONENT, OBSERVATION}


def default_spreads(size: float) -> dict[str, float]:
    """Return by how much each parameter is expected to vary, on its link's scale."""
    return {"scale": 0.5, "mu": 0.5 * size, "sigma": 0.5, "p": 0.75}


def errors_of(
    description: Description, location: Any = 0.0, scale: Any = 1.0
) -> tuple[Sample, Any]:
    """Return (g(y) - location) / scale as a sample, and its rows, which leave out the zeros.

    It serves guesses and defaults: a cell keeps only its width, and a truncation is dropped.
    """
    sample = description.sample
    rows: Any = slice(None)
    if description.log or description.has_atom:
        rows = np.flatnonzero(sample.values != 0)
        sample, location, scale = (
            sample.select(rows),
            *(v[rows] if np.ndim(v) else v for v in (location, scale)),
        )
    if not description.log and np.all(location == 0) and np.all(scale == 1):
        return sample, rows
    slope = scale * sample.values if description.log else scale
    values = (np.log(sample.values) if description.log else sample.values) - location
    fields = {
        key: getattr(sample, key) / slope
        for key in ("censored_below", "censored_above")
        if sample.uses(key)
    }
    if sample.uses("resolution"):
        widths = sample.widths if sample.uses("digits") else sample.resolution
        fields |= {"resolution": widths / slope, "rounded_below": sample.rounded_below}
    return Sample(values / scale, **fields), rows


def assemble(
    description: Description, formulas: Formulas, location: bool | None, width: float
) -> Description:
    """Add the formulas and the defaults. ``width`` is the default priors' sd over the data's."""
    priors, design = description.priors, formulas["location"][0] if formulas else None
    if formulas and not any(own.columns or groups for own, groups in formulas.values()):
        raise ValueError("The formula has no terms. For the plain GSN, leave out the formula.")
    is_implied = priors.location is not None or bool(design and design.columns)
    if location is not None and not location and is_implied:
        raise ValueError("location=False, but the priors or the formula have one. Drop either.")

    linked, rows = errors_of(description)
    held = (priors.beta or {}).get(INTERCEPT, priors.location)
    y, fitted = linked.values, np.zeros(())
    has_constant = design is None and (
        is_implied or bool(description.log if location is None else location)
    )
    if has_constant:
        fitted = np.array(held if isinstance(held, float) else y.mean())
    elif design and design.columns:
        fitted, has_constant = _least_squares(design.x, rows, y)
    if not has_constant and (location or priors.location is not None):
        raise ValueError("The formula has no intercept, so it has no location. Write y ~ 1 + ...")
    errors = errors_of(description, fitted)[0]
    if design and errors.values.std() < 1e-10 * y.std():
        raise ValueError("The covariates fit y exactly, so there is no error to model.")
    if has_constant and priors.p == 1 and priors.mu is None and not isinstance(held, float):
        priors = replace(priors, mu=0.0)  # a Normal law's mean is the location alone
    _refuse_confounding(formulas, priors)

    sds = default_spreads(errors.size) | {
        "location": float(y.std() if has_constant else linked.size)
    }
    default = float(y.mean()), width * sds["location"]
    priors, terms = _location(design, priors, description.components, has_constant, default)
    for parameter in MODELLED[1:]:
        terms += _modifiers(parameter, formulas, priors, 2 * sds[parameter])
    groups = _group_terms(formulas, priors.spreads or {}, sds)
    description = replace(
        description, priors=priors.with_defaults(errors), coefficients=tuple(terms), groups=groups
    )
    names = [variable.name for variable in description.variables]
    for name in {name for name in names if names.count(name) > 1}:
        raise ValueError(f"The formula has {name} twice. Join or drop its group terms.")
    return description


def _location(
    design: Design | None,
    priors: Priors,
    components: int,
    has_constant: bool,
    default: tuple[float, float],
) -> tuple[Priors, list[Coefficients]]:
    """Return the location's coefficients, and priors with ``location`` if it has a scalar.

    That takes the intercept's place without a formula, and in a mixture, for each component.
    """
    named, given, (mean, sd) = dict(priors.beta or {}), priors.location, default
    has_scalar = has_constant and (design is None or components > 1)
    if design and (has_scalar or given is not None):
        if design.columns[0] != INTERCEPT:
            raise ValueError("With components or a prior for the location, keep the intercept.")
        if given is not None and INTERCEPT in named:
            raise ValueError("priors has both location and beta['Intercept']. Give one of them.")
        if has_scalar:
            design, given = design.without_intercept(), named.pop(INTERCEPT, given)
        else:
            named[INTERCEPT], given = given, None
    options: Any = {"is_centred": given is None} if has_scalar else {"mean": mean}
    terms = _coefficients("location", design, named, sd, **options)
    if has_scalar and given is None:
        # The first tooth is as uncertain as mu, and the location is their difference.
        given = mean, math.sqrt(2) * sd
    return replace(priors, location=given), terms


def _coefficients(
    parameter: str, design: Design | None, named: Any, sd: float, **options: Any
) -> list[Coefficients]:
    if design and design.columns:
        return [coefficients_of(parameter, design, named or {}, sd, **options)]
    if named:
        keyword = qualified(parameter, "beta")
        raise ValueError(f"priors has {keyword}, but no formula has such coefficients.")
    return []


def _least_squares(x: np.ndarray, rows: Any, y: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return fitted values at all rows, and whether x holds the constant. If not, the errors do."""
    x = x / np.linalg.norm(x, axis=0).clip(1e-300)
    ones = np.ones(len(y))
    own, constant = np.linalg.lstsq(x[rows], np.column_stack([y, ones]))[0].T
    if np.allclose(x[rows] @ constant, 1):
        return x @ own, True
    return x @ np.linalg.lstsq(np.column_stack([x[rows], ones / len(y) ** 0.5]), y)[0][:-1], False


def _modifiers(parameter: str, formulas: Formulas, priors: Priors, sd: float) -> list[Coefficients]:
    """Return the coefficients of scale, mu, sigma or p, whose intercept is a scalar."""
    design = formulas[parameter][0] if parameter in formulas else None
    if design and parameter != "scale" and design.columns[:1] != [INTERCEPT]:
        raise ValueError(
            f"The formula for {parameter} must keep its intercept, which is the variable "
            f"{parameter}. To fix that, pass Priors({parameter}=...)."
        )
    # A default prior suits the scalar at the mean covariates, and a given one is meant at zero.
    is_given = {name: getattr(priors, name) is not None for name in PARAMETERS}
    is_given["sigma"] |= priors.sigma2 is not None
    is_given["scale"] = is_given["sigma"] or priors.mu not in (None, 0) or "mu" in formulas
    design = design and design.without_intercept()
    named = getattr(priors, qualified(parameter, "beta"))
    return _coefficients(parameter, design, named, sd, is_centred=not is_given[parameter])


def _refuse_confounding(formulas: Formulas, priors: Priors) -> None:
    def parts(parameter: str) -> set[str]:
        design, groupings = formulas.get(parameter, (None, []))
        columns = {f"{c} | {g.name}" for g in groupings for c in g.design.columns}
        return columns | (set(design.columns) - {INTERCEPT} if design else set())

    if priors.p == 1 and parts("p"):
        raise ValueError("priors fixes p at 1, where a formula cannot move it. Drop one of them.")
    if priors.p == 1 and (shared := parts("mu") & parts("location")):
        raise ValueError(
            f"With p = 1, mu and the location are one mean, but both have {min(shared)}."
        )
    shared = parts("scale") & parts("sigma")
    if shared := shared if priors.mu == 0 and not parts("mu") else shared & parts("mu"):
        raise ValueError(
            f"scale multiplies mu and sigma, so {min(shared)} cannot be told apart in their "
            "formulas. Drop it from one of them."
        )


def _group_terms(
    formulas: Formulas, spreads: Mapping[str, Any], sds: Mapping[str, float]
) -> tuple[GroupTerm, ...]:
    terms = []
    for parameter, (_, groupings) in formulas.items():
        for grouping in groupings:
            x, levels, factor = grouping.design.x, len(grouping.labels), as_name(grouping.name)
            if levels < 2:
                raise ValueError(f"{grouping.name} has a single label, so nothing varies by it.")
            if parameter == "location" and x.shape[1] * levels >= len(x):
                raise ValueError(
                    f"{grouping.name} has {x.shape[1] * levels} effects for {len(x)} observations, "
                    "so they cannot be told from the errors. Drop a group term."
                )
            prefix = "" if parameter == "location" else f"{parameter}~"
            columns = ["1" if column == INTERCEPT else column for column in grouping.design.columns]
            names = [f"{prefix}{as_name(column)}|{factor}" for column in columns]
            # A slope is scaled by its covariate's sd. The intercept lies where that is zero.
            units = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.abs(x[0]).clip(1e-300))
            reaches = np.where(np.array(columns) == "1", np.linalg.norm(x.mean(axis=0) / units), 1)
            defaults = sds[parameter] * reaches / units
            priors = [
                spread_prior(n, spreads.get(n, d)) for n, d in zip(names, defaults, strict=True)
            ]
            is_taken = factor in _TAKEN or factor in MODELLED
            terms.append(
                GroupTerm(
                    parameter, grouping, f"{factor}_level" if is_taken else factor, names, priors
                )
            )
    known = [name for term in terms for name in term.names]
    for key in spreads.keys() - set(known):
        raise ValueError(f"priors has spreads[{key!r}], but the group effects are {known}.")
    terms.sort(key=lambda term: (term.levels, term.dim))
    shared = sum(term.levels * len(term.names) for term in terms if term.dim != terms[-1].dim)
    if shared > MOST_SHARED_EFFECTS:
        raise ValueError(
            f"Besides those of {terms[-1].dim}, the formula has {shared:,} group effects, and the "
            f"limit is {MOST_SHARED_EFFECTS:,}."
        )
    return tuple(terms)
