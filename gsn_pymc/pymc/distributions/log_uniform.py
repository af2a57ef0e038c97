"""The default prior for sigma."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.continuous import PositiveContinuous
from pymc.distributions.distribution import SymbolicRandomVariable
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.pymc.distributions.inputs import rng_and_size


class SoftLogUniformRV(SymbolicRandomVariable):
    """The random variable behind ``SoftLogUniform``."""

    name = "soft_log_uniform"
    extended_signature = "[rng],[size],(),()->[rng],()"
    _print_name = ("SoftLogUniform", "\\operatorname{SoftLogUniform}")

    @classmethod
    def rv_op(cls, low: Any, high: Any, *, size: Any = None, rng: Any = None) -> Any:
        ends = [pt.as_tensor(end) for end in (low, high)]
        rng, size = rng_and_size(cls, rng, size, ends)
        low, high = (end.type() for end in ends)
        options = {"size": size, "return_next_rng": True}
        next_rng, log_scale = pt.random.uniform(pt.log(low), pt.log(high), rng=rng, **options)
        next_rng, precision = pt.random.exponential(rng=next_rng, **options)
        outputs = [next_rng, pt.exp(log_scale) / pt.sqrt(precision)]
        return cls(inputs=[rng, size, low, high], outputs=outputs)(rng, size, *ends)


class SoftLogUniform(PositiveContinuous):
    """The distribution that ``priors.LogUniform`` describes."""

    rv_type = SoftLogUniformRV
    rv_op = SoftLogUniformRV.rv_op

    @classmethod
    def dist(cls, low: Any, high: Any, **kwargs: Any) -> TensorVariable:
        return super().dist([low, high], **kwargs)

    def support_point(rv: Any, size: Any, low: Any, high: Any) -> TensorVariable:
        return pt.full_like(rv, pt.sqrt(low) * pt.sqrt(high))

    def logp(value: Any, low: Any, high: Any) -> TensorVariable:
        below, above = (low / value) ** 2, (high / value) ** 2
        logp = pt.log(-pt.expm1(below - above)) - below - pt.log(value * pt.log(high / low))
        return pt.switch(value > 0, logp, -np.inf)
