"""A file's rows as text, and its columns as numbers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from gsn_pymc.data.numerals import decimal_marks, is_missing, is_numeral, parse

_INSPECTED_ROWS = 200


class Row(NamedTuple):
    """The stripped cells of one record, and the line on which it ends."""

    line: int
    cells: list[str]


@dataclass
class Table:
    """A file's data rows, still as text. ``notes`` says what was left out."""

    source: str
    names: list[str]
    rows: list[Row]
    delimiter: str
    decimal: str | None
    notes: list[str] = field(default_factory=list)

    def numeric_names(self) -> list[str]:
        """Return the named columns that hold mostly numbers."""
        return [self.names[j] for j in numeric_columns(self.rows, len(self.names)) if self.names[j]]

    def only_numeric_name(self) -> str:
        """Return the one column of numbers, or ask which is meant."""
        names = self.numeric_names()
        if len(names) != 1:
            raise ValueError(
                f"{self.source} has the numeric columns {names}. Choose one (--column)."
            )
        return names[0]

    def frame(
        self,
        numbers: Sequence[str],
        others: Sequence[str] = (),
        may_be_empty: str | None = None,
        *,
        categories: Sequence[str] = (),
        labels: Sequence[str] = (),
    ) -> pd.DataFrame:
        """Return these columns under the given spellings, less the rows with an empty cell.

        ``others`` are numbers if most of their cells are, ``categories`` if all are and no two
        spellings would merge, and ``labels`` only if the numbers print as they were written.
        """
        where = {name: self._position(name) for name in (*numbers, *others, *categories, *labels)}
        numeric = set(numeric_columns(self.rows, len(self.names))) | {where[n] for n in numbers}

        def is_filled(row: Row, j: int) -> bool:
            # Among labels, "NA" and "none" can be real values.
            return not is_missing(row.cells[j]) if j in numeric else bool(row.cells[j])

        kept = [row for row in self.rows if all(is_filled(row, j) for j in where.values())]
        if dropped := len(self.rows) - len(kept):
            lines = sorted({row.line for row in self.rows} - {row.line for row in kept})
            self.notes.append(
                f"Left out {dropped} row(s) with an empty cell, the first on line {lines[0]}."
            )

        def column(name: str, j: int) -> Sequence[object]:
            cells = [row.cells[j] for row in kept]
            if name in (*numbers, *others):
                return self._numbers(kept, j) if j in numeric else cells
            if name in labels:
                return _as_written(cells)
            with suppress(ValueError):
                if len(set(values := self._numbers(kept, j))) == len(set(cells)):
                    return values
            return cells

        frame = pd.DataFrame({name: column(name, j) for name, j in where.items()})
        if may_be_empty:
            j = self._position(may_be_empty)
            filled = [i for i, row in enumerate(kept) if not is_missing(row.cells[j])]
            frame[may_be_empty] = pd.Series(self._numbers([kept[i] for i in filled], j), filled)
        return frame

    def _position(self, name: str) -> int:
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

    def _numbers(self, rows: list[Row], column: int) -> list[float]:
        cells = [row.cells[column] for row in rows]
        marks = [self.decimal] if self.decimal else decimal_marks(cells)
        if len(marks) > 1:
            marks = decimal_marks(cell for row in rows for cell in row.cells)
        values = []
        for row, cell in zip(rows, cells, strict=True):
            value = parse(cell, marks[0])
            place = f"{self.source}, line {row.line}: {cell!r} in the column {self.names[column]!r}"
            if value is None:
                like = f" with the decimal mark {marks[0]!r}" if is_numeral(cell) else ""
                raise ValueError(f"{place} is not a number{like}. Correct it, or empty the cell.")
            # 1.234 is a decimal unless semicolons hint at a locale where it is a thousand.
            if len(marks) > 1 and ("," in cell or ("." in cell and self.delimiter == ";")):
                raise ValueError(
                    f"{place} could have decimals or thousands. State the decimal mark (--decimal)."
                )
            values.append(value)
        return values


def _as_written(cells: list[str]) -> Sequence[object]:
    for kind in (int, float):
        with suppress(ValueError):
            if all(str(kind(cell)) == cell for cell in cells):
                return list(map(kind, cells))
    return cells


def numeric_columns(rows: list[Row], width: int) -> list[int]:
    """Return the columns in which at least half of the filled cells are numbers."""
    rows, found = rows[:: 1 + len(rows) // _INSPECTED_ROWS], []
    for j in range(width):
        verdicts = [is_numeral(row.cells[j]) for row in rows if not is_missing(row.cells[j])]
        if verdicts and 2 * sum(verdicts) >= len(verdicts):
            found.append(j)
    return found
