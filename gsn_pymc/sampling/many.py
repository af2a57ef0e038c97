"""Fitting many data sets at once."""

import inspect
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import Seed
from gsn_pymc.data.frames import as_frame, column_or_values
from gsn_pymc.data.groups import labels_of, observed_column, rows_by_group
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.model.keywords import by_row, check_keywords, named_columns
from gsn_pymc.model.priors import PARAMETERS, Priors, PriorsLike, as_priors
from gsn_pymc.parallel import run_tasks
from gsn_pymc.results.summaries import parameter_summary
from gsn_pymc.sampling.fit import fit
from gsn_pymc.seeds import as_generator

_COLUMNS = ["n", "mean", "sd", "lower", "upper", "ess_bulk", "r_hat", "misfit", "problem"]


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
        Passed to ``fit``, the model's keywords among them. With a ``formula``, each group has its
        rows of the table.

    Returns
    -------
    pandas.DataFrame
        A row for each ``group`` and ``parameter``: the size, posterior mean and sd, 95% interval
        and diagnostics. ``problem`` says why a group failed or did not converge, and is otherwise
        empty; ``misfit`` likewise has the result of ``check_fit``.
        ``attrs["recording"]`` states each group's grid.
    """
    priors = as_priors(priors)
    # A misspelt option is no fault of one group.
    check_keywords(inspect.signature(fit).bind(data, **options).arguments.get("keywords", {}))
    if isinstance(data, Mapping) and groups is None:
        data = {label: (values, options) for label, values in data.items()}
    else:
        data = _split(data, groups, column, options)
    if not data:
        raise ValueError("data has no groups.")
    seeds = as_generator(random_seed).integers(2**63, size=len(data))
    tasks = [(*group, priors, seed) for group, seed in zip(data.values(), seeds, strict=True)]
    outcomes = dict(
        zip(data, run_tasks(_fit_group, tasks, executor, "Fitting", progressbar), strict=True)
    )
    fitted = {label: own for label, own in outcomes.items() if not isinstance(own, Exception)}
    names = [row[0] for row in next(iter(fitted.values()))[0]] if fitted else PARAMETERS
    rows = []
    for label, outcome in outcomes.items():
        failure = [
            (name, *[np.nan] * (len(_COLUMNS) - 2), "", str(outcome))
            for name in names
            if label not in fitted
        ]
        rows += [(label, *row) for row in failure or fitted[label][0]]
    table = pd.DataFrame(rows, columns=["group", "parameter", *_COLUMNS]).astype({"n": "Int64"})
    table.attrs["recording"] = {label: grid for label, (_, grid) in fitted.items()}
    if warn and (troubled := table["group"][table["problem"] != ""].nunique()):
        message = f"{troubled} of {len(data)} groups failed or did not converge: see 'problem'."
        warnings.warn(message, stacklevel=2)
    return table


def _split(data: Any, groups: Any, column: str | None, options: Any) -> dict[Any, tuple[Any, Any]]:
    """Return each group's data, with the options that have a value for each row cut to match."""
    if options.get("formula") is None:
        values = observed_column(data, column, [groups, *named_columns(options)])
    elif column is None:
        values = as_frame(data, "data")
    else:
        raise ValueError("The formula names the observations already, so leave out column=.")
    (_, matched_labels), options = by_row(
        {"data": data, "groups": column_or_values(data, groups)}, options, data
    )
    labels, positions = labels_of(matched_labels, len(values))
    values = (
        values
        if isinstance(values, pd.DataFrame) and options.get("formula")
        else np.asanyarray(values)
    )

    def cut(given: Any, rows: np.ndarray) -> Any:
        return np.asarray(given)[rows] if np.ndim(given) else given

    parts = {}
    for label, rows in zip(labels, rows_by_group(positions), strict=False):
        own = {key: cut(options[key], rows) for key in ("censoring", "upper")}
        own["truncation"] = options["truncation"] and tuple(
            cut(end, rows) for end in options["truncation"]
        )
        parts[label] = values.take(rows, axis=0), options | own
    return parts


def _fit_group(data: Any, options: dict[str, Any], priors: Priors, seed: int) -> tuple[Any, str]:
    idata = fit(data, priors, random_seed=seed, progressbar=False, warn=False, **options)
    size = idata["observed_data"].sizes[OBSERVATION]
    notes = [idata.attrs[key] for key in ("misfit", "convergence")]
    notes = ["" if note in ("none", "ok") else note for note in notes]
    rows = parameter_summary(idata).itertuples()
    rows = [(name, size, *row, *notes) for name, *row in rows]
    return rows, idata.attrs["recording"]
