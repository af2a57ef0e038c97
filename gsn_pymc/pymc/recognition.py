"""Learning whether, and how, a user has changed a builder's model.

The model's description travels in a tag, which survives ``pm.do``, ``pm.observe`` and any addition.
So the compiled log density stands in for the model's only if the graph is as it was built. New
observations, and a parameter that is now a constant, are carried over to the description, which
then still guides the proposals.
"""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.pytensorf import extract_obs_data
from pytensor.compile import SharedVariable, ViewOp
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scalar import Identity
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.model.base import Model
from gsn_pymc.model.blocks import blocks_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.priors import PARAMETERS
from gsn_pymc.model.views import views_of
from gsn_pymc.pymc.distributions.anchored import Centred
from gsn_pymc.pymc.placement import Placement
from gsn_pymc.results.anchors import Anchors
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.search.posterior import Posterior


@dataclass(eq=False)
class Built:
    """What a builder knew of its model."""

    landscape: Landscape
    anchors: Anchors
    fingerprint: Any
    # The last changed description, by what was changed: one pm.sample asks many times.
    edited: dict[Any, Landscape] = field(default_factory=dict)


class Recognised(NamedTuple):
    """A builder's model as it now stands."""

    placement: Placement
    # Those of the description's blocks, in its order.
    variables: list[TensorVariable]
    observed: TensorVariable
    # Whether the description is all of the model, and whether it is still the one that was built.
    is_whole: bool
    is_as_built: bool


def _checksum(array: Any) -> tuple[Any, ...]:
    return np.shape(array), zlib.crc32(np.ascontiguousarray(array).data)


def fingerprint(model: pm.Model) -> dict[Any, Any]:
    """Summarise the random variables and potentials, with the data in them but not the observed."""
    terms, codes = [*model.basic_RVs, *model.potentials], {}

    def code(variable: Any) -> int:
        if variable not in codes:
            value = (
                variable.get_value(borrow=True)
                if isinstance(variable, SharedVariable)
                else getattr(variable, "data", None)
            )
            codes[variable] = zlib.crc32(
                str(_checksum(value) if isinstance(value, np.ndarray) else None).encode()
            )
        return codes[variable]

    for node in toposort(terms):
        inputs = list(map(code, node.inputs))
        # Copying a model adds and drops identities.
        is_identity = isinstance(node.op, ViewOp) or isinstance(
            getattr(node.op, "scalar_op", None), Identity
        )
        for i, output in enumerate(node.outputs):
            text = f"{node.op} {inputs} {i} {output.name if output in terms else ''}"
            codes[output] = inputs[0] if is_identity else zlib.crc32(text.encode())
    return {term.name: (code(term), type(model.rvs_to_transforms.get(term))) for term in terms}


def recognise(model: pm.Model) -> Recognised | None:
    """Find a builder's likelihood whose variables are each still free as they were, or constant."""
    for observed in model.observed_RVs:
        built = getattr(observed.tag, "gsn_built", None)
        if built and (found := _recognised(model, observed, built)):
            return found
    return None


def _recognised(model: pm.Model, observed: TensorVariable, built: Built) -> Recognised | None:
    description, variables, fixed = built.landscape.posterior.model, [], {}
    names = {name: view.name for name, view in views_of(description).items()}
    blocks = blocks_of(description)
    for variable in (v for v in description.variables if v.name in blocks or not v.is_free):
        own = model.named_vars.get(names.get(variable.name, variable.name))
        if variable.is_free and isinstance(model.rvs_to_transforms.get(own), Centred):
            variables.append(own)
        elif own is not None:
            if (value := _constant(model, own)) is None:
                return None
            if variable.is_free or not np.all(value == variable.marginal.a):
                fixed[variable.name] = value
        elif variable.is_free:
            return None
    if not variables or not _is_recorded_alike(model, description):
        return None
    values = np.asarray(extract_obs_data(model.rvs_to_values[observed]), dtype=float)
    landscape = built.landscape
    if fixed or not np.array_equal(values, description.observed[1]):
        key = _checksum(values), str({name: value.tolist() for name, value in fixed.items()})
        if key not in built.edited:
            if (edited := _edited(description, values, fixed)) is None:
                return None
            built.edited = {key: Landscape(Posterior(edited))}
        landscape = built.edited[key]
    value_names = [model.rvs_to_values[variable].name for variable in variables]
    is_whole = fingerprint(model) == built.fingerprint
    placement = Placement(landscape, built.anchors, value_names)
    return Recognised(placement, variables, observed, is_whole, landscape is built.landscape)


def _edited(model: Model, values: np.ndarray, fixed: dict[str, np.ndarray]) -> Description | None:
    """Return the description with other observations or fixed scalars, if it can take them."""
    if not isinstance(model, Description) or values.ndim != 1:
        return None
    is_by_row = model.has_rows or any(map(np.ndim, model.sample.recording().values()))
    if (is_by_row and len(values) != len(model)) or (model.log and values.min() < 0):
        return None
    keywords = {model.scalar_name(name): name for name in (*PARAMETERS, "location")}
    keywords["zero_probability"] = "zero_probability"
    if any(name not in keywords or value.ndim for name, value in fixed.items()):
        return None
    priors = {keywords[name]: float(value) for name, value in fixed.items()}
    priors |= {"sigma2": None} if "sigma" in priors else {}  # type: ignore[dict-item]
    return replace(model.with_values(values), priors=replace(model.priors, **priors))


def _is_recorded_alike(model: pm.Model, description: Model) -> bool:
    return all(
        np.array_equal(_constant(model, model[name]), value)
        for name, value in description.recording().items()
    )


def _constant(model: pm.Model, variable: Any) -> Any:
    """Evaluate a variable, unless it depends on something that is sampled."""
    if not isinstance(variable, Constant | SharedVariable):
        if set(ancestors([variable], blockers=model.observed_RVs)) & set(model.free_RVs):
            return None
        (variable,) = model.replace_rvs_by_values([variable])
    if isinstance(variable, SharedVariable):
        return np.asarray(variable.get_value(borrow=True))
    return np.asarray(
        variable.data if isinstance(variable, Constant) else variable.eval(mode="FAST_COMPILE")
    )
