"""Linear regression with a GSN error."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from gsn_pymc.builders.parts import add_observations, add_parameter, recorded_constant
from gsn_pymc.builders.settling import settle
from gsn_pymc.data.censoring import from_kinds
from gsn_pymc.data.checks import as_positive, column_or_values
from gsn_pymc.data.design import from_arrays, from_formula, orthogonalised
from gsn_pymc.data.sample import OBSERVATION, Truncation, as_sample
from gsn_pymc.distributions.anchored import Centred, anchored
from gsn_pymc.estimation.coordinates import rough_anchors
from gsn_pymc.estimation.regression import guesses, promising
from gsn_pymc.posterior.stretch import slope, stretch
from gsn_pymc.priors import PARAMETERS, Priors, PriorsLike, as_priors

COEFFICIENT = "coefficient"


def build_regression_model(
    formula: Any,
    data: Any,
    priors: PriorsLike = None,
    *,
    symmetric: bool = False,
    intercept: bool = True,
    coefficient_scale: float = 2.5,
    censoring: Any = None,
    upper: Any = None,
    truncation: Truncation = None,
    resolution: float | None = None,
) -> pm.Model:
    """Build the model ``y = X beta + GSN(mu, sigma, p)``.

    The error's mean is mu / p, so E[y] = X beta + mu / p: the intercept is where the sum of terms
    starts, and not the mean. It trades off against mu, so the sampler works on ``theta``, the
    orthogonalised coefficients of the first component's centre, X beta + mu.

    Parameters
    ----------
    formula, data : str and DataFrame, or the arrays X and y
        A formula is in formulaic's language, such as ``"y ~ x + C(group)"``.
    priors : Priors or dict, optional
        For the error. The defaults are scaled to the least-squares residuals.
    symmetric : bool
        Fix mu at zero. The error then has heavy, equal tails, and the intercept is the mean.
    intercept : bool
        For arrays: add a constant column to X, unless it has one.
    coefficient_scale : float
        Each orthogonalised coefficient has a Normal prior this many times as wide as y's spread.
    censoring : column name or array_like, optional
        For each row ``"none"``, ``"left"``, ``"right"`` or ``"interval"``, or True for right.
    upper : column name or array_like, optional
        The end of each interval; y is its start.
    truncation, resolution
        As for ``build_model``.
    """
    if hasattr(data, "num_censored"):
        raise TypeError(
            "CensoredData does not keep the order of its observations, so they cannot be matched "
            "to the rows of X. Pass y, and censoring= with a label for each row."
        )
    coefficient_scale = as_positive(coefficient_scale, "coefficient_scale")
    is_formula = isinstance(formula, str)
    y, x, design = (
        from_formula(formula, data) if is_formula else from_arrays(formula, data, intercept)
    )
    censoring, upper = (column_or_values(data, given) for given in (censoring, upper))
    response = y if censoring is None else from_kinds(y, censoring, upper)
    sample = as_sample(response, resolution, truncation, name="y")
    basis, root = orthogonalised(x, design.columns)
    constant = basis.mean(axis=0)
    has_intercept = np.allclose(basis @ constant, 1)
    constant *= has_intercept

    candidates = list(guesses(basis, y, has_intercept))
    residuals = y - candidates[0][0]
    priors = _error_priors(as_priors(priors), symmetric, y, residuals)
    fitted, thetas = promising(sample, priors, candidates)
    sample = sample.settled(0.6 * thetas[0, 1])
    on_mu, *others = rough_anchors(priors, thetas, len(y))
    anchors = [_stretched(on_mu, priors, 0.1 * residuals.std()), *others]
    coefficients = fitted @ basis / len(y) + thetas[:, :1] * constant
    coords = {COEFFICIENT: design.columns, "basis": range(len(root)), OBSERVATION: range(len(y))}
    with pm.Model(coords=coords, model=None) as model:
        mu, sigma, p = map(
            add_parameter, PARAMETERS, priors.marginals(), (a[:, 0] for a in anchors)
        )
        spread = y.std() if has_intercept else np.sqrt(np.mean(y**2))
        prior = pm.Normal.dist(
            recorded_constant("theta_prior_mean", y.mean() * constant, "basis"),
            recorded_constant("theta_prior_sd", coefficient_scale * spread),
        )
        width = np.full(len(root), thetas[0, 1] / np.sqrt(len(y) * thetas[0, 2]))
        theta = anchored(
            "theta", prior, np.stack([coefficients[0], width]), Centred(), dims="basis"
        )
        unmix, shift = map(pytensor.shared, (np.linalg.inv(root), constant))
        beta = pm.Deterministic(
            "beta", (unmix * (theta - mu * shift)).sum(axis=1), dims=COEFFICIENT
        )
        covariates = pm.Data("X", x, dims=(OBSERVATION, COEFFICIENT))
        add_observations(
            "y", sample, mu, sigma, p, location=covariates @ beta
        ).tag.gsn_design = design
    starts = [
        dict(zip(PARAMETERS, (a[0, i] for a in anchors), strict=True), theta=row)
        for i, row in enumerate(coefficients)
    ]
    settle(model, starts, len(y), climbs=len(starts))
    return model


def _error_priors(priors: Priors, symmetric: bool, y: np.ndarray, residuals: np.ndarray) -> Priors:
    if symmetric and priors.mu not in (None, 0):
        raise ValueError("symmetric=True fixes mu at 0, but priors gives mu too. Drop one of them.")
    if residuals.std() < 1e-10 * y.std():
        raise ValueError("The covariates fit y exactly, so there is no error to model.")
    return (replace(priors, mu=0) if symmetric else priors).with_defaults(residuals)


def _stretched(anchors: np.ndarray, priors: Priors, unit: float) -> np.ndarray:
    """Restate mu's anchors for the ``Stretched`` transform, unless its prior has a bound."""
    on_mu, (centres, scales) = priors.marginals()[0], anchors
    if np.isfinite([on_mu.low, on_mu.high]).any():
        return anchors
    units = np.full_like(centres, unit)
    return np.stack([stretch(centres, unit), scales / slope(centres, unit), units])
