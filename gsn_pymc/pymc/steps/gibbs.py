"""The Gibbs sampler of the latent model as a step method."""

from typing import Any

import pymc as pm
from pymc.step_methods.compound import Competence
from pytensor.graph.traversal import ancestors
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.pymc.distributions.counts import CountRV
from gsn_pymc.pymc.recognition import Recognised, recognise
from gsn_pymc.pymc.steps.jump import GSNJump
from gsn_pymc.pymc.steps.sample_call import current_sample_call
from gsn_pymc.sampling.chains import Batch, GibbsChain, JumpChain
from gsn_pymc.sampling.gibbs import complete_data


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
    chain_type = GibbsChain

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

    def record(self, chain: JumpChain, batch: Batch, acceptance: float) -> None:
        super().record(chain, batch, acceptance)
        target, cells = self.landscape.target, self.landscape.posterior.model.sample.all_bounds
        batch.counts[0] = complete_data(self.rng, target, cells, chain.state.point)[0]

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Any:
        call = current_sample_call(var)
        found = recognise(call.model) if call and call.step is None else None
        counts = latent_counts(call.model, found) if call else None
        if found and counts is not None and var in (counts, *found.variables):
            return Competence.IDEAL
        return Competence.INCOMPATIBLE
