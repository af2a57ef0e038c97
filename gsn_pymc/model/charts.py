"""Coordinates in which a posterior is round, and the way from values back to a point.

Two ridges run through GSN's likelihood.

- Without a location, mu / p is the mean. For small p that is an exponential curve in the plain
  coordinates, and a line once mu is *stretched* to arcsinh(mu / unit): a logarithm of either sign.
- With a location, sharp data fix the first tooth, location + mu. Smooth data fix the *moments*:
  the mean location + mu / p, the sd, and loosely kappa = mu / (sigma sqrt(p)).
"""

from typing import Any

import numpy as np

from gsn_pymc.model.coordinates import Space
from gsn_pymc.model.laws import to_link
from gsn_pymc.model.log_priors import to_plain
from gsn_pymc.model.priors import PARAMETERS, Family
from gsn_pymc.model.target import Target, unfolded
from gsn_pymc.model.terms import vine_root


def is_unbounded(space: Space) -> np.ndarray:
    """Say which entries are free over the whole line, so that a chart can move them."""
    priors = space.priors
    is_scalar = (priors["family"] != Family.FIXED) & (priors["family"] != Family.POOLED)
    return is_scalar & (priors["low"] == -np.inf) & (priors["high"] == np.inf)


def charted(target: Target, **chart: Any) -> Target:
    """Change the fields of the target's chart."""
    return target._replace(space=target.space._replace(**chart))


def stretch_unit(mu: np.ndarray, sd: np.ndarray) -> float:
    """Choose a unit well under mu if its sign is certain, and a wide one if it is not.

    The arguments hold mu at each mode that matters, and its sd there given all else.
    """
    if np.ptp(np.sign(mu)):
        return float(3 * np.maximum(sd, np.abs(mu)).min())
    # The lower bound keeps zero within reach, should the user add to the model.
    return float(np.maximum(3 * sd / (1 + (mu / sd / 3) ** 4), 0.02 * np.abs(mu)).min())


def to_points(target: Target, values: np.ndarray) -> np.ndarray:
    """Return the point of each row of values. Fixed entries are put right."""
    space = target.space
    values = np.where(space.priors["family"] == Family.FIXED, space.priors["a"], values)
    sigma = values[:, target.predictors.components].copy()
    return _folded(space, to_plain(space.priors, np.ascontiguousarray(values), sigma), values)


def recharted(source: Target, goal: Target, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move points to another chart; also return the log Jacobian of the new in the old."""
    old = unfolded(source, points)
    points = _folded(goal.space, old.plain.copy(), old.values)
    return points, old.log_jacobian - unfolded(goal, points).log_jacobian


def effect_priors(group: Any, values: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return a term's entries, and the mean and sd of each effect given its earlier columns."""
    first, levels, width, spreads = group.item()[:4]
    entries, vine = slice(first, first + width * levels), spreads + width
    root = vine_root(values[:, vine : vine + width * (width - 1) // 2], width)
    root = values[:, spreads:vine, None] * root
    effects = values[:, entries].reshape(-1, width, levels)
    sds = np.broadcast_to(np.einsum("mii->mi", root)[..., None], effects.shape)
    means = effects - sds * np.linalg.solve(root, effects)
    return entries, means.reshape(len(values), -1), sds.reshape(len(values), -1)


def centre_of(group: Any, values: np.ndarray) -> Any:
    """Return mu, log sigma or logit p, if a term's effects centre on it."""
    whole = group["whole"]
    return to_link(PARAMETERS[whole], values[:, [whole]]) if whole >= 0 else 0.0


def _folded(space: Space, plain: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Invert the chart of ``coordinates.unfold``, in place."""
    if size := len(space.by_moments) * space.shifts.any():
        mu, p = values[:, :size], values[:, 2 * size : 3 * size]
        plain += mu @ space.shifts[:, 0] + (mu / p) @ space.shifts[:, 1]
    for k in np.flatnonzero(space.by_moments):
        mu, sigma, p = values[:, k :: len(space.by_moments)].T[:3]
        kappa = mu / (sigma * np.sqrt(p))
        plain[:, k] = np.arcsinh(kappa)
        plain[:, len(space.by_moments) + k] += np.log((1 + kappa**2 * (1 - p)) / p) / 2
    for entry in np.flatnonzero(space.units):
        plain[:, entry] = np.arcsinh(plain[:, entry] / space.units[entry])
    for group in space.groups:
        entries, means, sds = effect_priors(group, values)
        ratio = values[:, [2]] / group["from_p"] if group["from_p"] else 1.0
        estimates, errors = space.pooling[:, None, entries] * ratio ** group["power"]
        estimates = estimates + group["slide"] * np.log(ratio)
        trust = sds**2 / (sds**2 + errors**2)
        centres = means + trust * (estimates - centre_of(group, values) - means)
        plain[:, entries] = (values[:, entries] - centres) / (errors * np.sqrt(trust))
    return np.ascontiguousarray(plain[:, space.free])
