"""Reading the GSN posterior back out of a PyMC model.

Users extend models, and ``pm.do`` and ``pm.observe`` rewrite them, while a tag would survive all
that. So the data, the priors and the fixed values are read from the graph as it now stands.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.pytensorf import extract_obs_data
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random import basic as random
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.recording import RECORDING
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.priors import PARAMETERS, LogUniform, Prior, Priors
from gsn_pymc.pymc.distributions.anchored import AnchoredRootRV, Centred
from gsn_pymc.pymc.distributions.gsn import GSNRV
from gsn_pymc.pymc.distributions.log_uniform import SoftLogUniformRV
from gsn_pymc.pymc.distributions.recorded import RecordedGSNRV, arguments_of
from gsn_pymc.search.newton import Mode
from gsn_pymc.search.posterior import Posterior
from gsn_pymc.search.stretch import stretch, stretched, unstretch

_REPORT_FAMILIES = {"mu": random.NormalRV, "sigma": random.InvGammaRV, "p": random.BetaRV}

_posteriors: weakref.WeakKeyDictionary[pm.Model, Posterior] = weakref.WeakKeyDictionary()


class Placement(NamedTuple):
    """How the model's value variables relate to a kernel's point."""

    centres: np.ndarray
    scales: np.ndarray
    unit: float

    def to_point(self, values: np.ndarray) -> np.ndarray:
        point = self.centres + self.scales * values
        point[0] = unstretch(point[0], self.unit)
        return point

    def to_values(self, point: np.ndarray) -> np.ndarray:
        straight = point.copy()
        straight[0] = stretch(point[0], self.unit)
        return (straight - self.centres) / self.scales

    def covariance(self, mode: Mode) -> np.ndarray:
        """Return the covariance of the value variables at a mode."""
        return stretched(mode, self.unit).covariance / np.outer(self.scales, self.scales)


class Core(NamedTuple):
    """The part of a model that ``build_model`` made."""

    posterior: Posterior
    # The free ones among mu, sigma and p, in that order.
    variables: list[TensorVariable]
    placement: Placement
    observed: TensorVariable
    # Whatever else the model holds: further variables, likelihoods and potentials.
    extras: list[TensorVariable]


def remember(model: pm.Model, posterior: Posterior) -> None:
    """Keep a model's posterior, to save a second mode search while the model is unchanged."""
    _posteriors[model] = posterior


def find_core(model: pm.Model) -> Core | None:
    """Find a GSN sample whose parameters are each a builder's scalar variable or a constant."""
    for observed in model.observed_RVs:
        is_sample = isinstance(observed.owner.op, GSNRV | RecordedGSNRV) and observed.ndim == 1
        if is_sample and (core := _core_around(model, observed)):
            return core
    return None


def _core_around(model: pm.Model, observed: TensorVariable) -> Core | None:
    arguments = observed.owner.op.dist_params(observed.owner)
    given: dict[str, Prior] = {}
    variables: list[TensorVariable] = []
    for name, parameter in zip(PARAMETERS, arguments, strict=False):
        transform = model.rvs_to_transforms.get(parameter)
        if parameter.ndim == 0 and isinstance(transform, Centred) and parameter not in variables:
            keyword = "sigma2" if isinstance(parameter.owner.op, AnchoredRootRV) else name
            given[keyword] = _prior_of(model, name, parameter)
            variables.append(parameter)
        else:
            given[name] = _value_of(model, parameter, ndim=0)
    if not variables or any(prior is None for prior in given.values()):
        return None
    if (sample := _sample_of(model, observed)) is None:
        return None
    posterior = Posterior(sample, Priors(**given))
    known = _posteriors.get(model)
    if known and known.priors == posterior.priors and known.sample.equals(sample):
        posterior = known
    remember(model, posterior)
    own = {observed, *variables}
    extras = [variable for variable in (*model.basic_RVs, *model.potentials) if variable not in own]
    anchors = [_value_of(model, variable.owner.inputs[1], ndim=1) for variable in variables]
    centres, scales = np.transpose([anchor[:2] for anchor in anchors])
    unit = anchors[0][2] if len(anchors[0]) == 3 else 0.0
    return Core(posterior, variables, Placement(centres, scales, unit), observed, extras)


def _prior_of(model: pm.Model, name: str, parameter: TensorVariable) -> Prior:
    prior = parameter.owner.inputs[0]
    if set(ancestors([prior])) & set(model.basic_RVs):
        return None
    if isinstance(op := prior.owner.op, (_REPORT_FAMILIES[name], SoftLogUniformRV)):
        first, second = (_value_of(model, v, 0) for v in op.dist_params(prior.owner))
        return LogUniform(first, second) if isinstance(op, SoftLogUniformRV) else (first, second)
    return prior


def _value_of(model: pm.Model, variable: Any, ndim: int) -> Any:
    """Evaluate a variable, unless it depends on something that is sampled."""
    if not isinstance(variable, Constant | SharedVariable):
        if set(ancestors([variable], blockers=model.observed_RVs)) & set(model.free_RVs):
            return None
        (variable,) = model.replace_rvs_by_values([variable])
    if isinstance(variable, SharedVariable):
        value = variable.get_value()
    else:
        value = (
            variable.data if isinstance(variable, Constant) else variable.eval(mode="FAST_COMPILE")
        )
    if np.ndim(value) > ndim:
        return None
    return float(value) if np.ndim(value) == 0 else value


def _sample_of(model: pm.Model, observed: TensorVariable) -> Sample | None:
    values = np.asarray(extract_obs_data(model.rvs_to_values[observed]), dtype=float)
    if isinstance(observed.owner.op, GSNRV):
        return Sample(values)
    arguments = arguments_of(observed)
    recording = {name: _value_of(model, getattr(arguments, name), ndim=1) for name in RECORDING}
    is_shifted = _value_of(model, arguments.location, ndim=0) != 0
    if is_shifted or any(value is None for value in recording.values()):
        return None
    return Sample(values, **recording)
