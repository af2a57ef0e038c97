"""Saving a result, so that a failure leaves no partial files and nothing is overwritten unasked."""

import tempfile
from pathlib import Path

import pandas as pd
import xarray as xr

from gsn_pymc.results.tree import fitted_data, reported_names

FILES = ("result.nc", "summary.csv", "trace.png", "posterior.png", "fit.png")
_MOST_PANELS = 24


def check_destination(folder: Path | None, overwrite: bool) -> None:
    """Refuse a destination that cannot take the files."""
    if folder is None:
        return
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise ValueError(f"{existing} is a file, so --out cannot write into it.")
    for path in (folder / name for name in FILES):
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Choose another --out.")
        if path.exists() and not overwrite:
            raise ValueError(f"{path} exists. Pass --overwrite, or choose another --out.")


def save(
    folder: Path, overwrite: bool, idata: xr.DataTree, summary: pd.DataFrame, label: str
) -> None:
    """Write everything aside, and then move it into place."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=folder if folder.exists() else folder.parent, prefix=".gsn-"
    ) as aside:
        staged = Path(aside) / "result"
        staged.mkdir()
        idata.to_netcdf(staged / "result.nc", engine="h5netcdf")
        summary.to_csv(staged / "summary.csv")
        _plot(staged, idata, label)
        check_destination(folder, overwrite)
        if not folder.exists():
            staged.rename(folder)
            return
        for name in FILES:
            if (staged / name).exists():
                (staged / name).replace(folder / name)
            else:  # a plot of an earlier result would mislead
                (folder / name).unlink(missing_ok=True)


def _plot(folder: Path, idata: xr.DataTree, label: str) -> None:
    import arviz as az
    import matplotlib
    import matplotlib.pyplot as plt

    from gsn_pymc.plots import plot_density, plot_survival

    matplotlib.use("agg")
    posterior, panels = idata["posterior"].to_dataset(), 0
    names: list[str] = []
    for name in sorted(reported_names(idata), key=lambda name: posterior[name].size):
        panels += posterior[name][0, 0].size
        if posterior[name].std() > 0 and (panels <= _MOST_PANELS or not names):
            names.append(name)
    options = {"var_names": names, "figure_kwargs": {"layout": "constrained"}}
    # Labels come from the user's file, and a dollar sign in one is no formula.
    with (
        matplotlib.rc_context({"text.parse_math": False}),
        az.rc_context({"plot.max_subplots": None}),
    ):
        az.plot_trace_dist(idata, **options).savefig(folder / "trace.png")
        az.plot_dist(idata, ci_prob=0.95, **options).savefig(folder / "posterior.png")
        if "corr" not in posterior:
            sample = fitted_data(idata)[1]
            plot = (
                plot_survival if sample.is_truncated or sample.is_censored.any() else plot_density
            )
            plot(idata, label=label)
            plt.savefig(folder / "fit.png", dpi=150)
    plt.close("all")
