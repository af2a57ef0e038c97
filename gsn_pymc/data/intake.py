"""From users' data to a ``Sample``."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from gsn_pymc.data.censoring import Censored, from_scipy
from gsn_pymc.data.checks import as_vector, is_number, refuse, require_spread
from gsn_pymc.data.frames import as_floats
from gsn_pymc.data.rounding import coarse_below, grid_by_group, grid_by_row
from gsn_pymc.data.sample import Sample

type Truncation = tuple[Any, Any] | None


def as_sample(
    data: Any,
    resolution: float | None = None,
    truncation: Truncation = None,
    name: str = "data",
    groups: Sequence[np.ndarray] = (),
    log: bool = False,
) -> Sample:
    """Check users' data, and find their rounding unless ``resolution`` states it.

    ``groups`` holds the rows of each group that may have been rounded in its own way. With
    ``log``, the cells are weighed against a sigma on the log scale.
    """
    if isinstance(data, Sample):
        return data
    if hasattr(data, "num_censored"):
        data = from_scipy(data, name)
    if not isinstance(data, Censored):
        sample = Sample(as_vector(data, name))
    elif np.any(data.below + data.above):
        sample = Sample(data.values, censored_below=data.below, censored_above=data.above)
    else:
        sample = Sample(data.values)
    require_spread(sample.values, name)
    if np.isinf(sample.censored_below).all() or np.isinf(sample.censored_above).all():
        raise ValueError(
            f"All of {name} is censored on one side, so nothing bounds it on the other."
        )
    if truncation is not None:
        sample = _truncated(sample, truncation, name)
    if log:
        mend = "log=True needs values that are positive, or exactly zero."
        refuse(sample.values < 0, name, "a negative value", mend)
    if resolution is None:
        return _with_detected_grid(sample, groups, log).with_limits_on_edges()
    if not (is_number(resolution) and 0 <= resolution < math.inf):
        raise ValueError(
            "resolution must be the unit to which the data were rounded, 0 for exact data or "
            f"None to detect it, not {resolution!r}."
        )
    stated = {"resolution": float(resolution), "rounded_below": math.inf if resolution else 0.0}
    return sample.recorded_as(**stated).with_limits_on_edges()


def _with_detected_grid(sample: Sample, groups: Sequence[np.ndarray], log: bool) -> Sample:
    grid = grid_by_row(sample.values, *sample.distinct)
    if groups:
        grid = grid_by_group(sample.values, grid, groups)
    return with_coarseness(sample.recorded_as(**grid._asdict(), is_detected=True), groups, log)


def with_coarseness(sample: Sample, groups: Sequence[np.ndarray], log: bool) -> Sample:
    """Work out the sigma under which the sample's cells matter."""
    if not np.any(sample.resolution):
        return sample
    widths = (
        sample.widths / np.where(sample.values > 0, sample.values, np.inf) if log else sample.widths
    )
    below = max(coarse_below(part) for part in (widths, *(widths[rows] for rows in groups)))
    return sample.recorded_as(rounded_below=below)


def truncation_ends(truncation: Any) -> list[Any]:
    """Check that a truncation is a pair, and return its ends."""
    ends = list(truncation) if isinstance(truncation, tuple | list | np.ndarray) else []
    if len(ends) != 2:
        raise TypeError(f"truncation must be (low, high), with None for no bound: {truncation!r}.")
    return ends


def _limit(end: Any, unbounded: float, size: int) -> Any:
    if end is None or is_number(end):
        return unbounded if end is None else float(end)
    if not is_list_like(end):
        raise TypeError(f"truncation must hold numbers, columns or None, not {end!r}.")
    limits = as_floats(end, "truncation").to_numpy(copy=True)
    if len(limits) != size:
        raise ValueError(f"truncation has {len(limits)} limits for {size} observations.")
    return limits if (limits != limits[0]).any() else float(limits[0])


def _truncated(sample: Sample, truncation: Any, name: str) -> Sample:
    low, high = map(
        _limit, truncation_ends(truncation), (-math.inf, math.inf), [len(sample)] * 2, strict=True
    )
    shown = "" if np.ndim(low) or np.ndim(high) else f" {truncation}"
    if not np.all(low < high):
        raise ValueError(f"The truncation{shown} must have low < high.")
    lower, upper = sample.bounds(math.inf)
    lower, upper = np.maximum(lower, low), np.minimum(upper, high)
    outside = (lower > upper) | ((lower == upper) & sample.is_censored)
    refuse(outside, name, f"a value outside the truncation{shown}", "Correct one or the other.")
    return sample.recorded_as(truncated_below=low, truncated_above=high)
