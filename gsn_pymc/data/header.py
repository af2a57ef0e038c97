"""Finding a table's delimiter and header in the first lines of its file."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from gsn_pymc.data.numerals import NUMERAL, is_missing

NO_DELIMITER = "\x1f"

_NUMERAL = re.compile(NUMERAL, re.ASCII)
_GARBLED = re.compile(r"[\W\d]*\d[\W\d]*")
_SLIP = re.compile(r"^#.*[!?]$|^[+-]?inf(inity)?$|^\W*\d|\s-?\d[\d.,]*$", re.IGNORECASE)


class Row(NamedTuple):
    """The stripped cells of one record, and the line on which it ends."""

    line: int
    cells: list[str]


class Header(NamedTuple):
    """The columns' names, the number of lines above the data, and what to say of those."""

    names: list[str]
    lines: int
    # The number of cells in most rows.
    width: int
    notes: list[str]


def find_delimiter(text: str, source: str, decimal: str | None) -> str:
    """Return the character between cells, or ``NO_DELIMITER`` for a lone column."""
    lines = [line.strip(" ") for line in re.sub(r'"[^"]*"', "x", text).splitlines() if line.strip()]
    for delimiter in "\t;|":
        if sum(delimiter in line for line in lines) > len(lines) / 2:
            return delimiter
    if lines and "," not in lines[0] and _is_spaced([line.split(" ") for line in lines]):
        return " "
    # One column with decimal commas looks like two columns of whole numbers.
    numerals = [line for line in lines if _is_numeral(line) and not line.endswith(",")]
    if len(numerals) <= len(lines) / 2 or not any("," in line for line in numerals):
        return ","
    header = lines[lines.index(numerals[0]) - 1] if lines[0] != numerals[0] else None
    may_be_pairs = all("," in line for line in numerals) and (header is None or "," in header)
    if may_be_pairs and decimal != ",":
        if decimal == "." or (header is not None and re.search(r",\S|^\w+, \w+$", header)):
            return ","
        raise ValueError(
            f"{source}: {numerals[0]!r} could be one number or two columns. "
            "Add a header, or state the decimal mark (--decimal)."
        )
    return NO_DELIMITER


def _is_spaced(lines: list[list[str]]) -> bool:
    """Say whether spaces divide columns, and not a number from its unit or its thousands."""
    rows = [Row(0, list(filter(None, words))) for words in lines]
    width = _usual_width(rows)
    numeric = _numeric_columns(rows, width)
    if width < 2 or not numeric or (width, numeric) == (2, [0]):
        return False
    start = next(i for i, row in enumerate(rows) if len(row.cells) == width)
    has_header = not all(_is_numeral(rows[start].cells[j]) for j in numeric)
    # R leaves the rows' names out of the header, and quotes the rest.
    return has_header or start == 0 or rows[start - 1].cells == ["x"] * (width - 1) != ["x"]


def split(lines: list[str], delimiter: str, source: str, above: int = 0) -> list[Row]:
    """Return the records that are not blank, from lines with ``above`` others before them."""
    lines = [line.strip() + "\n" for line in lines] if delimiter == " " else lines
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [Row(above + reader.line_num, [cell.strip() for cell in own]) for own in reader]
    except csv.Error as error:
        line = above + reader.line_num
        raise ValueError(f"{source}, line {line}: {error}. Check its quotes.") from None
    return [row for row in rows if any(row.cells)]


def find_header(rows: list[Row], delimiter: str, source: str) -> Header:
    """Tell the header from titles and data. Columns without a header are 1, 2, ..."""
    if not rows:
        raise ValueError(f"{source} is empty.")
    width = _usual_width(rows)
    numeric = _numeric_columns(rows, width)
    is_data = (
        _is_data(row, numeric, width, rows[i - 1] if i else None) if numeric else i > 0
        for i, row in enumerate(rows)
    )
    above = rows[: next((i for i, verdict in enumerate(is_data) if verdict), len(rows))]
    if len(above) == len(rows):
        raise ValueError(f"{source} has a header and no rows.")
    headers = [row for row in above if len(row.cells) >= width or _filled(row) > 1]
    if not headers:
        names, notes = [str(j + 1) for j in range(width)], ["No header found: every row is data."]
    else:
        names, notes = max(reversed(headers), key=_filled).cells, []
    if skipped := len(above) - bool(headers):
        notes.append(f"Skipped {skipped} line(s) above the data; the columns are {names}.")
    if any(rows[len(above)].cells[len(names) :]):
        if delimiter != " ":
            raise ValueError(
                f"{source}: the header names {len(names)} column(s), but the rows have {width}."
            )
        names = ["", *names]
    names += [""] * (width - len(names))
    return Header(names, above[-1].line if above else 0, width, notes)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell))


def _numeric_columns(rows: list[Row], width: int) -> list[int]:
    columns = zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    verdicts = ([_is_numeral(cell) for cell in own if not is_missing(cell)] for own in columns)
    return [j for j, own in enumerate(verdicts) if own and 2 * sum(own) >= len(own)]


def _is_data(row: Row, numeric: list[int], width: int, previous: Row | None) -> bool:
    """Tell a data row, even one with a slip in it, from a title or a header."""
    if len(row.cells) < width or any(row.cells[width:]):
        return all(_is_numeral(cell) for cell in row.cells if cell)
    cells = [row.cells[j] for j in numeric]
    if all(map(is_missing, cells)):
        return any(cells) or (previous is not None and any(previous.cells[1:]))
    filled = [cell for cell in cells if not is_missing(cell)]
    if previous is None:
        return all(_is_numeral(cell) or _GARBLED.fullmatch(cell) for cell in filled)
    # Under another row, this one is either a header under a title or a slip under a header.
    is_slip = len(filled) == 1 and _SLIP.search(filled[0])
    return bool(is_slip) or any(_is_numeral(cell) or _GARBLED.fullmatch(cell) for cell in filled)
