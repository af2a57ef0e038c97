"""The summed log-likelihood of fixed data, at a cost that does not grow with their number.

A distribution's logp is pointwise, and samplers only ever sum it. ``WithTotal`` carries a second,
quicker graph for that sum, and a rewrite uses it wherever the sum is taken.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.sample import Sample
from gsn_pymc.jit import jit
from gsn_pymc.ops.series import LogLikelihoodHessian
from gsn_pymc.series.total import Tally, Total, linked_total

_call_total = linked_total.call
_FEWEST_VALUES = 16


def fixed_data(sample: Sample) -> TensorVariable:
    """Hold observations that will not change: shared, so that compiled graphs are reused."""
    data = pytensor.shared(sample.values)
    data.tag.gsn_sample = sample
    return data


def sample_behind(value: Any) -> Sample | None:
    """Return the observations in ``value``, unless they can change after compilation."""
    if isinstance(value, Constant) and value.ndim == 1 and len(value.data) >= _FEWEST_VALUES:
        return Sample(value.data.astype(float)) if np.isfinite(value.data).all() else None
    return getattr(value.tag, "gsn_sample", None)


@jit
def _total(
    theta: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    panels: np.ndarray,
    intervals: np.ndarray,
    limits: np.ndarray,
) -> Total:
    tally = Tally(points, weights, panels, intervals, limits[0], limits[1], limits[2], limits[3])
    return _call_total((tally, theta[0], theta[1], theta[2]))


def evaluate_total(*inputs: Any) -> np.ndarray:
    """Return the outputs of ``TotalLogLikelihood`` in one vector."""
    linked_total.load()
    return np.array(
        [*_total(*(np.require(np.asarray(array), float, ["C", "W"]) for array in inputs))]
    )


class TotalLogLikelihood(Op):
    """Maps the vector (mu, sigma, p) and a tally's arrays to the log-likelihood and gradient."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), pt.dvector(shape=(3,))])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(), (3,)]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        result = evaluate_total(*inputs)
        outputs[0][0], outputs[1][0] = np.array(result[0]), result[1:]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True]] + [[False, False]] * 5

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        terms = []
        if not isinstance(cotangents[0].type, DisconnectedType):
            terms.append(cotangents[0] * outputs[1])
        if not isinstance(cotangents[1].type, DisconnectedType):
            terms.append(_hessian(*inputs) @ cotangents[1])
        return [sum(terms), *(disconnected_type() for _ in inputs[1:])]


def _hessian(
    theta: Any, points: Any, weights: Any, panels: Any, intervals: Any, limits: Any
) -> Any:
    half = pt.switch(theta[1] < limits[1], limits[0] / 2, 0.0)
    lower = pt.join(0, pt.maximum(points - half, limits[2]), intervals[:, 0])
    upper = pt.join(0, pt.minimum(points + half, limits[3]), intervals[:, 1])
    rows = pt.stack(LogLikelihoodHessian().broadcast(lower, upper, *theta))
    return (rows @ pt.join(0, weights, intervals[:, 2])).reshape((5, 5))[2:, 2:]


@register_funcify_and_cache_key(TotalLogLikelihood)
def _numba_funcify(op: TotalLogLikelihood, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    linked_total.load()

    @numba_njit
    def total(
        theta: Any, points: Any, weights: Any, panels: Any, intervals: Any, limits: Any
    ) -> Any:
        flat = np.ascontiguousarray
        result = _total(
            flat(theta), flat(points), flat(weights), flat(panels), flat(intervals), flat(limits)
        )
        return np.asarray(result[0]), np.array(result[1:])

    return total, linked_total.symbol


def total_log_likelihood(sample: Sample, mu: Any, sigma: Any, p: Any) -> TensorVariable:
    """Return the log-likelihood of a sample under parameters that are single numbers."""
    theta = pt.stack([pt.as_tensor(v).astype("float64").squeeze() for v in (mu, sigma, p)])
    arrays = *sample.tally[:4], np.array(sample.tally[4:])
    return TotalLogLikelihood()(theta, *(pytensor.shared(a, borrow=True) for a in arrays))[0]


class WithTotal(Op):
    """Returns its first input, whose sum is the second."""

    __props__ = ()
    view_map = {0: [0]}  # noqa: RUF012

    def make_node(self, pointwise: Any, total: Any) -> Apply:
        return Apply(self, [pointwise, total], [pointwise.type()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[0]]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        outputs[0][0] = inputs[0]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        return [cotangents[0], disconnected_type()]


@_vectorize_node.register(WithTotal)
def _vectorize(op: WithTotal, node: Apply, pointwise: Any, total: Any) -> list[Variable]:
    return [pointwise]


@register_canonicalize
@node_rewriter([Sum])
def use_total(fgraph: Any, node: Apply) -> list[Variable] | None:
    """Replace the sum of a pointwise log-likelihood by its quicker graph."""
    source = node.inputs[0].owner
    if source and isinstance(source.op, WithTotal) and node.outputs[0].ndim == 0:
        return [source.inputs[1]]
    return None


@node_rewriter([WithTotal])
def drop_total(fgraph: Any, node: Apply) -> list[Variable]:
    """Keep the pointwise values where no sum was taken."""
    return [node.inputs[0]]


optdb.register("gsn_drop_total", in2out(drop_total), "fast_run", "fast_compile", position=1.05)
