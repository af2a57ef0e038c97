"""The count N behind each observation of the latent model.

The model's density is written as p(x) p(N | x), not p(N) p(x | N). The joint law is the same, but
PyMC's pointwise log-likelihood for x then has N summed out, as it must. Forward draws of x and N
share an unnamed count, so they agree in the prior, and predictions do not reuse the posterior's N.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.abstract import _logprob
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.distributions.gsn import log_likelihood
from gsn_pymc.ops.runtime import at_runtime


class CountRV(SymbolicRandomVariable):
    """Is drawn as its first input, and has the density of N given the data."""

    _print_name = ("CountGiven", "\\operatorname{CountGiven}")

    @classmethod
    def given(
        cls, count: Any, data: Any, width: Any, mu: Any, sigma: Any, p: Any, start: Any
    ) -> Any:
        """``data`` is the observed variable itself, so that N follows whatever it is set to.

        Each datum stands for an interval if ``width`` is positive.
        """
        arguments = [pt.as_tensor(v) for v in (count, data, width, mu, sigma, p, start)]
        inner = [argument.type() for argument in arguments]
        output = pt.minimum(inner[0], 2.0**62).astype("int64")
        return cls(inputs=inner, outputs=[output], ndim_supp=0)(*arguments)


@_logprob.register(CountRV)
def _logp(op: CountRV, values: Any, *inputs: Any, **kwargs: Any) -> TensorVariable:
    (value,), (_, data, width, mu, sigma, p, _) = values, inputs
    data, count = at_runtime(data), pt.maximum(value, 1)
    lower, upper = data - width / 2, data + width / 2
    given_count = log_likelihood(lower, upper, count * mu, pt.sqrt(count) * sigma, 1.0)
    prior = pt.log(p) + pt.switch(count > 1, (count - 1) * pt.log1p(-p), 0.0)
    logp = prior + given_count - log_likelihood(lower, upper, mu, sigma, p)
    return pt.switch(value >= 1, logp, -np.inf)
