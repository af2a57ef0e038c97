"""PyTensor Ops around the elementwise kernels.

An Op takes five vectors, each of length one or n, so that the kernel can share its set-up
between observations. Calling it does the broadcasting and reshaping around that.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.pymc.ops.runtime import name_shared
from gsn_pymc.series import elementwise


class SeriesOp(Op):
    """Applies ``kernel`` to two values and (mu, sigma, p), element by element."""

    __props__ = ()
    kernel: ClassVar[elementwise.Kernel]

    def broadcast(self, *arguments: Any) -> list[TensorVariable]:
        """Apply the Op to arguments of any shapes that broadcast together."""
        tensors = [pt.as_tensor(argument).astype("float64") for argument in arguments]
        name_shared(*tensors)
        template = pt.broadcast_arrays(*tensors)[0]
        outputs = self.make_node(*(_as_vector(tensor, template) for tensor in tensors)).outputs
        if template.ndim == 1:
            return list(outputs)
        shape = pt.broadcast_shape(*tensors)
        return [pt.specify_shape(out.reshape(shape), template.type.shape) for out in outputs]

    def make_node(self, *vectors: Any) -> Apply:
        output_type = pt.add(*vectors).type
        return Apply(self, vectors, [output_type() for _ in range(self.kernel.outputs)])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        sized = [s for v, s in zip(node.inputs, shapes, strict=True) if not v.type.broadcastable[0]]
        return [sized[0] if sized else (1,)] * len(node.outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        for storage, row in zip(outputs, self.kernel(*inputs), strict=True):
            storage[0] = row

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        return [grad_not_implemented(self, i, vector) for i, vector in enumerate(inputs)]


class LogLikelihoodHessian(SeriesOp):
    """The 25 second derivatives of ``LogLikelihood``."""

    kernel = elementwise.log_likelihood_hessian


class LogLikelihood(SeriesOp):
    """log f(lower) if the bounds are equal, else log P(lower < X <= upper); and five partials."""

    kernel = elementwise.log_likelihood

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        hessian = LogLikelihoodHessian().make_node(*inputs).outputs
        jacobian = [outputs[1:], *(hessian[5 * row : 5 * row + 5] for row in range(5))]
        used = [
            (cotangent, row)
            for cotangent, row in zip(cotangents, jacobian, strict=True)
            if not isinstance(cotangent.type, DisconnectedType)
        ]
        totals = [sum(cotangent * row[i] for cotangent, row in used) for i in range(5)]
        return _unbroadcast(totals, inputs)


class Quantile(SeriesOp):
    """The value with the given probabilities below and above it."""

    kernel = elementwise.quantiles

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        # Differentiate cdf(x) = probability implicitly.
        log_cdf, _, d_x, *partials = LogLikelihood().broadcast(-np.inf, outputs[0], *inputs[2:])
        per_log_cdf = cotangents[0] / d_x
        totals = [per_log_cdf * pt.exp(-log_cdf), pt.zeros_like(d_x)]
        return _unbroadcast(totals + [-per_log_cdf * partial for partial in partials], inputs)


class VectorLogDensity(SeriesOp):
    """The log density of a whitened vector, and five partials."""

    kernel = elementwise.vector_log_density

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        if not all(isinstance(cotangent.type, DisconnectedType) for cotangent in cotangents[1:]):
            return super().pullback(inputs, outputs, cotangents)
        return _unbroadcast([cotangents[0] * partial for partial in outputs[1:]], inputs)


def _as_vector(tensor: TensorVariable, template: TensorVariable) -> TensorVariable:
    if all(tensor.type.broadcastable):
        return tensor.dimshuffle("x")
    if tensor.type.broadcastable != template.type.broadcastable:
        tensor = pt.second(template, tensor)
    return tensor.ravel()


def _unbroadcast(totals: Sequence[Any], inputs: Sequence[TensorVariable]) -> list[Variable]:
    return [
        total.sum(keepdims=True) if vector.type.broadcastable[0] else total
        for total, vector in zip(totals, inputs, strict=True)
    ]


@_vectorize_node.register(SeriesOp)
def _vectorize(op: SeriesOp, node: Apply, *batched: TensorVariable) -> list[TensorVariable]:
    return op.broadcast(*batched)


@register_funcify_and_cache_key(SeriesOp)
def _numba_funcify(op: SeriesOp, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    linked, count = op.kernel.linked(), op.kernel.outputs
    linked.load()
    fill = linked.call

    @numba_njit
    def series(a: Any, b: Any, mu: Any, sigma: Any, p: Any) -> Any:
        size = 1
        for length in (len(a), len(b), len(mu), len(sigma), len(p)):
            if length != 1:
                if size != 1 and length != size:
                    raise ValueError("The value and parameters of a GSN differ in shape.")
                size = length
        result = np.empty((count, size))
        flat = np.ascontiguousarray
        fill(((flat(a), flat(b), flat(mu), flat(sigma), flat(p)), result))
        return result

    # numba can only build a tuple whose items are spelled out.
    rows = ", ".join(f"result[{row}]" for row in range(count))
    source = f"def outputs(*vectors):\n    result = series(*vectors)\n    return {rows}"
    outputs = compile_numba_function_src(source, "outputs", {"series": series})
    return numba_njit(outputs), linked.symbol
