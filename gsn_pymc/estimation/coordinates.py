"""Rough coordinates of (mu, sigma, p) for the larger models, before their own mode search."""

import numpy as np

from gsn_pymc.data.sample import Sample
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.search import scales
from gsn_pymc.posterior.target import Target, to_points
from gsn_pymc.priors import Priors


def prior_target(priors: Priors) -> Target:
    """Return the priors alone as a target, for their coordinates and M-step."""
    return Posterior(Sample(np.empty(0)), priors).target


def rough_anchors(priors: Priors, thetas: np.ndarray, size: float) -> np.ndarray:
    """Return anchors of the shape (3, 2, rows) for rows of (mu, sigma, p) from ``size`` data."""
    target = prior_target(priors)
    points = to_points(target, np.ascontiguousarray(thetas, dtype=float))
    anchors = np.zeros((3, 2, len(points)))
    anchors[target.free, 0], anchors[target.free, 1] = points.T, scales(target, size, points).T
    return anchors
