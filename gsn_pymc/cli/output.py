"""Saving files, so that a failure leaves nothing behind and nothing is overwritten unasked."""

import signal
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from gsn_pymc.cli.interrupt import before_exit, on_interrupt

FILES = ("result.nc", "summary.csv", "trace.png", "posterior.png", "fit.png")


def check_destination(folder: Path, names: Iterable[str], overwrite: bool) -> Path:
    """Refuse a folder that cannot take these files; return its nearest part that exists."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise ValueError(f"{existing} is a file, so --out cannot write into it.")
    for path in (folder / name for name in names):
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Choose another --out.")
        if path.exists() and not overwrite:
            raise ValueError(f"{path} exists. Pass --overwrite, or choose another --out.")
    return existing


def save(folder: Path, files: Mapping[str, bytes | None], overwrite: bool) -> None:
    """Write everything aside, and then move it into place. None removes an earlier run's file."""
    aside = tempfile.TemporaryDirectory(".gsn", ".", check_destination(folder, files, overwrite))
    before_exit.append(aside.cleanup)
    try:
        for name, content in files.items():
            if content is not None:
                Path(aside.name, name).write_bytes(content)
        with on_interrupt(signal.SIG_IGN):  # or there could be files of two runs
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                if content is None:
                    (folder / name).unlink(missing_ok=True)
                else:
                    Path(aside.name, name).replace(folder / name)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder / name)) from None
    finally:
        before_exit.pop()()


def as_csv(table: pd.DataFrame) -> bytes:
    """Return a table as CSV in which no text is a formula to a spreadsheet."""

    def guarded(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    table = table.reset_index(allow_duplicates=True).rename(columns=guarded)
    table = table.apply(lambda own: own if own.dtype.kind in "biuf" else own.map(guarded))
    return table.to_csv(index=False).encode()
