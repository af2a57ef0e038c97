"""A checked univariate sample, with how it was recorded."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gsn_pymc.data.checks import as_vector, is_number, require_spread
from gsn_pymc.data.rounding import coarse_below, detect_resolution
from gsn_pymc.series.components import draw_sums
from gsn_pymc.series.elementwise import log_likelihood
from gsn_pymc.series.total import Tally

OBSERVATION = "observation"
"""The dimension along the data, in models and results."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Observations in the user's order.

    Where sigma < ``rounded_below``, a value stands for the interval of width ``resolution``
    about it. Its likelihood is that interval's probability divided by the width, which keeps
    the scale of a density.
    """

    values: np.ndarray
    resolution: float = 0.0
    rounded_below: float = 0.0

    def __len__(self) -> int:
        return len(self.values)

    def equals(self, other: "Sample") -> bool:
        """Say whether both hold the same observations, recorded in the same way."""
        names = (field.name for field in fields(self))
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted distinct values, and how often each occurs."""
        return np.unique(self.values, return_counts=True)

    @cached_property
    def tally(self) -> Tally:
        """The sample as the compiled likelihood takes it."""
        points, counts = self.distinct
        rounding = self.resolution, self.rounded_below
        return Tally(points, counts.astype(float), np.empty((0, 3)), *rounding, -math.inf, math.inf)

    @property
    def origin(self) -> float:
        """A value on the lattice to which the data were rounded."""
        distinct, counts = self.distinct
        return float(distinct[np.argmax(counts)])

    def recording(self) -> dict[str, Any]:
        """Name what a model and its results must hold besides the values."""
        if self.resolution == 0:
            return {}
        return {"resolution": self.resolution, "rounded_below": self.rounded_below}

    @classmethod
    def from_recording(cls, values: np.ndarray, recording: Mapping[str, Any]) -> Self:
        """Invert ``recording``; other entries are ignored."""
        names = (field.name for field in fields(cls) if field.name in recording)
        return cls(
            values, **{name: np.asarray(recording[name])[()] for name in names if name != "values"}
        )

    def with_rounding(self, resolution: float, rounded_below: float) -> Self:
        """Return the same observations under another rounding model, without sorting again."""
        changed = replace(self, resolution=resolution, rounded_below=rounded_below)
        vars(changed)["distinct"] = self.distinct
        return changed

    def bounds(self, sigma: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the interval that each observation stands for; a point has equal bounds."""
        half = np.where(np.less(sigma, self.rounded_below), self.resolution / 2, 0.0)
        return self.values - half, self.values + half

    def log_likelihood(self, mu: ArrayLike, sigma: ArrayLike, p: ArrayLike) -> np.ndarray:
        """Return each observation's log-likelihood, along a new last axis."""
        mu, sigma, p = (np.expand_dims(value, -1) for value in (mu, sigma, p))
        width = np.where(sigma < self.rounded_below, self.resolution, 1.0)
        return log_likelihood(*self.bounds(sigma), mu, sigma, p)[0] - np.log(width)

    def replicate(
        self, rng: np.random.Generator, mu: ArrayLike, sigma: ArrayLike, p: ArrayLike
    ) -> np.ndarray:
        """Draw a new sample, rounded as the model has it, along a new last axis."""
        mu, sigma, p = (np.expand_dims(value, -1) for value in (mu, sigma, p))
        draws = draw_sums(rng, mu, sigma, p, (*mu.shape[:-1], len(self)))
        if self.resolution == 0:
            return draws
        rounded = self.origin + self.resolution * np.rint((draws - self.origin) / self.resolution)
        return np.where(sigma < self.rounded_below, rounded, draws)


def as_sample(data: Any, resolution: float | None = None, name: str = "data") -> Sample:
    """Check users' data, and find their rounding unless ``resolution`` states it."""
    if isinstance(data, Sample):
        return data
    sample = Sample(as_vector(data, name))
    require_spread(sample.values, name)
    if resolution is None:
        found = detect_resolution(*sample.distinct)
        return sample.with_rounding(found, coarse_below(found, len(sample)))
    if not (is_number(resolution) and 0 <= resolution < math.inf):
        raise ValueError(
            "resolution must be the unit to which the data were rounded, 0 for exact data or "
            f"None to detect it, not {resolution!r}."
        )
    return sample.with_rounding(float(resolution), math.inf if resolution else 0.0)
