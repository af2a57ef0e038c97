"""The plots that go with a saved result."""

import io
from typing import Any

import arviz as az
import matplotlib
import matplotlib.pyplot as plt
import xarray as xr

from gsn_pymc.plots import plot_density, plot_residuals, plot_survival
from gsn_pymc.results.tree import fitted_data, is_multivariate, reported_names

_MOST_PANELS = 24


def pictures(idata: xr.DataTree, label: str) -> dict[str, bytes]:
    """Return the traces, the marginal posteriors and the fit as PNG files, by name."""
    matplotlib.use("agg")
    options = {"var_names": _shown(idata), "figure_kwargs": {"layout": "constrained"}}
    # Labels come from the user's file, and a dollar sign in one is no formula.
    with (
        matplotlib.rc_context({"text.parse_math": False}),
        az.rc_context({"plot.max_subplots": None}),
    ):
        figures = {
            "trace.png": az.plot_trace_dist(idata, **options).get_viz("figure"),
            "posterior.png": az.plot_dist(idata, ci_prob=0.95, **options).get_viz("figure"),
        }
        if not is_multivariate(idata):
            figures["fit.png"] = _fit(idata, label)
        files = {name: _as_png(figure) for name, figure in figures.items()}
    plt.close("all")
    return files


def _shown(idata: xr.DataTree) -> list[str]:
    """Name the variables that vary, the smallest first, for as many panels as can be read."""
    posterior, panels = idata["posterior"].to_dataset(), 0
    names: list[str] = []
    for name in sorted(reported_names(idata), key=lambda name: posterior[name].size):
        panels += posterior[name][0, 0].size
        if posterior[name].std() > 0 and (panels <= _MOST_PANELS or not names):
            names.append(name)
    return names


def _fit(idata: xr.DataTree, label: str) -> Any:
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), dpi=130, layout="constrained")
    sample = fitted_data(idata)[1]
    plot = plot_survival if sample.is_truncated or sample.is_censored.any() else plot_density
    plot(idata, label=label, ax=left)
    plot_residuals(idata, ax=right)
    return figure


def _as_png(figure: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
