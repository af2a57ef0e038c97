"""What the ``pm.sample`` call in progress was asked for.

PyMC tells a step method's ``competence`` about one variable only. It raises if a custom step
volunteers while the user asks for nutpie, and it has no hook that sees the user's choice of
sampler. So this module, and no other, reads those arguments from the call's frame.
"""

import inspect
from typing import Any, NamedTuple

import pymc as pm


class SampleCall(NamedTuple):
    """The arguments of ``pm.sample`` that decide which sampler runs."""

    model: pm.Model
    step: Any
    nuts_sampler: str | None


def current_sample_call() -> SampleCall | None:
    """Return the innermost ``pm.sample`` call on the stack, if there is one."""
    code = inspect.unwrap(pm.sampling.mcmc.sample).__code__
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    if frame is None:
        return None
    return SampleCall(*(frame.f_locals[name] for name in SampleCall._fields))
