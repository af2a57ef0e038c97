"""Fitting many data sets at once."""

import inspect
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import Seed
from gsn_pymc.data.groups import rows_by_group, split_groups
from gsn_pymc.fitting.fit import fit
from gsn_pymc.fitting.summaries import parameter_summary
from gsn_pymc.parallel import run_tasks
from gsn_pymc.priors import PARAMETERS, Priors, PriorsLike, as_priors
from gsn_pymc.seeds import as_generator

_COLUMNS = ["n", "mean", "sd", "lower", "upper", "ess_bulk", "r_hat", "problem"]


def fit_many(
    data: Any,
    groups: Any = None,
    priors: PriorsLike = None,
    *,
    column: str | None = None,
    random_seed: Seed = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    warn: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Fit each group on its own, and return one table.

    Parameters
    ----------
    data, groups, column
        A mapping from labels to arrays; or a DataFrame and the names of its two columns; or values
        and a label for each. Series are matched by their index.
    priors : Priors or dict, optional
        For every group. Defaults are scaled to each group's data.
    executor : concurrent.futures.Executor, optional
        Where to run, such as a Dask client's ``get_executor()``. By default long jobs use all
        local cores. The results do not depend on it.
    warn : bool
        Warn if any group has a ``problem``.
    **options
        Passed to ``fit``.

    Returns
    -------
    pandas.DataFrame
        A row for each ``group`` and ``parameter``: the size, posterior mean and sd, 95% interval
        and diagnostics. ``problem`` says why a group failed or did not converge, and is otherwise
        empty. ``attrs["recording"]`` states each group's grid.
    """
    priors = as_priors(priors)
    inspect.signature(fit).bind(data, **options)  # a misspelt option is no fault of one group
    if not (isinstance(data, Mapping) and groups is None):
        values, labels, positions = split_groups(data, groups, column)
        values = np.asanyarray(values)
        data = {
            label: values[rows]
            for label, rows in zip(labels, rows_by_group(positions), strict=False)
        }
    if not data:
        raise ValueError("data has no groups.")
    seeds = as_generator(random_seed).integers(2**63, size=len(data))
    tasks = [
        (values, priors, seed, options) for values, seed in zip(data.values(), seeds, strict=True)
    ]
    results = run_tasks(_fit_group, tasks, executor, "Fitting", progressbar)
    rows, grids = [], {}
    for label, outcome in zip(data, results, strict=True):
        if isinstance(outcome, Exception):
            result = [(*[np.nan] * (len(_COLUMNS) - 1), str(outcome))] * len(PARAMETERS)
        else:
            result, grids[label] = outcome
        rows += [(label, name, *row) for name, row in zip(PARAMETERS, result, strict=True)]
    table = pd.DataFrame(rows, columns=["group", "parameter", *_COLUMNS]).astype({"n": "Int64"})
    table.attrs["recording"] = grids
    if warn and (troubled := (table["problem"] != "").sum() // 3):
        message = f"{troubled} of {len(data)} groups failed or did not converge: see 'problem'."
        warnings.warn(message, stacklevel=2)
    return table


def _fit_group(values: Any, priors: Priors, seed: int, options: dict[str, Any]) -> tuple[Any, str]:
    idata = fit(values, priors, random_seed=seed, progressbar=False, warn=False, **options)
    size, problem = idata["observed_data"]["x"].size, idata.attrs["convergence"]
    rows = parameter_summary(idata).to_numpy()
    return [(size, *row, "" if problem == "ok" else problem) for row in rows], idata.attrs[
        "recording"
    ]
