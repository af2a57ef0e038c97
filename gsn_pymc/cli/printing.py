"""Tables on standard output, to be read or as JSON."""

import json
import math
import sys
from typing import Any

import pandas as pd

_FORMATS = {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format}


def print_table(
    table: pd.DataFrame, title: str, as_json: bool, grid: str = "", numbers: str = "{:.5g}"
) -> None:
    """Print a table with its title, and the rounding grid that was used."""
    if as_json:
        if grid not in ("", "exact"):
            print(f"gsn-pymc: resolution: {grid}", file=sys.stderr)
        print(json.dumps(_nested(table)))
        return
    table = table.rename_axis([None] * table.index.nlevels)
    print(title, table.to_string(float_format=numbers.format, formatters=_FORMATS), sep="\n")
    if grid:
        print(f"resolution: {grid}")


def _nested(table: pd.DataFrame) -> dict[str, Any]:
    """Key a table by each level of its index in turn. JSON has no NaN and no infinity."""
    if table.index.nlevels > 1:
        return {str(k): _nested(own.droplevel(0)) for k, own in table.groupby(level=0, sort=False)}
    cells = table.astype(object).where(table.notna(), None)
    cells = cells.mask(table.isin([math.inf]), "inf").mask(table.isin([-math.inf]), "-inf")
    return cells.to_dict(orient="index")
