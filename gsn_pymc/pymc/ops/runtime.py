"""Keeping a data set's numbers out of compiled code."""

import uuid
from typing import Any

import pytensor
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.sharedvar import TensorSharedVariable


def name_shared(*graphs: Any) -> None:
    """Name every unnamed shared tensor in these graphs: under JAX, nutpie passes them by name."""
    for variable in graph_inputs(graphs):
        if isinstance(variable, TensorSharedVariable) and variable.name is None:
            variable.name = f"shared_{uuid.uuid4().hex}"


def shared(value: Any, **options: Any) -> TensorSharedVariable:
    """Return a shared variable with a name of its own."""
    variable = pytensor.shared(value, **options)
    name_shared(variable)
    return variable


def at_runtime(variable: Any) -> Any:
    """Swap a constant for a shared variable.

    Constants are part of the key under which PyTensor caches a compiled graph, so each new data
    set would compile afresh. They are swapped only inside log densities: among a random
    variable's own inputs, PyMC would take shared variables for data that may have changed.
    """
    if not isinstance(variable, Constant):
        return variable
    return shared(variable.data, shape=variable.type.shape)
