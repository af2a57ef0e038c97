"""Evaluating a formula: on the fitted rows, and in the same way on new ones."""

import re
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.materializers import FactorValues
from formulaic.transforms import encode_contrasts

from gsn_pymc.data.checks import refuse
from gsn_pymc.data.frames import (
    as_categorical,
    as_column,
    as_floats,
    column_or_values,
    holds_numbers,
    holds_times,
    with_levels,
)
from gsn_pymc.data.syntax import PLAIN_GRAMMAR, PLAIN_TERM, Parsed, is_plain, parse


class Encoder:
    """One side of a formula, with the levels, centres and knots that it learnt from a frame.

    ``state`` gives those of its transforms instead.
    """

    def __init__(self, side: Parsed, frame: pd.DataFrame, state: Any = None) -> None:
        self._side, self._fitted = side, _columns(frame, side.columns)
        self._numbers = [key for key, column in self._fitted.items() if holds_numbers(column)]
        times = [key for key, column in self._fitted.items() if holds_times(column)]
        for key in side.bare.intersection(times):
            raise TypeError(
                f"The column {key!r} holds dates or times. Convert it to a number, such as the "
                f"days since a start, or write C({key}) to take its values as labels."
            )
        self._levels = {
            key: as_categorical(column).dtype
            for key, column in self._fitted.items()
            if key not in self._numbers + times
        }
        terms = (
            formulaic.ModelSpec(side.terms, transform_state=state, na_action="ignore")
            if state
            else side.terms
        )
        matrix = self._evaluated(terms, self._fitted, "data")
        self._specification = matrix.model_spec
        self.names: list[str] = list(matrix.model_spec.column_names)
        self.matrix = np.asarray(matrix, dtype=float)

    def __call__(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        """Encode new rows."""
        if not self._is_row_by_row:
            raise ValueError(
                f"A term of {self.names} depends on other rows than its own, as x - x.mean() does, "
                f"so it would mean something else in {name}. Fit center(x) or scale(x), which "
                "remember the fitted rows, or compute the column beforehand."
            )
        with _explained(name, frame):
            return self._encoded(_columns(frame, self._side.columns), name)

    def record(self) -> dict[str, Any]:
        """Return the arguments of a ``StoredEncoder``, as JSON can hold them."""
        record: dict[str, Any] = {"terms": self._side.text, "names": self.names}
        if not is_plain(self._side.text):
            return record
        coded = {
            name.strip("`")
            for call, name, _ in re.findall(PLAIN_TERM, self._side.text)
            if call == "C"
        }
        columns, labels = {}, []
        for key, column in self._fitted.items():
            is_label = key in coded or key not in self._numbers
            values = (
                as_categorical(column).cat.categories.tolist()
                if is_label
                else [float(column.max())]
            )
            columns[key] = list(map(_stored_label, values))
            labels += [key] * (key not in self._numbers)
        return record | {
            "columns": columns,
            "labels": labels,
            "state": self._specification.transform_state,
        }

    @property
    def learnt(self) -> np.ndarray:
        """The state of transforms such as ``center``, and a checksum of each factor's coding."""
        checksums = []
        for contrasts in self._specification.factor_contrasts.values():
            coding = contrasts.get_coding_matrix()
            cells = sorted(
                f"{level} {part} {round(weight, 9) + 0.0}"
                for level, row in zip(contrasts.levels, coding.to_numpy(float), strict=True)
                for part, weight in zip(coding.columns, row, strict=True)
            )
            checksums.append(zlib.crc32(" ".join(cells).encode()))
        return np.array(
            [*_numbers_in(self._specification.transform_state), *sorted(checksums)], float
        )

    @property
    def has_state(self) -> bool:
        """Whether a transform learnt numbers, of which the coefficients' names say nothing."""
        return any(self._specification.transform_state.values())

    def agrees_with(self, learnt: np.ndarray) -> bool:
        """Say whether another encoder of the same terms learnt the same, but for rounding error."""
        own = self.learnt
        size = min(self._fitted[self._numbers].astype(float).abs().max(), default=0)
        return own.shape == learnt.shape and np.allclose(own, learnt, 1e-9, 1e-9 * size)

    @cached_property
    def _is_row_by_row(self) -> bool:
        """Whether the extreme rows, each on its own, are encoded as they were among the rest."""
        if all(factor.eval_method.value != "python" for factor in self._specification.factors):
            return True
        numbers, slack = self._fitted[self._numbers], 1e-9 * np.abs(self.matrix).max(axis=0)
        for row in {0, len(numbers) - 1, *numbers.idxmin(), *numbers.idxmax()}:
            try:
                alone = self._encoded(self._fitted.iloc[[row]].reset_index(drop=True), "data")
            except ValueError, FormulaicError, DataMismatchWarning:
                return False
            if not (np.abs(alone - self.matrix[row]) <= slack).all():
                return False
        return True

    def _encoded(self, columns: pd.DataFrame, name: str) -> np.ndarray:
        return np.asarray(self._evaluated(self._specification, columns, name), dtype=float)

    def _evaluated(self, terms: Any, columns: pd.DataFrame, name: str) -> Any:
        typed = columns.copy()
        for key in self._numbers:
            typed[key] = as_floats(columns[key], f"The column {key!r}")
            if key in self._side.logical:
                neither = ~typed[key].isin([0, 1]).to_numpy()
                mend = "The formula takes it as true or false."
                refuse(neither, f"The column {key!r}", "neither 0 nor 1", mend)
                typed[key] = typed[key] == 1
        for key, levels in self._levels.items():
            typed[key] = with_levels(columns[key], levels, key, name)
            if key not in self._side.bare:  # text can be joined and compared, as categories cannot
                typed[key] = typed[key].astype(self._fitted[key].dtype)
        context = {"C": partial(_category, columns, name)}
        with (
            warnings.catch_warnings(action="error", category=DataMismatchWarning),
            np.errstate(all="ignore"),
        ):
            matrix = formulaic.model_matrix(terms, typed, context=context, na_action="ignore")
        for key, column in matrix.items():
            if column.dtype.kind in "mMc":
                raise TypeError(f"The term {key} has the type {column.dtype}. Make it a number.")
        return matrix


@dataclass(frozen=True)
class StoredEncoder:
    """An encoder from a result. It learns its levels again, from a few rows that hold them all."""

    terms: str
    names: list[str]
    # Each column's levels, or one of its numbers; and the columns that hold no numbers.
    columns: dict[str, list[Any]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    state: Any = None
    # Only a live model has to show that it learnt what a result's did.
    learnt: ClassVar[np.ndarray] = np.empty(0)

    def __call__(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        """Encode new rows."""
        if not is_plain(self.terms):
            raise ValueError(
                f"A result runs no code, so its formula may hold only {PLAIN_GRAMMAR}. For "
                f"{self.names} it needs the live model: pass model=build_model(...)."
            )
        size = max(map(len, self.columns.values()), default=1)
        rows = pd.DataFrame(
            {key: (own * size)[:size] for key, own in self.columns.items()}, range(size)
        )
        for key in self.labels:
            rows[key] = pd.Categorical(rows[key], self.columns[key])
            if key in frame:
                frame = frame.assign(
                    **{
                        key: as_column(frame[key], f"The column {key!r}")
                        .astype(object)
                        .map(_stored_label)
                    }
                )
        encoder = Encoder(parse(f"_ ~ {self.terms}", list(rows))[1], rows, self.state)
        return encoder(frame, name)[:, [encoder.names.index(own) for own in self.names]]


def _stored_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    return label if isinstance(label, str | int | float) else str(label)


def encoders(formula: str, frame: pd.DataFrame) -> tuple[Encoder, Encoder]:
    """Fit both sides of a formula to a frame."""
    with _explained("data", frame):
        response, covariates = parse(formula, list(frame))
        return Encoder(response, frame), Encoder(covariates, frame)


def _columns(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    columns = {key: as_column(column_or_values(frame, key), f"The column {key!r}") for key in keys}
    return pd.DataFrame(columns, index=frame.index)


def _category(
    columns: pd.DataFrame,
    name: str,
    values: Any,
    contrasts: Any = None,
    *,
    levels: Any = None,
    spans_intercept: bool = True,
) -> FactorValues:
    """Stand in for formulaic's ``C``: whole numbers stay whole, and levels are found by value."""
    label = getattr(values, "name", None) or "a term"
    column, given = as_column(values, f"C({label})"), columns.get(label)
    if given is not None and holds_numbers(given) and holds_numbers(column):
        if values.dtype.kind == "f" and column.equals(given.astype(float)):
            column = given
        elif given.dtype.kind in "iu" and column.dtype.kind == "f" and (column % 1 == 0).all():
            column = column.map(int)

    def encode(_: Any, reduced_rank: bool, encoder_state: Any, model_spec: Any, **__: Any) -> Any:
        known = encoder_state.get("categories", levels)
        if known is None:
            known = as_categorical(column).cat.categories
        dtype = pd.CategoricalDtype(pd.Index(list(known), tupleize_cols=False))
        coded = with_levels(column, dtype, label, name)
        options = {"reduced_rank": reduced_rank, "_state": encoder_state, "_spec": model_spec}
        return encode_contrasts(coded, contrasts=contrasts, **options)

    return FactorValues(column, kind="categorical", spans_intercept=spans_intercept, encoder=encode)


def _numbers_in(state: Any) -> Iterator[float]:
    if isinstance(state, Mapping):
        for key in sorted(state, key=str):
            yield from _numbers_in(state[key])
    elif np.asarray(state).dtype.kind in "iuf":
        yield from np.ravel(state)


@contextmanager
def _explained(name: str, frame: pd.DataFrame) -> Iterator[None]:
    try:
        yield
    except (FormulaicError, DataMismatchWarning, SyntaxError) as error:
        raise ValueError(
            f"The formula does not fit {name}, whose columns are {list(frame)}: {error}"
        ) from None
