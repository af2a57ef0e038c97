"""Finding the rows that share their parameters, and laying out the terms for compiled code."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gsn_pymc.model.likelihood import ROLES, Predictors
from gsn_pymc.model.terms import Coefficients, GroupTerm


def predictors_of(
    terms: Sequence[Coefficients | GroupTerm],
    entries: Mapping[str, slice],
    components: int,
    rows: np.ndarray,
) -> tuple[Predictors, Any]:
    """Return the predictors of the strata among some rows, and each row's stratum."""
    # Strata that share mu, sigma and p follow each other, and so share their set-up.
    keys = [
        key[rows] for term in sorted(terms, key=lambda t: ROLES[t.parameter]) for key in term.keys
    ]
    firsts, strata = distinct_rows(keys) if keys else ([0], 0)
    design: list[np.ndarray] = []
    levels: list[np.ndarray] = []
    columns = []
    for term in terms:
        role = ROLES[term.parameter]
        if isinstance(term, GroupTerm):
            design += [*term.grouping.design.x[rows[firsts]].T]
            columns += [(role, entries[name].start, len(levels)) for name in term.names]
            levels.append(term.grouping.index[rows[firsts]])
            continue
        own, span = term.columns(rows[firsts]).T, term.span(entries)
        design += [*own]
        columns += [(role, entry, -1) for entry in range(span.start, span.stop)]
        if term.constant.any():  # take mu, the first entry, back out of the first tooth
            design.append(-term.constant @ own)
            columns.append((role, 0, -1))
    return Predictors(
        np.array(design, float).reshape(-1, len(firsts)),
        np.array(columns, np.int64).reshape(-1, 3),
        np.array(levels, np.int64).reshape(-1, len(firsts)),
        components,
    ), strata


def distinct_rows(keys: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows by their keys; return one row of each kind, and each row's kind."""
    kinds = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        codes = np.unique(key, return_inverse=True)[1]
        _, firsts, kinds = np.unique(
            kinds * len(key) + codes, return_index=True, return_inverse=True
        )
        if len(firsts) == len(key):
            break
    return firsts, kinds
