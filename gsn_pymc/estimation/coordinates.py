"""Rough coordinates of (mu, sigma, p) for the larger models, before their own mode search."""

from typing import Any

import numpy as np

from gsn_pymc.data.sample import Sample
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.search import scales
from gsn_pymc.posterior.stretch import can_stretch, slope, stretch, unit_for
from gsn_pymc.posterior.target import Target, to_points
from gsn_pymc.priors import Priors


def prior_target(priors: Priors) -> Target:
    """Return the priors alone as a target, for their coordinates and M-step."""
    return Posterior(Sample(np.empty(0)), priors).target


def rough_anchors(
    priors: Priors, thetas: np.ndarray, size: float, units: Any = None
) -> list[np.ndarray]:
    """Return the anchors of mu, sigma and p, with a column for each row of ``thetas``.

    ``size`` is the number of observations behind a row. Given ``units``, mu is stretched by them
    unless its prior has a bound.
    """
    target = prior_target(priors)
    points = to_points(target, np.ascontiguousarray(thetas, dtype=float))
    anchors = np.zeros((3, 2, len(points)))
    anchors[target.free, 0], anchors[target.free, 1] = points.T, scales(target, size, points).T
    if units is None or not can_stretch(target):
        return list(anchors)
    (mu, widths), units = anchors[0], np.broadcast_to(units, len(points))
    stretched = [list(map(stretch, mu, units)), widths / list(map(slope, mu, units)), units]
    return [np.array(stretched), *anchors[1:]]


def rough_units(thetas: np.ndarray, sizes: Any) -> np.ndarray:
    """Return the unit that stretches mu in each row, allowing for the model's other unknowns."""
    mu, sigma, p = thetas.T
    return unit_for(mu, 2 * np.hypot(sigma * np.sqrt(p), mu * np.sqrt(1 - p)) / np.sqrt(sizes))
