"""Predictions, and the posterior of any quantity of y's law, row by row."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special
from scipy.stats import qmc

from gsn_pymc.data.checks import Seed, as_probability, as_vector
from gsn_pymc.data.recording import Recording
from gsn_pymc.model.laws import Laws
from gsn_pymc.results import quantities
from gsn_pymc.results.rows import draws_at
from gsn_pymc.results.tree import DRAW_DIMS, Draws, require_memory
from gsn_pymc.seeds import as_generator
from gsn_pymc.threads import by_threads

type Quantities = dict[str, Callable[[Laws], np.ndarray]]

_PREDICTIVE_DRAWS, _FEWEST_PREDICTIVE_DRAWS = 20_000, 4000
_VALUES_A_BLOCK = 100_000
_FEWEST_DRAWS, _MOST_VALUES = 400, 2_000_000
"""At many rows the draws are thinned, to this many values but no fewer draws than this."""


def predict(
    *arguments: Any,
    idata: Any = None,
    new_data: Any = None,
    quantiles: ArrayLike = (),
    thresholds: ArrayLike = (),
    shortfall: ArrayLike = (),
    ci_prob: float = 0.95,
    draws: bool = False,
    model: Any = None,
    random_seed: Seed = None,
) -> Any:
    """Predict y, in its own units and before any censoring, truncation or rounding.

    Call it as ``predict(idata, new_data)`` or as ``predict(model, idata, new_data)``.

    Parameters
    ----------
    idata : xarray.DataTree
        The result of ``fit`` or of ``pm.sample``, also from a file.
    new_data : table, optional
        By default, the fitted rows. A label that the fit has not seen is a new group, whose effects
        are drawn from the population; so are all rows, if the groups' column is left out.
    quantiles, thresholds, shortfall : float or sequence of float
        Add these quantiles, P(y > t) at these t, and y's mean above these quantiles.
    ci_prob : float
        The mass of the intervals.
    draws : bool
        Return the draws behind the table, for contrasts; those of a new observation are ``y``.
    model : pymc.Model, optional
        Needed if the formula is beyond the plain grammar.

    Returns
    -------
    pandas.DataFrame or xarray.Dataset
        For each row the ``mean`` of y with its credible interval (``mean_lower``, ``mean_upper``),
        the ``median`` and predictive interval (``lower``, ``upper``) of a new observation, and each
        further quantity's posterior mean and interval. Under the log form a mean can be infinite.
    """
    if arguments and not isinstance(arguments[0], xr.DataTree):
        model, *arguments = arguments  # type: ignore[assignment]
    if len(arguments) > 2:
        raise TypeError("predict takes a result and new rows. Give the other arguments by name.")
    idata, new_data = (*arguments, *(idata, new_data)[len(arguments) :])
    wanted = {"mean": quantities.mean} | asked_for(quantiles, thresholds, shortfall)
    tail, rng = (1 - as_probability(ci_prob, "ci_prob")) / 2, as_generator(random_seed)
    given, labels = draws_at(idata, new_data, model, rng)
    if draws:
        return as_dataset(idata, given, labels, wanted | {"y": partial(_new_values, rng)})
    given, positions = given.without_repeats()
    names = [f"{name}{end}" for name in wanted for end in ("", "_lower", "_upper")]

    def summary(values: np.ndarray) -> np.ndarray:
        return np.column_stack([values.mean(axis=1), sorted_quantiles(values, [tail, 1 - tail])])

    table = np.hstack([by_rows(thinned_for_rows(given), own, summary) for own in wanted.values()])
    table = np.insert(table, [3], _predictive(given, [0.5, tail, 1 - tail], rng), axis=1)
    columns = [*names[:3], "median", "lower", "upper", *names[3:]]
    return pd.DataFrame(table[positions], columns=columns, index=labels)


def asked_for(quantiles: ArrayLike, thresholds: ArrayLike, shortfall: ArrayLike) -> Quantities:
    """Check users' levels, and name the quantities."""
    wanted: Quantities = {}
    for level in np.atleast_1d(quantiles):
        own = as_probability(level, "quantiles")
        wanted[f"quantile {level:.10g}"] = partial(quantities.quantile, level=own)
    for x in as_vector(np.atleast_1d(thresholds), "thresholds") if np.size(thresholds) else ():
        wanted[f"P(X > {x:.10g})"] = partial(quantities.survival, x=x)
    for level in np.atleast_1d(shortfall):
        own = as_probability(level, "shortfall")
        wanted[f"shortfall {level:.10g}"] = partial(quantities.shortfall, level=own)
    return wanted


def thinned_for_rows(draws: Draws) -> Draws:
    """Thin the draws, if there are many rows."""
    return draws.thinned(max(_FEWEST_DRAWS, _MOST_VALUES // draws.rows))


def by_rows(
    draws: Draws,
    quantity: Callable[[Laws], np.ndarray],
    reduce: Callable[[np.ndarray], np.ndarray] = np.asarray,
    repeats: int = 1,
) -> np.ndarray:
    """Work a quantity out for a few rows at a time, and reduce each row's draws."""
    step = max(16, _VALUES_A_BLOCK // (len(draws) * repeats))

    def blocks(rows: slice) -> Iterator[np.ndarray]:
        start, stop, _ = rows.indices(draws.rows)
        for first in range(start, stop, step):
            some = draws.at_rows(slice(first, min(first + step, stop)))
            values = quantity(some.laws)
            values = np.broadcast_to(values, (*values.shape[:-1], some.rows))
            yield reduce(values.reshape(-1, some.rows).T)

    parts = by_threads(
        lambda rows: np.vstack(list(blocks(rows))), draws.rows, draws.rows > 4 * step
    )
    return np.vstack(parts)


def as_dataset(
    idata: xr.DataTree, draws: Draws, labels: pd.Index | None, wanted: Quantities
) -> Any:
    """Return every draw of each quantity, by chain, draw and row."""
    require_memory(len(draws) * draws.rows * len(wanted), "The draws", "Ask for fewer rows.")
    axes = {dim: idata["posterior"][dim] for dim in DRAW_DIMS}
    shape, arrays = (*map(len, axes.values()), draws.rows), {}
    for name, quantity in wanted.items():
        values = np.broadcast_to(quantity(draws.laws), (len(draws), draws.rows))
        arrays[name] = (*DRAW_DIMS, "row"), values.reshape(shape)
    if labels is None:
        return xr.Dataset(arrays, axes).squeeze("row")
    return xr.Dataset(arrays, axes | {"row": labels.to_flat_index().rename(None)})


def sorted_quantiles(rows: np.ndarray, levels: list[float]) -> np.ndarray:
    """Return ``np.quantile`` of each row, by a sort, which is quicker and allows for infinity."""
    ordered = np.array(rows, order="C")
    ordered.sort(axis=1)
    share, rank = np.modf(np.multiply(levels, rows.shape[1] - 1))
    below, above = (ordered.take(rank.astype(int) + step, axis=1, mode="clip") for step in (0, 1))
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(above), above, below + share * (above - below))


def _new_values(rng: np.random.Generator, laws: Laws) -> np.ndarray:
    return laws.replicate(rng, Recording(), 0.0, 1)


def _predictive(draws: Draws, levels: list[float], rng: np.random.Generator) -> np.ndarray:
    """Return quantiles of a new observation. All rows share their noise, which is stratified."""
    total = max(_FEWEST_PREDICTIVE_DRAWS, min(_PREDICTIVE_DRAWS, 10 * _MOST_VALUES // draws.rows))
    draws = draws.thinned(total)
    shape = math.ceil(total / len(draws)), len(draws), 1
    uniforms = qmc.Halton(4, seed=rng.integers(2**32)).random(math.prod(shape))
    *noise, normal = rng.permutation(uniforms).T.reshape(4, *shape)
    noise.append(special.ndtri(normal))
    return by_rows(
        draws,
        lambda laws: laws.drawn(Recording(), 0.0, noise),
        partial(sorted_quantiles, levels=levels),
        shape[0],
    )
