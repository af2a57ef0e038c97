"""The models that have a builder of their own, as special cases of the one model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gsn_pymc.data.checks import as_positive
from gsn_pymc.data.design import INTERCEPT, Design, from_arrays
from gsn_pymc.data.grouping import Grouping
from gsn_pymc.data.groups import as_groups, rows_by_group
from gsn_pymc.model.assembly import default_spreads, errors_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.keywords import by_row, check_keywords, describe, described, refuse_unordered
from gsn_pymc.model.priors import PARAMETERS, Priors, PriorsLike, as_priors
from gsn_pymc.model.terms import GroupTerm, spread_prior
from gsn_pymc.model.vectors import VectorDescription, describe_vectors

GROUP = "group"
_POOLED = {"mu": "mu", "sigma": "log_sigma", "p": "logit_p"}


def with_symmetry(priors: Priors, symmetric: bool) -> Priors:
    """Fix mu at zero, if asked to."""
    if symmetric and priors.mu not in (None, 0):
        raise ValueError("symmetric=True fixes mu at 0, but priors gives mu too. Drop one of them.")
    return replace(priors, mu=0) if symmetric else priors


def regression(
    formula: Any, data: Any, priors: PriorsLike, symmetric: bool, intercept: bool, keywords: Any
) -> Description:
    """Describe a regression that is given by a formula and a table, or by X and y."""
    priors = with_symmetry(as_priors(priors), symmetric)
    if isinstance(formula, str) or (
        isinstance(formula, list) and all(isinstance(f, str) for f in formula)
    ):
        return describe(data, priors, formula=formula, **keywords)
    check_keywords(keywords)
    refuse_unordered(data)
    (x, y), options = by_row({"X": formula, "y": data}, keywords, data)
    design = from_arrays(x, y, intercept)
    return described(design.y, {"location": (design, [])}, priors, options)


def hierarchical(
    data: Any,
    groups: Any,
    priors: PriorsLike,
    column: str | None,
    spreads: Mapping[str, float] | None,
    resolution: float | None,
    zeros: bool | None,
) -> Description:
    """Describe groups that each have their own mu, sigma and p, under those names."""
    values, labels, positions = as_groups(data, groups, column)
    options = {"resolution": resolution, "zeros": zeros}
    description = described(values, {}, as_priors(priors), options, rows_by_group(positions))
    if len(labels) < 2:
        raise ValueError("groups has a single label. For one sample, use build_model.")
    if description.priors.location is not None:
        raise ValueError('priors has location. For that, use build_model with "y ~ 1 + (1 | g)".')
    scales = default_spreads(errors_of(description)[0].size)
    for name, scale in (spreads or {}).items():
        if name not in PARAMETERS:
            raise ValueError(f"spreads has the unknown key {name!r}. The keys are mu, sigma and p.")
        scales[name] = as_positive(scale, f"spreads[{name!r}]")
    constant = Design(values, np.ones((len(values), 1)), [INTERCEPT])
    grouping = Grouping(
        constant, (groups if isinstance(groups, str) else GROUP,), labels, positions
    )
    terms = tuple(
        GroupTerm(name, grouping, GROUP, [form], [spread_prior(form, scales[name])], is_whole=True)
        for (name, form), variable in zip(_POOLED.items(), description.variables, strict=False)
        if variable.is_free
    )
    if not terms:
        raise ValueError("priors fixes mu, sigma and p, so there is nothing to pool.")
    return replace(description, groups=terms)


def describe_any(
    data: Any, priors: PriorsLike, keywords: Mapping[str, Any]
) -> Description | VectorDescription:
    """Describe the hierarchical model, the multivariate one, or else the one model."""
    given = {key: value for key, value in keywords.items() if value is not None}
    is_vectors = given.pop("multivariate", False)
    is_pooled = given.pop("hierarchical", "groups" in given)
    if not (is_vectors or is_pooled):
        return describe(data, priors, **given)
    name, known = "multivariate", ["eta", "resolution"]
    if not is_vectors:
        name, known = "hierarchical", ["groups", "column", "spreads", "resolution", "zeros"]
    for key in sorted(given.keys() - known):
        mend = ' For more, use a formula such as ["y ~ 0", "mu ~ (1 | g)"].' * (not is_vectors)
        raise TypeError(f"The {name} model takes {', '.join(known)}, but not {key!r}.{mend}")
    if is_vectors:
        return describe_vectors(data, priors, **given)
    return hierarchical(data, priors=priors, **dict.fromkeys(known) | given)
