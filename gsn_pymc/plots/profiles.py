"""The laws that a plot draws, each with the observations that it can be set against."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gsn_pymc.data.frames import as_frame, index_of, is_table
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.laws import GROUP_INDEX
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.results.rows import draws_at
from gsn_pymc.results.tree import Draws, fitted_data
from gsn_pymc.sampling.fit import fit

_DRAWS, _MOST_PROFILES, _FEWEST_SHOWN = 300, 10, 10
_AVERAGED_ROWS, _AVERAGED_DRAWS = 60, 60


class Profile(NamedTuple):
    """Draws at one row, or at several whose curves are averaged."""

    label: str
    draws: Draws
    sample: Sample | None


def as_result(fitted: Any, priors: PriorsLike) -> xr.DataTree:
    """Fit data, and pass a result through."""
    if not isinstance(fitted, xr.DataTree):
        return fit(fitted, priors, random_seed=0)
    if priors is not None:
        raise ValueError("A fitted result already has its priors. Pass data to fit it with others.")
    return fitted


def profiles_of(idata: xr.DataTree, new_data: Any, model: Any) -> tuple[Sample, list[Profile]]:
    """Return all the data; and a profile for each new row, each of a few groups, or the average."""
    (fitted, sample, _), rng = fitted_data(idata), np.random.default_rng(0)
    if new_data is not None:
        draws = draws_at(idata, new_data, model, rng)[0].thinned(_DRAWS)
        if draws.rows > _MOST_PROFILES:
            raise ValueError(
                f"new_data has {draws.rows:,} rows, and a plot takes {_MOST_PROFILES}."
            )
        own = [draws.at_rows([i]) for i in range(draws.rows)]
        return sample, [
            Profile(label, at, _rows_like(at, fitted, sample))
            for label, at in zip(_labels(new_data), own, strict=False)
        ]
    draws, groups = fitted.simplified().thinned(_DRAWS), idata["posterior"].indexes.get("group", [])
    if not draws.has_rows:
        return sample, [Profile("GSN", draws, sample)]
    if GROUP_INDEX in draws.constants and len(groups) <= _MOST_PROFILES:
        rows = [np.flatnonzero(draws.constants[GROUP_INDEX] == i) for i in range(len(groups))]
        return sample, [
            Profile(str(label), draws.at_rows(own[:1]), sample.select(own))
            for label, own in zip(groups, rows, strict=True)
            if len(own)
        ]
    # Evenly over the rows' centres, so that a few stand for all.
    first = draws[:1].laws.components[0]
    order = np.argsort(np.broadcast_to(first.location + first.mu / first.p, (1, len(sample)))[0])
    count = min(_AVERAGED_ROWS, len(sample))
    rows = order[((np.arange(count) + 0.5) * len(sample) / count).astype(int)]
    return sample, [
        Profile("GSN, averaged over the rows", draws.thinned(_AVERAGED_DRAWS).at_rows(rows), sample)
    ]


def _rows_like(at: Draws, fitted: Draws, sample: Sample) -> Sample | None:
    """Return the observations with a profile's covariates, if there are enough to show."""
    matches = np.ones(len(sample), bool)
    for key, row in at.by_row.items():
        matches &= (
            np.isclose(fitted.constants[key], row, 1e-9, 0).reshape(len(sample), -1).all(axis=1)
        )
    return sample.select(matches) if matches.sum() >= _FEWEST_SHOWN else None


def _labels(new_data: Any) -> list[str]:
    """Name rows by their index if that is text, and otherwise by the columns that differ."""
    if (index := index_of(new_data)) is not None and index.dtype.kind not in "iu":
        return list(map(str, index))
    if not is_table(new_data):
        return [f"row {i}" for i in range(len(new_data))]
    frame = as_frame(new_data, "new_data")
    keys = ([key for key in frame if frame[key].nunique() > 1] or list(frame))[:3]
    cells = [
        [f"{key} = {v:.4g}" if isinstance(v, float) else f"{key} = {v}" for v in frame[key]]
        for key in keys
    ]
    return list(map(", ".join, zip(*cells, strict=True)))
