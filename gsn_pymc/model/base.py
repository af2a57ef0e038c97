"""What the search, the samplers and the results need of any model."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from gsn_pymc.model.coordinates import Space
from gsn_pymc.model.log_priors import prior_table
from gsn_pymc.model.pooling import GROUPS
from gsn_pymc.model.priors import Family
from gsn_pymc.model.target import Target, linked_posterior
from gsn_pymc.model.terms import Labelled, Lift, Variable

ROUGH_ROWS = 2000
"""Guesses are worked out on about this many rows."""


class Model(ABC):
    """Variables with independent priors, and a compiled likelihood of their entries."""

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
    def reported(self, free: Mapping[str, Any], xp: Any, lift: Lift) -> Labelled:
        """Return the variables that users read, given those that are sampled or fixed."""

    @abstractmethod
    def thetas(self, values: np.ndarray) -> np.ndarray:
        """Return mu, sigma and p from rows of values, each with a column for each component."""

    @abstractmethod
    def describe_grid(self) -> str:
        """Say in words how the values are taken to have been rounded."""

    @abstractmethod
    def equation(self) -> str:
        """Write the model out in a line."""

    def recording(self) -> dict[str, Any]:
        """Name what a result must hold of how the observations were recorded."""
        return {}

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

    @cached_property
    def some_rows(self) -> np.ndarray:
        """All rows or, of very many, a choice that does not depend on a seed."""
        if len(self) <= 2 * ROUGH_ROWS:
            return np.arange(len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), ROUGH_ROWS, replace=False))

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Name the variables in an array whose last axis runs over the entries."""
        draws = values.shape[:-1]
        return {
            v.name: values[..., self.entries[v.name]].reshape((*draws, *v.shape))
            for v in self.variables
        }

    def maps(self) -> dict[str, np.ndarray]:
        """Name the arrays that relate reported variables to working ones."""
        return {}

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
