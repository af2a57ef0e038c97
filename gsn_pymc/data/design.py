"""Design matrices for regression, from a formula or from arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gsn_pymc.data.checks import as_numbers, as_vector
from gsn_pymc.data.formula import Encoder, encoders
from gsn_pymc.data.frames import as_floats, as_frame, column_or_values, is_table

INTERCEPT = "Intercept"


@dataclass(frozen=True, eq=False)
class Design:
    """A regression's y and X, and how to turn new rows of covariates into the columns of X."""

    y: np.ndarray
    x: np.ndarray
    columns: list[str]
    # A formula has an encoder. The rest is for arrays.
    encoder: Encoder | None = None
    adds_intercept: bool = False
    is_named: bool = False
    # Whether the encoder's first column, the constant, is left out.
    drops_intercept: bool = False

    def __post_init__(self) -> None:
        for name in {name for name in self.columns if self.columns.count(name) > 1}:
            cause = ", which is the constant's name" * (name == INTERCEPT)
            raise ValueError(f"Two coefficients would be named {name!r}{cause}. Rename a column.")

    def without_intercept(self) -> Self:
        """Leave out a formula's constant, but keep the coding that allows for one."""
        if self.columns[:1] != [INTERCEPT]:
            return self
        return replace(self, x=self.x[:, 1:], columns=self.columns[1:], drops_intercept=True)

    def matrix(self, rows: Any, name: str) -> np.ndarray:
        """Encode new rows as the fitted ones were."""
        if self.encoder is not None:
            matrix = self.encoder(as_frame(rows, name), name)[:, self.drops_intercept :]
            return as_numbers(matrix, name)
        wanted = self.columns[self.adds_intercept :]
        if is_table(rows):
            rows = as_frame(rows, name)
            if self.is_named or set(wanted) <= set(rows):
                rows = {key: column_or_values(rows, key) for key in wanted}
        matrix = _as_matrix(rows, name)
        if matrix.shape[1] != len(wanted):
            raise ValueError(f"{name} has {matrix.shape[1]} columns, but the model has {wanted}.")
        return np.insert(matrix, 0, 1, axis=1) if self.adds_intercept else matrix


def from_formula(formula: str, data: Any) -> Design:
    """Return the design of a formula such as ``"y ~ x + C(group)"``."""
    response, covariates = encoders(formula, as_frame(data, "data"))
    if len(response.names) != 1:
        raise ValueError(f"The formula needs one numeric response left of a '~': {formula!r}.")
    y = as_vector(response.matrix, response.names[0])
    x = (
        as_numbers(covariates.matrix, "The design matrix")
        if covariates.names
        else np.empty((len(y), 0))
    )
    return Design(y, x, covariates.names, covariates)


def from_arrays(x: Any, y: Any, intercept: bool) -> Design:
    """Return the design of arrays. X gains an intercept unless it has one."""
    is_named = is_table(x)
    matrix, response = _as_matrix(x, "X"), as_vector(y, "y")
    if len(matrix) != len(response):
        raise ValueError(f"X has {len(matrix)} rows, but y has {len(response)} values.")
    names = list(as_frame(x, "X")) if is_named else [f"x{j}" for j in range(matrix.shape[1])]
    if adds := bool(intercept and np.ptp(matrix, axis=0).all()):
        matrix, names = np.insert(matrix, 0, 1, axis=1), [INTERCEPT, *names]
    return Design(response, matrix, names, adds_intercept=adds, is_named=is_named)


def orthogonalised(matrix: np.ndarray, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return Q and R with X = Q R, where Q's columns are orthogonal and of mean square one."""
    size, width = matrix.shape
    if size < width + 3:
        raise ValueError(f"{size} rows are too few for {width} coefficients and the error's law.")
    q, r = np.linalg.qr(matrix)
    lengths = np.linalg.norm(matrix, axis=0)
    for j in np.flatnonzero(np.abs(np.diag(r)) <= 1e-11 * lengths)[:1]:
        parts = np.abs(np.linalg.solve(r[:j, :j], r[:j, j])) * lengths[:j]
        others = [columns[i] for i in np.flatnonzero(parts > 1e-8 * lengths[j])]
        cause = f"is collinear with {others}" if others else "is zero in every row"
        raise ValueError(f"The column {columns[j]!r} {cause}. Drop it.")
    return q * np.sqrt(size), r / np.sqrt(size)


def _holds_truth_values(values: Any) -> bool:
    try:
        return np.asarray(values).dtype == bool
    except ValueError:  # ragged rows, which as_numbers explains
        return False


def _as_matrix(values: Any, name: str) -> np.ndarray:
    if is_table(values):
        columns = as_frame(values, name).items()
        values = np.transpose([as_floats(v, f"The column {key!r} of {name}") for key, v in columns])
    elif _holds_truth_values(values):
        values = np.asanyarray(values) * 1.0
    matrix = as_numbers(values, name)
    if matrix.ndim > 2:
        raise ValueError(f"{name} must have rows and columns, but has the shape {matrix.shape}.")
    return matrix.reshape(len(matrix), -1)
