"""Pointwise values of the multivariate model."""

import numpy as np
import xarray as xr

from gsn_pymc.model.vectors import COLUMN, ROUNDED_COLUMN
from gsn_pymc.results.tree import DRAW_DIMS
from gsn_pymc.series.elementwise import vector_log_density


def _parameters(idata: xr.DataTree, rows: slice) -> tuple[np.ndarray, ...]:
    """Return mu, the covariance's Cholesky factor and p at some draws."""
    mu, cov, p = (_flat(idata, name)[rows] for name in ("mu", "cov", "p"))
    return mu[:, None], np.linalg.cholesky(cov), p[:, None]


def _flat(idata: xr.DataTree, name: str) -> np.ndarray:
    draws = idata["posterior"][name].to_numpy()
    return draws.reshape(-1, *draws.shape[len(DRAW_DIMS) :])


def vector_log_likelihood(idata: xr.DataTree, rows: slice) -> np.ndarray:
    """Return each observation's log density, given the rounding errors if they were sampled."""
    if ROUNDED_COLUMN in idata["posterior"].dims:
        raise ValueError("With rounding errors among the variables, use pm.compute_log_likelihood.")
    (mu, root, p), x = _parameters(idata, rows), idata["observed_data"]["x"].to_numpy()
    whiten = np.linalg.inv(root).mT
    drift, white = mu @ whiten, x @ whiten
    length = np.sqrt((drift**2).sum(axis=2) + 1e-100)
    along = (white * drift).sum(axis=2) / length
    off_axis = ((white - (along / length)[..., None] * drift) ** 2).sum(axis=2)
    logs = vector_log_density(along, off_axis, length, x.shape[1], p)[0]
    return logs - np.linalg.slogdet(root)[1][:, None]


def vector_replicates(idata: xr.DataTree, rng: np.random.Generator, rows: slice) -> np.ndarray:
    """Draw the data anew, without rounding."""
    (mu, root, p), observed = _parameters(idata, rows), idata["observed_data"]["x"]
    counts = rng.geometric(p, (len(p), len(observed)))[..., None]
    noise = rng.standard_normal((len(p), len(observed), observed.sizes[COLUMN]))
    return counts * mu + np.sqrt(counts) * (noise @ root.mT)
