"""Observations with a group label each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import as_vector, column_or_values, refuse


def split_groups(data: Any, groups: Any, column: str | None) -> tuple[Any, pd.Index, np.ndarray]:
    """Return the unchecked values, the distinct labels and each value's position among those.

    ``data`` is a table with ``groups`` and ``column`` naming its columns, or values with
    ``groups`` holding their labels.
    """
    if groups is None:
        raise TypeError("groups is missing. Give a column's name or a label for each observation.")
    labels = pd.Series(np.asarray(column_or_values(data, groups)))
    if column is None and len(getattr(data, "shape", ())) == 2 and hasattr(data, "columns"):
        others = [name for name in data.columns if not (isinstance(groups, str) and name == groups)]
        if len(others) != 1:
            raise ValueError(f"Say which of {others} holds the observations, with column=.")
        data = data[others[0]]
    values = data if column is None else column_or_values(data, column)
    if len(labels) != len(values):
        raise ValueError(f"groups has {len(labels)} labels for {len(values)} observations.")
    refuse(labels.isna().to_numpy(), "groups", "a missing label", "Drop or label such rows first.")
    positions, distinct = pd.factorize(labels, sort=True)
    return values, distinct, positions


def as_groups(
    data: Any, groups: Any, column: str | None
) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """Like ``split_groups`` with checked values; a mapping from labels to arrays works too."""
    if isinstance(data, Mapping) and groups is None:
        parts = [as_vector(values, f"data[{label!r}]") for label, values in data.items()]
        positions = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        return np.concatenate([[], *parts]), pd.Index(list(data)), positions
    values, labels, positions = split_groups(data, groups, column)
    return as_vector(values, column or "data"), labels, positions


def rows_by_group(positions: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each group."""
    return np.split(np.argsort(positions, kind="stable"), np.cumsum(np.bincount(positions))[:-1])
