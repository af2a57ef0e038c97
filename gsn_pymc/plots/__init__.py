"""Plots that ArviZ lacks. Each takes ``ax=`` and returns the matplotlib axes that it drew on."""

from gsn_pymc.plots.diagnostics import plot_em_path, plot_outliers, plot_ridge
from gsn_pymc.plots.fitted import plot_density, plot_ecdf, plot_hazard, plot_qq, plot_survival
from gsn_pymc.plots.residuals import plot_residuals

__all__ = [
    "plot_density",
    "plot_ecdf",
    "plot_em_path",
    "plot_hazard",
    "plot_outliers",
    "plot_qq",
    "plot_residuals",
    "plot_ridge",
    "plot_survival",
]
