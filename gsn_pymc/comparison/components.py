"""How many components the data need."""

from dataclasses import replace
from typing import Any

import pandas as pd

from gsn_pymc.data.checks import as_count
from gsn_pymc.model.keywords import describe
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.search.optimum import estimate_from, optima_of


def compare_mixtures(
    data: Any, priors: PriorsLike = None, *, max_components: int = 4, **keywords: Any
) -> pd.DataFrame:
    """Tabulate the log-likelihood, AIC and BIC of mixtures of 1 to ``max_components`` components.

    Choose the least BIC. Each fit is a posterior mode, since a mixture's likelihood has no maximum.
    ``keywords`` are those of ``build_model``.
    """
    sizes = pd.RangeIndex(as_count(max_components, "max_components"), 0, -1, name="components")
    rows: list[tuple[float, ...]] = []
    models = [describe(data, priors, components=size, **keywords) for size in sizes]
    # The largest model decides how all treat the rounding and the zeros.
    largest = optima_of(models[0], keywords.get("zeros"))
    sample = largest.model.sample.recorded_as(is_detected=False)
    for model in models:
        shared = {"zero_probability": largest.model.priors.zero_probability}
        model = replace(model.with_priors(**shared), sample=sample)
        fit = estimate_from(largest if not rows else optima_of(model, zeros=False))
        least = fit.weights.min() if model.components > 1 else 1.0
        rows.append((fit.n_parameters, fit.log_likelihood, fit.aic, fit.bic, least))
    table = pd.DataFrame(
        rows, sizes, ["parameters", "log_likelihood", "aic", "bic", "least_weight"]
    ).sort_index()
    table.attrs["recording"] = largest.model.describe_grid()
    return table
