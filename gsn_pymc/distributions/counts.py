"""The law of the count N behind an observation.

The latent model is written as p(x) p(N | x), not p(N) p(x | N). The joint law is the same, but
PyMC's pointwise log-likelihood and predictions for x then have N summed out, as they must.
"""

import zlib
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Discrete
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.distributions.gsn import log_likelihood
from gsn_pymc.series.counts import linked_complete
from gsn_pymc.series.elementwise import count_draws

_LARGEST_COUNT = 2.0**62


class CountRV(RandomVariable):
    """The random variable behind ``Count``."""

    name = "gsn_count"
    signature = "(),(),(),(),(),()->()"
    dtype = "int64"
    _print_name = ("CountGiven", "\\operatorname{CountGiven}")

    @classmethod
    def rng_fn(cls, rng: Any, x: Any, width: Any, *rest: Any) -> np.ndarray:
        mu, sigma, p, start, size = rest
        x = np.broadcast_to(x, size or np.broadcast_shapes(x.shape, start.shape))
        counts = count_draws(x - width / 2, x + width / 2, mu, sigma, p, rng=rng)[0]
        return np.fmin(counts, _LARGEST_COUNT).astype("int64")


@numba_core_rv_funcify.register(CountRV)
def _numba_draw(op: CountRV, node: Any) -> tuple[Any, int]:
    linked_complete.load()
    complete = linked_complete.call

    @numba_njit
    def draw(rng: Any, x: float, width: float, mu: float, sigma: float, p: float, _: float) -> int:
        count = complete((rng, x - width / 2, x + width / 2, mu, sigma, p))[0]
        return int(count if count < _LARGEST_COUNT else _LARGEST_COUNT)

    return draw, zlib.crc32(linked_complete.symbol.encode())


class Count(Discrete):
    """N given the observation ``x``, which stands for an interval if ``width`` is positive."""

    rv_op = CountRV()

    @classmethod
    def dist(
        cls, x: Any, width: Any, mu: Any, sigma: Any, p: Any, start: Any, **kwargs: Any
    ) -> Any:
        arguments = x, width, mu, sigma, p, start
        return super().dist([pt.as_tensor(v).astype("float64") for v in arguments], **kwargs)

    def support_point(rv: Any, size: Any, *arguments: Any) -> TensorVariable:
        return arguments[-1]

    def logp(value: Any, x: Any, width: Any, mu: Any, sigma: Any, p: Any, start: Any) -> Any:
        lower, upper, count = x - width / 2, x + width / 2, pt.maximum(value, 1)
        given_count = log_likelihood(lower, upper, count * mu, pt.sqrt(count) * sigma, 1.0)
        prior = pt.log(p) + pt.switch(count > 1, (count - 1) * pt.log1p(-p), 0.0)
        logp = prior + given_count - log_likelihood(lower, upper, mu, sigma, p)
        return pt.switch(value >= 1, logp, -np.inf)
