"""What each subcommand does."""

import json
import sys
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import gsn_pymc as gsn
from gsn_pymc.cli.output import check_destination, save
from gsn_pymc.data.heaps import refuse_heaps
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.reading import read_table
from gsn_pymc.data.sample import Sample
from gsn_pymc.results.convergence import diagnostic_problems
from gsn_pymc.results.summaries import parameter_summary


def fit(options: Namespace) -> None:
    """Fit one column under the default priors."""
    check_destination(options.out, options.overwrite)
    name, sample = _column(options)
    idata = gsn.fit(sample, random_seed=options.seed, progressbar=not options.json)
    _report(options, idata, f"GSN fit to {len(sample):,} values of {name!r}", name)


def run(options: Namespace) -> None:
    """Run a TOML analysis."""
    check_destination(options.out, options.overwrite)
    analysis = gsn.load_analysis(options.model)
    for note in analysis.notes:
        warnings.warn(note, stacklevel=1)
    idata = analysis.run(options.seed, progressbar=False)
    title = f"{options.model.name}: the {analysis.builder} model, {len(analysis.data):,} rows"
    _report(options, idata, title, str(analysis.data.columns[0]))


def compare(options: Namespace) -> None:
    """Rank GSN and its rivals."""
    name, sample = _column(options)
    table = gsn.compare_distributions(sample)
    table = table if options.json else table.drop(columns="estimates")
    title = f"Fits to {len(sample):,} values of {name!r}, least BIC first"
    _print(options, title, table, "{:.3f}", table.attrs["recording"])


def _column(options: Namespace) -> tuple[str, Sample]:
    table = read_table(options.file, options.decimal)
    name = options.column or table.only_numeric_name()
    values = table.frame([name])[name]
    sample = as_sample(values, options.resolution, name=f"The column {name!r}")
    if options.resolution is None:
        refuse_heaps(sample, f"The column {name!r}")
    for note in table.notes:
        warnings.warn(note, stacklevel=1)
    return name, sample


def _report(options: Namespace, idata: xr.DataTree, title: str, label: str) -> None:
    summary = parameter_summary(idata)
    if "convergence" not in idata.attrs:  # fit has checked its own runs
        varying = summary[summary["sd"] > 0]
        for problem in diagnostic_problems(varying.index, varying["ess_bulk"], varying["r_hat"]):
            warnings.warn(f"{problem} Raise draws.", gsn.ConvergenceWarning, stacklevel=1)
    stats = idata["sample_stats"]
    if "diverging" in stats and (count := int(stats["diverging"].sum())):
        warnings.warn(f"{count} draws ended in a divergence.", stacklevel=1)
    if options.out:
        save(options.out, options.overwrite, idata, summary, label)
    constants: Any = idata.children.get("constant_data", {})
    grid = Sample.from_recording(np.empty(0), constants).describe_grid()
    _print(options, f"{title}; lower and upper bound the 95% interval", summary, "{:.5g}", grid)


def _print(
    options: Namespace, title: str, table: pd.DataFrame, number_format: str, grid: str
) -> None:
    if options.json:
        if grid != "exact":
            print(f"gsn-pymc: resolution: {grid}", file=sys.stderr)
        print(json.dumps(table.astype(object).where(table.notna(), None).to_dict(orient="index")))
        return
    formats = {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format}
    print(
        title,
        table.rename_axis(None).to_string(float_format=number_format.format, formatters=formats),
        f"resolution: {grid}",
        sep="\n",
    )
