"""The same data under another form of the model."""

from typing import Any

import numpy as np

from gsn_pymc.data.design import Design
from gsn_pymc.data.intake import with_coarseness
from gsn_pymc.model.description import Description
from gsn_pymc.model.keywords import described
from gsn_pymc.model.priors import Priors


def reformed(model: Description, rows: Any = slice(None), **changes: Any) -> Description:
    """Change ``log``, ``location`` or ``components``, for some rows of a model without groups.

    The recording and the atom stay, and the priors become the defaults.
    """
    options: dict[str, Any] = {
        "log": model.log,
        "components": model.components,
        "zeros": model.has_atom,
    } | changes
    formulas: dict[str, Any] = {}
    sample = model.sample.select(rows)
    if options["log"] != model.log and not sample.is_coarse:
        sample = with_coarseness(sample, (), options["log"])
    for term in model.coefficients:
        x, columns = term.design.x[rows], term.design.columns
        if term.design.drops_intercept:
            x, columns = np.insert(x, 0, 1, axis=1), ["Intercept", *columns]
        formulas[term.parameter] = Design(sample.values, x, columns), []
    if formulas:
        formulas.setdefault("location", (Design(sample.values, np.empty((len(sample), 0)), []), []))
        options["location"] = None
    return described(sample, formulas, Priors(), options)
