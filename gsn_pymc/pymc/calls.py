"""Seeing what one of PyMC's functions was asked for, where PyMC has no hook that tells."""

import inspect
from collections.abc import Callable
from typing import Any

import pymc as pm
from pytensor.tensor.sharedvar import TensorSharedVariable


def locals_of(function: Callable[..., Any]) -> Any:
    """Return the local names of a function's innermost call in progress, which can be set."""
    code, frame = inspect.unwrap(function).__code__, inspect.currentframe()
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    return frame and frame.f_locals


class WorkingAnchor(TensorSharedVariable):
    """The anchor of a working variable without a view, which ``fit``'s posterior leaves out.

    PyMC's predictions would draw that from its prior without a word, but they read this first.
    """

    def get_value(self, *arguments: Any, **options: Any) -> Any:
        call = locals_of(pm.sample_posterior_predictive) or {}
        name = self.name.removesuffix("_anchor")
        known = [variable.name for variable in call.get("vars_in_trace", ())]
        if known and name not in known and name not in (call["sample_vars"] or ()):
            raise ValueError(
                f"The posterior lacks {name}. For a result of fit, use gsn_pymc.predict or "
                'add_posterior_predictive, or run idata["posterior"].update(idata["working"]).'
            )
        return super().get_value(*arguments, **options)
