"""A mixture's weights, and the order of its components."""

from typing import Any

import numpy as np

from gsn_pymc.model.priors import Family, Marginal
from gsn_pymc.model.terms import Variable

COMPONENT = "component"
"""The dimension along a mixture's components."""

MOST_COMPONENTS, FEWEST_MEMBERS = 12, 4


def sticks_variable(components: int, concentration: float) -> Variable:
    """Return Dirichlet weights as the shares that are broken off a stick, which are independent."""
    rest = concentration * np.arange(components - 1.0, 0, -1)
    return Variable(
        "sticks",
        Marginal("sticks", Family.BETA, concentration, rest, 0.0, 1.0),
        rest.shape,
        reach=2.0,
    )


def sorting_keys(mu: Any, sigma: Any, p: Any, location: Any) -> tuple[Any, ...]:
    """Return what components can be sorted by: the first tooth, the mean and sigma."""
    return location + mu, location + mu / p, sigma


def stick_weights(sticks: Any, xp: Any = np) -> Any:
    """Return the weights that result from breaking these shares off a stick."""
    one = xp.ones_like(sticks[..., :1])
    left = xp.concatenate([one, xp.exp(xp.log1p(-sticks).cumsum(axis=-1))], axis=-1)
    return left * xp.concatenate([sticks, one], axis=-1)


def sticks_of(weights: Any, xp: Any = np) -> Any:
    """Invert ``stick_weights``."""
    left = weights[..., ::-1].cumsum(axis=-1)[..., ::-1]
    return (weights / xp.maximum(left, 1e-300))[..., :-1]


def component_order(values: np.ndarray, size: int, order_by: int) -> np.ndarray:
    """Rank the components by one of ``sorting_keys``, given entries along the last axis."""
    scalars = np.split(values[..., : 4 * size], 4, axis=-1)
    return np.argsort(sorting_keys(*scalars)[order_by], axis=-1, kind="stable")


def in_order(values: np.ndarray, size: int, order_by: int) -> np.ndarray:
    """Return the entries with the components relabelled by ``component_order``."""
    if size == 1:
        return values
    order = component_order(values, size, order_by)
    *scalars, sticks, rest = np.split(values, [*size * np.arange(1, 5), 5 * size - 1], axis=-1)
    *scalars, weights = (
        np.take_along_axis(own, order, axis=-1) for own in (*scalars, stick_weights(sticks))
    )
    return np.concatenate([*scalars, sticks_of(weights), rest], axis=-1)
