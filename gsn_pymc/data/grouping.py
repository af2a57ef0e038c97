"""Group terms in lme4's notation, such as ``(1 + x | g)``, which formulaic does not know."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.design import Design, from_formula
from gsn_pymc.data.frames import as_column, as_frame, column_or_values, label_key
from gsn_pymc.data.groups import as_coordinate, labels_of

_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")


@dataclass(frozen=True, eq=False)
class Grouping:
    """The covariates whose coefficients vary by group, and each row's group."""

    design: Design
    # The columns whose combinations are the groups.
    keys: tuple[str, ...]
    labels: pd.Index
    index: np.ndarray
    is_correlated: bool = True

    @property
    def name(self) -> str:
        """The grouping factor, as the formula has it."""
        return ":".join(self.keys)

    def index_of(self, rows: Any, name: str) -> np.ndarray:
        """Return the groups of new rows. Labels that are not known get numbers past the last."""
        frame = as_frame(rows, name)
        if not set(self.keys) <= set(frame):
            for key in (
                k for k in frame for own in self.keys if k != own and k.lower() == own.lower()
            ):
                raise ValueError(
                    f"{name} has the column {key!r}, but the groups are {self.name!r}."
                )
            return np.full(len(frame), len(self.labels))
        # By the labels that a result stores, so that a saved model finds what a live one does.
        known = {label_key(label): i for i, label in enumerate(as_coordinate(self.labels))}
        labels, positions = labels_of(_labels(frame, self.keys), len(frame))
        has_text = self.labels.dtype.kind not in "biuf"
        keys = [str(key) if has_text else _as_number(key) for key in as_coordinate(labels)]
        return np.array([known.setdefault(label_key(key), len(known)) for key in keys])[positions]


def _as_number(label: Any) -> Any:
    """Let "7" find the group 7: a new label such as "new" makes its whole column text."""
    try:
        return float(label) if isinstance(label, str) else label
    except ValueError:
        return label


def sides_of(formula: Any) -> tuple[str, str]:
    """Return the text on each side of the '~'."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be a string or a list of strings, not {formula!r}.")
    left, *right = _split(formula, "~")
    if len(right) != 1 or not left:
        raise ValueError(f"The formula needs one numeric response left of a '~': {formula!r}.")
    return left, right[0]


def designs_of(response: str, terms: str, frame: pd.DataFrame) -> tuple[Design, list[Grouping]]:
    """Return the design of a right-hand side's ordinary terms, and its group terms."""
    ordinary, groupings = [], []
    for term in _split(terms, "[+]|(?=-)"):
        is_bracket = re.fullmatch(r"\(_*\)", _masked(term))
        if not is_bracket or len(parts := _split(term[1:-1], r"\|\|?")) != 2:
            ordinary += [term] if term else []
            continue
        design = from_formula(f"{response} ~ {parts[0]}", frame)
        if not design.columns:
            raise ValueError(f"The group term {term} has nothing that varies by group.")
        keys: tuple[str, ...] = ()
        for nested in _split(parts[1], "/"):  # a/b is a, and b within a
            keys += tuple(key.strip("`") for key in _split(nested, ":"))
            labels, index = labels_of(_labels(frame, keys), len(frame))
            groupings.append(Grouping(design, keys, labels, index, "||" not in _masked(term[1:-1])))
    return from_formula(f"{response} ~ {' + '.join(ordinary) or 1}", frame), groupings


def _labels(frame: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    columns = [as_column(column_or_values(frame, k), f"The column {k!r}", "label") for k in keys]
    return pd.Series(list(zip(*columns, strict=True)) if keys[1:] else np.asarray(columns[0]))


def _masked(text: str) -> str:
    """Blank out what is quoted, and what is inside brackets."""
    text, depth, kept = _QUOTED.sub(lambda found: "_" * len(found[0]), text), 0, []
    for character in text:
        depth -= character in ")]}"
        kept.append(character if depth <= 0 else "_")
        depth += character in "([{"
    return "".join(kept)


def _split(text: str, separator: str) -> list[str]:
    """Split at a pattern, but not inside brackets or quotes."""
    cuts = [edge for found in re.finditer(separator, _masked(text)) for edge in found.span()]
    edges = [0, *cuts, len(text)]
    return [text[start:stop].strip() for start, stop in zip(edges[::2], edges[1::2], strict=True)]
