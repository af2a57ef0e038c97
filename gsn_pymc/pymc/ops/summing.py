"""Using the total log-likelihood wherever a graph sums the pointwise one.

A distribution's logp is pointwise, and samplers only ever sum it. ``WithTotal`` carries a second,
quicker graph for that sum, and a rewrite uses it wherever the sum is taken.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize
from pytensor.tensor.subtensor import AdvancedSubtensor
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.sample import Sample
from gsn_pymc.data.tallying import tally_of
from gsn_pymc.pymc.ops.observations import Summarise
from gsn_pymc.pymc.ops.runtime import shared

_LEAST_GROUP_SIZE = 4
"""On average. Smaller groups share too little to pay for their set-up."""


def grouped(sample: Sample, *parameters: Any) -> tuple[Summarise, TensorVariable] | None:
    """Find the groups that share their parameters; return how to tally them, and a row for each.

    That works if each parameter is a single number or ``vector[index]``, for one constant index.
    """
    varying = [parameter for parameter in parameters if not all(parameter.type.broadcastable)]
    if not varying:
        return _tally, pt.stack([v.astype("float64").squeeze() for v in parameters])[None]
    index, *others = map(_constant_index, varying)
    if np.shape(index) != (len(sample),) or not all(np.array_equal(index, i) for i in others):
        return None
    labels, positions = np.unique(index, return_inverse=True)
    if len(sample) < _LEAST_GROUP_SIZE * len(labels):
        return None
    used = shared(labels.astype(np.int64))
    columns = [v.owner.inputs[0][used] if v in varying else v.squeeze() for v in parameters]
    thetas = pt.stack([pt.second(used, column.astype("float64")) for column in columns], axis=1)
    return partial(_tally, positions=positions), thetas


def _tally(sample: Sample, positions: Any = 0) -> Sequence[np.ndarray]:
    if np.ndim(positions) and len(sample) != len(positions):
        raise ValueError(f"There are {len(sample)} values for {len(positions)} group labels.")
    tally = tally_of(sample, positions)
    return tally.observations, tally.panels, np.array([tally.known, tally.rounded_below])


def _constant_index(parameter: TensorVariable) -> Any:
    node = parameter.owner
    if node is None or not isinstance(node.op, AdvancedSubtensor) or len(node.inputs) != 2:
        return None
    vector, index = node.inputs
    is_plain = vector.ndim == 1 and isinstance(index, Constant) and index.data.dtype.kind in "iu"
    return index.data if is_plain else None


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
