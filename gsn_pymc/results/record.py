"""A model as JSON, which a result carries beside its arrays.

The text is the one label of the dimension ``model_record``, since ``pm.sample`` stores no other
text. Reading it runs no code: a formula is evaluated only if it is plain.
"""

import json
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from gsn_pymc.data.design import Design
from gsn_pymc.data.formula import StoredEncoder
from gsn_pymc.data.grouping import Grouping
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.base import Model
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import GROUP_INDEX, qualified
from gsn_pymc.model.priors import Family, LogUniform, Marginal, Priors
from gsn_pymc.model.terms import Coefficients, GroupTerm, Variable

FORMAT_VERSION = 2
"""Results of version 1 have no record, so only a live model can say how to code their new rows."""

VERSION, RECORD = "format_version", "model_record"

_SETTINGS = ("log", "components", "concentration", "name")


def record_of(model: Model) -> str:
    """Write down all that the constants and the observations do not say."""
    record: dict[str, Any] = {"equation": model.equation()}
    record["custom"] = [v.name for v in model.variables if v.marginal.family == Family.CUSTOM]
    if isinstance(model, Description):
        record |= {key: getattr(model, key) for key in _SETTINGS}
        given = model.priors.given().items()
        record["priors"] = {key: _prior(v) for key, v in given if not isinstance(v, dict)}
        record["coefficients"] = [
            {field.name: getattr(term, field.name) for field in fields(term)}
            | {"design": _design(term.design), "variables": list(map(_variable, term.variables))}
            for term in model.coefficients
        ]
        record["groups"] = [
            {key: value for key, value in vars(term).items() if key != "grouping"}
            | {key: getattr(term.grouping, key) for key in ("keys", "is_correlated")}
            | {
                "design": _design(term.grouping.design),
                "spreads": list(map(_marginal, term.spreads)),
            }
            | {"labels": term.coords[term.dim]}
            for term in model.groups
        ]
    return json.dumps(record, default=lambda array: array.tolist())


def description_from(
    record: Mapping[str, Any], sample: Sample, constants: Mapping[str, np.ndarray]
) -> Description:
    """Invert ``record_of``. The priors that were PyMC distributions are lost."""
    coefficients, groups = [], []
    for own in record["coefficients"]:
        design = _design_from(own["design"], sample, constants[qualified(own["parameter"], "X")])
        variables = [
            Variable(
                name, _marginal_from(prior), tuple(shape), tuple(dims), parameter, np.array(reach)
            )
            for name, prior, shape, dims, parameter, reach in own["variables"]
        ]
        arrays = (np.array(own[key], float) for key in ("unmix", "constant", "origin"))
        coefficients.append(Coefficients(own["parameter"], design, variables, *arrays))
    for own in record["groups"]:
        names, is_whole = own["names"], own["is_whole"]
        index = constants[GROUP_INDEX if is_whole else f"{names[0]}_index"].astype(int)
        x = np.ones((1, len(index))) if is_whole else [constants[f"{n}_covariate"] for n in names]
        design = _design_from(own["design"], sample, np.transpose(x))
        labels = pd.Index(own["labels"])
        grouping = Grouping(design, tuple(own["keys"]), labels, index, own["is_correlated"])
        spreads = list(map(_marginal_from, own["spreads"]))
        groups.append(GroupTerm(own["parameter"], grouping, own["dim"], names, spreads, is_whole))
    priors = {k: LogUniform(**v) if isinstance(v, dict) else v for k, v in record["priors"].items()}
    model = Description(sample, Priors(**priors), **{key: record[key] for key in _SETTINGS})
    return replace(model, coefficients=tuple(coefficients), groups=tuple(groups))


def _prior(prior: Any) -> Any:
    if isinstance(prior, LogUniform):
        return vars(prior)
    return prior if isinstance(prior, tuple | float) else (1.0, 1.0)  # it only has to be free


def _marginal(marginal: Marginal) -> list[Any]:
    return list(marginal[:-1])


def _marginal_from(fields: list[Any]) -> Marginal:
    keyword, family, a, b, low, high = fields
    return Marginal(keyword, Family(family), np.array(a)[()], np.array(b)[()], low, high)


def _variable(variable: Variable) -> list[Any]:
    return list(variable._replace(marginal=_marginal(variable.marginal)))  # type: ignore[arg-type]


def _design(design: Design) -> dict[str, Any]:
    fields = {key: value for key, value in vars(design).items() if key not in ("x", "y")}
    return fields | {"encoder": design.encoder and design.encoder.record()}


def _design_from(fields: Mapping[str, Any], sample: Sample, x: np.ndarray) -> Design:
    encoder: Any = fields["encoder"] and StoredEncoder(**fields["encoder"])
    return Design(sample.values, x, **{**fields, "encoder": encoder})
