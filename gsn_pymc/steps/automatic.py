"""What ``pm.sample`` does on a builder's model: the step that it picks, and where it starts."""

import warnings
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, CompoundStep, flatten_steps

from gsn_pymc.distributions.anchored import AnchoredRV
from gsn_pymc.steps.gibbs import GSNGibbs, latent_counts
from gsn_pymc.steps.hops import ModeHops, landscape_of
from gsn_pymc.steps.jump import GSNJump
from gsn_pymc.steps.recognition import Core, find_core
from gsn_pymc.steps.sample_call import SampleCall, current_sample_call

_STEP_SIZE_TUNING = 200


class NUTSWithJumps(BlockedStep):
    """Stands in for NUTS in PyMC's choice of steps, and builds ``[GSNJump, NUTS]``."""

    name = "nuts"  # so that target_accept= and nuts={...} reach it

    def __new__(cls, vars: Any, *, model: pm.Model, **kwargs: Any) -> Any:
        shared = {key: kwargs[key] for key in ("initial_point", "compile_kwargs")}
        mover, metric = _plan(model, vars)
        steps = [mover(model=model, **shared)] if mover else []
        kwargs.setdefault("target_accept", 0.9 if mover is GSNJump else 0.95)
        if metric is None or kwargs.keys() & {"scaling", "potential"}:
            steps.append(pm.NUTS(vars, model=model, **kwargs))
        else:
            # An adapted metric would take the distance between modes for the width of one.
            steps.append(pm.NUTS(vars, model=model, **kwargs | {"scaling": metric, "is_cov": True}))
            for step in steps:
                step.default_tune_steps = _STEP_SIZE_TUNING
        return CompoundStep(steps) if mover else steps[0]

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Any:
        call = current_sample_call()
        if call is None or call.nuts_sampler not in (None, "pymc"):
            return Competence.INCOMPATIBLE
        core = find_core(call.model)
        is_for_gibbs = call.step is None and latent_counts(call.model, core) is not None
        if is_for_gibbs or not (core or landscape_of(call.model)):
            return Competence.INCOMPATIBLE
        suits_nuts = pm.NUTS.competence(var, has_grad) != Competence.INCOMPATIBLE
        return Competence.IDEAL if suits_nuts else Competence.INCOMPATIBLE


def _plan(model: pm.Model, vars: Any) -> tuple[Any, np.ndarray | None]:
    """Return the step that moves between modes, and NUTS's metric if the model is as built."""
    if core := find_core(model):
        is_as_built = not core.extras and len(vars) == len(core.variables)
        return GSNJump, core.placement.covariance(core.posterior.modes[0]) if is_as_built else None
    landscape = landscape_of(model)
    assert landscape is not None
    terms = model.observed_RVs + model.potentials
    is_as_built = len(terms) == 1 and [variable.name for variable in vars] == landscape.names
    return ModeHops if landscape.families else None, landscape.metric if is_as_built else None


@_support_point.register(AnchoredRV)
def _start(op: AnchoredRV, rv: Any, prior: Any, anchor: Any) -> Any:
    """Start at the dominant mode of the model as it is now, which ``pm.do`` may have moved."""
    call = current_sample_call()
    core = find_core(call.model) if call else None
    if call and rv.name == call.model.free_RVs[0].name:
        _warn_if_stuck(call, core)
    names = [variable.name for variable in core.variables] if core else []
    if not (core and rv.name in names):
        return op.transform.backward(pt.zeros_like(anchor[0]), prior, anchor)
    which = core.posterior.target.free[names.index(rv.name)]
    return pt.constant(core.posterior.dominant_theta[which], dtype="float64")


def _warn_if_stuck(call: SampleCall, core: Core | None) -> None:
    """Say so if modes share the mass and the user chose a sampler that stays in one."""
    chosen = call.step if isinstance(call.step, list | tuple) else [call.step] * bool(call.step)
    steps = [step for given in chosen for step in flatten_steps(given)]
    if any(isinstance(step, GSNJump | ModeHops) for step in steps):
        return
    taken = {variable for step in steps for variable in step.vars}
    left_to_us = any(variable not in taken for variable in call.model.continuous_value_vars)
    if left_to_us and call.nuts_sampler in (None, "pymc"):
        return
    if core and (advice := core.posterior.shared_mass()):
        mend = "Use a bare pm.sample(), or add gsn_pymc.GSNJump() to a list of steps."
    elif (landscape := landscape_of(call.model)) and landscape.families:
        advice, mend = "The posterior's mass is shared between modes.", "Use a bare pm.sample()."
    else:
        return
    warnings.warn(
        f"{advice} The sampler that you chose may not cross between them. {mend}", stacklevel=2
    )


STEP_METHODS.extend([GSNGibbs, NUTSWithJumps])
