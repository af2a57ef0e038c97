"""The layout of a result, and reading draws and data back out of one."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.model.laws import GROUP_INDEX, MODELLED, Laws, qualified
from gsn_pymc.model.mixtures import COMPONENT
from gsn_pymc.model.priors import PARAMETERS
from gsn_pymc.model.strata import distinct_rows
from gsn_pymc.model.terms import Labelled
from gsn_pymc.results.anchors import Anchors
from gsn_pymc.results.record import FORMAT_VERSION, RECORD, VERSION, record_of
from gsn_pymc.search.posterior import Posterior

DRAW_DIMS = ("chain", "draw")

MEMORY_LIMIT = 4 * 2**30
"""Bytes. A request for a larger array is refused before any work is done."""

_COEFFICIENTS = tuple(qualified(parameter, "beta") for parameter in MODELLED)
_REPORTED = (*_COEFFICIENTS, "weights", *PARAMETERS, "location", "zero_probability", "corr")
_STATISTIC_TYPES = {
    **dict.fromkeys(["diverging", "reached_max_treedepth"], bool),
    **dict.fromkeys(["tree_depth", "n_steps", "index_in_trajectory"], np.int64),
}


def require_memory(values: float, what: str, mend: str) -> None:
    """Refuse to store more than ``MEMORY_LIMIT`` bytes of doubles."""
    if 8 * values > MEMORY_LIMIT:
        raise ValueError(
            f"{what} would take {8 * values / 2**30:,.0f} GiB, and the limit is "
            f"{MEMORY_LIMIT // 2**30} GiB. {mend}"
        )


def statistic_type(name: str) -> type:
    """Return the type of one of a sampler's statistics."""
    return _STATISTIC_TYPES.get(name, np.float64)


def to_datatree(
    posterior: Posterior,
    values: np.ndarray,
    statistics: Mapping[str, np.ndarray],
    counts: np.ndarray,
) -> xr.DataTree:
    """Lay out a compiled sampler's draws as ``pm.sample`` does."""
    model, variables = posterior.model, posterior.reported(values)
    anchors: Labelled = {
        f"{name}_anchor": ((), rows) for name, rows in Anchors.of(posterior).by_block(model).items()
    }
    anchors |= {name: ((), array) for name, array in model.maps().items()}
    labels = model.coords | dict(
        zip(
            (*DRAW_DIMS, OBSERVATION),
            map(pd.RangeIndex, (*counts.shape[:2], len(model))),
            strict=True,
        )
    )
    labels[RECORD] = [record_of(model)]
    version: Labelled = {VERSION: ((RECORD,), [FORMAT_VERSION])}
    indexes: dict[tuple[str, ...], xr.Coordinates] = {}

    def dataset(arrays: Labelled, lead: tuple[str, ...] = ()) -> xr.DataTree:
        data = {
            name: (
                (*lead, *(dims or (f"{name}_dim_{i}" for i in range(np.ndim(array) - len(lead))))),
                np.array(array, order="C"),
            )
            for name, (dims, array) in arrays.items()
        }
        used = tuple(dim for dim in labels if any(dim in dims for dims, _ in data.values()))
        if used not in indexes:
            indexes[used] = xr.Coordinates({dim: labels[dim] for dim in used})
        return xr.DataTree(xr.Dataset(data, indexes[used]))

    recording = {k: ((OBSERVATION,) * np.ndim(v), v) for k, v in model.recording().items()}
    typed: Labelled = {name: ((), v.astype(statistic_type(name))) for name, v in statistics.items()}
    groups = {
        "posterior": dataset(variables, DRAW_DIMS),
        "sample_stats": dataset(typed, DRAW_DIMS),
        "observed_data": dataset({model.name: model.observed}),
        "constant_data": dataset(
            model.hyperparameters() | recording | model.constants() | anchors | version
        ),
    }
    if counts.size:
        groups["latent"] = dataset({"N": ((OBSERVATION,), counts)}, DRAW_DIMS)
    return xr.DataTree(children=groups)


def posterior_of_result(idata: xr.DataTree) -> Any:
    """Return the group ``posterior``, or say that this is no result."""
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise ValueError("Expected the result of fit or of pm.sample, with the group posterior.")
    version = stored(idata, "constant_data", VERSION)
    if version is not None and version.item() > FORMAT_VERSION:
        raise ValueError(
            f"This result has the format {version.item():g}. Upgrade gsn_pymc to read it."
        )
    return idata["posterior"]


def record_in(idata: xr.DataTree) -> dict[str, Any] | None:
    """Return the model that a result carries, if it is recent enough to have one."""
    version = stored(idata, "constant_data", VERSION)
    return None if version is None else json.loads(version[RECORD].item())


def is_multivariate(idata: xr.DataTree) -> bool:
    """Say whether a result is of the whole multivariate model."""
    return "cov" in (posterior := posterior_of_result(idata)) and posterior["cov"].ndim == 4


def stored(idata: xr.DataTree, group: str, name: str) -> Any:
    """Return a variable of a result, or None if it or its group is absent."""
    return idata[group].get(name) if group in idata.children else None


def reported_names(idata: xr.DataTree) -> list[str]:
    """Name the posterior's variables that users read, and not those that only serve the sampler."""
    names = list(map(str, idata["posterior"].data_vars))
    shared = [name for name in names if name.endswith(("_population", "_spread", "_corr"))]
    effects = [n for n in names if "|" in n and n not in shared and not n.startswith(_COEFFICIENTS)]
    return [name for name in _REPORTED if name in names] + shared + effects


def draws_to_average(size: int) -> int:
    """Return how many draws to average a pointwise quantity over: few, if the data pin it down."""
    return min(max(2_000_000 // size, 20), 500)


@dataclass(frozen=True, eq=False)
class Draws:
    """A result's variables, with all chains along the first axis, and its constants."""

    variables: dict[str, np.ndarray]
    constants: dict[str, np.ndarray]
    components: int
    # Whether one group, component or coefficient has been selected from the result.
    is_part: bool

    def __len__(self) -> int:
        return len(self.variables["p"])

    def __getitem__(self, index: slice) -> Self:
        return replace(self, variables={name: v[index] for name, v in self.variables.items()})

    def thinned(self, most: int) -> Self:
        """Return at most ``most`` evenly spaced draws."""
        return self[:: math.ceil(len(self) / most)]

    @property
    def has_rows(self) -> bool:
        """Whether the law differs from row to row."""
        return self.has_groups or any(name in _COEFFICIENTS for name in self.variables)

    @property
    def has_groups(self) -> bool:
        """Whether groups of rows have effects of their own."""
        return GROUP_INDEX in self.constants or any("|" in name for name in self.variables)

    @property
    def laws(self) -> Laws:
        """The law of each row, along the last axis, at each draw."""
        return Laws.of(self.variables, self.constants, self.components)

    @property
    def by_row(self) -> dict[str, np.ndarray]:
        """The constants that give each row its law."""
        names = {qualified(parameter, "X") for parameter in MODELLED}
        return {
            key: value
            for key, value in self.constants.items()
            if key in names or key.endswith(("_index", "_covariate"))
        }

    @property
    def rows(self) -> int:
        """The number of rows, or one if they all have the same law."""
        return max(map(len, self.by_row.values()), default=1) if self.has_rows else 1

    def at_rows(self, rows: Any) -> Self:
        """Return the draws at some of the rows."""
        return replace(
            self, constants=self.constants | {k: v[rows] for k, v in self.by_row.items()}
        )

    def without_repeats(self) -> tuple[Self, np.ndarray]:
        """Return the draws at the distinct rows, and each row's position among those."""
        if not self.has_rows:
            return self, np.zeros(1, int)
        firsts, positions = distinct_rows([*np.column_stack(list(self.by_row.values())).T])
        return self.at_rows(firsts), positions

    def distinct(self, sample: Sample) -> tuple[Sample, np.ndarray]:
        """Return the observations that need working out, and where each of all is among them."""
        return (sample, np.arange(len(sample))) if self.has_rows else sample.without_ties

    def simplified(self) -> Self:
        """Turn a regression on a constant into a location, so that its rows have one law."""
        variables, x = dict(self.variables), self.constants.get("X", np.full((1, 1), np.nan))
        if "beta" in variables and variables["beta"].shape[1:] == (1,) and np.ptp(x) == 0:
            variables["location"] = variables.pop("beta")[:, 0] * x.flat[0]
        return replace(self, variables=variables)


def draws_of(idata: xr.DataTree) -> Draws:
    """Read a result of ``fit`` or ``pm.sample`` on a univariate builder's model."""
    posterior = posterior_of_result(idata)
    if "corr" in posterior or any(
        "other_column" in group.variables for group in idata.children.values()
    ):
        raise ValueError(
            "This result is from a multivariate model, and this function takes a single column."
        )
    own = posterior.variables
    if not all(name in own and own[name].dims[:2] == DRAW_DIMS for name in PARAMETERS):
        raise ValueError(
            "Expected the result of fit or of a builder's model, with mu, sigma and p."
        )
    constant_data: Any = idata.children.get("constant_data", xr.Dataset())
    constants = {name: constant_data.variables[name].to_numpy() for name in constant_data.data_vars}
    variables = {}
    for name in reported_names(idata):
        draws = own[name].to_numpy().astype(float)
        variables[name] = draws.reshape(-1, *draws.shape[2:])
    size, is_scalar = posterior.sizes.get(COMPONENT, 1), own["p"].ndim == 2
    is_part = is_scalar and ("weights" in variables or GROUP_INDEX in constants)
    if is_part:
        variables.pop("weights", None)
        constants.pop(GROUP_INDEX, None)
    elif not is_scalar and "weights" not in variables and GROUP_INDEX not in constants:
        raise ValueError("Expected the result of fit or of a builder, with scalar mu, sigma and p.")
    for parameter in MODELLED:
        beta, x = posterior.get(qualified(parameter, "beta")), qualified(parameter, "X")
        if beta is not None and beta.ndim == 2:
            variables[beta.name], is_part = variables[beta.name][:, None], True
        elif beta is not None and x not in constants and list(beta[beta.dims[2]]) == ["Intercept"]:
            constants[x] = np.ones((1, 1))
    return Draws(variables, constants, size, is_part)


def fitted_data(idata: xr.DataTree) -> tuple[Draws, Sample, Any]:
    """Return a whole result's draws, its data with their recording, and its observed variable."""
    draws = draws_of(idata)
    if draws.is_part:
        raise ValueError(
            "One group, component or coefficient was selected from this result, so its parameters "
            "are not those of all its data. Pass the whole result."
        )
    observed = observed_in(idata)
    return draws, Sample.from_recording(observed.to_numpy(), draws.constants), observed


def observed_in(idata: xr.DataTree) -> Any:
    """Return a result's observed variable."""
    found = [v for name in ("x", "y") if (v := stored(idata, "observed_data", name)) is not None]
    if not found:
        raise ValueError("The result has no observed_data with the variable 'x' or 'y'.")
    return found[0]
