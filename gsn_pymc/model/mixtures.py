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


def sorted_components(
    scalars: dict[str, Any], sticks: Any, xp: Any, order_by: int
) -> dict[str, Any]:
    """Add the weights, and sort all by one of ``sorting_keys``."""
    order = xp.argsort(sorting_keys(**scalars)[order_by], axis=-1)
    unsorted = {"weights": stick_weights(sticks, xp), **scalars}
    return {name: xp.take_along_axis(v, order, axis=-1) for name, v in unsorted.items()}
