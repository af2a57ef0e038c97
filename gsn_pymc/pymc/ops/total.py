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

from gsn_pymc.pymc.ops.series import LogLikelihoodHessian
from gsn_pymc.series.tally import WEIGHT
from gsn_pymc.series.total import linked_single_total

_fill_totals = linked_single_total.call


class TotalLogLikelihood(Op):
    """Maps rows of (mu, sigma, p, location) and a tally to a log-likelihood and its gradient."""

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
    return np.asarray(linked_single_total(*arrays, gradient)), gradient


def _hessians(thetas: Any, observations: Any, panels: Any, numbers: Any) -> TensorVariable:
    """Return each stratum's 4 x 4 Hessian, by a direct sum."""
    strata, x, below, above, widths, weights = (observations[field] for field in range(WEIGHT + 1))
    strata = strata.astype("int64")
    mu, sigma, p, location = (thetas[strata, j] for j in range(4))
    is_point = (widths > 0) & (sigma >= numbers[1])
    bounds = (x - location + pt.switch(is_point, 0.0, reach) for reach in (-below, above))
    weighted = (
        pt.stack(LogLikelihoodHessian().broadcast(*bounds, mu, sigma, p), axis=1) * weights[:, None]
    )
    sums = pt.zeros((thetas.shape[0], 25))[strata].inc(weighted).reshape((-1, 5, 5))
    # The location moves both bounds.
    chain = np.vstack([np.eye(5)[2:], [-1, -1, 0, 0, 0]])
    return (sums[:, None, None] * np.einsum("ik,jl->ijkl", chain, chain)).sum(axis=(3, 4))


@register_funcify_and_cache_key(TotalLogLikelihood)
def _numba_funcify(op: TotalLogLikelihood, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    linked_single_total.load()

    @numba_njit
    def total(thetas: Any, observations: Any, panels: Any, numbers: Any) -> Any:
        flat, gradient = np.ascontiguousarray, np.empty(thetas.shape)
        log = _fill_totals(
            (flat(thetas), flat(observations), flat(panels), flat(numbers), gradient)
        )
        return np.asarray(log), gradient

    return total, linked_single_total.symbol
