"""What ``pm.sample`` does on a builder's model: the step that it picks, and where it starts."""

import warnings
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, CompoundStep, flatten_steps

from gsn_pymc.model.blocks import blocks_of
from gsn_pymc.pymc.distributions.anchored import AnchoredRV
from gsn_pymc.pymc.distributions.counts import CountRV
from gsn_pymc.pymc.recognition import Recognised, recognise
from gsn_pymc.pymc.steps.gibbs import GSNGibbs, latent_counts
from gsn_pymc.pymc.steps.jump import GSNJump
from gsn_pymc.pymc.steps.nuts import OPTIONS, CompiledNUTS
from gsn_pymc.pymc.steps.sample_call import SampleCall, current_sample_call
from gsn_pymc.series.elementwise import count_moments

_FEW_ROWS = 2000
"""Up to this many with their own law, all chains are done before new workers would have started."""


class NUTSWithJumps(BlockedStep):
    """Stands in for NUTS in PyMC's choice of steps, and builds the compiled one or, for a
    changed model, ``[GSNJump, pm.NUTS]``.
    """

    name = "nuts"  # so that target_accept= and nuts={...} reach it

    def __new__(
        cls, vars: Any, *, model: pm.Model, initial_point: Any, compile_kwargs: Any, **options: Any
    ) -> Any:
        call = current_sample_call(model.values_to_rvs[vars[0]])
        assert call is not None
        # In the model's order, since that is how NUTS flattens a point.
        vars = sorted(vars + call.take_nuts_variables(), key=model.value_vars.index)
        options |= call.take_nuts_options()
        common = {"model": model, "initial_point": initial_point, "compile_kwargs": compile_kwargs}
        found, is_alone = recognise(model), len(vars) == len(model.value_vars)
        assert found is not None
        if found.is_whole and is_alone and call.init == "auto" and options.keys() <= OPTIONS.keys():
            description = found.placement.landscape.posterior.model
            if len(description) <= _FEW_ROWS or not getattr(description, "has_rows", True):
                call.stay_in_process()
            return CompiledNUTS(vars, options=options, **common)
        options.setdefault("target_accept", found.placement.landscape.target_accept)
        if call.init != "auto" and is_alone:
            nuts = call.initialised_nuts(**options)
        else:
            nuts = pm.NUTS(vars, **common, **options)
        return (
            CompoundStep([GSNJump(**common), nuts])
            if found.placement.landscape.jumps.moves
            else nuts
        )

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Any:
        call = current_sample_call(var)
        if call is None or call.nuts_sampler not in (None, "pymc"):
            return Competence.INCOMPATIBLE
        found = recognise(call.model)
        if not found or (call.step is None and latent_counts(call.model, found) is not None):
            return Competence.INCOMPATIBLE
        suits_nuts = pm.NUTS.competence(var, has_grad) != Competence.INCOMPATIBLE
        return Competence.IDEAL if suits_nuts else Competence.INCOMPATIBLE


@_support_point.register(CountRV)
def _start_counts(op: CountRV, rv: Any, *inputs: Any) -> Any:
    """Start at the counts that suit the data as they are now."""
    call = current_sample_call(rv)
    if not (call and (found := recognise(call.model))):
        return inputs[-1]
    posterior = found.placement.landscape.posterior
    values = posterior.model.sample.values
    return pt.constant(np.rint(count_moments(values, values, *posterior.values[:3])[0]))


@_support_point.register(AnchoredRV)
def _start(op: AnchoredRV, rv: Any, prior: Any, anchor: Any, *parents: Any) -> Any:
    """Start at the dominant mode of the model as it is now, which ``pm.do`` may have moved."""
    call = current_sample_call(rv)
    found = recognise(call.model) if call else None
    if call and found and rv.name == found.variables[0].name:
        _warn_if_stuck(call, found)
    names = [variable.name for variable in found.variables] if found else []
    if not found or found.is_as_built or rv.name not in names:
        return op.transform.backward(pt.zeros_like(anchor[0]), prior, anchor, *parents)
    posterior = found.placement.landscape.posterior
    block = list(blocks_of(model := posterior.model).values())[names.index(rv.name)]
    free = model.split(posterior.values)
    start = np.hstack([np.ravel(free[v.name]) for v in block.variables]).reshape(block.shape)
    return op.transform.shown(pt.constant(start, dtype=prior.dtype), *parents)


def _warn_if_stuck(call: SampleCall, found: Recognised) -> None:
    """Say so if modes share the mass and the user chose a sampler that stays in one."""
    chosen = call.step if isinstance(call.step, list | tuple) else [call.step] * bool(call.step)
    steps = [step for given in chosen for step in flatten_steps(given)]
    if any(isinstance(step, GSNJump) for step in steps):
        return
    taken = {variable for step in steps for variable in step.vars}
    left_to_us = any(call.model.rvs_to_values[v] not in taken for v in found.variables)
    if left_to_us and call.nuts_sampler in (None, "pymc"):
        return
    if advice := found.placement.landscape.posterior.shared_mass():
        warnings.warn(
            f"{advice} The sampler that you chose may not cross between them. Use a bare "
            "pm.sample(), or add gsn_pymc.GSNJump() to a list of steps.",
            stacklevel=2,
        )


STEP_METHODS.extend([GSNGibbs, NUTSWithJumps])
