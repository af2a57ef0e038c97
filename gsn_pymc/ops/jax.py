"""The Ops under JAX: callbacks into the same compiled series, with its own partial derivatives."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pytensor.link.jax.dispatch import jax_funcify

from gsn_pymc.ops.series import LogLikelihood, SeriesOp, VectorLogDensity
from gsn_pymc.ops.total import TotalLogLikelihood, evaluate_total


def _callback(function: Callable[..., np.ndarray], shape: tuple[int, ...], *arguments: Any) -> Any:
    result = jax.ShapeDtypeStruct(shape, jnp.float64)
    return jax.pure_callback(function, result, *arguments, vmap_method="sequential")


def _with_partials(evaluate: Callable[..., Any], push: Callable[..., Any]) -> Any:
    """Differentiate a function whose first row is a value and whose others are its partials."""
    function = jax.custom_jvp(evaluate)

    @function.defjvp
    def _(primals: Any, tangents: Any) -> tuple[Any, Any]:
        rows = function(*primals)
        return rows, jnp.zeros_like(rows).at[0].set(push(rows[1:], tangents))

    return function


@jax_funcify.register(SeriesOp)
def _series(op: SeriesOp, **kwargs: Any) -> Any:
    def evaluate(*vectors: Any) -> Any:
        shape = jnp.broadcast_shapes(*map(jnp.shape, vectors))
        return _callback(op.kernel.__call__, (op.kernel.outputs, *shape), *vectors)

    if not isinstance(op, LogLikelihood | VectorLogDensity):
        return lambda *vectors: (
            evaluate(*vectors)[0] if op.kernel.outputs == 1 else tuple(evaluate(*vectors))
        )
    function = _with_partials(
        evaluate, lambda rows, tangents: sum(map(jnp.multiply, rows, tangents))
    )
    return lambda *vectors: tuple(function(*vectors))


@jax_funcify.register(TotalLogLikelihood)
def _total(op: TotalLogLikelihood, **kwargs: Any) -> Any:
    def flat(*inputs: Any) -> np.ndarray:
        return np.append(*evaluate_total(*inputs))

    function = _with_partials(
        lambda *inputs: _callback(flat, (1 + inputs[0].size,), *inputs),
        lambda gradient, tangents: gradient @ tangents[0].ravel(),
    )

    def total(*inputs: Any) -> tuple[Any, Any]:
        rows = function(*inputs)
        return rows[0], rows[1:].reshape(-1, 3)

    return total
