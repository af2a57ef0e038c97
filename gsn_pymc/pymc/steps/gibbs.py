"""The Gibbs sampler of the latent model as a step method."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType
from pymc.step_methods.compound import Competence
from pytensor.graph.traversal import ancestors
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.pymc.distributions.counts import CountRV
from gsn_pymc.pymc.recognition import Recognised, recognise
from gsn_pymc.pymc.steps.jump import GSNJump
from gsn_pymc.pymc.steps.sample_call import current_sample_call
from gsn_pymc.sampling.gibbs import complete_data, gibbs
from gsn_pymc.sampling.state import State
from gsn_pymc.series.counts import linked_complete


def latent_counts(model: pm.Model, found: Recognised | None) -> TensorVariable | None:
    """Return the model's N, provided that it can be summed out: nothing else depends on it."""
    inputs = found.observed.owner.inputs if found else []
    for variable in model.free_RVs:
        if isinstance(variable.owner.op, CountRV) and variable.owner.inputs[0] in inputs:
            others = [
                term for term in (*model.basic_RVs, *model.potentials) if term is not variable
            ]
            return None if variable in ancestors(others) else variable
    return None


class GSNGibbs(GSNJump):
    """The exact Gibbs sampler for ``build_latent_model``, which ``pm.sample()`` picks by itself.

    Each draw makes moves with N summed out, which travel along the ridge and between modes; then
    draws every N; then mu, sigma and p given N. If the user has extended the model, the conjugate
    draws are left out. If the extension depends on N, PyMC's own steps take over.
    """

    name = "gsn_gibbs"

    default_tune_steps = 200

    def __init__(self, vars: Any = None, *, model: pm.Model | None = None, **kwargs: Any) -> None:
        model = pm.modelcontext(model)
        counts = latent_counts(model, recognise(model))
        if counts is None:
            raise ValueError(
                "GSNGibbs needs a model from build_latent_model in which N is free and nothing "
                "depends on it. Use a bare pm.sample() instead."
            )
        super().__init__(vars, model=model, summed_out=counts, **kwargs)
        self.vars.append(model.rvs_to_values[counts])
        self.counts_name = counts.name

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        linked_complete.load()

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        point, stats = super().step(point)
        return point | {self.counts_name: self._counts.astype(np.int64)}, stats

    def advance(self, point: PointType, state: State) -> tuple[State, dict[str, Any]]:
        target, cells = self.landscape.target, self.landscape.posterior.model.sample.all_bounds
        if self.model_logp is None:
            state, rate, self._counts = gibbs(self.rng, target, self.jumps, cells, state)
            return state, {"jump_acceptance_rate": rate}
        state, stats = super().advance(point, state)
        self._counts = complete_data(self.rng, target, cells, state.point)[0]
        return state, stats

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Any:
        call = current_sample_call(var)
        found = recognise(call.model) if call and call.step is None else None
        counts = latent_counts(call.model, found) if call else None
        if found and counts is not None and var in (counts, *found.variables):
            return Competence.IDEAL
        return Competence.INCOMPATIBLE
