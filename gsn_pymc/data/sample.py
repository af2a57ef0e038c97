"""A checked univariate sample, with how it was recorded."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gsn_pymc.data.censoring import Censored, from_scipy
from gsn_pymc.data.checks import as_vector, is_number, refuse, require_spread
from gsn_pymc.data.rounding import coarse_below, detect_resolution
from gsn_pymc.series.components import draw_sums, draw_truncated
from gsn_pymc.series.elementwise import log_likelihood
from gsn_pymc.series.panels import build_panels
from gsn_pymc.series.total import Tally

OBSERVATION = "observation"
"""The dimension along the data, in models and results."""

type Truncation = tuple[float | None, float | None] | None


@dataclass(frozen=True, eq=False)
class Sample:
    """Observations in the user's order.

    Where sigma < ``rounded_below``, a value stands for the interval of width ``resolution``
    about it. Its likelihood is that interval's probability divided by the width, which keeps
    the scale of a density. A censored value stands for the interval that reaches
    ``censored_below`` under it and ``censored_above`` over it.
    """

    values: np.ndarray
    resolution: float = 0.0
    rounded_below: float = 0.0
    censored_below: Any = 0.0
    censored_above: Any = 0.0
    truncated_below: float = -math.inf
    truncated_above: float = math.inf

    def __len__(self) -> int:
        return len(self.values)

    def equals(self, other: "Sample") -> bool:
        """Say whether both hold the same observations, recorded in the same way."""
        names = (field.name for field in fields(self))
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    @property
    def is_censored(self) -> Any:
        """Which observations are censored; a single False if none is."""
        return np.add(self.censored_below, self.censored_above) > 0

    @property
    def is_truncated(self) -> bool:
        """Whether some values could not have been observed."""
        return math.isfinite(self.truncated_below) or math.isfinite(self.truncated_above)

    def require_complete(self, user: str) -> None:
        """Refuse censored or truncated data on behalf of a function that cannot use them."""
        if self.is_censored.any() or self.is_truncated:
            raise ValueError(
                f"{user} cannot use censored or truncated data. Use build_model, fit or fit_mle."
            )

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted distinct values that are not censored, and how often each occurs."""
        known = self.values[~self.is_censored] if self.is_censored.any() else self.values
        return np.unique(known, return_counts=True)

    @cached_property
    def without_ties(self) -> tuple[Self, np.ndarray]:
        """The distinct observations, and each observation's position among them."""
        keys = self.values
        if self.is_censored.any():
            keys = np.column_stack([keys, *self.bounds(math.inf)])
        axis = 0 if keys.ndim > 1 else None
        _, firsts, positions = np.unique(keys, return_index=True, return_inverse=True, axis=axis)
        return self.select(firsts), positions

    @cached_property
    def _tables(self) -> tuple[np.ndarray, ...]:
        points, weights = self.distinct[0], self.distinct[1].astype(float)
        intervals = np.empty((0, 3))
        if self.is_censored.any():
            bounds = np.column_stack(self.bounds(math.inf))[self.is_censored]
            intervals = np.column_stack(np.unique(bounds, axis=0, return_counts=True))
        if self.is_truncated:
            whole = self.truncated_below, self.truncated_above, -len(self)
            intervals = np.vstack([intervals, whole])
        return points, weights, build_panels(points, weights), np.ascontiguousarray(intervals)

    @property
    def tally(self) -> Tally:
        """The sample as the compiled likelihood takes it."""
        points, weights, panels, intervals = self._tables
        limits = self.resolution, self.rounded_below, self.truncated_below, self.truncated_above
        return Tally(points, weights, panels, intervals, *map(float, limits))

    @property
    def origin(self) -> float:
        """A value on the lattice to which the data were rounded."""
        distinct, counts = self.distinct
        return float(distinct[np.argmax(counts)]) if len(distinct) else 0.0

    def recording(self) -> dict[str, Any]:
        """Name what a model and its results must hold besides the values."""
        given = {name: getattr(self, name) for name in RECORDING}
        return {
            name: v for name, v in given.items() if not np.array_equal(v, getattr(Sample, name))
        }

    @classmethod
    def from_recording(cls, values: np.ndarray, recording: Mapping[str, Any]) -> Self:
        """Invert ``recording``; other entries are ignored."""
        given: Any = {key: np.asarray(recording[key])[()] for key in RECORDING if key in recording}
        return cls(values, **given)

    def with_rounding(self, resolution: float, rounded_below: float) -> Self:
        """Return the same observations under another rounding model, without sorting again."""
        changed = replace(self, resolution=resolution, rounded_below=rounded_below)
        vars(changed).update({k: v for k, v in vars(self).items() if k in ("distinct", "_tables")})
        return changed

    def settled(self, least_sigma: float) -> Self:
        """Use the interval likelihood throughout if it matters at this sigma.

        Otherwise it is kept for the small sigmas where the density has its spike, and the switch
        between the two lies where the posterior has no mass.
        """
        is_coarse = least_sigma < self.rounded_below < math.inf
        return self.with_rounding(self.resolution, math.inf) if is_coarse else self

    def select(self, rows: Any) -> Self:
        """Return some of the observations."""
        arrays = {key: value[rows] for key, value in self.recording().items() if np.ndim(value)}
        return replace(self, values=self.values[rows], **arrays)

    def widths(self, sigma: ArrayLike) -> np.ndarray:
        """Return the width of the rounding interval of each observation; zero for none."""
        is_rounded = np.less(sigma, self.rounded_below) & ~self.is_censored
        return np.where(is_rounded, self.resolution, 0.0)

    def bounds(self, sigma: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the interval that each observation stands for; a point has equal bounds."""
        half = self.widths(sigma) / 2
        return (
            np.maximum(self.values - (half + self.censored_below), self.truncated_below),
            np.minimum(self.values + (half + self.censored_above), self.truncated_above),
        )

    def log_likelihood(self, mu: ArrayLike, sigma: ArrayLike, p: ArrayLike) -> np.ndarray:
        """Return each observation's log-likelihood, along a new last axis."""
        distinct, positions = self.without_ties
        logs = distinct.scores(*(np.expand_dims(value, -1) for value in (mu, sigma, p)))[0]
        return logs.take(positions, axis=-1)

    def scores(self, mu: Any, sigma: Any, p: Any, location: Any = 0.0) -> np.ndarray:
        """Stack each log-likelihood and its derivatives in (location, mu, sigma, p)."""
        lower, upper = self.bounds(sigma)
        result = log_likelihood(lower - location, upper - location, mu, sigma, p)
        if self.is_truncated:
            limits = self.truncated_below - location, self.truncated_above - location
            whole = log_likelihood(*limits, mu, sigma, p)
            result -= whole.reshape(6, *[1] * (result.ndim - whole.ndim), *whole.shape[1:])
        widths = self.widths(sigma)
        # The rows of the two bounds make way for the log-likelihood and the location's.
        result[2] = -result[1] - result[2]
        result[1] = result[0] - np.log(np.where(widths, widths, 1.0))
        return result[1:]

    def replicate(
        self, rng: np.random.Generator, mu: ArrayLike, sigma: ArrayLike, p: ArrayLike
    ) -> np.ndarray:
        """Draw a new sample along a new last axis: truncated and rounded, but not censored."""
        mu, sigma, p = (np.expand_dims(value, -1) for value in (mu, sigma, p))
        size, limits = (*mu.shape[:-1], len(self)), (self.truncated_below, self.truncated_above)
        if self.is_truncated:
            draws = draw_truncated(rng, *limits, mu, sigma, p, size)
        else:
            draws = draw_sums(rng, mu, sigma, p, size)
        if self.resolution == 0:
            return draws
        rounded = self.origin + self.resolution * np.rint((draws - self.origin) / self.resolution)
        return np.where(sigma < self.rounded_below, rounded.clip(*limits), draws)


RECORDING = tuple(field.name for field in fields(Sample)[1:])


def as_sample(
    data: Any, resolution: float | None = None, truncation: Truncation = None, name: str = "data"
) -> Sample:
    """Check users' data, and find their rounding unless ``resolution`` states it."""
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
        found = detect_resolution(*sample.distinct)
        return sample.with_rounding(found, coarse_below(found, len(sample)))
    if not (is_number(resolution) and 0 <= resolution < math.inf):
        raise ValueError(
            "resolution must be the unit to which the data were rounded, 0 for exact data or "
            f"None to detect it, not {resolution!r}."
        )
    return sample.with_rounding(float(resolution), math.inf if resolution else 0.0)


def _truncated(sample: Sample, truncation: Any, name: str) -> Sample:
    ends = list(truncation) if isinstance(truncation, tuple | list | np.ndarray) else []
    if len(ends) != 2 or not all(end is None or is_number(end) for end in ends):
        raise TypeError(f"truncation must be (low, high), with None for no bound: {truncation!r}.")
    low = -math.inf if ends[0] is None else float(ends[0])
    high = math.inf if ends[1] is None else float(ends[1])
    if not low < high:
        raise ValueError(f"truncation must have low < high, not {truncation!r}.")
    sample = replace(sample, truncated_below=low, truncated_above=high)
    lower, upper = sample.bounds(math.inf)
    outside = (lower > upper) | ((lower == upper) & sample.is_censored)
    refuse(
        outside, name, f"a value outside the truncation {truncation}", "Correct one or the other."
    )
    return sample
