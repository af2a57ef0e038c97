"""Reading CSV and TSV files as people save them: right, or with a message, never a silent guess."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gsn_pymc.data.numerals import decimal_marks, is_missing, is_numeral, parse

_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average|median|count", re.IGNORECASE)
_GARBLED = re.compile(r"[\W\d]*\d[\W\d]*")
_SLIP = re.compile(r"^#.*[!?]$|^[+-]?inf(inity)?$|^\W*\d|\s-?\d[\d.,]*$", re.IGNORECASE)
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
        return [
            self.names[j] for j in _numeric_columns(self.rows, len(self.names)) if self.names[j]
        ]

    def only_numeric_name(self) -> str:
        """Return the one column of numbers, or ask which is meant."""
        names = self.numeric_names()
        if len(names) != 1:
            raise ValueError(
                f"{self.source} has the numeric columns {names}. Choose one (--column)."
            )
        return names[0]

    def frame(
        self, numbers: Sequence[str], others: Sequence[str] = (), may_be_empty: str | None = None
    ) -> pd.DataFrame:
        """Return these columns under the given spellings, less the rows with an empty cell."""
        where = {name: self._position(name) for name in (*numbers, *others)}
        numeric = {
            *_numeric_columns(self.rows, len(self.names)),
            *(where[name] for name in numbers),
        }
        # Among labels, "NA" and "none" can be real values.
        kept = [
            row
            for row in self.rows
            if all(
                not is_missing(row.cells[j]) if j in numeric else row.cells[j]
                for j in where.values()
            )
        ]
        if dropped := len(self.rows) - len(kept):
            lines = sorted({row.line for row in self.rows} - {row.line for row in kept})
            self.notes.append(
                f"Left out {dropped} row(s) with an empty cell, the first on line {lines[0]}."
            )
        frame = pd.DataFrame(
            {
                name: self._numbers(kept, j) if j in numeric else [r.cells[j] for r in kept]
                for name, j in where.items()
            }
        )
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


def read_table(path: str | Path, decimal: str | None = None) -> Table:
    """Find a file's delimiter, header and data rows. Columns without a header are 1, 2, ..."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    source = str(path)
    delimiter = _delimiter(text, source, decimal)
    rows = _split(text, delimiter, source)
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
    numeric = _numeric_columns([row for row in rows if len(row.cells) == width], width)
    if not numeric:
        example = f" Its last row is {rows[-1].cells}." if rows else ""
        raise ValueError(f"{source} has no column of plain numbers.{example}")
    first = next(
        i for i, row in enumerate(rows) if _is_data(row, numeric, width, rows[i - 1] if i else None)
    )
    above, body = rows[:first], rows[first:]
    headers = [row for row in above if len(row.cells) >= width or sum(map(bool, row.cells)) > 1]
    fullest = max((sum(map(bool, row.cells)) for row in headers), default=0)
    headers = [row for row in headers if sum(map(bool, row.cells)) == fullest]
    names = headers[-1].cells if headers else [str(j + 1) for j in range(width)]
    table = Table(source, names + [""] * (width - len(names)), body, delimiter, decimal)
    _check_body(table, named=sum(map(bool, names)))
    if not headers:
        table.notes.append("No header found: every row is read as data.")
    if skipped := len(above) - bool(headers):
        table.notes.append(f"Skipped {skipped} line(s) above the data; the columns are {names}.")
    if blanks := body[-1].line - body[0].line + 1 - len(body):
        table.notes.append(f"Left out {blanks} empty row(s) among the data.")
    return table


def _delimiter(text: str, source: str, decimal: str | None) -> str:
    lines = [line.strip(" ") for line in re.sub(r'"[^"]*"', "x", text).splitlines() if line.strip()]
    for delimiter in "\t;|":
        if sum(delimiter in line for line in lines) > len(lines) / 2:
            return delimiter
    # One column with decimal commas looks like two columns of whole numbers.
    numerals = [line for line in lines if is_numeral(line) and not line.endswith(",")]
    if len(numerals) <= len(lines) / 2 or not any("," in line for line in numerals):
        return ","
    header = lines[lines.index(numerals[0]) - 1] if lines[0] != numerals[0] else None
    has_commas = all("," in line for line in numerals)
    if (
        decimal != ","
        and has_commas
        and header is not None
        and re.search(r",\S|^\w+, \w+$", header)
    ):
        return ","
    if decimal is None and has_commas and (header is None or "," in header):
        raise ValueError(
            f"{source}: {numerals[0]!r} could be one number or two columns. "
            "Add a header, or state the decimal mark (--decimal)."
        )
    return "," if decimal == "." and has_commas and (header is None or "," in header) else "\x1f"


def _split(text: str, delimiter: str, source: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"{source}, line {reader.line_num}: {error}. Check its quotes.") from None
    return [row for row in rows if any(row.cells)]


def _numeric_columns(rows: list[Row], width: int) -> list[int]:
    """Return the columns in which at least half of the filled cells are numbers."""
    rows, found = rows[:: 1 + len(rows) // _INSPECTED_ROWS], []
    for j in range(width):
        verdicts = [is_numeral(row.cells[j]) for row in rows if not is_missing(row.cells[j])]
        if verdicts and 2 * sum(verdicts) >= len(verdicts):
            found.append(j)
    return found


def _is_data(row: Row, numeric: list[int], width: int, previous: Row | None) -> bool:
    """Tell a data row, even one with a slip in it, from a title or a header."""
    if len(row.cells) != width:
        return all(is_numeral(cell) for cell in row.cells if cell)
    cells = [row.cells[j] for j in numeric]
    if all(map(is_missing, cells)):
        return any(cells) or (previous is not None and any(previous.cells[1:]))
    filled = [cell for cell in cells if not is_missing(cell)]
    if previous is None:
        return all(is_numeral(cell) or _GARBLED.fullmatch(cell) for cell in filled)
    # Under another row, this one is either a header under a title or a slip under a header.
    is_slip = len(filled) == 1 and _SLIP.search(filled[0])
    return bool(is_slip) or any(is_numeral(cell) or _GARBLED.fullmatch(cell) for cell in filled)


def _check_body(table: Table, named: int) -> None:
    width = len(table.names)
    for row in table.rows:
        place = f"{table.source}, line {row.line}"
        if len(row.cells) < min(width, named) or any(row.cells[width:]):
            raise ValueError(
                f"{place} has {len(row.cells)} cell(s), but the table has {width} column(s)."
            )
        row.cells.extend([""] * (width - len(row.cells)))
    last = table.rows[-1]
    if any(_SUMMARY.fullmatch(cell.rstrip(":")) for cell in last.cells):
        raise ValueError(f"{table.source}, line {last.line} looks like a summary row. Delete it.")
    if any(table.rows[0].cells[named:]) and not any(table.names[named:]):
        raise ValueError(
            f"{table.source}: the header names {named} column(s), but the rows have {width}."
        )
