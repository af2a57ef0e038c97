"""Keeping a data set's numbers out of compiled code."""

from typing import Any

import pytensor
from pytensor.graph.basic import Constant


def at_runtime(variable: Any) -> Any:
    """Swap a constant for a shared variable.

    Constants are part of the key under which PyTensor caches a compiled graph, so each new data
    set would compile afresh. They are swapped only inside log densities: among a random
    variable's own inputs, PyMC would take shared variables for data that may have changed.
    """
    if not isinstance(variable, Constant):
        return variable
    return pytensor.shared(variable.data, shape=variable.type.shape)
