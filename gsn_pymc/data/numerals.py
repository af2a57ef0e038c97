"""Numbers as spreadsheets and people write them."""

import re
from collections.abc import Iterable

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}

_SPELLINGS = str.maketrans({"\u2212": "-", "\u00a0": "'", "\u202f": "'", "\u2019": "'"})
_PATTERNS = {
    decimal: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{grouping}']\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?",
        re.ASCII,
    )
    for decimal, grouping in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    """Say whether a cell is empty or marks a missing value."""
    return cell.casefold() in MISSING


def parse(cell: str, decimal: str) -> float | None:
    """Read a number with this decimal mark, and the other as its thousands separator."""
    cell = cell.translate(_SPELLINGS)
    if not _PATTERNS[decimal].fullmatch(cell):
        return None
    return float(re.sub(r"[,']" if decimal == "." else r"[.']", "", cell).replace(",", "."))


def is_numeral(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def decimal_marks(cells: Iterable[str]) -> list[str]:
    """Return the marks that the first telling cell allows: both, if no cell tells them apart."""
    for cell in cells:
        marks = [mark for mark in ".," if parse(cell, mark) is not None]
        if len(marks) == 1:
            return marks
    return [".", ","]
