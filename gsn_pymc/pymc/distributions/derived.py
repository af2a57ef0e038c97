"""Priors that are made of other ones, and the log density of any prior.

They are Ops of their own, since PyMC's rewrites would take a plain root or join apart.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.abstract import _logprob
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.pymc.ops.runtime import at_runtime


class RootRV(SymbolicRandomVariable):
    """The square root of its input, for a prior on sigma squared."""

    _print_name = ("Root", "\\operatorname{Root}")

    @classmethod
    def of(cls, prior: TensorVariable) -> Any:
        square = prior.type()
        return cls(inputs=[square], outputs=[pt.sqrt(square)], ndim_supp=0)(prior)


class JoinedRV(SymbolicRandomVariable):
    """Independent vectors of known lengths, end to end."""

    _print_name = ("Joined", "\\operatorname{Joined}")

    @classmethod
    def of(cls, priors: list[TensorVariable]) -> Any:
        parts = [prior.type() for prior in priors]
        return cls(inputs=parts, outputs=[pt.concatenate(parts)], ndim_supp=0)(*priors)


def prior_logp(prior: Any, value: Any) -> TensorVariable:
    """Return a prior's log density, with no constant that would differ between data sets."""
    node = prior.owner
    inputs = [at_runtime(i) if getattr(i, "dtype", None) == "float64" else i for i in node.inputs]
    return pm.logp(node.op.make_node(*inputs).outputs[prior.index], value, warn_rvs=False)


@_logprob.register(RootRV)
def _root_logp(op: RootRV, values: Any, square: Any, **kwargs: Any) -> TensorVariable:
    (value,) = values
    return prior_logp(square, value**2) + pt.log(2 * value)


@_logprob.register(JoinedRV)
def _joined_logp(op: JoinedRV, values: Any, *priors: Any, **kwargs: Any) -> TensorVariable:
    (value,), logs, start = values, [], 0
    for prior in priors:
        stop = start + prior.type.shape[0]
        logs.append(prior_logp(prior, value[start:stop]))
        start = stop
    return pt.concatenate(logs)
