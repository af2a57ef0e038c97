"""A file's cells as text, and its columns as numbers or labels."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from gsn_pymc.data.numerals import (
    INSPECTED,
    are_missing,
    are_mostly_numerals,
    decimal_marks,
    has_mark,
    parse,
)

type Kind = Literal["number", "optional", "truth", "any", "category", "label", "text"]
"""How to read a column. An optional number may be empty, and a truth may be a number, TRUE or
FALSE. The next three are numbers if most cells are; if all are and no two spellings would merge;
and only if they print as they were written."""


@dataclass
class Table:
    """A file's rows, numbered from the first under the header. ``notes`` says what was left out."""

    source: str
    names: list[str]
    cells: pd.DataFrame
    lines_above: int
    delimiter: str
    decimal: str | None
    notes: list[str] = field(default_factory=list)

    def numeric_names(self) -> list[str]:
        """Return the named columns that hold mostly numbers."""
        return [n for j, n in enumerate(self.names) if n and are_mostly_numerals(self.cells[j])]

    def only_numeric_name(self, besides: Any = ()) -> str:
        """Return the one column of numbers that has no other use, or ask which is meant."""
        used = {self.names[self.position(name)] for name in besides}
        names = [name for name in self.numeric_names() if name not in used]
        if not names:
            raise ValueError(
                f"{self.source} has no column of plain numbers. "
                f"Its last row is {self.cells.iloc[-1].tolist()}."
            )
        if names[1:]:
            raise ValueError(
                f"{self.source} has the numeric columns {names}. Choose one (--column)."
            )
        return names[0]

    def frame(self, kinds: Mapping[str, Kind]) -> pd.DataFrame:
        """Return these columns under the given spellings, less the rows with an empty cell."""
        is_kept, kinds = np.ones(len(self.cells), bool), dict(kinds)
        for name, kind in kinds.items():
            cells = self.cells[self.position(name)]
            # Among labels, "NA" and "none" can be real values.
            if kind == "number" or (kind != "optional" and are_mostly_numerals(cells)):
                is_kept &= ~are_missing(cells)
                kinds[name] = "number" if kind == "any" else kind
            elif kind != "optional":
                is_kept &= (cells.str.strip() != "").to_numpy(bool)
        numbers = self.cells.index
        if blanks := numbers[-1] - numbers[0] + 1 - len(numbers):
            self.notes.append(f"Left out {blanks} empty row(s) among the data.")
        if dropped := np.sum(~is_kept):
            line = self.line(numbers[is_kept.argmin()])
            self.notes.append(
                f"Left out {dropped} row(s) with an empty cell, the first on line {line}."
            )
        if not is_kept.any():
            raise ValueError(f"{self.source} has no row in which all of {list(kinds)} are filled.")
        columns = {}
        for name, kind in kinds.items():
            cells = self.cells[self.position(name)]
            columns[name] = self._column(cells[is_kept] if dropped else cells, kind)
        return pd.DataFrame(columns, copy=False)

    def has(self, name: str) -> bool:
        """Say whether there is such a column, in any letter case."""
        return name.strip().casefold() in map(str.casefold, self.names)

    def position(self, name: str) -> int:
        """Find a column by its name, or else by that in another letter case."""
        for normalise in (str, str.casefold):
            found = [
                j for j, own in enumerate(self.names) if normalise(own) == normalise(name.strip())
            ]
            if len(found) > 1:
                raise ValueError(
                    f"{self.source} has {len(found)} columns named {name!r}. Rename one."
                )
            if found:
                return found[0]
        raise ValueError(f"{self.source} has no column {name!r}. Its columns are {self.names}.")

    def line(self, number: int) -> int:
        """Return the line on which a row begins. Quoted cells above it may hold line breaks."""
        above = self.cells[self.cells.index < number]
        breaks = sum(int(own.str.count("\n").sum()) for _, own in above.items())
        return self.lines_above + number + breaks + 1

    def place(self, number: Any) -> str:
        """Name a row for a message."""
        return f"{self.source}, line {self.line(number)}"

    def _column(self, cells: pd.Series, kind: Kind) -> np.ndarray:
        if kind == "number":
            return self._numbers(cells)
        if kind == "truth":
            return self._numbers(cells.str.strip().str.lower().replace({"true": "1", "false": "0"}))
        if kind == "optional":
            values, is_filled = np.full(len(cells), np.nan), ~are_missing(cells)
            values[is_filled] = self._numbers(cells[is_filled])
            return values
        codes, distinct = pd.factorize(cells := cells.str.strip())
        labels = list(distinct)
        if kind == "category":
            with suppress(ValueError):
                if len(set(values := self._numbers(cells.drop_duplicates()))) == len(labels):
                    return values[codes]
        for convert in (int, float) if kind == "label" else ():
            with suppress(ValueError):
                if all(str(convert(label)) == label for label in labels):
                    return np.array(list(map(convert, labels)))[codes]
        return np.array(labels, object)[codes]

    def _numbers(self, cells: pd.Series) -> np.ndarray:
        marks = [self.decimal] if self.decimal else decimal_marks(cells)
        # 1.234 is a decimal unless semicolons hint at a locale where it is a thousand.
        is_open = np.zeros(len(cells), bool)
        if marks[1:]:
            is_open = has_mark(cells, ",") | (self.delimiter == ";" and has_mark(cells, "."))
            if is_open.any() or has_mark(cells, ".").any():
                first = self.cells.iloc[:INSPECTED]
                marks = decimal_marks(pd.concat([own for _, own in first.items()]))
        values = parse(cells, marks[0])
        for i in np.flatnonzero(~np.isfinite(values) | (is_open & bool(marks[1:])))[:1]:
            cell = f"{cells.iloc[i].strip()!r} in the column {self.names[cells.name]!r}"
            like = f" with the decimal mark {marks[0]!r}" * are_mostly_numerals(cells.iloc[[i]])
            problem = (
                "could have decimals or thousands. State the decimal mark (--decimal)."
                if np.isfinite(values[i])
                else f"is not a number{like}. Correct it, or empty the cell."
            )
            raise ValueError(f"{self.place(cells.index[i])}: {cell} {problem}")
        return values
