"""The count N behind each observation of the latent model.

The model's density is written as p(x) p(N | x), not p(N) p(x | N). The joint law is the same, but
PyMC's pointwise log-likelihood for x then has N summed out, as it must. Forward draws of x and N
share an unnamed count, so they agree in the prior, and predictions do not reuse the posterior's N.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.abstract import ValuedRV, _logprob
from pymc.logprob.rewriting import measurable_ir_rewrites_db
from pytensor.graph.basic import Apply
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.pymc.distributions.gsn import log_likelihood
from gsn_pymc.pymc.distributions.recorded import Arguments, RecordedGSNRV
from gsn_pymc.pymc.ops.runtime import at_runtime


class CountRV(SymbolicRandomVariable):
    """Is drawn as its first input, and has the density of N given the data."""

    _print_name = ("CountGiven", "\\operatorname{CountGiven}")

    @classmethod
    def given(cls, count: Any, data: Any, law: Any, start: Any) -> Any:
        arguments = [pt.as_tensor(v) for v in (count, data, *law, start)]
        inner = [argument.type() for argument in arguments]
        output = pt.minimum(inner[0], 2.0**62).astype("int64")
        return cls(inputs=inner, outputs=[output], ndim_supp=0)(*arguments)


@node_rewriter([CountRV])
def use_current_data(fgraph: Any, node: Apply) -> list[TensorVariable] | None:
    """Condition N on the present value of the x that shares its count, as after ``pm.observe``.

    With x itself among N's inputs, PyMC would warn of a frozen N in every prediction.
    """
    count, data, *law, start = node.inputs
    for valued in fgraph.apply_nodes:
        if not isinstance(valued.op, ValuedRV):
            continue
        rv, value = valued.inputs
        is_x = isinstance(rv.owner.op, RecordedGSNRV) and count in rv.owner.inputs
        if is_x and value is not data:
            return [CountRV.given(count, value, law, start)]
    return None


measurable_ir_rewrites_db.register("gsn_use_current_data", use_current_data, "basic")


@_logprob.register(CountRV)
def _logp(op: CountRV, values: Any, *inputs: Any, **kwargs: Any) -> TensorVariable:
    (value,), (_, data, *law, _) = values, inputs
    given, count = Arguments.of(law), pt.maximum(value, 1)
    mu, sigma, p = given.components[0][:3]
    lower, upper, _ = given.recording().cells(at_runtime(data), sigma)
    given_count = log_likelihood(lower, upper, count * mu, pt.sqrt(count) * sigma, 1.0)
    prior = pt.log(p) + pt.switch(count > 1, (count - 1) * pt.log1p(-p), 0.0)
    logp = prior + given_count - log_likelihood(lower, upper, mu, sigma, p)
    return pt.switch(value >= 1, logp, -np.inf)
