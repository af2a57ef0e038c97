"""Users' tables and columns, from any library and in any dtype, as plain pandas objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from gsn_pymc.data.checks import is_number, refuse

_TIMES = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")


def is_table(data: Any) -> bool:
    """Say whether the data have named columns."""
    return isinstance(data, Mapping) or hasattr(data, "columns")


def index_of(data: Any) -> pd.Index | None:
    """Return the index of a pandas object, or of the first one in a dict of columns."""
    parts = data.values() if isinstance(data, Mapping) else [data]
    return next((part.index for part in parts if isinstance(part, pd.Series | pd.DataFrame)), None)


def matched(named: Mapping[str, Any]) -> list[Any]:
    """Put the rows of all pandas objects into the order of the first, by their index."""
    indexes = {name: at for name, given in named.items() if (at := index_of(given)) is not None}
    plain = [name for name, given in named.items() if name not in indexes and is_list_like(given)]
    first, result = next(iter(indexes), ""), dict(named)
    for name, own in indexes.items():
        index = indexes[first]
        if own.equals(index):
            continue
        if len(own) != len(index):
            raise ValueError(f"{first} has {len(index)} rows, but {name} has {len(own)}.")
        if not (own.is_unique and index.is_unique) or (rows := own.get_indexer(index)).min() < 0:
            raise ValueError(
                f"{name} cannot be matched to {first}: their indexes differ, and hold other labels "
                "or repeated ones. Give both one index, or pair them by position with .to_numpy()."
            )
        if plain:
            raise ValueError(
                f"The indexes of {first} and {name} are in different orders, and {plain[0]} has no "
                "index to say which it follows. Make it a Series, or put all in one order."
            )
        result[name] = named[name].iloc[rows]
    return list(result.values())


def column_or_values(table: Any, given: Any) -> Any:
    """Look a string up among a table's columns, and pass anything else through."""
    if not isinstance(given, str):
        return given
    columns = list(getattr(table, "columns", table)) if is_table(table) else []
    if given not in columns:
        raise ValueError(f"There is no column {given!r}. The columns are {columns}.")
    if columns.count(given) > 1:
        raise ValueError(f"There are {columns.count(given)} columns named {given!r}. Rename one.")
    return table[given]


def as_frame(data: Any, name: str) -> pd.DataFrame:
    """Return a table as a pandas frame whose columns are named by strings."""
    if hasattr(data, "get_columns"):  # polars, whose to_pandas needs pyarrow
        data = {column.name: column for column in data.get_columns()}
    elif hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, Mapping):
        columns = {
            key: _as_series(column).array if is_list_like(column) else column
            for key, column in zip(data, matched(data), strict=True)
        }
        is_one_row = not any(map(is_list_like, columns.values()))
        data = pd.DataFrame([columns] if is_one_row else columns)
    if not isinstance(data, pd.DataFrame):
        raise TypeError(
            f"{name} must be a DataFrame or a dict of columns, not a {type(data).__name__}."
        )
    return data.rename(columns=str).reset_index(drop=True)


def as_column(values: Any, name: str, entry: str = "value") -> pd.Series:
    """Return a complete column that is categorical, or else typed by what it holds."""
    if len(shape := getattr(values, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise ValueError(f"{name} must be one column, but has the shape {shape}.")
        values = np.asanyarray(values)[:, 0]
    column = _as_series(values).reset_index(drop=True)
    mend = "Drop or fill in such rows first."
    refuse(column.isna().to_numpy(), name, f"a missing {entry}", mend)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    column = pd.Series(np.asarray(column)).infer_objects()
    return column.astype(float) if infer_dtype(column) == "decimal" else column


def holds_numbers(column: pd.Series) -> bool:
    """Say whether a result of ``as_column`` holds numbers or truth values."""
    return column.dtype.kind in "biuf"


def holds_times(column: pd.Series) -> bool:
    """Say whether a result of ``as_column`` holds dates or durations."""
    return infer_dtype(column) in _TIMES


def as_floats(values: Any, name: str) -> pd.Series:
    """Return a column of numbers or truth values as doubles."""
    column = as_column(np.asarray(values), name)
    if len(column) and not holds_numbers(column):
        example = next((value for value in column if not isinstance(value, int | float)), None)
        mend = (
            "Convert it to a number, such as the days since a start."
            if holds_times(column)
            else "Convert it with pandas.to_numeric or, if these are labels, fit them by a formula."
        )
        raise TypeError(f"{name} must hold numbers, but has {example!r}. {mend}")
    return column.astype(float)


def as_categorical(column: pd.Series) -> pd.Series:
    """Give a column its own levels, in an order that does not depend on that of its rows."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    distinct = list(column.drop_duplicates())
    try:
        distinct.sort()
    except TypeError:
        distinct.sort(key=lambda label: (0, label) if is_number(label) else (1, repr(label)))
    return column.astype(pd.CategoricalDtype(pd.Index(distinct, tupleize_cols=False)))


def with_levels(column: pd.Series, levels: pd.CategoricalDtype, label: str, name: str) -> pd.Series:
    """Code the column ``label`` of the table ``name`` with given levels, whatever its dtype."""
    # A dict finds 1 under 1.0 and True, as an index does not.
    known = {level: code for code, level in enumerate(levels.categories)}
    near = {label_key(level): code for level, code in known.items()}
    positions, distinct = pd.factorize(column)
    found = [known.get(value, near.get(label_key(value), -1)) for value in distinct]
    codes = np.array(found, dtype=int)[positions]
    problem = f"the unseen category {column[codes < 0].tolist()[:1]} of {label}"
    refuse(codes < 0, name, problem, f"The model knows {list(known)}.")
    return pd.Series(pd.Categorical.from_codes(codes, dtype=levels))


def label_key(label: Any) -> Any:
    """Let a fraction such as 0.1 be one label, whether or not it has passed through float32."""
    return float(np.float32(label)) if isinstance(label, float) and label % 1 > 0 else label


def _as_series(values: Any) -> pd.Series:
    if hasattr(values, "to_list") and not isinstance(values, pd.Series | pd.Categorical):
        is_enum = type(values.dtype).__name__ == "Enum"  # polars' ordered categorical
        levels = pd.CategoricalDtype(list(values.dtype.categories), True) if is_enum else None
        return pd.Series(values.to_list(), dtype=levels)
    return pd.Series(values)
