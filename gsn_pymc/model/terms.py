"""The parts of a model: its variables, a formula's coefficients, and effects that vary by group."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gsn_pymc.data.design import INTERCEPT, Design, orthogonalised
from gsn_pymc.data.grouping import Grouping
from gsn_pymc.data.groups import as_coordinate
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.model.laws import GROUP_INDEX, qualified
from gsn_pymc.model.priors import Family, Marginal, Prior, as_marginal

type Lift = Callable[[np.ndarray], Any]
"""Turns a data set's numbers into something that a graph can take, or leaves them as they are."""

type Labelled = dict[str, tuple[tuple[str, ...], Any]]
"""Arrays by name, each after its dimensions."""

CODING = "coding"
"""The constant that holds what a formula learnt from the fitted rows."""

LKJ_ETA = 2.0
"""The LKJ prior on the correlations of group effects."""


class Variable(NamedTuple):
    """An unknown or fixed array. A model's *entries* are those of its variables, end to end."""

    name: str
    marginal: Marginal
    shape: tuple[int, ...] = ()
    dims: tuple[str, ...] = ()
    # One observation pins an entry down to ``reach`` times what it does for this parameter, or to
    # ``reach`` itself if there is none. The search scales its steps by that.
    parameter: str = ""
    reach: Any = 1.0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_free(self) -> bool:
        return self.marginal.family != Family.FIXED


def as_name(text: str) -> str:
    """Let users' text be part of a variable's name, in PyMC and in a netCDF file."""
    return re.sub(r"[/~]|::|^\W|:$", "_", text)


@dataclass(frozen=True, eq=False)
class Coefficients:
    """The ordinary terms of one parameter's formula.

    The coefficients with a prior of their own are variables as they stand. The others are replaced
    by ``theta``, their coordinates in an orthogonal basis, where one default suits any covariates.
    """

    parameter: str
    design: Design
    variables: list[Variable]
    # beta = unmix @ (the variables, end to end - mu * constant)
    unmix: np.ndarray
    # The coordinates of a column of ones. Through them the default prior is on the first tooth's
    # centre, X beta + mu, since the intercept trades off against mu.
    constant: np.ndarray
    # The covariates at which the parameter has its scalar's value.
    origin: np.ndarray

    @property
    def name(self) -> str:
        return qualified(self.parameter, "beta")

    @property
    def dim(self) -> str:
        return qualified(self.parameter, "coefficient")

    @cached_property
    def mix(self) -> np.ndarray:
        return np.linalg.inv(self.unmix)

    @property
    def maps(self) -> dict[str, np.ndarray]:
        """The arrays that relate ``beta`` to the variables, by name."""
        keys = "unmix", "mix", "constant", "origin"
        return {f"{self.name}_{key}": getattr(self, key) for key in keys}

    @property
    def labels(self) -> list[str]:
        return self.design.columns

    @property
    def coords(self) -> dict[str, Any]:
        return {self.dim: self.labels}

    @property
    def keys(self) -> list[np.ndarray]:
        """What rows must have in common to share this term's value."""
        return [*self.design.x.T]

    def span(self, entries: Mapping[str, slice]) -> slice:
        """Return where its variables lie among a model's entries."""
        return slice(entries[self.variables[0].name].start, entries[self.variables[-1].name].stop)

    def constants(self) -> Labelled:
        constants: Labelled = {
            qualified(self.parameter, "X"): ((OBSERVATION, self.dim), self.design.x)
        }
        if self.design.encoder and (learnt := self.design.encoder.learnt).size:
            constants[qualified(self.parameter, CODING)] = (), learnt
        return constants

    def columns(self, rows: Any) -> np.ndarray:
        """Return what each entry is multiplied by, at some rows."""
        return (self.design.x[rows] - self.origin) @ self.unmix

    def beta(self, free: Mapping[str, Any], mu: Any, xp: Any, lift: Lift) -> Any:
        """Return the coefficients of the design's own columns."""
        parts = [free[v.name] if v.shape else free[v.name][..., None] for v in self.variables]
        entries = xp.concatenate(parts, axis=-1) if parts[1:] else parts[0]
        if self.constant.any():
            entries = entries - mu[..., None] * lift(self.constant)
        return (lift(self.unmix) * entries[..., None, :]).sum(axis=-1)

    def free_entries(self, beta: Any, mu: Any, lift: Lift) -> Any:
        """Invert ``beta``: return the free variables, end to end."""
        entries = (lift(self.mix) * beta[..., None, :]).sum(axis=-1)
        if self.constant.any():
            entries = entries + mu[..., None] * lift(self.constant)
        is_free = np.hstack([np.full(v.size, v.is_free) for v in self.variables])
        return entries if is_free.all() else entries[..., np.flatnonzero(is_free)]


def coefficients_of(
    parameter: str,
    design: Design,
    named: Mapping[str, Prior],
    sd: float,
    *,
    mean: float | None = None,
    is_centred: bool = False,
) -> Coefficients:
    """Give coefficients their priors. By default the predictor varies by about ``sd``.

    ``mean`` is its prior mean, if the design holds the constant. Otherwise a scalar does.
    """
    columns, name = design.columns, qualified(parameter, "beta")
    for key in named.keys() - set(columns):
        raise ValueError(f"priors has {name}[{key!r}], but the coefficients are {columns}.")
    origin = design.x.mean(axis=0) * is_centred
    if mean is None:
        orthogonalised(np.insert(design.x, 0, 1, axis=1), [INTERCEPT, *columns])
    order = sorted(range(len(columns)), key=lambda j: columns[j] in named)
    basis, mix = orthogonalised((design.x - origin)[:, order], [columns[j] for j in order])
    rest, constant = len(columns) - len(named), basis.mean(axis=0)
    constant *= mean is not None and np.allclose(basis @ constant, 1)
    mix[rest:], constant[rest:] = np.eye(len(columns))[rest:], 0
    unmix = np.linalg.inv(mix)[np.argsort(order)]
    reach = np.mean(((design.x - origin) @ unmix) ** 2, axis=0) ** -0.5

    theta = qualified(parameter, "theta")
    prior = Marginal(theta, Family.NORMAL, (mean or 0.0) * constant[:rest], sd)
    dims = (qualified(parameter, "basis"),)
    variables = [Variable(theta, prior, (rest,), dims, parameter, reach[:rest])] * bool(rest)
    for j, own in zip(order[rest:], reach[rest:], strict=True):
        label = as_name(f"{name}_{columns[j]}")
        marginal = as_marginal(label, named[columns[j]], like="location")
        variables.append(Variable(label, marginal, parameter=parameter, reach=own))
    return Coefficients(parameter, design, variables, unmix, constant, origin)


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """Coefficients of one parameter that vary by group, and are jointly Normal over the groups."""

    parameter: str
    grouping: Grouping
    dim: str
    # For each of the design's columns: the name of its effects, and the prior for their sd.
    names: list[str]
    spreads: list[Marginal]
    # Whether a group's variable is the parameter itself, and not its distance from the scalar.
    is_whole: bool = False

    @property
    def levels(self) -> int:
        return len(self.grouping.labels)

    @property
    def stem(self) -> str:
        """What the names of the correlations begin with."""
        return qualified(self.parameter, self.dim)

    @property
    def is_correlated(self) -> bool:
        return len(self.names) > 1 and self.grouping.is_correlated

    @property
    def labels(self) -> list[str]:
        return [name.split("~")[-1] for name in self.names]

    @property
    def coords(self) -> dict[str, Any]:
        pairs = pair_labels(self.grouping.design.columns)
        levels = {self.dim: as_coordinate(self.grouping.labels)}
        return levels | {f"{self.stem}_pair": pairs} if self.is_correlated else levels

    @property
    def keys(self) -> list[np.ndarray]:
        return [self.grouping.index, *self.grouping.design.x.T]

    def at_rows(self, index: np.ndarray, x: Any) -> dict[str, np.ndarray]:
        """Name some rows' groups and covariates."""
        if self.is_whole:
            return {GROUP_INDEX: index}
        # PyMC's data are of this type, and it compares a result's with them.
        arrays = {f"{effect}_index": index.astype(np.int32) for effect in self.names}
        return arrays | {f"{effect}_covariate": x[:, j] for j, effect in enumerate(self.names)}

    def constants(self) -> Labelled:
        arrays = self.at_rows(self.grouping.index, self.grouping.design.x)
        return {key: ((OBSERVATION,), array) for key, array in arrays.items()}

    def reported(self, free: Mapping[str, Any], xp: Any) -> Labelled:
        result: Labelled = {spread.keyword: ((), free[spread.keyword]) for spread in self.spreads}
        if self.is_correlated:
            pairs = pairs_of(self.correlation_root(free, xp), len(self.names))
            result[f"{self.stem}_corr"] = (f"{self.stem}_pair",), pairs
        return result | {
            name: ((self.dim,), free[name]) for name in self.names if not self.is_whole
        }

    @property
    def shared(self) -> list[Variable]:
        """The sds over the groups, and the vine behind their correlations."""
        reach = math.sqrt(len(self.grouping.index) / self.levels)
        variables = [Variable(marginal.keyword, marginal, reach=reach) for marginal in self.spreads]
        if len(self.names) == 1:
            return variables
        vine = vine_variable(f"{self.stem}_vine", len(self.names), LKJ_ETA, reach)
        independent = vine._replace(marginal=Marginal(vine.name, Family.FIXED, 0.5))
        return [*variables, vine if self.grouping.is_correlated else independent]

    @property
    def effects(self) -> list[Variable]:
        """A variable for each column, with an entry for each group."""
        shape, reach = (self.levels,), math.sqrt(len(self.grouping.index))
        return [
            Variable(name, Marginal(name, Family.POOLED), shape, (self.dim,), reach=reach)
            for name in self.names
        ]

    def correlation_root(self, free: Mapping[str, Any], xp: Any) -> Any:
        """Return the Cholesky factor of the effects' correlations."""
        return vine_root(free.get(f"{self.stem}_vine"), len(self.names), xp)


def spread_prior(name: str, prior: Any) -> Marginal:
    """Describe the prior for the sd of some effects: a HalfNormal's scale, or a distribution."""
    if hasattr(prior, "owner"):
        return as_marginal(f"{name}_spread", prior, like="sigma")
    return Marginal(f"{name}_spread", Family.HALF_NORMAL, float(prior), low=0.0)


def vine_variable(name: str, size: int, eta: float, reach: float = 2.0) -> Variable:
    """Return an LKJ prior as independent Betas, on partial correlations mapped to (0, 1).

    The construction is that of Lewandowski, Kurowicka and Joe (2009).
    """
    shape = eta + (size - 2 - np.tril_indices(size, -1)[1]) / 2
    return Variable(
        name, Marginal(name, Family.BETA, shape, shape, 0.0, 1.0), shape.shape, reach=reach
    )


def pair_places(size: int) -> np.ndarray:
    """Return a matrix that numbers the entries under its diagonal, and is zero elsewhere."""
    places = np.zeros((size, size), dtype=int)
    places[np.tril_indices(size, -1)] = np.arange(size * (size - 1) // 2)
    return places


def pair_labels(labels: list[Any]) -> list[str]:
    """Name the entries under a matrix's diagonal."""
    return [f"{labels[j]}, {labels[i]}" for i, j in np.transpose(np.tril_indices(len(labels), -1))]


def pairs_of(root: Any, size: int) -> Any:
    """Return the entries under a matrix's diagonal, given its Cholesky factor."""
    i, j = np.tril_indices(size, -1)
    return (root[..., i, :] * root[..., j, :]).sum(axis=-1)


def vine_root(vine: Any, size: int, xp: Any = np) -> Any:
    """Return the Cholesky factor of the correlation matrix that a vine stands for."""
    if size == 1:
        return xp.ones((1, 1))
    partial = (2 * vine - 1)[..., pair_places(size)] * np.tri(size, k=-1)
    log_left = xp.log1p(-(partial**2))
    return (partial + np.eye(size)) * xp.exp((log_left.cumsum(axis=-1) - log_left) / 2)


def vine_of(correlations: Any, size: int, xp: Any = np) -> Any:
    """Invert ``vine_root``, given the correlation matrix."""
    root, below = xp.linalg.cholesky(correlations), np.tril_indices(size, -1)
    left = (root[..., ::-1] ** 2).cumsum(axis=-1)[..., ::-1]
    return (1 + root[..., *below] / xp.sqrt(left[..., *below])) / 2
