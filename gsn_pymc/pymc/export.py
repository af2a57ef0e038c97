"""From a description and its modes to a ``pm.Model``."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.variable import TensorVariable

import gsn_pymc.pymc.steps.automatic  # noqa: F401  (it registers the steps with pm.sample)
from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import GROUP_INDEX
from gsn_pymc.model.vectors import VectorDescription
from gsn_pymc.pymc.distributions.counts import CountRV
from gsn_pymc.pymc.distributions.gsn import GSN, draw_count
from gsn_pymc.pymc.distributions.multivariate import MvGSN
from gsn_pymc.pymc.distributions.recorded import Arguments, RecordedGSN, SymbolicLaws
from gsn_pymc.pymc.ops.observations import fixed_data
from gsn_pymc.pymc.ops.runtime import shared
from gsn_pymc.pymc.recognition import Built, fingerprint
from gsn_pymc.pymc.variables import add_variables, recorded
from gsn_pymc.results.anchors import Anchors
from gsn_pymc.results.record import FORMAT_VERSION, RECORD, VERSION, record_of
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.search.posterior import Posterior
from gsn_pymc.series.elementwise import count_moments

FITTED_OBSERVATION = "fitted_observation"
"""``pm.set_data`` can give a formula new rows, which were not recorded as the fitted ones were."""


def export(posterior: Posterior, with_counts: bool = False) -> pm.Model:
    """Express a model in PyMC, with every variable anchored at the dominant mode."""
    description, anchors = posterior.model, Anchors.of(posterior)
    coords = description.coords | {OBSERVATION: range(len(description))}
    is_plain = isinstance(description, Description) and not description.has_rows
    with pm.Model(model=None) as model:
        for dim, labels in coords.items():
            # Labels for a million observations would take longer than the fit.
            model.add_coord(
                dim,
                *((None,) if is_plain and dim == OBSERVATION else (labels,)),
                length=len(labels),
            )
        model.add_coord(RECORD, [record_of(description)])
        recorded(VERSION, (RECORD,), [FORMAT_VERSION])
        free = add_variables(posterior, anchors)
        variables = {
            name: model[name]
            if name in model.named_vars
            else pm.Deterministic(name, value, dims=dims or None)
            for name, (dims, value) in description.reported(free, pt, shared).items()
        }
        constants = {
            name: _constant(name, *labelled) for name, labelled in description.constants().items()
        }
        if isinstance(description, VectorDescription):
            observed = _vectors(description, free, constants)
        else:
            laws = SymbolicLaws.of(variables, constants, description.components)
            observed = _observations(posterior, laws, with_counts)
    observed.tag.gsn_built = Built(Landscape(posterior), anchors, fingerprint(model))
    return model


def _constant(name: str, dims: tuple[str, ...], value: Any) -> TensorVariable:
    """Make the covariates data that ``pm.set_data`` can replace, and the rest constants."""
    is_covariate = dims and name not in (GROUP_INDEX, "resolution")
    return pm.Data(name, value, dims=dims) if is_covariate else recorded(name, dims, value)


def _observations(
    posterior: Posterior[Description], laws: SymbolicLaws, with_counts: bool
) -> TensorVariable:
    description, model = posterior.model, pm.modelcontext(None)
    sample = description.sample
    named = {}
    rows = FITTED_OBSERVATION if description.name == "y" else OBSERVATION
    for key, value in sample.recording().items():
        if np.ndim(value) and rows not in model.dim_lengths:
            model.add_coord(rows, length=len(sample))
        named[key] = recorded(key, (rows,) * np.ndim(value), value)
    named |= {"log": 1.0} if laws.log else {}
    named |= {"zero_probability": laws.zero_probability} if description.has_atom else {}
    if with_counts:
        size = (model.dim_lengths[OBSERVATION],)
        named["count"] = draw_count(normalize_rng_param(None), size, laws.components[0].p)[1]
    options = {"observed": fixed_data(sample), "dims": OBSERVATION}
    if not named and len(laws.components) == 1:
        return GSN(description.name, *laws.components[0][:4], **options)
    arguments = Arguments(named | {"origin": sample.origin}, laws.components)
    observed = RecordedGSN(description.name, arguments, **options)
    if with_counts:
        start = np.rint(count_moments(sample.values, sample.values, *posterior.values[:3])[0])
        inputs = observed.owner.op.dist_params(observed.owner)
        model.register_rv(
            CountRV.given(named["count"], sample.values, inputs, start), "N", dims=(OBSERVATION,)
        )
    return observed


def _vectors(
    description: VectorDescription, free: dict[str, Any], constants: dict[str, Any]
) -> TensorVariable:
    location: Any = shared(description.x - description.cells[0]) if description.coarse else 0.0
    if description.coarse:
        errors = free["unrounding"].T * constants["resolution"]
        location = location - errors @ np.eye(len(description.columns))[list(description.coarse)]
    chol, (dims, x) = free["sigma"][:, None] * description.root(free, pt), description.observed
    options = {"observed": pytensor.shared(x), "dims": dims}
    return MvGSN(description.name, free["mu"], chol=chol, p=free["p"], location=location, **options)
