"""The summed log-likelihood of fixed data, at a cost that does not grow with their number."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.ops.series import LogLikelihoodHessian
from gsn_pymc.series.groups import INTERVALS, POINTS, linked_group_totals

_fill_totals = linked_group_totals.call


class TotalLogLikelihood(Op):
    """Maps rows of (mu, sigma, p) and concatenated tallies to a log-likelihood and its gradient."""

    __props__ = ()

    def make_node(self, thetas: Any, *tallies: Any) -> Apply:
        return Apply(self, [thetas, *tallies], [pt.dscalar(), thetas.type()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(), shapes[0]]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = evaluate_total(*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True]] + [[False, False]] * (len(node.inputs) - 1)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        terms = []
        if not isinstance(cotangents[0].type, DisconnectedType):
            terms.append(cotangents[0] * outputs[1])
        if not isinstance(cotangents[1].type, DisconnectedType):
            terms.append((_hessians(*inputs) * cotangents[1][:, None]).sum(axis=-1))
        return [sum(terms), *(disconnected_type() for _ in inputs[1:])]


def evaluate_total(*inputs: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the outputs of ``TotalLogLikelihood``."""
    arrays = [np.require(np.asarray(array), requirements=["C", "W"]) for array in inputs]
    gradient = np.empty_like(arrays[0])
    return np.asarray(linked_group_totals(*arrays, gradient)), gradient


def _hessians(
    thetas: Any,
    points: Any,
    weights: Any,
    widths: Any,
    panels: Any,
    intervals: Any,
    limits: Any,
    starts: Any,
) -> TensorVariable:
    """Return each group's 3 x 3 Hessian, by a direct sum."""
    labels, sizes = pt.arange(thetas.shape[0]), pt.diff(starts, axis=0)
    of_points, of_intervals = (pt.repeat(labels, sizes[:, part]) for part in (POINTS, INTERVALS))
    groups = pt.join(0, of_points, of_intervals)
    half = pt.switch(thetas[of_points, 1] < limits[0], widths / 2, 0.0)
    lower = pt.join(0, pt.maximum(points - half, limits[1]), intervals[:, 0])
    upper = pt.join(0, pt.minimum(points + half, limits[2]), intervals[:, 1])
    entries = LogLikelihoodHessian().broadcast(lower, upper, *(thetas[groups, j] for j in range(3)))
    weighted = pt.stack(entries, axis=1) * pt.join(0, weights, intervals[:, 2])[:, None]
    return pt.zeros((thetas.shape[0], 25))[groups].inc(weighted).reshape((-1, 5, 5))[:, 2:, 2:]


@register_funcify_and_cache_key(TotalLogLikelihood)
def _numba_funcify(op: TotalLogLikelihood, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    linked_group_totals.load()

    @numba_njit
    def total(thetas: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> Any:
        flat, gradient = np.ascontiguousarray, np.empty(thetas.shape)
        log = _fill_totals(
            (flat(thetas), flat(a), flat(b), flat(c), flat(d), flat(e), flat(f), flat(g), gradient)
        )
        return np.asarray(log), gradient

    return total, linked_group_totals.symbol
