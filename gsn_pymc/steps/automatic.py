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
from gsn_pymc.distributions.counts import CountRV
from gsn_pymc.series.elementwise import count_moments
from gsn_pymc.steps.gibbs import GSNGibbs, latent_counts
from gsn_pymc.steps.hops import ModeHops, landscape_of
from gsn_pymc.steps.jump import GSNJump
from gsn_pymc.steps.recognition import Core, find_core
from gsn_pymc.steps.sample_call import SampleCall, current_sample_call

_STEP_SIZE_TUNING = 200


class NUTSWithJumps(BlockedStep):
    """Stands in for NUTS in PyMC's choice of steps, and builds ``[GSNJump, NUTS]``."""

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
        mover, metric = _plan(model, {v.name: initial_point[v.name].size for v in vars})
        steps = [mover(**common)] if mover else []
        options.setdefault("target_accept", 0.9 if mover is GSNJump else 0.95)
        if call.init != "auto" and len(vars) == len(model.value_vars):
            steps.append(call.initialised_nuts(**options))
        elif metric is None or options.keys() & {"scaling", "potential"}:
            steps.append(pm.NUTS(vars, **common, **options))
        else:
            # An adapted metric would take the distance between modes for the width of one.
            steps.append(pm.NUTS(vars, **common, **options | {"scaling": metric, "is_cov": True}))
            for step in steps:
                step.default_tune_steps = _STEP_SIZE_TUNING
        return CompoundStep(steps) if mover else steps[0]

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Any:
        call = current_sample_call(var)
        if call is None or call.nuts_sampler not in (None, "pymc"):
            return Competence.INCOMPATIBLE
        core = find_core(call.model)
        is_for_gibbs = call.step is None and latent_counts(call.model, core) is not None
        if is_for_gibbs or not (core or landscape_of(call.model)):
            return Competence.INCOMPATIBLE
        suits_nuts = pm.NUTS.competence(var, has_grad) != Competence.INCOMPATIBLE
        return Competence.IDEAL if suits_nuts else Competence.INCOMPATIBLE


def _plan(model: pm.Model, sizes: dict[str, int]) -> tuple[Any, np.ndarray | None]:
    """Return the step that moves between modes, and NUTS's metric if the model is as built."""
    if core := find_core(model):
        names = [model.rvs_to_values[variable].name for variable in core.variables]
        metric = None if core.extras else core.placement.covariance(core.posterior.modes[0])
        return GSNJump, _reordered(metric, names, sizes)
    landscape = landscape_of(model)
    assert landscape is not None
    metric = landscape.metric if landscape.is_current(model) else None
    return ModeHops if landscape.families else None, _reordered(metric, landscape.names, sizes)


def _reordered(
    metric: np.ndarray | None, names: list[str], sizes: dict[str, int]
) -> np.ndarray | None:
    """Put a metric over ``names`` in the order of ``sizes``: a copied model has its own order."""
    if metric is None or sizes.keys() != set(names):
        return None
    places = [list(sizes).index(name) for name in names for _ in range(sizes[name])]
    order = np.argsort(places, kind="stable")
    return metric[np.ix_(order, order)]


@_support_point.register(CountRV)
def _start_counts(op: CountRV, rv: Any, *inputs: Any) -> Any:
    """Start at the counts that suit the data as they are now."""
    call = current_sample_call(rv)
    if not (call and (core := find_core(call.model))):
        return inputs[-1]
    values = core.posterior.sample.values
    return pt.constant(np.rint(count_moments(values, values, *core.posterior.dominant_theta)[0]))


@_support_point.register(AnchoredRV)
def _start(op: AnchoredRV, rv: Any, prior: Any, anchor: Any) -> Any:
    """Start at the dominant mode of the model as it is now, which ``pm.do`` may have moved."""
    call = current_sample_call(rv)
    core = find_core(call.model) if call else None
    if call and rv.name == next((v.name for v in _anchored(call.model)), None):
        _warn_if_stuck(call, core)
    names = [variable.name for variable in core.variables] if core else []
    if not (core and rv.name in names):
        return op.transform.backward(pt.zeros_like(anchor[0]), prior, anchor)
    which = core.posterior.target.free[names.index(rv.name)]
    return pt.constant(core.posterior.dominant_theta[which], dtype=rv.dtype)


def _anchored(model: pm.Model) -> list[Any]:
    return [variable for variable in model.free_RVs if isinstance(variable.owner.op, AnchoredRV)]


def _warn_if_stuck(call: SampleCall, core: Core | None) -> None:
    """Say so if modes share the mass and the user chose a sampler that stays in one."""
    chosen = call.step if isinstance(call.step, list | tuple) else [call.step] * bool(call.step)
    steps = [step for given in chosen for step in flatten_steps(given)]
    if any(isinstance(step, GSNJump | ModeHops) for step in steps):
        return
    taken = {variable for step in steps for variable in step.vars}
    left_to_us = any(call.model.rvs_to_values[v] not in taken for v in _anchored(call.model))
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
