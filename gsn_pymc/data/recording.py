"""How observations were recorded, and the likelihood that follows from it for any law."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

_NUDGE = 1e-6
"""Relative. It puts a power of ten on one side of itself, in spite of floating-point error."""


class Cells(NamedTuple):
    """The interval that each observation stands for. A point has equal bounds."""

    lower: Any
    upper: Any
    # Zero unless the interval comes from rounding.
    log_width: Any


@dataclass(frozen=True, eq=False, kw_only=True)
class Recording:
    """Rounding, censoring and truncation. Each field is a number, or has one for each observation.

    A rounded value stands for a cell of the width ``resolution``, or for a wider one where it has
    only ``digits`` significant digits. A censored value stands for the interval that reaches
    ``censored_below`` under it and ``censored_above`` over it.

    Where sigma is not under ``rounded_below``, a cell's mean density is taken to be the density at
    its centre. The methods work on arrays, and on tensors if ``xp`` is ``pytensor.tensor``.
    """

    resolution: Any = 0.0
    digits: Any = 0.0
    rounded_below: Any = 0.0
    censored_below: Any = 0.0
    censored_above: Any = 0.0
    truncated_below: Any = -math.inf
    truncated_above: Any = math.inf

    xp: ClassVar[Any] = np

    def uses(self, *names: str) -> bool:
        """Say whether any of these fields differs from its default."""
        values = ((getattr(self, name), getattr(Recording, name)) for name in names)
        return not all(isinstance(value, float) and value == default for value, default in values)

    @property
    def is_censored(self) -> Any:
        """Which observations are censored; a single False if none is."""
        return self.xp.add(self.censored_below, self.censored_above) > 0

    @property
    def is_truncated(self) -> bool:
        """Whether some values could not have been observed."""
        return self.uses("truncated_below", "truncated_above")

    @property
    def admits_zero(self) -> Any:
        """Which observations could have been zero, as far as their truncation goes."""
        return self.xp.maximum(self.truncated_below, -self.truncated_above) <= 0

    def is_zero(self, values: Any) -> Any:
        """Say which values are known to have been recorded as zero."""
        return self.xp.abs(values) + self.censored_below + self.censored_above <= 0

    def may_be_zero(self, values: Any) -> Any:
        """Say which values are zero, or are censored in a range that holds it."""
        reaches = (values - self.censored_below < 0) & (values + self.censored_above >= 0)
        return (self.is_zero(values) | reaches) & self.admits_zero

    def step_at(self, x: Any) -> Any:
        """Return the distance between the recordable values on either side of ``x``."""
        if not self.uses("digits"):
            return self.resolution
        xp = self.xp
        steps = xp.abs(x) / xp.where(self.digits > 0, self.resolution, np.inf)
        decade = xp.floor(xp.log10(xp.maximum(steps, 0.1)))
        return self.resolution * 10.0 ** xp.maximum(decade + 1 - self.digits, 0.0)

    def rounding_cells(self, values: Any) -> tuple[Any, Any]:
        """Return the centre and the width of the cell that rounds to each value."""
        if not self.uses("digits"):
            return values, self.resolution
        below, above = (self.step_at(values + way * abs(values)) for way in (-_NUDGE, _NUDGE))
        return values + (above - below) / 4, (above + below) / 2

    def cells(self, values: Any, sigma: Any) -> Cells:
        """Return the interval that each value stands for, under a law with this sigma."""
        xp, lower, upper, log_width = self.xp, values, values, 0.0
        if self.uses("resolution"):
            centres, widths = self.rounding_cells(values)
            widths = xp.where(sigma < self.rounded_below, widths, 0.0)
            lower, upper = centres - widths / 2, centres + widths / 2
            log_width = xp.log(xp.where(widths > 0, widths, 1.0))
        if self.uses("censored_below", "censored_above"):
            lower = xp.where(self.is_censored, values - self.censored_below, lower)
            upper = xp.where(self.is_censored, values + self.censored_above, upper)
            log_width = xp.where(self.is_censored, 0.0, log_width)
        return Cells(self._in_sight(lower), self._in_sight(upper), log_width)

    def rounded(self, draws: Any, sigma: Any, origin: Any) -> Any:
        """Round draws as the data were, if that matters at this sigma. ``origin`` is recordable."""
        if self.uses("resolution"):
            xp, step = self.xp, self.step_at(draws)
            on_grid = origin + step * xp.round((draws - origin) / xp.where(step > 0, step, 1.0))
            draws = xp.where((step > 0) & (sigma < self.rounded_below), on_grid, draws)
        return self._in_sight(draws)

    def describe_grid(self) -> str:
        """Say in words how the values are taken to have been rounded."""
        if not self.uses("resolution"):
            return "exact"
        if self.uses("digits"):
            return f"rounded to {self.digits:.0f} significant digit{'s' * int(self.digits > 1)}"
        if np.ndim(self.resolution) == 0:
            return f"rounded to {self.resolution:.4g}"
        units, counts = np.unique(self.resolution, return_counts=True)
        parts = [
            f"{counts[i]:,} {f'rounded to {units[i]:.4g}' if units[i] else 'exact'}"
            for i in np.argsort(-counts, kind="stable")[:4]
        ]
        return ", ".join(parts + ["and others"] * (len(units) > 4))

    def _in_sight(self, x: Any) -> Any:
        if not self.is_truncated:
            return x
        return self.xp.minimum(self.xp.maximum(x, self.truncated_below), self.truncated_above)


RECORDING = tuple(field.name for field in fields(Recording))
