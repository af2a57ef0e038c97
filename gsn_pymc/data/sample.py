"""A checked univariate sample, with how it was recorded."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gsn_pymc.data.bounds import limits_on_edges
from gsn_pymc.data.recording import RECORDING, Recording

OBSERVATION = "observation"
"""The dimension along the data, in models and results."""

_SIGMA_MARGIN = 0.7
"""How far under its estimate sigma may plausibly lie."""

_DOUBLE_ERROR = 1e-14
"""Relative. Exact values resolve nothing finer."""


@dataclass(frozen=True, eq=False)
class Sample(Recording):
    """Observations in the user's order."""

    values: np.ndarray
    # Whether the grid was found from the values, so that a fit may still correct it.
    is_detected: bool = field(default=False, compare=False)

    def __len__(self) -> int:
        return len(self.values)

    def equals(self, other: Sample) -> bool:
        """Say whether both hold the same observations, recorded in the same way."""
        names = (own.name for own in fields(self) if own.compare)
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    def require_complete(self, user: str) -> None:
        """Refuse censored or truncated data on behalf of a function that cannot use them."""
        if self.is_censored.any() or self.is_truncated:
            raise ValueError(
                f"{user} cannot use censored or truncated data. Use build_model, fit or fit_mle."
            )

    def recording(self) -> dict[str, Any]:
        """Name what a model and its results must hold besides the values."""
        return {name: getattr(self, name) for name in RECORDING if self.uses(name)}

    @classmethod
    def from_recording(cls, values: np.ndarray, recording: Mapping[str, Any]) -> Self:
        """Invert ``recording``; other entries are ignored."""
        given: Any = {key: np.asarray(recording[key])[()] for key in RECORDING if key in recording}
        return cls(values, **given)

    def select(self, rows: Any) -> Self:
        """Return some of the observations."""
        arrays = {key: value[rows] for key, value in self.recording().items() if np.ndim(value)}
        return replace(self, values=self.values[rows], **arrays)

    def recorded_as(self, **changes: Any) -> Self:
        """Change the grid or the limits, but not which values are known, without sorting again."""
        changed = replace(self, **changes)
        if "distinct" in vars(self):
            vars(changed)["distinct"] = self.distinct
        return changed

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted distinct values that are not censored, and how often each occurs."""
        known = self.values[~self.is_censored] if self.is_censored.any() else self.values
        return np.unique(known, return_counts=True)

    @cached_property
    def without_ties(self) -> tuple[Self, np.ndarray]:
        """The distinct observations, and each observation's position among them."""
        by_row = [value for value in self.recording().values() if np.ndim(value)]
        keys, axis = (np.column_stack([self.values, *by_row]), 0) if by_row else (self.values, None)
        _, firsts, positions = np.unique(keys, return_index=True, return_inverse=True, axis=axis)
        return self.select(firsts), positions

    @cached_property
    def origin(self) -> Any:
        """A recordable value; one for each observation if their grids differ."""
        if self.uses("digits"):
            return 0.0
        if np.ndim(self.resolution):
            return self.values
        distinct, counts = self.distinct
        return float(distinct[np.argmax(counts)]) if len(distinct) else 0.0

    @cached_property
    def widths(self) -> np.ndarray:
        """The width of each value's rounding cell, whether or not the likelihood uses it."""
        return np.broadcast_to(self.rounding_cells(self.values)[1], len(self))

    @cached_property
    def unit(self) -> float:
        """The width of a typical rounding cell."""
        is_uniform = np.ndim(self.resolution) == 0 and not self.uses("digits")
        return float(self.resolution if is_uniform else np.median(self.widths))

    @property
    def is_coarse(self) -> bool:
        """Whether the likelihood uses the rounding cells at every sigma."""
        return self.rounded_below == math.inf

    @cached_property
    def size(self) -> float:
        """The values' root mean square."""
        return math.sqrt(np.mean(np.square(self.values)))

    def settled(self, sigma: Any) -> Self:
        """Use the rounding cells throughout if they matter at the least of these estimates.

        Otherwise they are kept for the small sigmas where the density has its spike, and the switch
        between the two lies where the posterior has no mass.
        """
        if not _SIGMA_MARGIN * np.min(sigma) < self.rounded_below < math.inf:
            return self
        return self.recorded_as(rounded_below=math.inf).with_limits_on_edges()

    def with_limits_on_edges(self) -> Self:
        """Read the limits of truncation and censoring as recorded values."""
        if not (self.is_truncated or self.is_censored.any()):
            return self
        return self.recorded_as(**limits_on_edges(self.values, self, self.origin, self.is_coarse))

    def least_sigma(self) -> float:
        """Return the least sigma that these values could show on the grid.

        The k-th tooth is sqrt(k) sigma wide, and teeth that are closer than the cells merge.
        """
        finest = min(float(np.min(self.resolution)), self.size)
        return max(finest / 50 * math.sqrt(finest / self.size), _DOUBLE_ERROR * self.size)

    def is_spike(self, mu: Any, sigma: Any, p: Any) -> Any:
        """Say which laws owe their fit to ties: a comb on the grid, or teeth within one cell."""
        unit = max(self.unit, 100 * _DOUBLE_ERROR * np.abs(self.values).max())
        are_apart = np.abs(mu) > unit / 8
        # Many or sharp teeth can beat with the cells even if they are twice as far apart.
        are_close = np.abs(mu) < np.where((p < 0.1) | (sigma < np.abs(mu) / 8), 2.5, 1.25) * unit
        on_grid = are_apart & are_close & (sigma < np.abs(mu) / 4)
        return on_grid | ((sigma / np.sqrt(p) < unit / 5) & (are_apart | (np.abs(mu) / p < unit)))

    def bounds(self, sigma: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the interval that each observation stands for; a point has equal bounds."""
        return self.cells(self.values, sigma)[:2]

    @cached_property
    def all_bounds(self) -> np.ndarray:
        """The bounds at a large sigma, and at a small one."""
        return np.array([self.bounds(math.inf), self.bounds(0.0)])
