"""Short ways into the package's inside, for the model of mu, sigma and p."""

import numpy as np

from gsn_pymc.model import charts, target
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import Component, Laws


def target_of(sample, priors):
    return Description(sample, priors).target(jacobian=True)


def to_points(own, thetas):
    return charts.to_points(own, np.pad(np.array(thetas, dtype=float), [(0, 0), (0, 2)]))


def to_thetas(own, points):
    return target.to_values(own, points)[:, :3]


def log_likelihood_of(sample, mu, sigma, p):
    return Laws([Component(mu, sigma, p)]).log_likelihood(sample, sample.values)
