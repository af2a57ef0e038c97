"""The Geometric Skew Normal distribution."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_icdf_parameters, check_icdf_value, check_parameters
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.sample import Sample
from gsn_pymc.pymc.distributions.inputs import rng_and_size
from gsn_pymc.pymc.ops.observations import sample_behind, summary
from gsn_pymc.pymc.ops.runtime import name_shared
from gsn_pymc.pymc.ops.series import LogLikelihood, Quantile
from gsn_pymc.pymc.ops.summing import WithTotal, grouped
from gsn_pymc.pymc.ops.total import TotalLogLikelihood

_DOMAIN = "mu finite, 0 < sigma < inf, 0 < p <= 1"


def _is_valid(mu: Any, sigma: Any, p: Any) -> TensorVariable:
    mu, sigma, p = map(pt.as_tensor, (mu, sigma, p))
    return (pt.abs(mu) < np.inf) & (sigma > 0) & (sigma < np.inf) & (p > 0) & (p <= 1)


def log_likelihood(lower: Any, upper: Any, mu: Any, sigma: Any, p: Any) -> TensorVariable:
    """Return log f(lower) where the bounds are equal, and log P(lower < X <= upper) elsewhere."""
    log, valid = LogLikelihood().broadcast(lower, upper, mu, sigma, p)[0], _is_valid(mu, sigma, p)
    if all(valid.type.broadcastable):
        return check_parameters(log, valid.all(), msg=_DOMAIN)
    # check_parameters would spoil every element for one invalid parameter.
    return check_parameters(
        pt.switch(valid, log, -np.inf), valid.any() | pt.eq(valid.size, 0), msg=_DOMAIN
    )


def with_total(pointwise: Any, sample: Sample | None, parameters: Any, value: Any = None) -> Any:
    """Offer samplers the sum of a sample's pointwise log-likelihood, where that is quicker.

    ``parameters`` are (mu, sigma, p, location). The sum follows later changes to ``value``, the
    variable that holds the sample.
    """
    name_shared(pointwise)
    if sample is None or (found := grouped(sample, *parameters)) is None:
        return pointwise
    tally, thetas = found
    total = TotalLogLikelihood()(thetas, *summary(value, sample, tally))[0]
    valid = _is_valid(*(thetas[:, j] for j in range(3))).any()
    return WithTotal()(pointwise, check_parameters(total, valid, msg=_DOMAIN))


def draw_count(rng: Any, size: Any, p: Any) -> tuple[Any, TensorVariable]:
    """Draw geometric counts as floats; integers overflow when p is tiny."""
    rng, wait = pt.random.exponential(size=size, rng=rng, return_next_rng=True)
    count = 1 + pt.floor(wait / -pt.log1p(-p))
    return rng, pt.switch((p > 0) & (p <= 1), count, np.nan)


class GSNRV(SymbolicRandomVariable):
    """The random variable behind ``GSN``."""

    name = "gsn"
    extended_signature = "[rng],[size],(),(),(),()->[rng],()"
    _print_name = ("GSN", "\\operatorname{GSN}")

    @classmethod
    def rv_op(cls, *arguments: Any, size: Any = None, rng: Any = None) -> Any:
        parameters = [pt.as_tensor(parameter) for parameter in arguments]
        rng, size = rng_and_size(cls, rng, size, parameters)
        # Fresh inputs, since a user may pass one variable for two parameters.
        inner = [parameter.type() for parameter in parameters]
        mu, sigma, p, location = (parameter.astype("float64") for parameter in inner)
        next_rng, count = draw_count(rng, size, p)
        centre, scale = location + count * mu, pt.sqrt(count) * sigma
        outputs = pt.random.normal(centre, scale, size=size, rng=next_rng, return_next_rng=True)
        return cls(inputs=[rng, size, *inner], outputs=list(outputs))(rng, size, *parameters)


class GSN(Continuous):
    r"""Geometric Skew Normal distribution.

    The sum of N independent Normal(mu, sigma^2) terms, where N is geometric on 1, 2, ...

    .. math::

        f(x \mid \mu, \sigma, p) =
            \sum_{k \ge 1} p (1 - p)^{k - 1} \mathcal{N}(x; k \mu, k \sigma^2)

    ========  ==========================================
    Support   :math:`x \in \mathbb{R}`
    Mean      :math:`\mu / p`
    Variance  :math:`(\sigma^2 p + \mu^2 (1 - p)) / p^2`
    ========  ==========================================

    Parameters
    ----------
    mu : tensor_like of float
        Mean of one term. Its sign is the sign of the skewness.
    sigma : tensor_like of float
        Standard deviation of one term (sigma > 0).
    p : tensor_like of float
        Probability of stopping after each term (0 < p <= 1). At p = 1 the law is Normal.
    location : tensor_like of float, default 0
        Added to the sum. The formula and the mean above are for a location of zero.

    Examples
    --------
    .. code-block:: python

        with pm.Model():
            mu = pm.Normal("mu", 0, 5)
            y = gsn.GSN("y", mu=mu, sigma=0.4, p=0.5, observed=[1.2, 0.9, 3.1])

    Notes
    -----
    The likelihood has alias modes near (mu / 2, p / 2), and a spike on rounded data. The
    builders, such as ``build_model``, take care of both; in a model of your own that is up to you.
    """

    rv_type = GSNRV
    rv_op = GSNRV.rv_op

    @classmethod
    def dist(
        cls, mu: Any, sigma: Any, p: Any, location: Any = 0.0, **kwargs: Any
    ) -> TensorVariable:
        return super().dist([mu, sigma, p, location], **kwargs)

    def support_point(
        rv: Any, size: Any, mu: Any, sigma: Any, p: Any, location: Any
    ) -> TensorVariable:
        # The centre of the tooth nearest the mean: the mean itself can lie between teeth.
        centre, _ = pt.broadcast_arrays(location + mu * pt.round(1 / p), sigma)
        return centre if rv_size_is_none(size) else pt.full(size, centre)

    def logp(value: Any, mu: Any, sigma: Any, p: Any, location: Any) -> TensorVariable:
        sample, x = sample_behind(value), value.astype("float64") - location
        if sample is not None and sample.recording():
            sample = Sample(sample.values)
        return with_total(
            log_likelihood(x, x, mu, sigma, p), sample, (mu, sigma, p, location), value
        )

    def logcdf(value: Any, mu: Any, sigma: Any, p: Any, location: Any) -> TensorVariable:
        return log_likelihood(-np.inf, value.astype("float64") - location, mu, sigma, p)

    def logccdf(value: Any, mu: Any, sigma: Any, p: Any, location: Any) -> TensorVariable:
        return log_likelihood(value.astype("float64") - location, np.inf, mu, sigma, p)

    def icdf(value: Any, mu: Any, sigma: Any, p: Any, location: Any) -> TensorVariable:
        (result,) = Quantile().broadcast(value, 1 - value.astype("float64"), mu, sigma, p)
        result = check_icdf_value(result + location, value)
        return check_icdf_parameters(result, _is_valid(mu, sigma, p), msg=_DOMAIN)
