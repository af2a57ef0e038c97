"""The Ops under JAX: callbacks into the same compiled series, with its own partial derivatives."""

from collections.abc import Callable
from functools import cache, partial
from itertools import batched
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.link.jax.dispatch import jax_funcify

from gsn_pymc.pymc.ops.series import LogLikelihood, LogLikelihoodHessian, SeriesOp, VectorLogDensity
from gsn_pymc.pymc.ops.total import TotalLogLikelihood, evaluate_total
from gsn_pymc.series.elementwise import Kernel


def _callback(function: Callable[..., np.ndarray], shape: tuple[int, ...], *arguments: Any) -> Any:
    result = jax.ShapeDtypeStruct(shape, jnp.float64)
    return jax.pure_callback(function, result, *arguments, vmap_method="sequential")


def _with_tangents(function: Callable[..., Any], push: Callable[..., Any]) -> Any:
    """Differentiate ``function`` by ``push(primals, outputs, tangents)``."""
    wrapped = jax.custom_jvp(function)

    @wrapped.defjvp
    def _(primals: Any, tangents: Any) -> tuple[Any, Any]:
        # Not the wrapped one, so that an order beyond the last rule is an error.
        outputs = function(*primals)
        return outputs, push(primals, outputs, tangents)

    return wrapped


def _unknown(primals: Any, outputs: Any, tangents: Any) -> Any:
    """Give NaN. JAX asks for the tangents of all outputs, and only later drops the unused ones."""
    return jax.tree.map(lambda output: jnp.full_like(output, jnp.nan) * tangents[0].sum(), outputs)


def _dot(rows: Any, tangents: Any) -> Any:
    return sum(map(jnp.multiply, rows, tangents, strict=True))


def _rows(kernel: Kernel, *vectors: Any) -> tuple[Any, ...]:
    shape = jnp.broadcast_shapes(*map(jnp.shape, vectors))
    return tuple(_callback(kernel.__call__, (kernel.outputs, *shape), *vectors))


@jax_funcify.register(SeriesOp)
def _series(op: SeriesOp, **kwargs: Any) -> Any:
    rows = partial(_rows, op.kernel)
    return rows if op.kernel.outputs > 1 else lambda *vectors: rows(*vectors)[0]


@jax_funcify.register(VectorLogDensity)
def _vector_log_density(op: VectorLogDensity, **kwargs: Any) -> Any:
    def push(primals: Any, rows: Any, tangents: Any) -> Any:
        return _dot(rows[1:], tangents), *_unknown(primals, rows[1:], tangents)

    return _with_tangents(partial(_rows, op.kernel), push)


@jax_funcify.register(LogLikelihood)
def _log_likelihood(op: LogLikelihood, **kwargs: Any) -> Any:
    hessian = _with_tangents(partial(_rows, LogLikelihoodHessian.kernel), _unknown)

    def push(primals: Any, rows: Any, tangents: Any) -> Any:
        return tuple(
            _dot(row, tangents) for row in (rows[1:], *batched(hessian(*primals), 5, strict=True))
        )

    return _with_tangents(_with_tangents(partial(_rows, op.kernel), push), push)


@jax_funcify.register(TotalLogLikelihood)
def _total(op: TotalLogLikelihood, node: Apply, **kwargs: Any) -> Any:
    def total(*inputs: Any) -> tuple[Any, Any]:
        flat = _callback(lambda *v: np.append(*evaluate_total(*v)), (1 + inputs[0].size,), *inputs)
        return flat[0], flat[1:].reshape(-1, 4)

    def blocks(*inputs: Any) -> np.ndarray:
        types = tuple(variable.type for variable in node.inputs)
        return _compiled_hessians(types)(*map(np.array, inputs))

    hessians = _with_tangents(lambda *v: _callback(blocks, (len(v[0]), 4, 4), *v), _unknown)

    def push(primals: Any, outputs: Any, tangents: Any) -> Any:
        step = tangents[0]
        return (outputs[1] * step).sum(), jnp.einsum("gij,gj->gi", hessians(*primals), step)

    return _with_tangents(_with_tangents(total, push), push)


@cache
def _compiled_hessians(types: tuple[Any, ...]) -> Any:
    """Compile the strata's Hessians outside JAX, which cannot trace their varying sizes."""
    inputs = [of_type() for of_type in types]
    gradient = TotalLogLikelihood()(*inputs)[1]
    rows = [pt.grad(gradient[:, j].sum(), inputs[0]) for j in range(4)]
    return pytensor.function(inputs, pt.stack(rows, axis=1), mode="FAST_COMPILE")
