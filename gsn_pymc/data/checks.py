"""Turning users' input into arrays, or into an error that names the cause."""

import numbers
from decimal import Decimal
from typing import Any

import numpy as np

type Seed = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None

MAGNITUDE_LIMIT = 1e100
"""Squares and products of the data must stay within the range of a double."""


def _position(index: Any) -> str:
    return f"position {index[0] if len(index) == 1 else tuple(map(int, index))}"


def refuse(bad: np.ndarray, name: str, problem: str, mend: str) -> None:
    """Raise a ValueError that names the first true position of ``bad``, if there is one."""
    if bad.any():
        where = _position(np.argwhere(bad)[0])
        raise ValueError(f"{name} has {problem} at {where} ({bad.sum()} in all). {mend}")


def as_numbers(values: Any, name: str) -> np.ndarray:
    """Copy array-like input of any shape into finite doubles."""
    missing = "Drop or fill in the missing values first."
    if np.ma.isMaskedArray(values):
        refuse(np.ma.getmaskarray(values), name, "a masked value", missing)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of unequal length. Pass a flat sequence.") from None
    if array.ndim == 0:
        raise TypeError(f"{name} must be a sequence of numbers, not a {type(values).__name__}.")
    if array.dtype.kind in "OUS":
        import pandas as pd

        array = np.asarray(values, dtype=object)
        refuse(pd.isna(array), name, "a missing value", missing)
        for index, value in np.ndenumerate(array):
            if not isinstance(value, numbers.Real | Decimal):
                kind = "text" if isinstance(value, str | bytes) else f"a {type(value).__name__}"
                raise TypeError(
                    f"{name} has {kind}, {value!r}, at {_position(index)}. "
                    "Convert it to numbers, for example with pandas.to_numeric."
                )
    elif array.dtype.kind not in "iuf":
        raise TypeError(f"{name} has the type {array.dtype}. Convert it to real numbers.")
    array = array.astype(float)
    if array.size == 0:
        raise ValueError(f"{name} is empty. Pass at least two different values.")
    refuse(np.isnan(array), name, "a missing value (NaN)", missing)
    mend = "Drop it or, if it is censored, pass scipy.stats.CensoredData."
    refuse(np.isinf(array), name, "an infinite value", mend)
    too_large = np.abs(array) > MAGNITUDE_LIMIT
    refuse(too_large, name, f"a value beyond {MAGNITUDE_LIMIT:g}", "Use larger units.")
    return array


def as_vector(values: Any, name: str) -> np.ndarray:
    """Copy a sequence, a series or a one-column table into a vector of finite doubles."""
    shape = getattr(values, "shape", ())
    if len(shape) < 2 or shape[1:] == (1,):
        array = as_numbers(values, name)
        shape = array.shape
        if shape[1:] in ((), (1,)):
            return array.reshape(-1)
    raise ValueError(f"{name} must be one-dimensional, but has the shape {shape}. Pass one column.")


def require_spread(values: np.ndarray, name: str) -> None:
    """Refuse data that say nothing about sigma."""
    spread = np.ptp(values)
    if spread == 0:
        raise ValueError(
            f"{name} is constant: every value is {values.flat[0]:g}. "
            "Pass at least two different values."
        )
    if spread < 1 / MAGNITUDE_LIMIT:
        raise ValueError(f"{name} spans less than {1 / MAGNITUDE_LIMIT:g}. Use smaller units.")
    if spread < 1e-12 * np.abs(values).max():
        raise ValueError(
            f"{name} is constant to 12 digits, so its spread is mostly floating-point error. "
            "Subtract the common part first."
        )


def as_count(value: Any, name: str, least: int = 1) -> int:
    """Check a whole-number option."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def is_number(value: Any) -> bool:
    """Say whether a value is a single real number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def as_probability(value: Any, name: str) -> float:
    """Check an option that lies strictly between zero and one."""
    if not (is_number(value) and 0 < value < 1):
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}.")
    return float(value)


def as_positive(value: Any, name: str) -> float:
    """Check an option that is a positive, finite number."""
    if not (is_number(value) and 0 < value < np.inf):
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)
