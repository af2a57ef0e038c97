"""The multivariate GSN model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from gsn_pymc.builders.parts import add_parameter, recorded_constant
from gsn_pymc.builders.settling import settle
from gsn_pymc.data.checks import as_positive
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.distributions.anchored import Centred, anchored
from gsn_pymc.distributions.multivariate import MvGSN
from gsn_pymc.estimation.coordinates import rough_anchors, rough_units
from gsn_pymc.estimation.multivariate import (
    MultivariateEstimate,
    as_vectors,
    conditional_sds,
    search_multivariate,
)
from gsn_pymc.priors import Family, Marginal, Priors, PriorsLike, as_priors
from gsn_pymc.steps.hops import attach_landscape

COLUMN, OTHER_COLUMN = "column", "other_column"


def build_multivariate_model(
    data: Any, priors: PriorsLike = None, *, eta: float = 2.0, resolution: Any = None
) -> pm.Model:
    """Build the model ``x ~ MvGSN(mu, cov, p)``, where cov has the sds ``sigma`` and ``corr``.

    Parameters
    ----------
    data : DataFrame or array_like
        A row for each observation. Column names become the coordinate ``column``.
    priors : Priors or dict, optional
        Those for mu and sigma apply to every column. The defaults are scaled to each column.
    eta : float
        The parameter of the LKJ prior on the correlations.
    resolution : float or sequence of float, optional
        As for ``build_model``, for all columns or for each. Where rounding is coarse, the model
        gains the variable ``rounding_error``, with an entry for each rounded value.
    """
    x = as_vectors(data)
    eta = as_positive(eta, "eta")
    names = list(map(str, data.columns)) if hasattr(data, "columns") else list(range(x.shape[1]))
    units = list(resolution) if np.ndim(resolution) else [resolution] * len(names)
    if len(units) != len(names):
        raise ValueError(f"resolution has {len(units)} entries for {len(names)} columns.")
    samples = list(map(as_sample, x.T, units))
    by_column = [as_priors(priors).with_defaults(sample) for sample in samples]
    fits = search_multivariate(x, samples)
    mu_units = rough_units(_thetas(fits[0], len(x)), len(x))
    anchors = [_anchors(by_column[0], fit, len(x), mu_units) for fit in fits]
    model = _model(x, names, by_column, eta, anchors[0], {})
    starts = [{name: anchor[0] for name, anchor in of_fit.items()} for of_fit in anchors]
    landscape = settle(model, starts, len(x), climbs=4)

    samples = list(map(Sample.settled, samples, conditional_sds(fits[0].cov)))
    if coarse := {j: sample for j, sample in enumerate(samples) if sample.is_coarse}:
        settled = {v.name: model[f"{v.name}_anchor"].get_value() for v in model.free_RVs}
        model = _model(x, names, by_column, eta, anchors[0] | settled, coarse)
        attach_landscape(model, landscape)
    return model


def _model(
    x: np.ndarray,
    names: list[Any],
    by_column: list[Priors],
    eta: float,
    anchors: dict[str, np.ndarray],
    coarse: dict[int, Sample],
) -> pm.Model:
    on_mu, on_sigma, on_p = zip(*(priors.marginals() for priors in by_column), strict=True)
    coords = {COLUMN: names, OTHER_COLUMN: names, OBSERVATION: range(len(x))}
    with pm.Model(coords=coords, model=None) as model:
        mu = add_parameter("mu", _stacked(on_mu), anchors["mu"], COLUMN)
        sigma = add_parameter("sigma", _stacked(on_sigma), anchors["sigma"], COLUMN)
        p = add_parameter("p", on_p[0], anchors["p"])
        root = _correlation_root(len(names), eta, anchors["vine"])
        chol = sigma[:, None] * root
        pm.Deterministic("corr", root @ root.T, dims=(COLUMN, OTHER_COLUMN))
        pm.Deterministic("cov", chol @ chol.T, dims=(COLUMN, OTHER_COLUMN))
        location = 0.0
        if coarse:
            # There is no interval likelihood in several dimensions, so the errors are sampled.
            model.add_coord("rounded_column", [names[j] for j in coarse])
            errors = pm.Uniform("rounding_error", -0.5, 0.5, dims=(OBSERVATION, "rounded_column"))
            lower, upper = np.transpose([s.bounds(0.0) for s in coarse.values()], (1, 2, 0))
            offsets = x[:, list(coarse)] - (lower + upper) / 2
            widths = recorded_constant("resolution", upper - lower, (OBSERVATION, "rounded_column"))
            location = (offsets + errors * widths) @ np.eye(len(names))[list(coarse)]
        options = {"observed": pytensor.shared(x), "dims": (OBSERVATION, COLUMN)}
        MvGSN("x", mu, chol=chol, p=p, location=location, **options)
    return model


def _stacked(marginals: tuple[Marginal, ...]) -> Marginal:
    if marginals[0].family in (Family.FIXED, Family.CUSTOM):
        return marginals[0]
    arrays: Any = {key: np.array([getattr(m, key) for m in marginals]) for key in "ab"}
    return marginals[0]._replace(**arrays)


def _correlation_root(size: int, eta: float, anchor: np.ndarray) -> Any:
    """Add an LKJ prior as Betas on a vine of partial correlations, which can be anchored.

    The construction is that of Lewandowski, Kurowicka and Joe (2009).
    """
    if size == 1:
        return pt.ones((1, 1))
    rows, columns = np.tril_indices(size, -1)
    shape = eta + (size - 2 - columns) / 2
    vine = anchored("vine", pm.Beta.dist(shape, shape), anchor, Centred(0, 1))
    partial = pt.zeros((size, size))[rows, columns].set(2 * vine - 1)
    log_left = pt.log1p(-(partial**2))
    return (partial + np.eye(size)) * pt.exp((log_left.cumsum(axis=1) - log_left) / 2)


def _thetas(fit: MultivariateEstimate, size: int) -> np.ndarray:
    """Return each column's (mu, sigma, p), with p off its boundary."""
    p = np.full(len(fit.mu), min(fit.p, 1 - 0.5 / size))
    return np.column_stack([fit.mu, np.sqrt(np.diag(fit.cov)), p])


def _anchors(
    priors: Priors, fit: MultivariateEstimate, size: int, mu_units: np.ndarray
) -> dict[str, np.ndarray]:
    mu, sigma, p = rough_anchors(priors, _thetas(fit, size), size, mu_units)
    sds = np.sqrt(np.diag(fit.cov))
    root = np.linalg.cholesky(fit.cov / np.outer(sds, sds))
    left = np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1]
    below = np.tril_indices(len(sds), -1)
    vine = 2 * np.arctanh(root[below] / np.sqrt(left[below]))
    return {
        "mu": mu,
        "sigma": sigma,
        "p": p[:, 0],
        "vine": np.stack([vine, np.full_like(vine, 2 / np.sqrt(size))]),
    }
