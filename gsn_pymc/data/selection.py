"""Taking from a file's table the columns that a model's keywords name."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.grouping import sides_of
from gsn_pymc.data.numerals import TEXT, parse
from gsn_pymc.data.syntax import PLAIN_GRAMMAR, PLAIN_GROUP, PLAIN_TERM, is_plain
from gsn_pymc.data.table import Kind, Table


def plain_formulas(formula: Any, name: str) -> list[tuple[str, str]]:
    """Return the sides of each formula, if all keep to the grammar that runs no code."""
    texts = formula if isinstance(formula, list) else [formula]
    for text in texts:
        sides = text.split("~") if isinstance(text, str) else ()
        if len(sides) != 2 or not all(map(is_plain, sides)):
            raise ValueError(
                f"{name} may hold only {PLAIN_GRAMMAR}, as in 'y ~ x + C(sex) + (1 | site)', "
                f"not {text!r}."
            )
    return list(map(sides_of, texts))


def select(
    table: Table,
    columns: Sequence[str],
    keywords: Mapping[str, Any],
    formulas: Sequence[tuple[str, str]] = (),
) -> pd.DataFrame:
    """Return the frame that a model needs, with the observations first.

    ``formulas`` begin with the response's. Without those or ``columns``, the observations are the
    one column of numbers that has no other use.
    """
    kinds: dict[str, Kind] = {}
    for _, terms in formulas:
        kinds |= _kinds_in(terms)
    kinds |= {end: "optional" for end in keywords.get("truncation", ()) if isinstance(end, str)}
    if "upper" in keywords:
        kinds[keywords["upper"]] = "optional"
    if "groups" in keywords:
        kinds[keywords["groups"]] = "label"
    if "censoring" in keywords:
        flags, value = _condition(table, keywords["censoring"])
        kinds.setdefault(flags, "text")
    if formulas:
        columns = list(_kinds_in(formulas[0][0]))
    first: Any = dict.fromkeys(columns or [table.only_numeric_name(kinds)], "number")
    frame = table.frame(first | kinds | first)
    for end, open_end in zip(keywords.get("truncation", ()), (-np.inf, np.inf), strict=False):
        if isinstance(end, str):
            frame[end] = frame[end].fillna(open_end)
    if "censoring" in keywords:
        censoring = _censoring(frame[flags].astype(str), value, flags)
        if value is not None and kinds[flags] == "text":
            del frame[flags]
        frame[keywords["censoring"]] = censoring
    return frame


def _kinds_in(terms: str) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    keys = " ".join(found["keys"] for found in re.finditer(PLAIN_GROUP, terms))
    for text, bare in ((terms, "any"), (keys, "label")):
        for call, *names in re.findall(PLAIN_TERM, text):
            if name := "".join(names).strip("`"):
                kind: Any = {"": bare, "C": "category"}.get(call, "number")
                kinds[name] = kinds.get(name, kind) if kind == "any" else kind
    return kinds


def _condition(table: Table, censoring: str) -> tuple[str, str | None]:
    """Split ``status=0`` into a column and the value that marks its censored rows."""
    if table.has(censoring) or "=" not in censoring:
        return censoring, None
    name, value = re.split("==?", censoring, maxsplit=1)
    return name.strip(), value.strip(" '\"")


def _censoring(cells: pd.Series, value: str | None, name: str) -> pd.Series:
    labels = cells.str.lower()
    if value is None:
        if not labels.isin(["true", "false", "none", "left", "right", "interval"]).all():
            raise ValueError(
                f"The column {name!r} holds {sorted(set(cells))[:5]}. Say which value marks the "
                f"right-censored rows, as in '{name}={min(cells)}', or use the labels none, left, "
                "right and interval."
            )
        return labels.replace({"true": "right", "false": "none"})
    numbers = parse(pd.concat([labels, pd.Series([value])]).astype(TEXT), ".")
    is_marked = (labels == value.lower()) | (numbers[:-1] == numbers[-1])
    if not is_marked.any():
        raise ValueError(f"No row has {value!r} in {name!r}, which holds {sorted(set(cells))[:5]}.")
    return is_marked
