"""The pieces that every builder's model is made of."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.distributions.anchored import Centred, Stretched, anchored
from gsn_pymc.distributions.gsn import GSN
from gsn_pymc.distributions.log_uniform import SoftLogUniform
from gsn_pymc.distributions.recorded import Arguments, RecordedGSN
from gsn_pymc.ops.observations import fixed_data
from gsn_pymc.priors import PARAMETERS, Family, Marginal, Priors

FITTED_OBSERVATION = "fitted_observation"

_FAMILIES = {
    Family.NORMAL: pm.Normal,
    Family.INVERSE_GAMMA: pm.InverseGamma,
    Family.INVERSE_GAMMA_ON_SQUARE: pm.InverseGamma,
    Family.BETA: pm.Beta,
    Family.LOG_UNIFORM: SoftLogUniform,
}


def recorded_constant(name: str, value: Any, dims: Any = None, dtype: type = float) -> Any:
    """Make a constant that results keep in their ``constant_data``."""
    constant = pt.constant(np.asarray(value, dtype=dtype), name=name)
    pm.modelcontext(None).register_data_var(
        constant, dims=(dims,) if isinstance(dims, str) else dims
    )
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
        hyperparameters = (
            recorded_constant(label, value, dims if np.ndim(value) else None)
            for label, value in marginal.hyperparameters().items()
        )
        prior = _FAMILIES[marginal.family].dist(*hyperparameters, shape=shape or None)
    transform = Centred(marginal.low, marginal.high) if len(anchor) == 2 else Stretched()
    return anchored(name, prior, anchor, transform, marginal.keyword == "sigma2", dims)


def add_parameters(priors: Priors, anchors: list[np.ndarray]) -> list[TensorVariable]:
    """Add a scalar mu, sigma and p."""
    return list(map(add_parameter, PARAMETERS, priors.marginals(), anchors))


def add_observations(
    name: str, sample: Sample, mu: Any, sigma: Any, p: Any, **extras: Any
) -> TensorVariable:
    """Add the likelihood of a sample. ``extras`` are further arguments of ``RecordedGSN``."""
    observed, arguments = observations_of(sample, **extras)
    options = {"observed": observed, "dims": OBSERVATION}
    if not arguments:
        return GSN(name, mu, sigma, p, **options)
    return RecordedGSN(name, Arguments(mu, sigma, p, **arguments), **options)


def observations_of(sample: Sample, **extras: Any) -> tuple[TensorVariable, dict[str, Any]]:
    """Give the model a sample's dimension and constants; return its values and ``Arguments``."""
    model = pm.modelcontext(None)
    if OBSERVATION not in model.dim_lengths:
        model.add_coord(OBSERVATION, length=len(sample))
    # pm.set_data can give a regression new rows, which were not recorded as the fitted ones were.
    rows = FITTED_OBSERVATION if "location" in extras else OBSERVATION
    for key, value in sample.recording().items():
        if np.ndim(value) and rows not in model.dim_lengths:
            model.add_coord(rows, length=len(sample))
        extras[key] = recorded_constant(key, value, rows if np.ndim(value) else None)
    return fixed_data(sample), extras and extras | {"origin": sample.origin}
