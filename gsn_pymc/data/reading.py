"""Reading CSV and TSV files as people save them: right, or with a message, never a silent guess."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from gsn_pymc.data.numerals import is_missing, is_numeral
from gsn_pymc.data.table import Row, Table, numeric_columns

_NO_DELIMITER = "\x1f"
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average|median|count", re.IGNORECASE)
_GARBLED = re.compile(r"[\W\d]*\d[\W\d]*")
_SLIP = re.compile(r"^#.*[!?]$|^[+-]?inf(inity)?$|^\W*\d|\s-?\d[\d.,]*$", re.IGNORECASE)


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
    numeric = numeric_columns([row for row in rows if len(row.cells) == width], width)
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
    may_be_pairs = all("," in line for line in numerals) and (header is None or "," in header)
    if may_be_pairs and decimal != ",":
        if decimal == "." or (header is not None and re.search(r",\S|^\w+, \w+$", header)):
            return ","
        raise ValueError(
            f"{source}: {numerals[0]!r} could be one number or two columns. "
            "Add a header, or state the decimal mark (--decimal)."
        )
    return _NO_DELIMITER


def _split(text: str, delimiter: str, source: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"{source}, line {reader.line_num}: {error}. Check its quotes.") from None
    return [row for row in rows if any(row.cells)]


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
