"""The GSN distribution with the interface of ``scipy.stats``. It does not import PyMC."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import CensoredData, rv_continuous
from scipy.stats._distn_infrastructure import _ShapeInfo, rv_continuous_frozen

from gsn_pymc.data.checks import as_positive, as_vector
from gsn_pymc.seeds import as_generator
from gsn_pymc.series import elementwise
from gsn_pymc.series.expectations import expectation, raw_moment

type Array = np.ndarray


class GeomSkewNorm(rv_continuous):
    r"""The Geometric Skew Normal distribution, ``geomskewnorm(mu, sigma, p)``.

    It is the sum of N independent Normal(mu, sigma^2) terms, where N is geometric on 1, 2, ...:

    .. math::

        f(x) = \sum_{k \ge 1} p (1 - p)^{k - 1} \mathcal{N}(x; k \mu, k \sigma^2)

    Besides SciPy's usual methods it has ``mgf``, ``hazard``, ``count_moments`` and
    ``count_rvs``. Invalid parameters give NaN, element by element.

    Examples
    --------
    >>> geomskewnorm(1.1, 0.4, 0.56).logsf(3.0)
    """

    def _shape_info(self) -> list[_ShapeInfo]:
        return [
            _ShapeInfo("mu", False, (-np.inf, np.inf), (False, False)),
            _ShapeInfo("sigma", False, (0, np.inf), (False, False)),
            _ShapeInfo("p", False, (0, 1), (False, True)),
        ]

    def _argcheck(self, mu: Array | float, sigma: Array | float, p: Array | float) -> Array:
        return np.isfinite(mu) & np.isfinite(sigma) & (sigma > 0) & (p > 0) & (p <= 1)

    def _logpdf(self, x: Array, mu: Array, sigma: Array, p: Array) -> Array:
        return elementwise.log_likelihood(x, x, mu, sigma, p)[0]

    def _logcdf(self, x: Array, mu: Array, sigma: Array, p: Array) -> Array:
        return elementwise.log_likelihood(-np.inf, x, mu, sigma, p)[0]

    def _logsf(self, x: Array, mu: Array, sigma: Array, p: Array) -> Array:
        return elementwise.log_likelihood(x, np.inf, mu, sigma, p)[0]

    def _pdf(self, x: Array, mu: Array, sigma: Array, p: Array) -> Array:
        return np.exp(self._logpdf(x, mu, sigma, p))

    def _cdf(self, x: Array, mu: Array, sigma: Array, p: Array) -> Array:
        return np.exp(self._logcdf(x, mu, sigma, p))

    def _sf(self, x: Array, mu: Array, sigma: Array, p: Array) -> Array:
        return np.exp(self._logsf(x, mu, sigma, p))

    def _ppf(self, q: Array, mu: Array, sigma: Array, p: Array) -> Array:
        return elementwise.quantiles(q, 1 - q, mu, sigma, p)[0]

    def _isf(self, q: Array, mu: Array, sigma: Array, p: Array) -> Array:
        return elementwise.quantiles(1 - q, q, mu, sigma, p)[0]

    def _rvs(
        self, mu: Array, sigma: Array, p: Array, size: Any = None, random_state: Any = None
    ) -> Array:
        with np.errstate(divide="ignore"):  # NumPy's integer counts would overflow when p is tiny
            count = 1 + np.floor(random_state.standard_exponential(size) / -np.log1p(-p))
        return count * mu + np.sqrt(count) * sigma * random_state.standard_normal(size)

    def _stats(self, mu: Array, sigma: Array, p: Array) -> tuple[Array, Array, Array, Array]:
        # The cumulants of a random sum, through the shares of the variance from N and the terms.
        q = 1 - p
        scale = np.hypot(mu * np.sqrt(q), sigma * np.sqrt(p))
        drift, noise = mu / scale, p * (sigma / scale) ** 2
        from_count = (drift * np.sqrt(q)) ** 2
        skewness = drift * (from_count * (1 + q) + 3 * q * noise)
        kurtosis = drift**2 * (from_count * (1 + 4 * q + q * q) + 6 * q * (1 + q) * noise)
        return mu / p, (scale / p) ** 2, skewness, kurtosis + 3 * q * noise**2

    def _munp(self, n: int, mu: Array, sigma: Array, p: Array) -> Array:
        return raw_moment(int(n), mu, sigma, p)

    def _entropy(self, mu: float, sigma: float, p: float) -> float:
        theta = float(mu), float(sigma), float(p)
        return expectation(lambda _, log_density: -log_density, theta)

    def expect(
        self,
        func: Callable[[float], Any] | None = None,
        args: tuple[float, ...] = (),
        loc: float = 0,
        scale: float = 1,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
        **kwds: Any,
    ) -> float:
        """Return the integral of ``func(x) pdf(x)`` from ``lb`` to ``ub``, as SciPy does.

        Of ``quad``'s options, ``points`` marks where ``func`` is not smooth. Tolerances and limits
        are ignored: the aim is always ten digits, whatever the units.
        """
        if unknown := kwds.keys() - {"points", "epsabs", "epsrel", "limit", "complex_func"}:
            raise TypeError(f"geomskewnorm.expect does not take {sorted(unknown)}.")
        mu, sigma, p = (np.asarray(v, dtype=float).item() for v in self._parse_args(*args)[0])
        bounds = np.array([-np.inf if lb is None else lb, np.inf if ub is None else ub], float)
        if not (self._argcheck(mu, sigma, p) and scale > 0) or np.isnan([loc, *bounds]).any():
            return np.nan
        points = np.clip([] if kwds.get("points") is None else kwds["points"], *np.sort(bounds))
        edges = ((np.unique(np.r_[bounds, points]) - loc) / scale).tolist()
        if len(edges) == 1:
            return np.nan if conditional else 0.0

        def values(standard: Array, _: Array) -> Array:
            x = loc + scale * standard
            return x if func is None else np.array([func(v) for v in x.tolist()]).reshape(x.shape)

        ends = edges[0], edges[-1]
        log_mass = elementwise.log_likelihood(*ends, mu, sigma, p)[0]
        if log_mass == -np.inf:
            return np.nan if conditional else 0.0
        pieces = itertools.pairwise(edges)
        mean = sum(expectation(values, (mu, sigma, p), *piece, log_mass) for piece in pieces)
        return mean if conditional else mean * np.exp(log_mass) * np.sign(bounds[1] - bounds[0])

    def fit(self, data: Any, *args: Any, **kwds: Any) -> tuple[float, ...]:
        """Return the maximum likelihood (mu, sigma, p, loc, scale), by ``fit_mle``.

        Fix a parameter in SciPy's way, as in ``fmu=0`` or ``f2=1``. ``scale`` duplicates mu and
        sigma, so it is fixed at ``fscale`` (default 1). ``loc`` is fixed at ``floc`` (default 0),
        unless that is None or a guess ``loc=`` is given. The search is global, so the values of
        starting guesses are ignored.
        """
        from gsn_pymc.model.keywords import describe
        from gsn_pymc.search.optimum import fit_mle

        loc, scale = kwds.pop("floc", None if "loc" in kwds else 0.0), kwds.pop("fscale", 1.0)
        fixed = {
            name: kwds.pop(key)
            for i, name in enumerate(("mu", "sigma", "p"))
            for key in (f"f{i}", f"f{name}", f"fix_{name}")
            if key in kwds
        }
        if kwds.pop("method", "mle").lower() != "mle" or kwds.keys() - {"loc", "scale"}:
            raise TypeError(f"geomskewnorm.fit is by maximum likelihood, without {list(kwds)}.")
        if (loc or 0, scale) != (0, 1):
            data = _standardised(data, loc or 0, as_positive(scale, "fscale"))
        model = describe(data, fixed, location=loc is None)
        if model.has_atom:
            raise ValueError("data has more exact zeros than GSN explains. Use gsn_pymc.fit_mle.")
        estimate = fit_mle(model.sample, fixed=fixed, location=loc is None, zeros=False)
        loc = scale * estimate.location if loc is None else loc
        return estimate.mu, estimate.sigma, estimate.p, loc, scale

    def freeze(self, *args: Any, **kwds: Any) -> FrozenGeomSkewNorm:
        """Fix the parameters."""
        return FrozenGeomSkewNorm(self, *args, **kwds)

    def mgf(self, t: ArrayLike, *args: Any, **kwds: Any) -> Array:
        """Return E[exp(t X)], which is infinite unless mu t + sigma^2 t^2 / 2 < -log(1 - p)."""
        (mu, sigma, p), loc, scale = self._parse_arrays(args, kwds)
        t = np.asarray(t, dtype=float)
        with np.errstate(all="ignore"):
            exponent = t * scale * (mu + sigma**2 * t * scale / 2)
            remainder = -np.expm1(exponent + np.log1p(-p))
            value = np.where(remainder <= 0, np.inf, p * np.exp(exponent + t * loc) / remainder)
        return np.where(self._argcheck(mu, sigma, p) & (scale > 0), value, np.nan)[()]

    def hazard(self, x: ArrayLike, *args: Any, **kwds: Any) -> Array:
        """Return pdf / sf. It need not be monotone."""
        with np.errstate(invalid="ignore"):
            return np.exp(self.logpdf(x, *args, **kwds) - self.logsf(x, *args, **kwds))

    def count_moments(self, x: ArrayLike, *args: Any, **kwds: Any) -> tuple[Array, Array]:
        """Return E[N | x] and E[1/N | x], for the number N of terms behind ``x``."""
        shapes, loc, scale = self._parse_arrays(args, kwds)
        standard = (np.asarray(x) - loc) / scale
        mean, mean_inverse = elementwise.count_moments(standard, standard, *shapes)
        return mean, mean_inverse

    def count_rvs(self, x: ArrayLike, *args: Any, random_state: Any = None, **kwds: Any) -> Array:
        """Draw the number N of terms behind each ``x``, exactly, as floats."""
        shapes, loc, scale = self._parse_arrays(args, kwds)
        standard = (np.asarray(x) - loc) / scale
        rng = as_generator(self.random_state if random_state is None else random_state)
        return elementwise.count_draws(standard, standard, *shapes, rng=rng)[0]

    def _parse_arrays(self, args: Any, kwds: Any) -> tuple[list[Array], Array, Array]:
        shapes, loc, scale = self._parse_args(*args, **kwds)
        return (
            [np.asarray(shape, dtype=float) for shape in shapes],
            np.asarray(loc),
            np.asarray(scale),
        )


def _standardised(data: Any, loc: float, scale: float) -> Any:
    if not isinstance(data, CensoredData):
        return (as_vector(data, "data") - loc) / scale
    kinds = "uncensored", "left", "right", "interval"
    return CensoredData(**{kind: (getattr(data, f"_{kind}") - loc) / scale for kind in kinds})


class FrozenGeomSkewNorm(rv_continuous_frozen):
    """``geomskewnorm`` with fixed parameters."""

    def mgf(self, t: ArrayLike) -> Array:
        """Return E[exp(t X)]."""
        return self.dist.mgf(t, *self.args, **self.kwds)

    def hazard(self, x: ArrayLike) -> Array:
        """Return pdf / sf."""
        return self.dist.hazard(x, *self.args, **self.kwds)

    def count_moments(self, x: ArrayLike) -> tuple[Array, Array]:
        """Return E[N | x] and E[1/N | x]."""
        return self.dist.count_moments(x, *self.args, **self.kwds)

    def count_rvs(self, x: ArrayLike, random_state: Any = None) -> Array:
        """Draw N given each ``x``."""
        return self.dist.count_rvs(x, *self.args, random_state=random_state, **self.kwds)


geomskewnorm = GeomSkewNorm(name="geomskewnorm", shapes="mu, sigma, p")
