"""Priors that are given as PyMC distributions. Only these make estimation import PyMC."""

import functools
import math
import warnings
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pymc.pytensorf import compile as compile_graph
from pytensor.graph.basic import equal_computations
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.variable import TensorVariable

_VALUE = pt.dscalar("value")

_compiled: dict[TensorVariable, Any] = {}
"""By log density. Nothing is ever evicted: compiled kernels hold the bare address."""


@functools.lru_cache(maxsize=64)
def support(distribution: TensorVariable, keyword: str) -> tuple[float, float]:
    """Check that a prior is a free-standing scalar distribution, and return its range."""
    node = distribution.owner
    if node is None or not isinstance(node.op, RNGConsumerOp):
        raise TypeError(f"The prior for {keyword} must come from a PyMC distribution's .dist().")
    if any(variable.name and variable.owner for variable in ancestors([distribution])):
        raise ValueError(
            f"The prior for {keyword} is, or depends on, a variable of a model. "
            "Use an unnamed distribution such as pm.Normal.dist(0, 1)."
        )
    if distribution.ndim or not distribution.dtype.startswith("float"):
        raise ValueError(f"The prior for {keyword} must be a continuous scalar distribution.")
    transform = _default_transform(node.op, distribution)
    if transform is None:
        return -math.inf, math.inf
    with np.errstate(all="ignore"):
        ends = transform.backward(pt.constant([-1e4, 1e4], dtype="float64"), *node.inputs)
        low, high = sorted(ends.eval(mode="FAST_COMPILE"))
    return (-math.inf if low == -1e4 else float(low)), (math.inf if high == 1e4 else float(high))


@functools.lru_cache(maxsize=64)
def compiled_log_density(distribution: TensorVariable, on_square: bool, jacobian: bool) -> Any:
    """Compile the log density of a parameter, or of one whose square has this distribution."""
    if on_square:
        log_density = pm.logp(distribution, _VALUE**2) + (pt.log(2 * _VALUE) if jacobian else 0.0)
    else:
        log_density = pm.logp(distribution, _VALUE)
    # By what it computes, since a worker unpickles a new copy of the prior with every batch.
    for known, compiled in _compiled.items():
        if equal_computations([known], [log_density]):
            return compiled
    return _compiled.setdefault(log_density, _compile(log_density))


def _compile(log_density: TensorVariable) -> Any:
    graph = compile_graph([_VALUE], [log_density], mode="NUMBA").vm.jit_fn
    with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        return numba.cfunc("f8(f8)")(lambda x: graph(np.asarray(x))[0].item())
