"""What each subcommand does."""

import io
import warnings
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import gsn_pymc as gsn
from gsn_pymc.cli.output import FILES, as_csv, check_destination, save
from gsn_pymc.cli.printing import print_table
from gsn_pymc.cli.rows import new_rows
from gsn_pymc.data.reading import read_table
from gsn_pymc.data.sample import Sample
from gsn_pymc.data.selection import plain_formulas, select
from gsn_pymc.model.keywords import Keywords, response_first
from gsn_pymc.results.convergence import diagnostic_problems
from gsn_pymc.results.summaries import parameter_summary

_INTERVAL = "lower and upper bound the 95% interval"


def fit(options: Namespace) -> None:
    """Fit a column or a formula under the default priors."""
    _check_out(options)
    frame, keywords = _read(options)
    name, keywords["random_seed"] = frame.columns[0], options.seed
    title = f"{len(frame):,} values of {name!r}"
    if options.by:
        table = gsn.fit_many(frame, progressbar=not options.json, warn=False, **keywords)
        _report_groups(options, table, f"GSN fits to {title}, by {options.by!r}")
    else:
        idata = gsn.fit(frame, progressbar=not options.json, **keywords)
        _report(options, idata, f"GSN fit to {title}", name)


def run(options: Namespace) -> None:
    """Run a TOML analysis."""
    _check_out(options)
    analysis = gsn.load_analysis(options.model)
    _note(analysis.notes)
    idata = analysis.run(options.seed, progressbar=False)
    if "convergence" not in idata.attrs:  # fit has checked its own runs
        varying = parameter_summary(idata).query("sd > 0")
        for problem in diagnostic_problems(varying.index, varying["ess_bulk"], varying["r_hat"]):
            warnings.warn(f"{problem} Raise draws.", gsn.ConvergenceWarning, stacklevel=1)
    title = f"{options.model.name}: the {analysis.builder} model, {len(analysis.data):,} rows"
    _report(options, idata, title, str(analysis.data.columns[0]))


def compare(options: Namespace) -> None:
    """Rank the forms of GSN and their rivals."""
    frame, keywords = _read(options)
    table = gsn.compare_distributions(frame, **keywords)
    table = table if options.json else table.drop(columns="estimates")
    title = f"Fits to {len(frame):,} values of {frame.columns[0]!r}, least BIC first"
    print_table(table, title, options.json, table.attrs["recording"], "{:.3f}")


def predict(options: Namespace) -> None:
    """Predict from a saved result."""
    if options.out:
        check_destination(options.out.parent, [options.out.name], options.overwrite)
    stored = io.BytesIO(options.result.read_bytes())
    try:
        idata = xr.open_datatree(stored, engine="h5netcdf").load()
    except OSError, ValueError:
        raise ValueError(f"{options.result} is not a whole netCDF file.") from None
    rows = None
    if options.file:
        rows = new_rows(idata, source := read_table(options.file, options.decimal))
        _note(source.notes)
    asked: Any = {key: vars(options)[key] for key in ("quantiles", "thresholds", "shortfall")}
    table = gsn.predict(idata, rows, random_seed=options.seed, **asked)
    if rows is not None:
        shown = rows.rename(columns=lambda name: name + " (given)" * (name in table))
        table = pd.concat([shown, table], axis=1).rename_axis("row")
    if options.out:
        save(options.out.parent, {options.out.name: as_csv(table)}, options.overwrite)
    title = "Predictions; mean_lower and mean_upper bound the mean, and lower and upper a new value"
    if options.json or not options.out:
        if rows is None and len(table) == 1 and not options.json:
            table = table.set_axis(["value"]).T  # a column reads better than one long row
        print_table(table, f"{title}, at 95%", options.json)


def _check_out(options: Namespace) -> None:
    if options.out:
        check_destination(options.out, FILES, options.overwrite)


def _note(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=1)


def _read(options: Namespace) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the columns and the keywords that the options name."""
    given = {key: vars(options).get(key) for key in Keywords.__annotations__}
    given["groups"] = vars(options).get("by")
    keywords: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if options.truncation:
        if options.truncation[2:]:
            raise ValueError("--truncation takes a lower end, and perhaps an upper one.")
        keywords["truncation"] = (*options.truncation, None)[:2]
    formulas = response_first(plain_formulas(keywords.get("formula", []), "--formula"))
    if formulas and options.column:
        raise ValueError("The formula names the observations already, so leave out --column.")
    table = read_table(options.file, options.decimal)
    frame = select(table, [options.column] if options.column else [], keywords, formulas)
    _note(table.notes)
    return frame, keywords


def _report(options: Namespace, idata: xr.DataTree, title: str, label: str) -> None:
    summary = parameter_summary(idata)
    if options.out:
        from gsn_pymc.cli.pictures import pictures

        # HDF5 crashes the process if one of its own writes fails.
        result = bytes(idata.to_netcdf(engine="h5netcdf"))
        files = {"result.nc": result, "summary.csv": as_csv(summary)}
        save(options.out, dict.fromkeys(FILES) | files | pictures(idata, label), options.overwrite)
    constants: Any = idata.children.get("constant_data", {})
    grid = Sample.from_recording(np.empty(0), constants).describe_grid()
    model = f"\nmodel: {idata.attrs['model']}" if "model" in idata.attrs else ""
    print_table(summary, f"{title}; {_INTERVAL}{model}", options.json, grid)


def _report_groups(options: Namespace, table: pd.DataFrame, title: str) -> None:
    groups = table.drop_duplicates("group").set_index("group")
    for kind in ("problem", "misfit"):
        _note(f"{options.by} {label!r}: {text}" for label, text in groups[kind].items() if text)
    if groups["n"].isna().all():
        raise ValueError("No group could be fitted.")
    grids, table = set(table.attrs["recording"].values()), table.set_index(["group", "parameter"])
    if options.out:
        files = dict.fromkeys(FILES) | {"summary.csv": as_csv(table)}
        save(options.out, files, options.overwrite)
    shown = table if options.json else table.drop(columns=["misfit", "problem"])
    print_table(shown, f"{title}; {_INTERVAL}", options.json, "; ".join(sorted(grids)))
