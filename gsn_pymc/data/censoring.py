"""Censored observations, as a value and how far the truth may lie below and above it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import as_vector, refuse
from gsn_pymc.data.frames import as_column

KINDS = ("none", "left", "right", "interval")


class Censored(NamedTuple):
    """The truth lies in (values - below, values + above]; both are zero where it is known."""

    values: np.ndarray
    below: np.ndarray
    above: np.ndarray


def from_scipy(data: Any, name: str) -> Censored:
    """Read a ``scipy.stats.CensoredData``: known values first, then left, right and interval."""
    # The class has no public accessors.
    parts = data._uncensored, data._left, data._right, data._interval[:, 0]
    values = as_vector(np.concatenate(parts), name)
    upper = np.concatenate([*parts[:3], data._interval[:, 1]])
    return from_kinds(values, np.repeat(KINDS, list(map(len, parts))), upper)


def from_kinds(values: np.ndarray, kinds: Any, upper: Any = None) -> Censored:
    """Read a label for each value, or True for right-censored. Intervals end at ``upper``."""
    kinds = np.asarray(as_column(kinds, "censoring", "label"))
    if kinds.shape != values.shape:
        raise ValueError(f"censoring has the shape {kinds.shape}, for {len(values)} observations.")
    if kinds.dtype == bool:
        kinds = np.where(kinds, "right", "none")
    mend = (
        f"Use the labels {', '.join(map(repr, KINDS))}, or True for right-censored, as in "
        "status == 0. Zeros and ones are refused, since conventions differ on which is censored."
    )
    refuse(~np.isin(kinds.astype(str), KINDS), "censoring", "an unknown label", mend)
    above, is_interval = np.where(kinds == "right", np.inf, 0.0), kinds == "interval"
    if is_interval.any():
        if upper is None or np.shape(upper) != values.shape:
            raise ValueError("Interval censoring needs upper, with an entry for each observation.")
        ends = np.asarray(upper, dtype=object)[is_interval]
        above[is_interval] = (
            np.where(pd.isna(ends), np.nan, ends).astype(float) - values[is_interval]
        )
        empty = is_interval & ~(above > 0)
        refuse(empty, "upper", "an interval's end that is not above its start", "Correct it.")
    return Censored(values, np.where(kinds == "left", np.inf, 0.0), above)
