"""Numbers as spreadsheets and people write them, a column of cells at a time."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from gsn_pymc.threads import by_threads

TEXT = pd.ArrowDtype(pa.string())
"""Cells are held by Arrow, whose string functions do not loop in Python."""

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
_SPACERS = "'\u00a0\u202f\u2019"
_GROUPING = {".": ",", ",": "."}
_SIGN = "[-+\u2212]?"
_PATTERNS = {
    mark: rf"{_SIGN}((\d+|[1-9]\d{{0,2}}([{grouping}{_SPACERS}]\d{{3}})+)([{mark}]\d*)?"
    rf"|[{mark}]\d+)([eE]{_SIGN}\d+)?"
    for mark, grouping in _GROUPING.items()
}

NUMERAL = "|".join(_PATTERNS.values())
"""The pattern of a number under either decimal mark."""

INSPECTED = 1000
"""So many lines or cells show what kind the rest are."""


def is_missing(cell: str) -> bool:
    """Say whether a cell is empty or marks a missing value."""
    return cell.lower() in _MISSING


def are_missing(cells: pd.Series) -> np.ndarray:
    """Apply ``is_missing`` to a column."""
    first = first_bytes(cells)
    missing = (first < ord("-")) | (first > ord("9"))  # a quick screen
    missing[missing] = cells[missing].str.strip().str.lower().isin(_MISSING)
    return missing


def are_mostly_numerals(cells: pd.Series) -> bool:
    """Say whether at least half of the filled cells are numbers."""
    filled = cells[~missing] if (missing := are_missing(cells)).any() else cells
    # In runs, since Arrow would copy the whole column to pick single cells.
    run = INSPECTED // 10
    starts = range(0, len(filled) + 1, max(len(filled) // 10, run))
    some = pd.concat([filled.iloc[start : start + run] for start in starts])
    return bool(len(some) and _matching(some, NUMERAL).mean() >= 0.5)


def decimal_marks(cells: pd.Series) -> list[str]:
    """Return the marks that the first telling cell allows: both, if no cell tells them apart."""
    for some in (cells.iloc[:INSPECTED], cells):
        some = some[has_mark(some, ".") | has_mark(some, ",")]
        point, comma = (_matching(some, pattern) for pattern in _PATTERNS.values())
        for first in np.flatnonzero(point != comma)[:1]:
            return ["." if point[first] else ","]
    return [".", ","]


def has_mark(cells: pd.Series, mark: str) -> np.ndarray:
    """Say which cells hold a point, or a comma."""
    if not any((text == ord(mark)).any() for text, _ in _runs(cells)):  # a quick screen
        return np.zeros(len(cells), bool)
    return cells.str.contains(mark, regex=False).to_numpy(bool)


def first_bytes(cells: pd.Series) -> np.ndarray:
    """Return the first byte of each cell, or zero for an empty one."""
    firsts = (
        text.take(edges[:-1], mode="clip") * (edges[1:] > edges[:-1])
        for text, edges in _runs(cells)
    )
    return np.concatenate([np.empty(0, np.uint8), *firsts])


def _runs(cells: pd.Series) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the bytes of consecutive cells, and the cells' edges in them, without a copy."""
    for run in pa.chunked_array(pa.array(cells, pa.string())).chunks:
        _, edges, text = run.buffers()
        edges = np.frombuffer(edges, np.int32, len(run) + 1, 4 * run.offset)
        yield np.frombuffer(text or b"\0", np.uint8), edges


def parse(cells: pd.Series, mark: str) -> np.ndarray:
    """Read numbers with this decimal mark, and the other between thousands. The rest are NaN."""
    if mark == "." or not has_mark(cells, ".").any():
        with suppress(pa.ArrowInvalid):  # most columns need no pattern
            return _as_floats(cells, mark)
        with suppress(pa.ArrowInvalid):
            return _as_floats(cells.str.strip(), mark)
    cells = (
        cells.str.strip().where(_matching(cells, _PATTERNS[mark]), "nan").str.replace("\u2212", "-")
    )
    return _as_floats(cells.str.replace(f"[{_GROUPING[mark]}{_SPACERS}]", "", regex=True), mark)


def _as_floats(cells: pd.Series, mark: str) -> np.ndarray:
    def convert(rows: slice) -> None:
        some = cells.iloc[rows].str.replace(",", ".") if mark == "," else cells.iloc[rows]
        values[rows] = pa.array(some).cast(pa.float64())

    values = np.empty(len(cells))
    by_threads(convert, len(cells), len(cells) > 100 * INSPECTED)
    return values


def _matching(cells: pd.Series, pattern: str) -> np.ndarray:
    return cells.str.strip().str.match(f"(?:{pattern})$").to_numpy(bool)
