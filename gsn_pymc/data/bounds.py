"""Limits of truncation and censoring, which on rounded data refer to recorded values.

Whole numbers that were kept if x >= 2 are truncated at 1.5, and those censored if x > 4 are
censored at 4.5. Whether the limit's own value occurs among the known ones tells >= from >.
"""

import math
from typing import Any

import numpy as np

from gsn_pymc.data.recording import Recording

_ON_THE_GRID = 0.05
"""A limit within this share of a cell from a recordable value is that value."""

_NEAR_CELLS = 3


def limits_on_edges(
    values: np.ndarray, recording: Recording, origins: Any, always: bool
) -> dict[str, Any]:
    """Return the fields of the recording that change when its limits move to the cells' edges.

    Unless ``always``, a limit stays where hardly a value is near: nothing then tells >= from >,
    and half a cell makes no difference.
    """
    changes: dict[str, Any] = {}
    if not recording.uses("resolution"):
        return changes
    is_known = np.broadcast_to(~recording.is_censored, values.shape)
    for way, side, other in ((1, "below", "above"), (-1, "above", "below")):
        # Mirrored, each limit is a lower one.
        mirrored = way * values, is_known, recording, way * origins, always
        limit = way * getattr(recording, f"truncated_{side}")
        if np.ndim(limit) == 0 and math.isfinite(limit):
            changes[f"truncated_{side}"] = way * _edge(limit, *mirrored)
        beyond = np.broadcast_to(np.isinf(getattr(recording, f"censored_{side}")), values.shape)
        if beyond.any() and is_known.any():
            limit = (way * values).min()
            at_limit = beyond & (way * values == limit)
            # Limits that vary by row are rounded times themselves.
            if 2 * at_limit.sum() > beyond.sum():
                name = f"censored_{other}"
                reach = changes.get(name, getattr(recording, name))
                changes[name] = np.where(at_limit, _edge(limit, *mirrored) - limit, reach)
    return changes


def _edge(
    limit: float, x: np.ndarray, is_known: np.ndarray, grid: Recording, origins: Any, always: bool
) -> Any:
    """Return the lower edge of the first cell that a lower limit keeps, on each row's grid."""
    steps = grid.step_at(limit * (1 + 1e-6 * np.sign(limit)))
    cell = np.ceil((limit - origins) / np.where(steps > 0, steps, np.inf) + _ON_THE_GRID)
    centres, widths = grid.rounding_cells(origins + steps * cell)
    edges = np.where(steps > 0, centres - widths / 2, limit)

    centres, widths = grid.rounding_cells(x)
    lowest = np.where(is_known, centres - widths / 2, np.inf)
    near = is_known & (x - limit <= _NEAR_CELLS * widths)
    if not (always or lowest.min() < limit or near.sum() >= _NEAR_CELLS):
        return limit
    if edges.ndim == 0:
        return float(min(edges, lowest.min()))
    classes = np.unique(steps, return_inverse=True)[1]
    least = np.full(classes.max() + 1, np.inf)
    np.minimum.at(least, classes, lowest)
    return np.minimum(edges, least[classes])
