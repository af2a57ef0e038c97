"""Point estimates with the group effects integrated out, by Laplace's method as in lme4."""

import itertools

import numpy as np
from scipy import optimize

from gsn_pymc.model.description import Description
from gsn_pymc.model.priors import Family
from gsn_pymc.model.target import Target, survey
from gsn_pymc.search.newton import Mode, climb

_MOST_SDS = 30.0
"""How far from the start an sd over groups may run towards zero, in posterior sds."""


def count_parameters(target: Target) -> int:
    """Return the number of free entries that are not group effects. They come first in a point."""
    return int(np.sum(target.space.priors["family"][target.space.free] != Family.POOLED))


def marginal_optimum(model: Description, target: Target, start: Mode) -> tuple[Mode, bool]:
    """Maximise over the parameters from a posterior mode, and say whether that converged.

    The result's height and covariance are those of the parameters alone.
    """
    size = count_parameters(target)
    root, effects = np.linalg.cholesky(start.covariance[:size, :size]), start.point[size:]

    def integrated(white: np.ndarray) -> tuple[np.ndarray, float]:
        parameters = start.point[:size] + root @ white

        def objective(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            at = survey(target, np.hstack([np.tile(parameters, (len(rows), 1)), rows]), keep=False)
            return at.log_density, at.gradient[:, size:]

        found = climb(objective, np.ones_like, effects[None], len(model), 1e-12, model.local_shape)
        return (
            (np.r_[parameters, found[0].point], found[0].log_mass)
            if found
            else (start.point, -1e300)
        )

    def loss(white: np.ndarray) -> float:
        return -integrated(white)[1]

    bounds, options = [(-_MOST_SDS, _MOST_SDS)] * size, {"eps": 1e-4, "gtol": 1e-3, "ftol": 1e-10}
    best = optimize.minimize(loss, np.zeros(size), bounds=bounds, options=options)
    point, height = integrated(best.x)
    effects, steps, hessian = point[size:], 0.1 * np.eye(size), np.empty((size, size))
    for i, j in itertools.combinations_with_replacement(range(size), 2):
        both = steps[i] + steps[j]
        hessian[i, j] = hessian[j, i] = loss(best.x + both) + loss(best.x - both) + 2 * height
    own = np.diag(hessian) / 4
    bends, axes = np.linalg.eigh((hessian - own - own[:, None]) / (2 * 0.1**2))
    covariance = root @ (axes / np.maximum(np.abs(bends), 1e-4)) @ axes.T @ root.T
    converged = bool(np.sum((best.jac @ axes) ** 2 / np.maximum(bends, 0.1)) < 0.1)
    return start._replace(point=point, log_density=height, covariance=covariance), converged
