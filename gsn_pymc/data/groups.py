"""Observations with a group label each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import as_vector
from gsn_pymc.data.frames import as_categorical, as_column, column_or_values, is_table, matched


def observed_column(data: Any, column: str | None, used: list[Any]) -> Any:
    """Return a table's column of observations: the named one, or the only one that is not used."""
    if column is None and is_table(data):
        used = [name for name in used if isinstance(name, str)]
        others = [name for name in getattr(data, "columns", data) if name not in used]
        if len(others) != 1:
            raise ValueError(
                f"Say which of {others} holds the observations, with column= or formula=."
            )
        return data[others[0]]
    values = data if column is None else column_or_values(data, column)
    if hasattr(values, "num_censored"):
        raise TypeError("CensoredData does not keep the order of its values, so it has no groups.")
    return values


def labels_of(groups: Any, size: int) -> tuple[pd.Index, np.ndarray]:
    """Return the distinct labels, and each observation's position among them."""
    if groups is None:
        raise TypeError("groups is missing. Give a column's name or a label for each observation.")
    labels = as_column(groups, "groups", "label")
    if len(labels) != size:
        raise ValueError(f"groups has {len(labels)} labels for {size} observations.")
    # Sorted by value, so that a categorical gives the groups that its plain labels would.
    coded = as_categorical(pd.Series(np.asarray(labels))).cat
    return coded.categories, coded.codes.to_numpy(int)


def as_groups(
    data: Any, groups: Any, column: str | None
) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """Return the checked values, the distinct labels and each value's position among those.

    ``data`` is a table with ``groups`` and ``column`` naming its columns, or values with ``groups``
    holding their labels, or a mapping from labels to arrays.
    """
    if isinstance(data, Mapping) and groups is None:
        parts = [as_vector(values, f"data[{label!r}]") for label, values in data.items()]
        positions = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        return np.concatenate([[], *parts]), pd.Index(list(data), tupleize_cols=False), positions
    labels, values = column_or_values(data, groups), observed_column(data, column, [groups])
    labels, positions = labels_of(matched({"data": values, "groups": labels})[1], len(values))
    return as_vector(values, column or "data"), labels, positions


def as_coordinate(labels: pd.Index) -> list[Any]:
    """Return the labels as a result can store them: numbers as they are, and the rest as text."""
    if labels.dtype.kind in "biuf":
        return labels.tolist()
    texts = labels.astype(str) if labels.dtype.kind == "M" else pd.Index(list(map(str, labels)))
    for text in texts[texts.duplicated()]:
        raise ValueError(f"groups has different labels that both read {text!r}. Use one type.")
    return texts.tolist()


def rows_by_group(positions: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each group."""
    return np.split(np.argsort(positions, kind="stable"), np.cumsum(np.bincount(positions))[:-1])
