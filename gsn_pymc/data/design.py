"""Design matrices for regression, from a formula or from arrays."""

import warnings
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError

from gsn_pymc.data.checks import as_numbers, as_vector, refuse

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Design:
    """How to turn rows of covariates into the columns of X."""

    columns: list[str]
    # A formulaic specification, or None for arrays.
    specification: Any = None
    adds_intercept: bool = False

    def matrix(self, rows: Any, name: str) -> np.ndarray:
        """Encode new rows as the fitted ones were."""
        if self.specification is not None:
            frame = _as_frame(rows, name)
            self._refuse_new_levels(frame, name)
            return as_numbers(_materialised(self.specification, frame, name), name)
        wanted = self.columns[self.adds_intercept :]
        if hasattr(rows, "columns") and set(wanted) <= set(map(str, rows.columns)):
            rows = _as_frame(rows, name).rename(columns=str)[wanted]
        matrix = _as_matrix(rows, name)
        if matrix.shape[1] != len(wanted):
            raise ValueError(f"{name} has {matrix.shape[1]} columns, but the model has {wanted}.")
        return np.column_stack([np.ones(len(matrix)), matrix]) if self.adds_intercept else matrix

    def _refuse_new_levels(self, frame: pd.DataFrame, name: str) -> None:
        for factor, contrasts in self.specification.factor_contrasts.items():
            column = str(factor).removeprefix("C(").split(",")[0].removesuffix(")")
            if column in frame:
                unseen = (frame[column].notna() & ~frame[column].isin(contrasts.levels)).to_numpy()
                problem = f"the unseen category {frame[column][unseen].tolist()[:1]} of {column}"
                refuse(unseen, name, problem, f"The model knows {list(contrasts.levels)}.")


def from_formula(formula: str, data: Any) -> tuple[np.ndarray, np.ndarray, Design]:
    """Return y, X and the design of a formula such as ``"y ~ x + C(group)"``."""
    matrices = _materialised(formula, _as_frame(data, "data"), "data")
    if not hasattr(matrices, "lhs") or matrices.lhs.shape[1] != 1:
        raise ValueError(f"The formula needs one numeric response left of a '~': {formula!r}.")
    y, x = as_vector(matrices.lhs, str(matrices.lhs.columns[0])), matrices.rhs
    if x.shape[1] == 0:
        raise ValueError("The formula has no terms. For the plain GSN, use build_model.")
    return y, as_numbers(x, "The design matrix"), Design(list(x.columns), x.model_spec)


def from_arrays(x: Any, y: Any, intercept: bool) -> tuple[np.ndarray, np.ndarray, Design]:
    """Return y, X and the design of arrays. X gains an intercept unless it has one."""
    matrix, response = _as_matrix(x, "X"), as_vector(y, "y")
    if len(matrix) != len(response):
        raise ValueError(f"X has {len(matrix)} rows, but y has {len(response)} values.")
    names = list(map(str, getattr(x, "columns", (f"x{j}" for j in range(matrix.shape[1])))))
    adds = intercept and not (np.ptp(matrix, axis=0) == 0).any()
    design = Design([INTERCEPT] * adds + names, adds_intercept=adds)
    return response, design.matrix(matrix, "X"), design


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
        raise ValueError(f"The column {columns[j]!r} {cause}. Drop it, or an unused category.")
    return q * np.sqrt(size), r / np.sqrt(size)


def _as_matrix(values: Any, name: str) -> np.ndarray:
    matrix = as_numbers(values, name)
    if matrix.ndim > 2:
        raise ValueError(f"{name} must have rows and columns, but has the shape {matrix.shape}.")
    return matrix.reshape(len(matrix), -1)


def _as_frame(data: Any, name: str) -> pd.DataFrame:
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame | dict):
        raise TypeError(
            f"{name} must be a DataFrame or a dict of columns, not a {type(data).__name__}."
        )
    return pd.DataFrame(data).reset_index(drop=True)


def _materialised(specification: Any, frame: pd.DataFrame, name: str) -> Any:
    try:
        with (
            warnings.catch_warnings(action="error", category=DataMismatchWarning),
            np.errstate(all="ignore"),
        ):
            matrices = formulaic.model_matrix(specification, frame, context={}, na_action="ignore")
    except (FormulaicError, DataMismatchWarning) as error:
        raise ValueError(
            f"The formula does not fit {name}, whose columns are {list(frame)}: {error}"
        ) from None
    sides = (matrices.lhs, matrices.rhs) if hasattr(matrices, "lhs") else (matrices,)
    for column in sorted(
        {str(v) for side in sides for v in side.model_spec.required_variables} & set(frame)
    ):
        missing = frame[column].isna().to_numpy()
        refuse(
            missing, f"The column {column!r}", "a missing value", "Drop or fill in such rows first."
        )
    return matrices
