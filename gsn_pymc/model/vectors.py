"""The multivariate model: x ~ MvGSN(mu, cov, p), where cov has the sds sigma and an LKJ prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gsn_pymc.data.checks import as_numbers, as_positive, require_spread
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.data.tallying import tally_of
from gsn_pymc.model.base import Model
from gsn_pymc.model.likelihood import Predictors
from gsn_pymc.model.priors import PARAMETERS, Family, Marginal, Priors, PriorsLike, as_priors
from gsn_pymc.model.target import Target
from gsn_pymc.model.terms import (
    Labelled,
    Lift,
    Variable,
    pair_labels,
    pairs_of,
    vine_root,
    vine_variable,
)
from gsn_pymc.model.vector_likelihood import linked_vector_likelihood
from gsn_pymc.series.vectors import MAX_DIMENSIONS

COLUMN, OTHER_COLUMN, ROUNDED_COLUMN = "column", "other_column", "rounded_column"
COLUMN_PAIR = "column_pair"


@dataclass(frozen=True, eq=False)
class VectorDescription(Model):
    """Columns with their own priors for mu and sigma.

    There is no interval likelihood in several dimensions, so a coarsely rounded column's errors
    are variables.
    """

    columns: list[Sample]
    labels: list[Any]
    by_column: list[Priors]
    eta: float = 2.0
    # The columns whose rounding is modelled.
    coarse: tuple[int, ...] = ()
    name: str = "x"
    is_flat: bool = False

    def __len__(self) -> int:
        return len(self.columns[0])

    @cached_property
    def x(self) -> np.ndarray:
        return np.column_stack([column.values for column in self.columns])

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the width of each value's cell, where that is modelled."""
        centres, widths = self.x.copy(), np.zeros_like(self.x)
        for j in self.coarse:
            centres[:, j], widths[:, j] = self.columns[j].rounding_cells(self.x[:, j])
        return centres, widths

    @cached_property
    def variables(self) -> list[Variable]:
        size, variables = len(self.columns), []
        for name in ("mu", "sigma"):
            own = [priors.marginal(name) for priors in self.by_column]
            stacked: Any = {key: np.array([getattr(m, key) for m in own]) for key in "ab"}
            variables.append(Variable(name, own[0]._replace(**stacked), (size,), (COLUMN,), name))
        variables.append(Variable("p", self.by_column[0].marginal("p"), parameter="p"))
        variables += [vine_variable("vine", size, self.eta)] * (size > 1)
        if self.coarse:
            uniform = Marginal("rounding_error", Family.BETA, 1.0, 1.0, -0.5, 0.5)
            shape, dims = (len(self.coarse), len(self)), (ROUNDED_COLUMN, OBSERVATION)
            variables.append(Variable("unrounding", uniform, shape, dims, reach=len(self) ** 0.5))
        return variables

    @property
    def local_shape(self) -> tuple[int, int]:
        return len(self.coarse), len(self) if self.coarse else 0

    @property
    def coords(self) -> dict[str, Any]:
        rounded = {ROUNDED_COLUMN: [self.labels[j] for j in self.coarse]} if self.coarse else {}
        pairs = {COLUMN_PAIR: pair_labels(self.labels)} if self.labels[1:] else {}
        return {COLUMN: self.labels, OTHER_COLUMN: self.labels} | pairs | rounded

    @property
    def observed(self) -> tuple[tuple[str, ...], np.ndarray]:
        return (OBSERVATION, COLUMN), self.x

    def constants(self) -> Labelled:
        widths = self.cells[1][:, self.coarse]
        return {"resolution": ((OBSERVATION, ROUNDED_COLUMN), widths)} if self.coarse else {}

    def describe_grid(self) -> str:
        grids = (f"{self.labels[j]} {self.columns[j].describe_grid()}" for j in self.coarse)
        return "; ".join(grids) or "exact"

    def equation(self) -> str:
        return f"{self.name} = MvGSN(mu, cov, p), in {len(self.columns)} dimensions"

    def root(self, free: Mapping[str, Any], xp: Any = np) -> Any:
        """Return the Cholesky factor of the correlations."""
        return vine_root(free.get("vine"), len(self.columns), xp) * xp.ones_like(
            free["mu"][..., None]
        )

    def reported(self, free: Mapping[str, Any], xp: Any = np, lift: Lift = np.asarray) -> Labelled:
        root, sigma, matrix = self.root(free, xp), free["sigma"], (COLUMN, OTHER_COLUMN)
        corr = root @ root.mT
        result: Labelled = {name: ((COLUMN,) * (name != "p"), free[name]) for name in PARAMETERS}
        result |= {
            "corr": (matrix, corr),
            "cov": (matrix, corr * sigma[..., None] * sigma[..., None, :]),
        }
        if self.labels[1:]:
            result["correlation"] = (COLUMN_PAIR,), pairs_of(root, len(self.labels))
        if self.coarse:
            result["rounding_error"] = (OBSERVATION, ROUNDED_COLUMN), free["unrounding"].mT
        return result

    def thetas(self, values: np.ndarray) -> np.ndarray:
        free = self.split(values)
        return np.array(np.broadcast_arrays(free["mu"], free["sigma"], free["p"][:, None]))

    def target(self, jacobian: bool, rough: bool = False) -> Target:
        first = self.n_entries - len(self.coarse) * len(self)
        columns = [(j, first + i * len(self), -1) for i, j in enumerate(self.coarse)]
        tables = np.array(columns, np.int64).reshape(-1, 3), np.zeros((0, 1), np.int64)
        predictors = Predictors(np.hstack(self.cells), *tables, len(self.columns))
        if rough and not self.coarse and len(rows := self.some_rows) < len(self):
            predictors = predictors._replace(design=predictors.design[rows])
        nothing = tally_of(Sample(np.empty(0)))
        return Target(
            self._space(jacobian, 0), predictors, nothing, linked_vector_likelihood.load()
        )


def describe_vectors(
    data: Any, priors: PriorsLike = None, eta: float = 2.0, resolution: Any = None
) -> VectorDescription:
    """Check a table with a row for each observation, and fill in each column's default priors."""
    if hasattr(data, "num_censored"):
        raise ValueError("The multivariate model cannot use censored data.")
    x, priors = as_numbers(data, "data"), as_priors(priors)
    if x.ndim != 2 or not x.shape[1] <= MAX_DIMENSIONS or len(x) < x.shape[1] + 3:
        raise ValueError(
            f"data must have a row for each observation, at most {MAX_DIMENSIONS} columns, and "
            f"three more rows than columns; its shape is {x.shape}."
        )
    for key in priors.given().keys() - {*PARAMETERS, "sigma2"}:
        raise ValueError(f"priors has {key}, but the multivariate model has only mu, sigma and p.")
    for j, column in enumerate(x.T):
        require_spread(column, f"Column {j} of data")
    left = np.abs(np.diag(np.linalg.qr((x - x.mean(axis=0)) / x.std(axis=0), mode="r")))
    for j in np.flatnonzero(left < 1e-6 * np.sqrt(len(x)))[:1]:
        raise ValueError(f"Column {j} of data is collinear with the ones before it. Drop it.")
    labels = list(map(str, data.columns)) if hasattr(data, "columns") else list(range(x.shape[1]))
    units = list(resolution) if np.ndim(resolution) else [resolution] * len(labels)
    if len(units) != len(labels):
        raise ValueError(f"resolution has {len(units)} entries for {len(labels)} columns.")
    columns = list(map(as_sample, x.T, units, strict=True))
    by_column = list(map(priors.with_defaults, columns))
    return VectorDescription(columns, labels, by_column, as_positive(eta, "eta"))
