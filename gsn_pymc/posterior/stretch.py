"""The coordinate arcsinh(mu / unit), in which the ridge mu = p * mean is straight.

For small p that ridge is an exponential curve in (mu, logit p), which neither a few Student-t
parts nor a fixed metric can follow. The arcsinh is a logarithm that allows either sign. A unit of
zero leaves mu as it is.
"""

import math
from typing import Any

import numpy as np

from gsn_pymc.jit import jit_shared
from gsn_pymc.posterior.newton import Mode
from gsn_pymc.posterior.target import Target


@jit_shared
def stretch(mu: Any, unit: float) -> Any:
    """Return the coordinate of ``mu``."""
    return np.arcsinh(mu / unit) if unit else mu


@jit_shared
def unstretch(coordinate: Any, unit: float) -> Any:
    """Invert ``stretch``."""
    return unit * np.sinh(coordinate) if unit else coordinate


@jit_shared
def slope(mu: Any, unit: float) -> Any:
    """Return the derivative of mu in its coordinate."""
    return np.hypot(mu, unit) if unit else 1.0


def can_stretch(target: Target) -> bool:
    """Say whether there is a ridge, and mu's coordinate is mu itself."""
    on_mu = target.priors[0]
    return {0, 2} <= set(target.free) and on_mu.high == -on_mu.low == math.inf


def stretch_unit(target: Target, modes: list[Mode]) -> float:
    """Choose a unit well under mu if its sign is certain, and a wide one if it is not."""
    # Under truncation the ridge can run on through zero.
    if not can_stretch(target) or math.isfinite(min(-target.tally.low, target.tally.high)):
        return 0.0
    mu, sd = np.array([(mode.point[0], mode.conditional_sds[0]) for mode in modes]).T
    if np.ptp(np.sign(mu)):
        return float(3 * np.maximum(sd, np.abs(mu)).min())
    return float(unit_for(mu, sd).min())


def unit_for(mu: Any, sd: Any) -> Any:
    """Return the unit for a mu that has this sd given sigma and p."""
    # The lower bound keeps zero within reach, should the user add to the model.
    return np.maximum(3 * sd / (1 + (mu / sd / 3) ** 4), 0.02 * np.abs(mu))


def stretched(mode: Mode, unit: float) -> Mode:
    """Restate a mode whose first coordinate is mu."""
    point, slopes = mode.point.copy(), np.ones_like(mode.point)
    point[0], slopes[0] = stretch(point[0], unit), slope(point[0], unit)
    covariance = mode.covariance / np.outer(slopes, slopes)
    return Mode(point, mode.log_density + math.log(slopes[0]), covariance)
