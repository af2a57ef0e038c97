"""Reading new rows from a file as a saved result's formula needs them."""

from typing import Any

import pandas as pd
import xarray as xr

from gsn_pymc.data.design import INTERCEPT
from gsn_pymc.data.table import Kind, Table
from gsn_pymc.results.rows import model_of


def new_rows(idata: xr.DataTree, table: Table) -> pd.DataFrame:
    """Return the covariates, and the groups if the table has them."""
    model = model_of(idata)
    groupings = [term.grouping for term in model.groups]
    kinds: dict[str, Kind] = {k: "text" for own in groupings for k in own.keys if table.has(k)}
    for design in [term.design for term in model.coefficients] + [own.design for own in groupings]:
        stored: Any = design.encoder
        if stored is None:
            kinds |= {name: "number" for name in design.columns if name != INTERCEPT}
            continue
        for name, known in stored.columns.items():
            is_text = any(isinstance(level, str) for level in known)
            kinds[name] = "text" if is_text else "truth"
    rows = table.frame(kinds)
    return rows if kinds else pd.DataFrame(index=range(len(table.cells)))
