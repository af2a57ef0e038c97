"""The location as a linear function of a model's entries, by which guesses and charts move it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gsn_pymc.model.base import Model
from gsn_pymc.model.terms import Coefficients


@dataclass(frozen=True, eq=False)
class Location:
    """It leaves out the group effects, and averages over the components."""

    model: Model
    components: int
    term: Coefficients | None

    @cached_property
    def free(self) -> np.ndarray:
        """The free entries that it depends on."""
        own = (v for v in self.model.variables if v.parameter == "location" and v.is_free)
        return np.r_[(np.empty(0, int), *(self.model.entries[variable.name] for variable in own))]

    @property
    def can_shift(self) -> bool:
        """Whether all rows can move together."""
        return bool(self.shift.any())

    @cached_property
    def shift(self) -> np.ndarray:
        """The change of the entries that adds one to every row; zeros if there is none."""
        if len(self.free) == 0:
            return np.zeros(self.model.n_entries)
        rows = self.model.some_rows
        shift = self.closest(rows, np.ones(len(rows)))
        return shift * np.allclose(self.columns(rows) @ shift[self.free], 1)

    @cached_property
    def tooth_shift(self) -> np.ndarray:
        """The multiple of mu that each entry includes."""
        shift = np.zeros(self.model.n_entries)
        if self.term:
            shift[self.term.span(self.model.entries)] = self.term.constant
        return shift

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """Return what each free entry is multiplied by, at some rows."""
        size = self.components
        span = self.term.span(self.model.entries) if self.term else slice(4 * size)
        columns = np.zeros((len(rows), span.stop))
        columns[:, 3 * size : 4 * size] = 1 / size
        if self.term:
            columns[:, span] = self.term.columns(rows)
        return columns[:, self.free]

    def closest(self, rows: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return the change of the entries that comes closest to a change at some rows."""
        columns, entries = self.columns(rows), np.zeros(self.model.n_entries)
        units = np.linalg.norm(columns, axis=0).clip(1e-300)
        entries[self.free] = np.linalg.lstsq(columns / units, change)[0] / units
        return entries
