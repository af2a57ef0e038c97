"""The series as PyTensor Ops."""

import importlib
from typing import Any

from pytensor.compile import optdb
from pytensor.graph.rewriting.basic import graph_rewriter


@graph_rewriter
def _load_jax_backend(fgraph: Any) -> None:
    """Import JAX only when a graph needs it: that takes seconds, and changes its settings."""
    importlib.import_module("gsn_pymc.pymc.ops.jax")


optdb.register("gsn_load_jax_backend", _load_jax_backend, "jax", position=100)
