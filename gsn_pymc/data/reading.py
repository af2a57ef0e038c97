"""Reading files as people save them: right, or with a message, never by a silent guess."""

import io
import itertools
import re
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv

from gsn_pymc.data.header import Header, find_delimiter, find_header, split
from gsn_pymc.data.numerals import INSPECTED, TEXT, first_bytes
from gsn_pymc.data.table import Table

_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median|count):?", re.IGNORECASE)
_LONGEST_ROW = 2**23
"""In bytes. Arrow reads by blocks, and a row must fit into one."""


def read_table(path: str | Path, decimal: str | None = None) -> Table:
    """Read a delimited text file, the first sheet of an .xlsx file, or standard input for "-"."""
    source = "The input" if str(path) == "-" else str(path)
    is_workbook, notes = Path(path).suffix.lower() == ".xlsx", list[str]()
    data = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    data, encoding = with_encoding(_first_sheet(data, source, notes) if is_workbook else data)
    with io.TextIOWrapper(io.BytesIO(data), encoding, "replace", newline="") as text:
        lines = list(itertools.islice(text, INSPECTED))
    if "\0" in "".join(lines):
        raise ValueError(f"{source} is not text. Save it as CSV or .xlsx.")
    delimiter = "\t" if is_workbook else find_delimiter("".join(lines), source, decimal)
    header = find_header(split(lines, delimiter, source), delimiter, source)
    if delimiter != " " and f'{delimiter} "' in "".join(lines):  # no quote, to Arrow
        data = data.replace(f'{delimiter} "'.encode(encoding), f'{delimiter}"'.encode(encoding))
    cells = _without_blank_rows(_cells(data, encoding, header, delimiter, source))
    table = Table(source, header.names, cells, header.lines, delimiter, decimal)
    table.notes += notes + header.notes
    last = table.cells.iloc[-1].str.strip()
    if any(map(_SUMMARY.fullmatch, last)):
        raise ValueError(f"{table.place(last.name)} looks like a summary row. Delete it.")
    if any("\n" in cell for cell in last) and data.count(b'"') % 2:
        raise ValueError(f"{table.place(last.name)} opens a quote that is never closed.")
    return table


def with_encoding(data: bytes) -> tuple[bytes, str]:
    """Take off a byte-order mark; name the encoding by that, or as UTF-8, or as Windows-1252."""
    if data.isascii():  # decoding would take a third of the time to read it
        return data, "utf-8"
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return found.markup, found.original_encoding or "utf-8"


def _first_sheet(data: bytes, source: str, notes: list[str]) -> bytes:
    try:
        with pd.ExcelFile(io.BytesIO(data), engine="openpyxl") as book:
            first, *others = book.sheet_names
            sheet = pd.read_excel(book, first, header=None, dtype=str, keep_default_na=False)
    except zipfile.BadZipFile, KeyError:
        raise ValueError(f"{source} is not an Excel workbook.") from None
    if others:
        notes.append(f"Read the sheet {first!r}, and not {others}.")
    return sheet.to_csv(sep="\t", header=False, index=False).encode()


def _records(
    data: bytes, encoding: str, header: Header, delimiter: str
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return the records of the usual width as text, and the others unsplit, by number from zero.

    pandas' own parser would pad a short row in silence, and make a Python object of each cell.
    """
    keys, uneven = list(map(str, range(header.width))), dict[int, str]()

    def set_aside(row: Any) -> str:
        if row.number is None:
            return "error"
        uneven[row.number - header.lines - 1] = row.text
        return "skip"

    layout = {"skip_rows": header.lines, "encoding": encoding, "block_size": _LONGEST_ROW}
    rules = csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=b'"' in data,
        ignore_empty_lines=False,
        invalid_row_handler=set_aside,
    )
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()))

    def read(use_threads: bool) -> pd.DataFrame:
        options = csv.ReadOptions(use_threads=use_threads, column_names=keys, **layout)
        table = csv.read_csv(pa.BufferReader(data), options, rules, as_text)
        return table.to_pandas(types_mapper=pd.ArrowDtype).rename(columns=int)

    with suppress(pa.ArrowInvalid):  # threads cannot number a row
        return read(use_threads=True), {}
    frame = read(use_threads=False)
    frame.index = np.delete(np.arange(len(frame) + len(uneven)), list(uneven))
    return frame, uneven


def _cells(data: bytes, encoding: str, header: Header, delimiter: str, source: str) -> pd.DataFrame:
    """Return every record. One may have more or fewer cells than the rest, if those are empty."""
    size, fewest = len(header.names), sum(map(bool, header.names))
    frame, uneven = _records(data, encoding, header, delimiter)
    rows = {}
    for number, text in uneven.items():
        for line, cells in split([text], delimiter, source, header.lines + number):
            if len(cells) < fewest or any(cells[size:]):
                raise ValueError(
                    f"{source}, line {line} has {len(cells)} cell(s), but the table has {size} "
                    "column(s)."
                )
            rows[number] = (cells + [""] * size)[:size]
    if header.width < fewest:
        raise ValueError(
            f"{source}: the header names {fewest} column(s), but the rows have {header.width}."
        )
    for j in range(header.width, size):
        frame[j] = pd.Series("", frame.index, TEXT)
    if rows:
        others = pd.DataFrame(list(rows.values()), list(rows), dtype=TEXT)
        frame = pd.concat([frame, others]).sort_index()
    return frame


def _without_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    blank = np.flatnonzero(first_bytes(cells[0]) <= ord(" "))  # a quick screen
    for _, own in cells.items() if len(blank) else ():
        blank = blank[(own.iloc[blank].str.strip() == "").to_numpy(bool)]
    return cells.drop(cells.index[blank]) if len(blank) else cells
