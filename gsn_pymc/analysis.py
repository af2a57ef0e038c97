"""Analyses that are described by a TOML file. Such a file never runs code."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

import gsn_pymc as gsn
from gsn_pymc.data.checks import as_count, as_positive
from gsn_pymc.data.reading import read_table, with_encoding
from gsn_pymc.data.selection import plain_formulas, select
from gsn_pymc.model.keywords import Keywords, response_first
from gsn_pymc.model.presets import with_symmetry
from gsn_pymc.model.priors import Priors, as_priors
from gsn_pymc.sampling.plan import METHODS


class _Builder(NamedTuple):
    function: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    # The keys of [data] that say which values to model.
    data_keys: tuple[str, ...] = ("column", "divide_by")


_KEYWORDS = tuple(Keywords.__annotations__)
_BUILDERS = {
    "marginal": _Builder("build_model", (), _KEYWORDS),
    "latent": _Builder("build_latent_model", (), ("resolution",)),
    "regression": _Builder("build_regression_model", ("formula",), ("symmetric", *_KEYWORDS)),
    "hierarchical": _Builder(
        "build_hierarchical_model", ("groups",), ("spreads", "resolution", "zeros")
    ),
    "mixture": _Builder("build_mixture_model", ("components",), _KEYWORDS),
    "multivariate": _Builder(
        "build_multivariate_model", (), ("eta", "resolution"), ("columns", "divide_by")
    ),
}
_DATASETS = ("guinea_pigs", "fibre_strength")
_CHOICES = {
    "builder": tuple(_BUILDERS),
    "dataset": _DATASETS,
    "method": METHODS,
    "decimal": (".", ","),
}
_TYPES: dict[str, Any] = {
    **dict.fromkeys(["file", "column", "groups", "censoring", "upper"], str),
    **dict.fromkeys(["symmetric", "location", "log", "zeros"], bool),
    **{"columns": list, "truncation": list, "spreads": dict},
}
_LEAST = {"draws": 1, "chains": 1, "components": 1, "tune": 0, "seed": 0}


@dataclass(frozen=True, eq=False)
class Analysis:
    """A loaded analysis. ``notes`` says which rows of the data file were left out."""

    data: pd.DataFrame
    builder: str
    options: dict[str, Any]
    priors: Priors
    sampler: dict[str, Any]
    notes: list[str]

    def build_model(self) -> Any:
        """Return the ``pm.Model``."""
        build = getattr(gsn, _BUILDERS[self.builder].function)
        return build(data=self.data, priors=self.priors, **self.options)

    def run(self, random_seed: int | None = None, progressbar: bool = True) -> xr.DataTree:
        """Sample the posterior. ``random_seed`` overrides the file's seed."""
        settings = {"chains": 4, **self.sampler, "progressbar": progressbar}
        seed = settings.pop("seed", None)
        settings["random_seed"] = seed if random_seed is None else random_seed
        if self.builder == "latent":
            import pymc as pm

            # Most counts are constant, and have no R-hat.
            options = {"quiet": not progressbar, "compute_convergence_checks": False}
            return pm.sample(model=self.build_model(), **options, **settings)
        keywords: Any = self.options | {"multivariate": self.builder == "multivariate"}
        priors = with_symmetry(self.priors, keywords.pop("symmetric", False))
        return gsn.fit(self.data, priors, **keywords, **settings)


def load_analysis(path: str | Path) -> Analysis:
    """Read a TOML file with the tables ``data``, ``model``, ``priors`` and ``sampler``."""
    try:
        document = tomllib.loads(str(*with_encoding(Path(path).read_bytes())))
        return _analysis(document, Path(path).parent)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None


def _analysis(document: dict[str, Any], folder: Path) -> Analysis:
    _check_keys("The file", document, ("data", "model", "priors", "sampler"), ("data",))
    for name, table in document.items():
        if not isinstance(table, dict):
            raise TypeError(f"{name} must be a table, written [{name}].")
    source, options, sampler = (dict(document.get(key, {})) for key in ("data", "model", "sampler"))
    name = options.pop("builder", "marginal")
    _check_value("model", "builder", name)
    builder = _BUILDERS[name]
    method = () if name == "latent" else ("method",)
    keys = dict.fromkeys((*builder.required, *builder.optional))
    _check_keys("[model]", options, keys, builder.required)
    _check_keys("[sampler]", sampler, (*method, "draws", "tune", "chains", "seed"))
    if "formula" in options:
        _check_keys("[data]", source, ("file", "decimal"), ("file",))
    elif "dataset" in source and name in ("marginal", "latent", "mixture"):
        _check_keys("[data]", source, ("dataset", "divide_by"))
    else:
        _check_keys("[data]", source, ("file", "decimal", *builder.data_keys), ("file",))
    for section, table in {"data": source, "model": options, "sampler": sampler}.items():
        for key, value in table.items():
            _check_value(section, key, value)
    priors = as_priors(document.get("priors"), "[priors]")
    data, notes = _read(source, options, name, folder)
    return Analysis(data, name, options, priors, sampler, notes)


def _check_keys(place: str, table: dict[str, Any], allowed: Any, required: Any = ()) -> None:
    for key in table.keys() - allowed:
        raise ValueError(
            f"{place} has the unknown key {key!r}. Here the keys are {', '.join(allowed)}."
        )
    for key in required - table.keys():
        raise ValueError(f"{place} lacks the key {key!r}.")


def _check_value(section: str, key: str, value: Any) -> None:
    name = f"{section}.{key}"
    if key in _CHOICES:
        if value not in _CHOICES[key]:
            raise ValueError(
                f"{name} must be one of {', '.join(map(repr, _CHOICES[key]))}, not {value!r}."
            )
    elif key in _LEAST:
        as_count(value, name, _LEAST[key])
    elif key in _TYPES:
        if not isinstance(value, _TYPES[key]):
            raise TypeError(f"{name} must be a {_TYPES[key].__name__}, not {value!r}.")
    elif key != "formula" and not (key == "resolution" and value == 0):
        as_positive(value, name)


def _read(
    source: dict[str, Any], options: dict[str, Any], builder: str, folder: Path
) -> tuple[pd.DataFrame, list[str]]:
    divisor = source.get("divide_by", 1)
    if "dataset" in source:
        return pd.DataFrame({"x": getattr(gsn.datasets, source["dataset"])() / divisor}), []
    formulas = response_first(plain_formulas(options.get("formula", []), "model.formula"))
    table = read_table(folder.absolute() / source["file"], source.get("decimal"))
    columns = [source["column"]] if "column" in source else []
    if builder == "multivariate":
        columns = list(map(str, source.get("columns", table.numeric_names())))
    frame = select(table, columns, options, formulas)
    bounds = [options.get("upper"), *options.get("truncation", ())]
    scaled = {*frame.columns[: len(columns) or 1], *(b for b in bounds if isinstance(b, str))}
    frame[list(scaled)] /= divisor
    return frame, table.notes
