"""The layout of a fit's result, and reading draws and data back out of one."""

import math
from typing import Any

import numpy as np
import xarray as xr

from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.fitting.chains import COLUMNS, Stretch
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.priors import PARAMETERS

DRAW_DIMS = ("chain", "draw")
COEFFICIENT = "coefficient"
"""The dimension along a regression's ``beta``."""
CODING = "coding"
"""The constant that holds what a regression's formula learnt from the fitted rows."""
_REPORTED = (
    *("beta", "weights", *PARAMETERS, "corr", "mu_population", "sigma_population", "p_population"),
    *("mu_spread", "log_sigma_spread", "logit_p_spread"),
)
_MARKS = {
    "regression": {COEFFICIENT},
    "hierarchical": {"group_index", "mu_population", "sigma_population", "p_population"},
    "mixture": {"weights"},
    "multivariate": {"corr", "other_column"},
}
MEMORY_LIMIT = 4 * 2**30
"""Bytes. A request for a larger array is refused before any work is done."""


def require_memory(values: float, what: str, mend: str) -> None:
    """Refuse to store more than ``MEMORY_LIMIT`` bytes of doubles."""
    if 8 * values > MEMORY_LIMIT:
        raise ValueError(
            f"{what} would take {8 * values / 2**30:,.0f} GiB, and the limit is "
            f"{MEMORY_LIMIT // 2**30} GiB. {mend}"
        )


def to_datatree(posterior: Posterior, draws: Stretch) -> xr.DataTree:
    """Lay out a compiled sampler's draws as ``pm.sample`` does for ``build_model``."""
    sample = posterior.sample
    axes = xr.Coordinates(dict(zip(DRAW_DIMS, map(np.arange, draws.table.shape), strict=False)))
    rows = xr.Coordinates({OBSERVATION: np.arange(len(sample))})
    columns = {name: (DRAW_DIMS, draws.table[..., i].copy()) for i, name in enumerate(COLUMNS)}
    constants: dict[str, Any] = posterior.priors.hyperparameters() | sample.recording()
    constants = {key: (OBSERVATION, v) if np.ndim(v) else v for key, v in constants.items()}
    for which in posterior.target.free:
        name = f"{PARAMETERS[which]}_anchor"
        constants[name] = f"{name}_dim_0", posterior.anchors[which]
    groups = {
        "posterior": xr.Dataset({name: columns.pop(name) for name in PARAMETERS}, axes),
        "sample_stats": xr.Dataset(columns, axes),
        "observed_data": xr.Dataset({"x": (OBSERVATION, sample.values)}, rows),
        "constant_data": xr.Dataset(constants),
    }
    if draws.counts.size:
        groups["latent"] = xr.Dataset(
            {"N": ((*DRAW_DIMS, OBSERVATION), draws.counts)}, {**axes, **rows}
        )
    return xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()})


def model_kind(idata: xr.DataTree) -> str:
    """Name the model behind a result, even one from which a group or a variable was selected."""
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise ValueError("Expected the result of fit or of pm.sample, with the group posterior.")
    names = {name for group in idata.children.values() for name in group.variables}
    return next((kind for kind, marks in _MARKS.items() if names & marks), "plain")


def parameter_draws(idata: xr.DataTree) -> np.ndarray:
    """Return the draws of mu, sigma and p, stacked into the shape (3, chain, draw)."""
    kind, posterior = model_kind(idata), idata["posterior"]
    if not all(name in posterior and posterior[name].dims == DRAW_DIMS for name in PARAMETERS):
        raise _not_plain(kind)
    return np.stack([posterior[name].to_numpy() for name in PARAMETERS]).astype(float)


def intercept_draws(idata: xr.DataTree) -> np.ndarray:
    """Return the flat draws of a regression's location, if all its rows have the same one."""
    beta, x = idata["posterior"].get("beta"), stored(idata, "constant_data", "X")
    if beta is not None and beta.shape[2:] == (1,):
        if x is not None and np.ptp(x.to_numpy()) == 0:
            return beta.to_numpy().ravel() * x.to_numpy().flat[0]
        if x is None and beta[COEFFICIENT].item() == "Intercept":
            return beta.to_numpy().ravel()
    raise ValueError(
        "A regression with covariates has another distribution at each row. "
        "Use predict(model, idata, new_rows)."
    )


def stored(idata: xr.DataTree, group: str, name: str) -> Any:
    """Return a variable of a result, or None if it or its group is absent."""
    return idata[group].get(name) if group in idata.children else None


def reported_names(idata: xr.DataTree) -> list[str]:
    """Name the posterior's variables that users read, and not those that only serve the sampler."""
    return [name for name in _REPORTED if name in idata["posterior"]]


def draws_to_average(size: int) -> int:
    """Return how many draws to average a pointwise quantity over: few, if the data pin it down."""
    return min(max(2_000_000 // size, 20), 500)


def some_draws(idata: xr.DataTree, most: int) -> np.ndarray:
    """Return at most ``most`` evenly spaced draws of (mu, sigma, p), as columns."""
    thetas = parameter_draws(idata).reshape(3, -1)
    return thetas[:, :: math.ceil(thetas.shape[1] / most)]


def recorded_sample(idata: xr.DataTree, kind: str = "plain") -> Sample:
    """Return the data of a fit of this kind of model, with how they were recorded."""
    if (found := model_kind(idata)) != kind:
        raise _not_plain(found)
    if stored(idata, "observed_data", "x") is None:
        raise ValueError("The result has no observed_data with the variable 'x'.")
    constants: Any = idata.children.get("constant_data", {})
    return Sample.from_recording(idata["observed_data"]["x"].to_numpy(), constants)


def _not_plain(kind: str) -> ValueError:
    expected = (
        "Expected the result of fit, or of pm.sample on build_model or build_latent_model, "
        "with scalar mu, sigma and p in its posterior."
    )
    if kind == "plain":
        return ValueError(expected)
    others = {"regression": "predict, ", "mixture": "membership_probabilities, "}.get(kind, "")
    return ValueError(
        f"{expected} This one is from a {kind} model: use {others}az.summary, "
        "pm.compute_log_likelihood or pm.sample_posterior_predictive."
    )
