"""What the ``pm.sample`` call in progress was asked for.

PyMC tells a step method's ``competence`` about one variable only. It raises if a custom step
volunteers while the user asks for nutpie, and it gives ``init`` and bare NUTS options to its own
NUTS alone. So this module reads the call's frame: only for a builder's variable.
"""

import inspect
from collections.abc import MutableMapping
from typing import Any, NamedTuple

import pymc as pm
from pymc.step_methods import STEP_METHODS

from gsn_pymc.pymc.distributions.anchored import AnchoredRV
from gsn_pymc.pymc.distributions.counts import CountRV


class SampleCall(NamedTuple):
    """The arguments of ``pm.sample`` that decide which sampler runs, and all its local names."""

    model: pm.Model
    step: Any
    nuts_sampler: str | None
    init: str
    names: MutableMapping[str, Any]

    def take_nuts_variables(self) -> list[Any]:
        """Take over the user's own variables from PyMC's NUTS, so that all move together."""
        assigned = self.names["selected_steps"].get(pm.NUTS, [])
        steps = self.names["provided_steps"]
        taken = assigned.copy()
        assigned.clear()
        steps[:] = [step for step in steps if set(step.vars).isdisjoint(taken)]
        return taken

    def take_nuts_options(self) -> dict[str, Any]:
        """Take the keywords that name no step method, such as ``max_treedepth``."""
        keywords, methods = self.names["kwargs"], {method.name for method in STEP_METHODS}
        return {key: keywords.pop(key) for key in list(keywords) if key not in methods}

    def stay_in_process(self) -> None:
        """Start no workers if they would have to import PyMC anew. The draws are the same."""
        if self.names["mp_ctx"].get_start_method() != "fork":
            self.names["cores"] = 1

    def initialised_nuts(self, **options: Any) -> pm.NUTS:
        """Build NUTS, and place the chains, as ``init`` says."""
        keys = (
            "init",
            "chains",
            "n_init",
            "model",
            "quiet",
            "jitter_max_retries",
            "tune",
            "initvals",
        )
        self.names["initial_points"][:], step = pm.init_nuts(
            **{key: self.names[key] for key in (*keys, "compile_kwargs")},
            random_seed=self.names["random_seed_list"],
            progressbar=self.names["progress_bool"],
            **options,
        )
        return step


def is_ours(variable: Any) -> bool:
    """Say whether a builder made this random variable."""
    return variable.owner is not None and isinstance(variable.owner.op, AnchoredRV | CountRV)


def _locals_of_sample() -> Any:
    """Return the local names of the innermost call in progress, which can be set."""
    code, frame = inspect.unwrap(pm.sampling.mcmc.sample).__code__, inspect.currentframe()
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    return frame and frame.f_locals


def current_sample_call(variable: Any) -> SampleCall | None:
    """Return the innermost ``pm.sample`` call on the stack, if the variable is a builder's."""
    if not is_ours(variable) or (names := _locals_of_sample()) is None:
        return None
    return SampleCall(names["model"], names["step"], names["nuts_sampler"], names["init"], names)
