"""Checking a fit against its data, and looking for a form of the model that would do better."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from gsn_pymc.data.sample import Sample
from gsn_pymc.model.description import Description
from gsn_pymc.model.forms import reformed
from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.model.priors import PARAMETERS
from gsn_pymc.model.target import survey
from gsn_pymc.results.misfit import departures
from gsn_pymc.results.record import description_from
from gsn_pymc.results.tree import Draws, fitted_data, is_multivariate, record_in
from gsn_pymc.search.modes import rough_optimum

_ROWS = 500
_GAIN, _TELLING_GAIN = 3.0, 7.0
"""In log-likelihood on those rows, after one for each further parameter. The first is worth naming;
the second confirms a departure that is only hinted at."""

_MIXTURE_PARAMETERS = 9
"""Two each of mu, sigma, p and the location, and a weight."""


def check_fit(idata: xr.DataTree) -> str:
    """Say how the data depart from a result of ``fit`` or ``pm.sample``; or return ``""``.

    ``fit`` runs this check itself. A departure counts only if it is both significant and large.
    """
    if is_multivariate(idata):
        return ""
    draws, sample, _ = fitted_data(idata)
    found, hinted = departures(draws, sample)
    record = (found or hinted) and record_in(idata)
    gains = _gains(description_from(record, sample, draws.constants), draws) if record else {}
    best = max(gains.values(), default=0.0)
    if not (found or best > _TELLING_GAIN):
        return ""
    message = f"The model does not describe the data: {'; '.join(found) or hinted}."
    forms = [n for n in sorted(gains, key=lambda n: -gains[n]) if gains[n] > max(_GAIN, best / 2)]
    if not forms:
        return f"{message} See plot_residuals."
    return f"{message} {' or '.join(forms)} would fit better."


@np.errstate(all="ignore")
def _gains(model: Description, draws: Draws) -> dict[str, float]:
    """Return what other forms gain over the fit, on some of its rows."""
    if model.groups or model.components > 1:
        return {}
    rows = np.random.default_rng(0).permutation(len(model))[:_ROWS]
    sample, laws = model.sample.select(rows), draws.thinned(12).at_rows(rows).laws
    count = sum(variable.size for variable in model.variables if variable.is_free)
    height = laws.log_likelihood(sample, sample.values).sum(axis=1).max() - count
    gains: dict[str, float] = {}
    if not model.has_rows:
        name = "components=2" + " with location=True" * (model.priors.location is None)
        gains[name] = _two_normals(sample, laws) - height
    for name, keywords in _forms(model):
        try:
            target, point = rough_optimum(reformed(model, rows, **keywords))
        except ValueError:  # the data do not allow this form
            continue
        gains[name] = survey(target, point[None]).log_likelihood[0] - len(point) - height
    return gains


def _two_normals(sample: Sample, like: Laws) -> float:
    """Bound a mixture's penalised log-likelihood from below, by cutting the values in two."""
    zero = None if like.zero_probability is None else like.zero_probability.mean()
    values = np.sort(sample.values if zero is None else sample.values[sample.values != 0])
    values, shares = np.log(values) if like.log else values, np.linspace(0.1, 0.9, 9)[:, None]
    is_low, parts = np.arange(len(values)) < shares * len(values), []
    for is_own, weight in ((is_low, shares), (~is_low, 1 - shares)):
        own: Any = {"a": np.broadcast_to(values, is_own.shape), "axis": 1, "where": is_own}
        sd = np.maximum(np.std(**own), values.std() / 20)  # ties would give a spike
        parts.append(Component(0.0, sd[:, None], 1.0, np.mean(**own)[:, None], weight))
    heights = Laws(parts, zero, like.log).log_likelihood(sample, sample.values).sum(axis=1)
    return float(np.nan_to_num(heights, nan=-np.inf).max()) - _MIXTURE_PARAMETERS


def _forms(model: Description) -> Iterator[tuple[str, dict[str, Any]]]:
    if fixed := [name for name in PARAMETERS if isinstance(model.priors.given().get(name), float)]:
        yield f"freeing {' and '.join(fixed)}", {"location": model.priors.location is not None}
        return
    if model.log:
        yield (
            "log=False" + " with location=True" * (not model.has_rows),
            {"log": False, "location": True},
        )
    elif model.priors.location is None and not model.has_rows:
        yield "location=True", {"location": True}
    if not model.log and model.sample.values.min() >= 0:
        yield "log=True", {"log": True, "location": True}
