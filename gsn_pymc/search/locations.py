"""Guesses for a model with a location or a regression.

A least-squares fit blurs a comb's teeth. A low quantile's regression lies inside the first tooth,
so the guesses build on those too, and scan mu from there. Sharp combs get guesses of their own.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from gsn_pymc.model.assembly import errors_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.priors import robust_spread
from gsn_pymc.search.combs import comb_guesses
from gsn_pymc.series.elementwise import quantiles

_LEVELS = (0.05, 0.2)
"""The regression quantiles that are taken to lie in the first tooth."""

_MU_SHARES = np.geomspace(0.003, 6, 80)
"""The values of mu that are scanned, over the distance from such a quantile to the mean."""

_KAPPAS, _SMOOTH_P = (0.0, 0.5, -0.5, 1.5, -1.5, 4.0, -4.0), (0.03, 0.15, 0.5, 0.9)
"""The shapes of the smooth guesses: from Laplace to exponential, and on to nearly Normal."""


type Table = tuple[np.ndarray, np.ndarray, Any]
"""Fitted values, rows of (mu, sigma, p), and what each of those rows adds to the fitted values."""


def with_laws(
    model: Description, values: np.ndarray, thetas: np.ndarray, shifts: Any
) -> np.ndarray:
    """Return copies of some values with other (mu, sigma, p), and with the location shifted."""
    rows = values + np.outer(shifts + 0 * thetas[:, 0], model.location.shift)
    rows += np.outer(thetas[:, 0] - values[0], model.location.tooth_shift)
    rows[:, :3] = thetas
    return rows


def _errors(
    model: Description, base: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return those of the rows that have errors under these values, and the errors."""
    errors, kept = errors_of(model, model.location_at(base))
    kept = np.arange(len(model))[kept]
    is_wanted = np.isin(kept, rows) if len(rows) < len(model) else slice(None)
    return kept[is_wanted], errors.values[is_wanted]


def least_squares(model: Description, base: np.ndarray) -> np.ndarray:
    """Return the values with the location fitted by least squares."""
    if len(model.location.free) == 0:
        return base
    return base + model.location.closest(*_errors(model, base, model.some_rows))


def guesses(
    model: Description, base: np.ndarray, rows: np.ndarray, with_combs: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return smooth guesses and others, from some of the rows."""
    (rows, y), priors = _errors(model, base, rows), model.priors
    columns, has_constant = model.location.columns(rows), model.location.can_shift
    columns = columns if has_constant else np.column_stack([columns, np.ones(len(y))])
    units = np.linalg.norm(columns, axis=0).clip(1e-300)
    left, singular, right = np.linalg.svd(columns / units, full_matrices=False)
    is_spanned = singular > 1e-10 * singular[0]  # a rare level may be missing from the rows
    x, unmix = left[:, is_spanned], right[is_spanned].T / singular[is_spanned] / units[:, None]

    def as_values(fitted: np.ndarray, thetas: np.ndarray, shifts: Any) -> np.ndarray:
        values, coefficients = base.copy(), unmix @ (fitted @ x)
        values[model.location.free] += coefficients[: len(model.location.free)]
        if not has_constant:  # the law's mean has to make up for the constant
            mean = coefficients[-1] + shifts + thetas[:, 0] / thetas[:, 2]
            thetas = thetas.copy()
            thetas[:, 2] = np.clip(thetas[:, 0] / mean, 1e-4, 0.98)
            thetas[:, 0] = np.where(thetas[:, 0] * mean > 0, thetas[:, 0], mean * thetas[:, 2])
        return with_laws(model, values, thetas, shifts)

    fitted = x @ (y @ x)
    kappa, p = np.reshape(np.meshgrid(_KAPPAS, _SMOOTH_P), (2, -1))
    p = np.full_like(p, priors.p) if isinstance(priors.p, float) else p
    sigma = (y - fitted).std() * np.sqrt(p / (1 + kappa**2 * (1 - p)))
    mu = np.full_like(p, priors.mu) if isinstance(priors.mu, float) else kappa * sigma * np.sqrt(p)
    smooth = as_values(fitted, np.column_stack([mu, sigma, p]), -mu / p)
    if priors.p == 1 or priors.mu == 0 or not with_combs:
        return smooth, smooth[:0]
    if isinstance(priors.mu, float):
        tables = _on_known_teeth(x, y, priors.mu, priors.sigma)
    else:
        designs = [
            term.design.x[rows] for term in model.coefficients if term.parameter == "location"
        ]
        tables = _along_edges(x, y, designs[0] if designs else x[:, :0])
    return smooth, np.vstack([as_values(*table) for table in tables])


def _quantile_regression(x: np.ndarray, y: np.ndarray, level: float) -> np.ndarray:
    """Approximate a regression quantile's fitted values, on an orthonormal x, by reweighting."""
    if x.shape[1] == 1:
        return np.full_like(y, np.quantile(y, level))
    fitted = x @ (y @ x)
    for softness in robust_spread(y - fitted) * np.geomspace(0.3, 1e-4, 30):
        residuals = y - fitted
        weighted = x.T * (np.abs(level - (residuals < 0)) / (np.abs(residuals) + softness))
        fitted = fitted + x @ np.linalg.solve(weighted @ x, weighted @ residuals)
    return fitted


def _along_edges(x: np.ndarray, y: np.ndarray, design: np.ndarray) -> Iterator[Table]:
    residuals = y - x @ (y @ x)
    for sign, level in itertools.product((1, -1), _LEVELS):
        line = sign * _quantile_regression(x, sign * y, level)
        # In the direction of the skew, the first tooth is near the line and the mean beyond it.
        beyond = max(sign * (y - line).mean(), 0.1 * residuals.std())
        mu, sharpness = np.reshape(
            np.meshgrid(beyond * _MU_SHARES, [0.04, 0.12, 0.3, 0.6]), (2, -1)
        )
        sigma = sharpness * mu
        p = mu / np.maximum(beyond - sigma + mu, 1.02 * mu)
        shifts = -quantiles(level, 1 - level, mu, sigma, p)[0]
        yield line, np.column_stack([sign * mu, sigma, p]), sign * shifts

    sign = 1 if np.mean(residuals**3) > 0 else -1
    edge = _quantile_regression(x, sign * y, 0.02)
    for line, theta in comb_guesses(x, sign * y, edge, design):
        yield sign * line, theta[None] * [sign, 1, 1], 0.0


def _on_known_teeth(x: np.ndarray, y: np.ndarray, mu: float, sigma: Any) -> Iterator[Table]:
    """Put the lowest few values on each of the first teeth."""
    sign = np.sign(mu)
    edge = sign * _quantile_regression(x, sign * y, 0.02)
    lowest = sign * np.sort(sign * (y - edge))[:3]
    shifts = (lowest[:, None] - mu * np.arange(1, 6)).ravel()
    p = np.clip(mu / ((y - edge).mean() - shifts), 1e-3, 0.98)
    width = sigma if isinstance(sigma, float) else 0.1 * abs(mu)
    yield edge, np.column_stack(np.broadcast_arrays(mu, width, p)), shifts
