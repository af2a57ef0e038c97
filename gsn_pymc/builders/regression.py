"""Linear regression with a GSN error."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from scipy import stats

from gsn_pymc.builders.parts import add_observations, add_parameters, recorded_constant
from gsn_pymc.builders.settling import settle
from gsn_pymc.data.censoring import from_kinds
from gsn_pymc.data.checks import as_positive
from gsn_pymc.data.design import from_arrays, from_formula, orthogonalised
from gsn_pymc.data.frames import column_or_values, matched
from gsn_pymc.data.intake import Truncation, as_sample
from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.distributions.anchored import Centred, anchored
from gsn_pymc.estimation.coordinates import rough_anchors
from gsn_pymc.estimation.regression import guesses, promising
from gsn_pymc.fitting.results import CODING, COEFFICIENT
from gsn_pymc.priors import PARAMETERS, Priors, PriorsLike, as_priors

BASIS = "basis"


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
        A formula is in formulaic's language, such as ``"y ~ x + C(group)"``. pandas objects,
        here and in ``censoring`` and ``upper``, are matched by their index.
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
    if upper is not None and censoring is None:
        raise ValueError('upper needs censoring, with the label "interval" where it applies.')
    recording = {"censoring": censoring, "upper": upper}
    recording = {key: column_or_values(data, given) for key, given in recording.items()}
    if isinstance(formula, str):
        _, censoring, upper = matched({"data": data, **recording})
        design = from_formula(formula, data)
    else:
        x, y, censoring, upper = matched({"X": formula, "y": data, **recording})
        design = from_arrays(x, y, intercept)
    y, x = design.y, design.x
    response = y if censoring is None else from_kinds(y, censoring, upper)
    sample = as_sample(response, resolution, truncation, name="y")
    basis, root = orthogonalised(x, design.columns)
    constant = basis.mean(axis=0)
    has_intercept = np.allclose(basis @ constant, 1)
    constant *= has_intercept

    candidates = list(guesses(basis, y, has_intercept, x))
    residuals = y - candidates[0][0]
    priors = _error_priors(as_priors(priors), symmetric, sample, residuals)
    fitted, thetas = promising(sample, priors, candidates)
    sample = sample.settled(thetas[0, 1])
    anchors = rough_anchors(priors, thetas, len(y), _unit(residuals, thetas[0, 0]))
    coefficients = fitted @ basis / len(y) + thetas[:, :1] * constant
    widths = np.full(len(root), thetas[0, 1] / np.sqrt(len(y) * thetas[0, 2]))
    spread = y.std() if has_intercept else np.sqrt(np.mean(y**2))

    coords = {COEFFICIENT: design.columns, BASIS: range(len(root)), OBSERVATION: range(len(y))}
    with pm.Model(coords=coords, model=None) as model:
        mu, sigma, p = add_parameters(priors, [anchor[:, 0] for anchor in anchors])
        prior = pm.Normal.dist(
            recorded_constant("theta_prior_mean", y.mean() * constant, BASIS),
            recorded_constant("theta_prior_sd", coefficient_scale * spread),
        )
        theta = anchored("theta", prior, np.stack([coefficients[0], widths]), Centred(), dims=BASIS)
        unmix, shift = map(pytensor.shared, (np.linalg.inv(root), constant))
        unmixed = (unmix * (theta - mu * shift)).sum(axis=1)
        beta = pm.Deterministic("beta", unmixed, dims=COEFFICIENT)
        covariates = pm.Data("X", x, dims=(OBSERVATION, COEFFICIENT))
        if design.encoder and (learnt := design.encoder.learnt).size:
            recorded_constant(CODING, learnt)
        observed = add_observations("y", sample, mu, sigma, p, location=covariates @ beta)
    observed.tag.gsn_design = design
    starts = [
        dict(zip(PARAMETERS, (anchor[0, i] for anchor in anchors), strict=True), theta=row)
        for i, row in enumerate(coefficients)
    ]
    settle(model, starts, len(y), climbs=len(starts))
    return model


def _error_priors(priors: Priors, symmetric: bool, y: Sample, residuals: np.ndarray) -> Priors:
    if symmetric and priors.mu not in (None, 0):
        raise ValueError("symmetric=True fixes mu at 0, but priors gives mu too. Drop one of them.")
    if residuals.std() < 1e-10 * y.values.std():
        raise ValueError("The covariates fit y exactly, so there is no error to model.")
    return (replace(priors, mu=0) if symmetric else priors).with_defaults(
        replace(y, values=residuals)
    )


def _unit(residuals: np.ndarray, mu: float) -> float:
    """Return mu's stretching unit: well under mu if the skew leaves no doubt of its sign."""
    wide = 0.1 * residuals.std()
    is_skewed = np.sign(mu) * stats.skew(residuals) > 8 * np.sqrt(6 / len(residuals))
    return min(wide, 0.02 * abs(mu)) if is_skewed else wide
