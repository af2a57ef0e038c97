"""The multivariate Geometric Skew Normal distribution."""

from typing import Any

import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.pymc.distributions.gsn import draw_count
from gsn_pymc.pymc.distributions.inputs import rng_and_size
from gsn_pymc.pymc.ops.series import VectorLogDensity
from gsn_pymc.series.vectors import MAX_DIMENSIONS


class MvGSNRV(SymbolicRandomVariable):
    """The random variable behind ``MvGSN``."""

    name = "mv_gsn"
    extended_signature = "[rng],[size],(d),(d,d),(),(d)->[rng],(d)"
    _print_name = ("MvGSN", "\\operatorname{MvGSN}")

    @classmethod
    def rv_op(cls, *arguments: Any, size: Any = None, rng: Any = None) -> Any:
        parameters = [pt.as_tensor(argument) for argument in arguments]
        rng, size = rng_and_size(cls, rng, size, parameters)
        inner = [parameter.type() for parameter in parameters]
        mu, chol, p, location = (parameter.astype("float64") for parameter in inner)
        next_rng, count = draw_count(rng, size, p)
        shape = (*count.shape, chol.shape[-1])
        next_rng, white = pt.random.normal(size=shape, rng=next_rng, return_next_rng=True)
        noise = (chol * white[..., None, :]).sum(axis=-1)
        draws = location + count[..., None] * mu + pt.sqrt(count[..., None]) * noise
        return cls(inputs=[rng, size, *inner], outputs=[next_rng, draws])(rng, size, *parameters)


class MvGSN(Continuous):
    r"""Multivariate Geometric Skew Normal distribution.

    The sum of N independent Normal(mu, Sigma) vectors, where N is geometric on 1, 2, ...
    Each coordinate is ``GSN(mu[i], sqrt(Sigma[i, i]), p)``.

    .. math::

        f(x \mid \mu, \Sigma, p) =
            \sum_{k \ge 1} p (1 - p)^{k - 1} \mathcal{N}(x; k \mu, k \Sigma)

    ==========  ====================================================
    Support     :math:`x \in \mathbb{R}^d`, with d at most 50
    Mean        :math:`\mu / p`
    Covariance  :math:`\Sigma / p + \mu \mu^T (1 - p) / p^2`
    ==========  ====================================================

    Parameters
    ----------
    mu : tensor_like of float
        Mean vector of one term.
    cov, chol : tensor_like of float
        Its covariance matrix, or that matrix's lower Cholesky factor. Give exactly one.
    p : tensor_like of float
        Probability of stopping after each term (0 < p <= 1).
    location : tensor_like of float, default 0
        A vector that is added to the sum.

    Examples
    --------
    .. code-block:: python

        gsn.MvGSN.dist(mu=[1, 2], cov=[[1, 0.5], [0.5, 2]], p=0.4)
    """

    rv_type = MvGSNRV
    rv_op = MvGSNRV.rv_op

    @classmethod
    def dist(
        cls,
        mu: Any,
        cov: Any = None,
        p: Any = None,
        *,
        chol: Any = None,
        location: Any = 0.0,
        **kwargs: Any,
    ) -> TensorVariable:
        if (cov is None) == (chol is None) or p is None:
            raise ValueError("MvGSN needs p, and exactly one of cov and chol.")
        matrix = pt.as_tensor(chol if cov is None else cov).astype("float64")
        if matrix.ndim < 2:
            raise ValueError("The cov or chol of MvGSN must be at least two-dimensional.")
        chol = pt.tril(matrix) if cov is None else pt.linalg.cholesky(matrix)
        mu, location = (pt.broadcast_arrays(v, matrix[..., 0])[0] for v in (mu, location))
        return super().dist([mu, chol, p, location], **kwargs)

    def support_point(rv: Any, size: Any, mu: Any, chol: Any, p: Any, location: Any) -> Any:
        centre = location + mu * pt.round(1 / p)[..., None]
        return centre if rv_size_is_none(size) else pt.full((*size, centre.shape[-1]), centre)

    def logp(value: Any, mu: Any, chol: Any, p: Any, location: Any) -> TensorVariable:
        # One inverse and a product are much quicker than a solve for each observation.
        inverse = pt.linalg.solve_triangular(chol, pt.eye(chol.shape[-1]), lower=True)
        white, drift = ((inverse * v[..., None, :]).sum(axis=-1) for v in (value - location, mu))
        # The small constant gives a zero mean a direction, and the gradient its right value.
        length = pt.sqrt((drift**2).sum(axis=-1) + 1e-100)
        direction = drift / length[..., None]
        along = (white * direction).sum(axis=-1)
        off_axis = ((white - along[..., None] * direction) ** 2).sum(axis=-1)
        dimensions, diagonal = chol.shape[-1], pt.diagonal(chol, axis1=-2, axis2=-1)
        log = VectorLogDensity().broadcast(along, off_axis, length, dimensions, p)[0]
        conditions = diagonal > 0, p > 0, p <= 1, dimensions <= MAX_DIMENSIONS
        message = f"cov positive definite, 0 < p <= 1, at most {MAX_DIMENSIONS} dimensions"
        return check_parameters(log - pt.log(diagonal).sum(axis=-1), *conditions, msg=message)
