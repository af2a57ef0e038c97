"""Moving a larger model's anchors to its dominant mode, by climbing the model's own density."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm

from gsn_pymc.kernels.hops import ModeFamily
from gsn_pymc.posterior.newton import Mode, climb, modes_above
from gsn_pymc.steps.hops import Landscape, attach_landscape

type Start = Mapping[str, np.ndarray]
"""Unconstrained values by variable name. Names that are not free in the model are ignored."""


def worth_a_hop(modes: list[Mode]) -> list[Mode]:
    """Return the modes that hold at least 0.3% of the mass."""
    return modes_above(modes, 0.003)


def settle(model: pm.Model, starts: Sequence[Start], size: int, climbs: int = 6) -> Landscape:
    """Climb from the best starts, anchor the model at the mode with most mass, and tag the rest.

    The anchors' provisional scales must be about the posterior's width.
    """
    names = [variable.name for variable in model.free_RVs]
    anchors = [model[f"{name}_anchor"] for name in names]
    centre, scale = np.hstack([anchor.get_value()[:2].reshape(2, -1) for anchor in anchors])
    function = model.logp_dlogp_function(ravel_inputs=True)

    def objective(points: np.ndarray) -> tuple[np.ndarray, ...]:
        pairs = [function(point.astype(function.dtype)) for point in points]
        return tuple(np.array(column, float) for column in zip(*pairs, strict=True))

    flat = np.array([np.hstack([np.ravel(start[name]) for name in names]) for start in starts])
    points = (flat - centre) / scale
    with np.errstate(all="ignore"):
        best = np.argsort(-np.nan_to_num(objective(points)[0], nan=-np.inf))[:climbs]
        modes = climb(objective, np.ones_like, points[best], size, 1e-2)
    if not modes:
        raise ValueError("The data have no probability under these priors. Check their units.")
    modes.sort(key=lambda mode: -mode.log_mass)
    origin, units = modes[0].point, modes[0].widths
    placed, first = np.stack([centre + scale * origin, scale * units]), 0
    for anchor in anchors:
        value = anchor.get_value()
        value[:2] = placed[:, first : first + value[0].size].reshape(value[:2].shape)
        anchor.set_value(value)
        first += value[0].size
    shared = worth_a_hop(modes)
    families = [ModeFamily.of(np.arange(first), shared, origin, units)] if len(shared) > 1 else []
    metric = modes[0].covariance / np.outer(units, units)
    landscape = Landscape([variable.name for variable in model.value_vars], families, metric)
    attach_landscape(model, landscape)
    return landscape
