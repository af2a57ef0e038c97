"""The pieces that every builder's model is made of."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.distributions.anchored import anchored
from gsn_pymc.distributions.gsn import GSN
from gsn_pymc.distributions.recorded import RecordedGSN, Recording
from gsn_pymc.priors import HYPERPARAMETERS, Family, Marginal

_FAMILIES = {
    Family.NORMAL: pm.Normal,
    Family.INVERSE_GAMMA: pm.InverseGamma,
    Family.INVERSE_GAMMA_ON_SQUARE: pm.InverseGamma,
    Family.BETA: pm.Beta,
}


def recorded_constant(name: str, value: Any) -> TensorVariable:
    """Make a constant that results keep in their ``constant_data``."""
    constant = pt.constant(np.asarray(value, dtype=float), name=name)
    pm.modelcontext(None).register_data_var(constant)
    return constant


def add_parameter(
    name: str, marginal: Marginal, anchor: np.ndarray, dims: Any = None
) -> TensorVariable:
    """Add one of mu, sigma and p, given its unconstrained start and the scale about it."""
    shape = anchor.shape[1:]
    if marginal.family == Family.FIXED:
        return pm.Deterministic(name, pt.constant(np.full(shape, marginal.a)), dims=dims)
    if marginal.family == Family.CUSTOM:
        # A copy, so that one distribution can serve several variables and models.
        prior = change_dist_size(marginal.distribution, shape)
    else:
        labels = [
            f"{marginal.keyword}_prior_{label}" for label in HYPERPARAMETERS[marginal.keyword]
        ]
        hyperparameters = map(recorded_constant, labels, (marginal.a, marginal.b))
        prior = _FAMILIES[marginal.family].dist(*hyperparameters, shape=shape or None)
    bounds = marginal.low, marginal.high
    return anchored(name, prior, anchor, bounds, marginal.keyword == "sigma2", dims)


def add_observations(name: str, sample: Sample, mu: Any, sigma: Any, p: Any) -> TensorVariable:
    """Add the likelihood of a sample."""
    pm.modelcontext(None).add_coord(OBSERVATION, length=len(sample))
    # Shared, not constant, so that the compiled graph serves the next data set too.
    options = {"observed": pytensor.shared(sample.values), "dims": OBSERVATION}
    if sample.resolution == 0:
        return GSN(name, mu, sigma, p, **options)
    constants = {key: recorded_constant(key, value) for key, value in sample.recording().items()}
    recording = Recording(**constants, origin=np.float64(sample.origin))
    return RecordedGSN(name, mu, sigma, p, recording, **options)
