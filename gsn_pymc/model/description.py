"""A model as plain data: g(y) = location + scale * GSN(mu, sigma, p), and how y was recorded.

From a description follow the compiled ``Target``, the variables that a result reports and, in
``pymc/export.py``, the ``pm.Model``.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gsn_pymc.data.groups import as_coordinate
from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.data.tallying import tally_of
from gsn_pymc.model.coordinates import GROUPS, Space, prior_table
from gsn_pymc.model.laws import GROUP_INDEX, LOG_FORM, Laws, moved, qualified, to_link
from gsn_pymc.model.likelihood import ROLES, Predictors, linked_likelihood
from gsn_pymc.model.priors import PARAMETERS, Family, Marginal, Priors
from gsn_pymc.model.target import Target, linked_posterior
from gsn_pymc.model.terms import Coefficients, GroupTerm, Lift, Variable
from gsn_pymc.series.tally import WEIGHT, Tally, thinned

COMPONENT = "component"
"""The dimension along a mixture's components."""

CODING = "coding"
"""The constant that holds what a formula learnt from the fitted rows."""

type Labelled = dict[str, tuple[tuple[str, ...], Any]]
"""Arrays by name, each after its dimensions."""

_SCALARS = (*PARAMETERS, "location")
_ROUGH_POINTS, _ROUGH_ROWS = 320, 2000


class Model(ABC):
    """What the search, the samplers and the results need of any model."""

    # The name of the observed variable.
    name: str
    # Whether the priors give way to flat ones, for maximum likelihood.
    is_flat: bool

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of observations."""

    @property
    @abstractmethod
    def variables(self) -> list[Variable]:
        """All unknown and fixed arrays, in the order of the entries."""

    @property
    @abstractmethod
    def local_shape(self) -> tuple[int, int]:
        """The last entries, as (columns, levels): given the rest, the levels are independent."""

    @property
    @abstractmethod
    def coords(self) -> dict[str, Any]:
        """The labels along each dimension, but for the observations'."""

    @property
    @abstractmethod
    def observed(self) -> tuple[tuple[str, ...], np.ndarray]:
        """The observations, after their dimensions."""

    @abstractmethod
    def constants(self) -> Labelled:
        """Return what a result needs, besides its variables, to give each observation's law."""

    @abstractmethod
    def reported(self, free: Mapping[str, Any], xp: Any, lift: Lift, order_by: int) -> Labelled:
        """Return the variables that users read, given those that are sampled or fixed."""

    @abstractmethod
    def thetas(self, values: np.ndarray) -> np.ndarray:
        """Return mu, sigma and p from rows of values, each with a column for each component."""

    @abstractmethod
    def describe_grid(self) -> str:
        """Say in words how the values are taken to have been rounded."""

    @abstractmethod
    def target(self, jacobian: bool, rough: bool = False) -> Target:
        """Return the log posterior in plain coordinates; a ``rough`` one thins large data."""

    @cached_property
    def entries(self) -> dict[str, slice]:
        """Where each variable lies among the entries."""
        ends = itertools.pairwise(np.cumsum([0, *(v.size for v in self.variables)]).tolist())
        return {v.name: slice(*pair) for v, pair in zip(self.variables, ends, strict=True)}

    @cached_property
    def n_entries(self) -> int:
        return sum(variable.size for variable in self.variables)

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Name the variables in an array whose last axis runs over the entries."""
        draws = values.shape[:-1]
        return {
            v.name: values[..., self.entries[v.name]].reshape((*draws, *v.shape))
            for v in self.variables
        }

    def hyperparameters(self) -> Labelled:
        """Name each number in the priors."""
        return {
            key: (variable.dims[: np.ndim(number)], number)
            for variable in self.variables
            for key, number in variable.marginal.hyperparameters().items()
        }

    def _space(self, jacobian: bool, components: int, groups: Any = ()) -> Space:
        linked_posterior.load()
        tables = []
        for variable in self.variables:
            marginal = variable.marginal
            if self.is_flat and marginal.family not in (Family.FIXED, Family.POOLED):
                marginal = marginal._replace(family=Family.FLAT)
            tables.append(prior_table(marginal, variable.size, jacobian))
        priors, size = np.concatenate(tables), self.n_entries
        free = np.flatnonzero(priors["family"] != Family.FIXED)
        chart = np.zeros(size), np.zeros(components, bool), np.zeros((components, 2, size))
        return Space(
            priors, free, np.array(list(groups), GROUPS), *chart, np.ones((2, size)), jacobian
        )


@dataclass(frozen=True, eq=False)
class Description(Model):
    """The one model. It has a location, or an atom at zero, if ``priors`` has a prior for that."""

    sample: Sample
    priors: Priors
    log: bool = False
    components: int = 1
    concentration: float = 2.0
    coefficients: tuple[Coefficients, ...] = ()
    # The terms of the factor with most levels come last.
    groups: tuple[GroupTerm, ...] = ()
    name: str = "x"
    is_flat: bool = False

    def __len__(self) -> int:
        return len(self.sample)

    @property
    def has_atom(self) -> bool:
        return self.priors.zero_probability is not None

    @property
    def has_rows(self) -> bool:
        """Whether the law differs from row to row."""
        return bool(self.coefficients or self.groups)

    @property
    def is_plain(self) -> bool:
        """Whether this is Kundu's model of three parameters, however it was recorded."""
        extras = self.has_rows, self.log, self.has_atom, self.priors.location is not None
        return self.components == 1 and not any(extras)

    def terms_of(self, parameter: str) -> list[Any]:
        """Return the coefficients, then the group terms, of one parameter."""
        return [term for term in (*self.coefficients, *self.groups) if term.parameter == parameter]

    def scalar_name(self, parameter: str) -> str:
        """Name the sampled form of mu, sigma, p or the location."""
        if self.components > 1:
            return f"{parameter}_unsorted"
        if any(term.is_whole for term in self.groups):
            return f"{parameter}_population"
        movers = (parameter, "scale") if parameter in ("mu", "sigma") else (parameter,)
        is_moved = any(t.origin.any() for t in self.coefficients if t.parameter in movers)
        return f"{parameter}_centred" if is_moved else parameter

    @cached_property
    def variables(self) -> list[Variable]:  # type: ignore[override]
        size, variables = self.components, []
        shape, dims = ((size,), (COMPONENT,)) if size > 1 else ((), ())
        for name in _SCALARS:
            variables.append(
                Variable(self.scalar_name(name), self._marginal(name), shape, dims, name)
            )
        # Dirichlet weights by breaking a stick, so that the entries are independent.
        rest = self.concentration * np.arange(size - 1.0, 0, -1)
        sticks = Marginal("sticks", Family.BETA, self.concentration, rest, 0.0, 1.0)
        variables += [Variable("sticks", sticks, (size - 1,), reach=2.0)] * (size > 1)
        variables.append(
            Variable("zero_probability", self._marginal("zero_probability"), reach=2.0)
        )
        variables += [variable for term in self.coefficients for variable in term.variables]
        variables += [variable for term in self.groups for variable in term.shared]
        return variables + [variable for term in self.groups for variable in term.effects]

    def _marginal(self, name: str) -> Marginal:
        is_absent = name not in PARAMETERS and getattr(self.priors, name) is None
        return Marginal(name, Family.FIXED) if is_absent else self.priors.marginal(name)

    @property
    def local_terms(self) -> list[GroupTerm]:
        """The terms of the factor with most levels."""
        return [term for term in self.groups if term.dim == self.groups[-1].dim]

    @property
    def local_shape(self) -> tuple[int, int]:
        terms = self.local_terms
        return sum(len(term.names) for term in terms), terms[0].levels if terms else 0

    @property
    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {term.dim: term.design.columns for term in self.coefficients}
        for term in self.groups:
            coords[term.dim] = as_coordinate(term.grouping.labels)
            if len(term.names) > 1 and term.grouping.is_correlated:
                pairs = zip(*np.tril_indices(len(term.names), -1), strict=True)
                columns = term.grouping.design.columns
                coords[f"{term.stem}_pair"] = [f"{columns[j]}, {columns[i]}" for i, j in pairs]
        return {v.dims[0]: range(v.size) for v in self.variables if v.dims} | coords

    @property
    def observed(self) -> tuple[tuple[str, ...], np.ndarray]:
        return (OBSERVATION,), self.sample.values

    def describe_grid(self) -> str:
        return self.sample.describe_grid()

    def equation(self) -> str:
        """Write the model out in a line."""

        def shown(parameter: str) -> str:
            parts = [
                column
                for term in self.coefficients
                if term.parameter == parameter
                for column in term.design.columns
            ]
            parts += [
                name.split("~")[-1]
                for term in self.groups
                if term.parameter == parameter
                for name in term.names
            ]
            return f"{parameter}[{', '.join(parts)}]" if parts else parameter

        law = f"GSN({', '.join(map(shown, PARAMETERS))})"
        law = f"{shown('scale')} * {law}" if self.terms_of("scale") else law
        has_location = self.priors.location is not None or self.terms_of("location")
        line = f"{'log ' * self.log}{self.name} = {f'{shown("location")} + ' if has_location else ''}{law}"
        line += f", in {self.components} components" * (self.components > 1)
        return line + ", or exactly 0 with zero_probability" * self.has_atom

    def constants_at(self, rows: Any, name: str) -> dict[str, Any]:
        """Return the constants that give the laws of new rows."""
        constants = {key: value for key, (dims, value) in self.constants().items() if not dims}
        for term in self.coefficients:
            constants[qualified(term.parameter, "X")] = term.design.matrix(rows, name)
        for group in self.groups:
            index, x = group.grouping.index_of(rows, name), group.grouping.design.matrix(rows, name)
            for effect, column in zip(group.names, x.T, strict=True):
                constants |= {f"{effect}_index": index, f"{effect}_covariate": column}
        return constants

    def constants(self) -> Labelled:
        constants: Labelled = {LOG_FORM: ((), 1.0)} if self.log else {}
        for term in self.coefficients:
            constants[qualified(term.parameter, "X")] = (OBSERVATION, term.dim), term.design.x
            if term.design.encoder and (learnt := term.design.encoder.learnt).size:
                constants[qualified(term.parameter, CODING)] = (), learnt
        for group in self.groups:
            index = (OBSERVATION,), group.grouping.index
            constants |= {GROUP_INDEX: index} if group.is_whole else {}
            for name, column in zip(
                group.names * (not group.is_whole), group.grouping.design.x.T, strict=False
            ):
                constants |= {f"{name}_index": index, f"{name}_covariate": ((OBSERVATION,), column)}
        return constants

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        free = super().split(values)
        for term in self.groups:
            if term.is_whole:
                centre = to_link(term.parameter, free[self.scalar_name(term.parameter)])
                free[term.names[0]] = free[term.names[0]] + centre[..., None]
        return free

    def reported(
        self, free: Mapping[str, Any], xp: Any = np, lift: Lift = np.asarray, order_by: int = 0
    ) -> Labelled:
        """``order_by`` sorts components by location + mu, the mean or sigma: 0, 1 or 2."""
        scalars = {name: free[self.scalar_name(name)] for name in _SCALARS}
        result: Labelled = {}
        for term in self.coefficients:
            beta = term.beta(free, free[self.scalar_name("mu")], xp, lift)
            result[term.name] = (term.dim,), beta
            if term.origin.any():  # report the scalars where the covariates are zero
                change = -(beta * lift(term.origin)).sum(axis=-1, keepdims=self.components > 1)
                for name in ("mu", "sigma") if term.parameter == "scale" else (term.parameter,):
                    scalars[name] = moved(term.parameter, scalars[name], change, xp)
        dims: tuple[str, ...] = ()
        if self.components > 1:
            dims, scalars = (COMPONENT,), _sorted(scalars, free["sticks"], xp, order_by)
        if self.priors.location is None:
            del scalars["location"]
        if wholes := [term for term in self.groups if term.is_whole]:
            dims, spread = (wholes[0].dim,), np.ones(wholes[0].levels)
            scalars = {name: value[..., None] * spread for name, value in scalars.items()}
            for group in wholes:
                neutral = {"mu": 0.0, "sigma": 1.0, "p": 0.5}[group.parameter]
                own = free[group.names[0]]
                scalars[group.parameter] = (
                    moved(group.parameter, neutral, own, xp) if neutral else own
                )
        result |= {name: (dims, value) for name, value in scalars.items()}
        result |= {"zero_probability": ((), free["zero_probability"])} if self.has_atom else {}
        for group in self.groups:
            names = [self.scalar_name(group.parameter)] if group.is_whole else []
            result |= {
                name: ((), free[name]) for name in (*names, *(m.keyword for m in group.spreads))
            }
            if len(group.names) > 1 and group.grouping.is_correlated:
                root, (i, j) = (
                    group.correlation_root(free, xp),
                    np.tril_indices(len(group.names), -1),
                )
                pairs = (root[..., i, :] * root[..., j, :]).sum(axis=-1)
                result[f"{group.stem}_corr"] = (f"{group.stem}_pair",), pairs
        for group in self.groups:
            result |= {
                name: ((group.dim,), free[name]) for name in group.names * (not group.is_whole)
            }
        return result

    def laws(self, values: np.ndarray) -> Laws:
        """Return each observation's law, given an array whose last axis runs over the entries."""
        variables = {name: v for name, (_, v) in self.reported(self.split(values)).items()}
        return Laws.of(
            variables, {name: v for name, (_, v) in self.constants().items()}, self.components
        )

    def thetas(self, values: np.ndarray) -> np.ndarray:
        return values[:, : 3 * self.components].reshape(len(values), 3, -1).transpose(1, 0, 2)

    def location_at(self, values: np.ndarray) -> Any:
        """Return each row's location, averaged over the components, given one row of values."""
        if not self.has_rows:
            return values[3 * self.components : 4 * self.components].mean()
        return (
            np.squeeze(sum(part.location for part in self.laws(values).components))
            / self.components
        )

    @cached_property
    def free_location(self) -> np.ndarray:
        """The free entries in which the location is linear, but for the group effects."""
        free = [v for v in self.variables if v.parameter == "location" and v.is_free]
        return np.r_[(np.empty(0, int), *(self.entries[variable.name] for variable in free))]

    def location_columns(self, rows: np.ndarray) -> np.ndarray:
        """Return what each of ``free_location`` is multiplied by, at some rows."""
        size, columns = (
            self.components,
            np.zeros((len(rows), self.free_location.max(initial=4) + 1)),
        )
        columns[:, 3 * size : 4 * size] = 1 / size
        for term in self.coefficients:
            if term.parameter == "location":
                own = columns[:, self.entries[term.variables[0].name].start :]
                own[:] = term.columns(rows)[:, : own.shape[1]]
        return columns[:, self.free_location]

    def location_entries(self, rows: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return the change of the entries that comes closest to a change of these rows' location."""
        columns, entries = self.location_columns(rows), np.zeros(self.n_entries)
        units = np.linalg.norm(columns, axis=0).clip(1e-300)
        entries[self.free_location] = np.linalg.lstsq(columns / units, change)[0] / units
        return entries

    @cached_property
    def location_shift(self) -> np.ndarray:
        """The change of the entries that adds one to every location; zeros if there is none."""
        if len(self.free_location) == 0:
            return np.zeros(self.n_entries)
        rows = self.some_rows(_ROUGH_ROWS)
        shift = self.location_entries(rows, np.ones(len(rows)))
        return shift * np.allclose(self.location_columns(rows) @ shift[self.free_location], 1)

    @cached_property
    def tooth_shift(self) -> np.ndarray:
        """The multiple of mu that each entry includes."""
        shift = np.zeros(self.n_entries)
        for term in self.coefficients:
            shift[self.entries[term.variables[0].name].start :][: len(term.constant)] = (
                term.constant
            )
        return shift

    def with_values(self, values: np.ndarray) -> Self:
        """Return the same model, priors included, of other observations."""
        return replace(self, sample=replace(self.sample, values=values))

    def with_priors(self, **priors: Any) -> Self:
        """Return the model with some priors replaced."""
        return replace(self, priors=replace(self.priors, **priors))

    def target(self, jacobian: bool, rough: bool = False) -> Target:
        groups = []
        for term in self.groups:
            first, spreads = (self.entries[v.name].start for v in (term.effects[0], term.shared[0]))
            whole = PARAMETERS.index(term.parameter) if term.is_whole else -1
            groups.append((first, term.levels, len(term.names), spreads, whole))
        space = self._space(jacobian, self.components, groups)
        return Target(space, *self._rough if rough else self._whole, linked_likelihood.load())

    @cached_property
    def _whole(self) -> tuple[Predictors, Tally]:
        predictors, strata = self._predictors(np.arange(len(self) * self.has_rows))
        return predictors, tally_of(self.sample, strata, self.log, self.has_atom)

    @cached_property
    def _rough(self) -> tuple[Predictors, Tally]:
        predictors, tally = self._whole
        if self.groups or tally.observations.shape[1] <= 2 * (
            _ROUGH_ROWS if self.has_rows else _ROUGH_POINTS
        ):
            return predictors, tally
        if not self.has_rows:
            return predictors, thinned(tally, _ROUGH_POINTS)
        rows = self.some_rows(_ROUGH_ROWS)
        predictors, strata = self._predictors(rows)
        tally = tally_of(self.sample.select(rows), strata, self.log, self.has_atom)
        for table in (tally.observations, tally.zeros):
            table[WEIGHT] *= len(self) / len(rows)
        return predictors, tally._replace(
            panels=tally.panels[:0], nonzeros=tally.nonzeros * len(self) / len(rows)
        )

    def some_rows(self, most: int) -> np.ndarray:
        """Return all rows, or ``most`` of them that do not depend on a seed."""
        if len(self) <= 2 * most:
            return np.arange(len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))

    def _predictors(self, rows: np.ndarray) -> tuple[Predictors, Any]:
        """Find the strata among some rows; return their predictors, and each row's stratum."""
        firsts, strata = np.zeros(1, int), 0
        if self.has_rows:
            # Strata that share mu, sigma and p follow each other, and so share their set-up.
            terms = [term for parameter in ROLES for term in self.terms_of(parameter)]
            firsts, strata = _distinct_rows([key[rows] for term in terms for key in _keys(term)])
            firsts = rows[firsts]
        design, columns, levels = [], [], []
        for term in self.coefficients:
            role, own = ROLES[term.parameter], term.columns(firsts).T
            start = self.entries[term.variables[0].name].start
            design += [*own] + [-term.constant @ own] * bool(term.constant.any())
            columns += [(role, start + j, -1) for j in range(len(own))]
            columns += [(role, 0, -1)] * bool(term.constant.any())
        for row, group in enumerate(self.groups):
            design += [*group.grouping.design.x[firsts].T]
            columns += [(ROLES[group.parameter], self.entries[n].start, row) for n in group.names]
            levels.append(group.grouping.index[firsts])
        matrices = (
            np.array(design, float).reshape(-1, len(firsts)),
            np.array(columns, np.int64).reshape(-1, 3),
        )
        return Predictors(
            *matrices, np.array(levels, np.int64).reshape(-1, len(firsts)), self.components
        ), strata


def _keys(term: Coefficients | GroupTerm) -> list[np.ndarray]:
    if isinstance(term, Coefficients):
        return [*term.design.x.T]
    return [term.grouping.index, *term.grouping.design.x.T]


def _distinct_rows(keys: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows by their keys; return one row of each kind, and each row's kind."""
    kinds = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        codes = np.unique(key, return_inverse=True)[1]
        _, firsts, kinds = np.unique(
            kinds * len(key) + codes, return_index=True, return_inverse=True
        )
        if len(firsts) == len(key):
            break
    return firsts, kinds


def sorting_keys(mu: Any, sigma: Any, p: Any, location: Any) -> tuple[Any, ...]:
    """Return what components can be sorted by: the first tooth, the mean and sigma."""
    return location + mu, location + mu / p, sigma


def stick_weights(sticks: Any, xp: Any = np) -> Any:
    """Return the weights that result from breaking these shares off a stick."""
    one = xp.ones_like(sticks[..., :1])
    left = xp.concatenate([one, xp.exp(xp.log1p(-sticks).cumsum(axis=-1))], axis=-1)
    return left * xp.concatenate([sticks, one], axis=-1)


def _sorted(scalars: dict[str, Any], sticks: Any, xp: Any, order_by: int) -> dict[str, Any]:
    order = xp.argsort(sorting_keys(**scalars)[order_by], axis=-1)
    unsorted = {"weights": stick_weights(sticks, xp), **scalars}
    return {name: xp.take_along_axis(v, order, axis=-1) for name, v in unsorted.items()}
