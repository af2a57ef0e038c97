"""From users' data to a ``Sample``."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gsn_pymc.data.censoring import Censored, from_scipy
from gsn_pymc.data.checks import as_vector, is_number, refuse, require_spread
from gsn_pymc.data.rounding import coarse_below, grid_by_group, grid_by_row
from gsn_pymc.data.sample import Sample

type Truncation = tuple[float | None, float | None] | None


def as_sample(
    data: Any,
    resolution: float | None = None,
    truncation: Truncation = None,
    name: str = "data",
    groups: Sequence[np.ndarray] = (),
) -> Sample:
    """Check users' data, and find their rounding unless ``resolution`` states it.

    ``groups`` holds the rows of each group that may have been rounded in its own way.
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
    if resolution is None:
        return _with_detected_grid(sample, groups).with_limits_on_edges()
    if not (is_number(resolution) and 0 <= resolution < math.inf):
        raise ValueError(
            "resolution must be the unit to which the data were rounded, 0 for exact data or "
            f"None to detect it, not {resolution!r}."
        )
    stated = {"resolution": float(resolution), "rounded_below": math.inf if resolution else 0.0}
    return sample.recorded_as(**stated).with_limits_on_edges()


def _with_detected_grid(sample: Sample, groups: Sequence[np.ndarray]) -> Sample:
    grid = grid_by_row(sample.values, *sample.distinct)
    if groups:
        grid = grid_by_group(sample.values, grid, groups)
    widths = grid.widths(sample.values)
    below = max(coarse_below(part) for part in (widths, *(widths[rows] for rows in groups)))
    return sample.recorded_as(**grid._asdict(), rounded_below=below)


def _truncated(sample: Sample, truncation: Any, name: str) -> Sample:
    ends = list(truncation) if isinstance(truncation, tuple | list | np.ndarray) else []
    if len(ends) != 2 or not all(end is None or is_number(end) for end in ends):
        raise TypeError(f"truncation must be (low, high), with None for no bound: {truncation!r}.")
    low = -math.inf if ends[0] is None else float(ends[0])
    high = math.inf if ends[1] is None else float(ends[1])
    if not low < high:
        raise ValueError(f"truncation must have low < high, not {truncation!r}.")
    lower, upper = sample.bounds(math.inf)
    lower, upper = np.maximum(lower, low), np.minimum(upper, high)
    outside = (lower > upper) | ((lower == upper) & sample.is_censored)
    refuse(
        outside, name, f"a value outside the truncation {truncation}", "Correct one or the other."
    )
    return sample.recorded_as(truncated_below=low, truncated_above=high)
