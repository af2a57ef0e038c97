"""The distributions that are usually fitted to skewed data."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from gsn_pymc.model.laws import Component, Laws


class _PowerNormal(stats.rv_continuous):
    """Gupta and Gupta's power normal, with the cdf Phi(x)^alpha: SciPy's, reflected."""

    def _logpdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return np.log(alpha) + stats.norm._logpdf(x) + (alpha - 1) * stats.norm._logcdf(x)

    def _pdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return np.exp(self._logpdf(x, alpha))

    def _cdf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return np.exp(alpha * stats.norm._logcdf(x))

    def _sf(self, x: np.ndarray, alpha: float) -> np.ndarray:
        return -np.expm1(alpha * stats.norm._logcdf(x))

    def _ppf(self, q: np.ndarray, alpha: float) -> np.ndarray:
        return -stats.powernorm.isf(q, alpha)

    def fit(self, data: np.ndarray) -> tuple[float, float, float]:
        alpha, loc, scale = stats.powernorm.fit(-data)
        return alpha, -loc, scale


class _SkewNormal(type(stats.skewnorm)):  # type: ignore[misc]
    """SciPy's, but the light tail is zero where SciPy would integrate it, point by point."""

    def _cdf(self, x: np.ndarray, a: np.ndarray) -> np.ndarray:
        cdf = special.ndtr(x) - 2 * special.owens_t(x, a)
        return np.where((a > 0) & (cdf < 1e-9 * special.ndtr(x)), 0.0, cdf)


class Rival(NamedTuple):
    """A SciPy family. Its shape is searched on the arcsinh scale if signed, else the log scale."""

    family: Any
    # Shapes to start from. The first gives the Normal law, or nearly; positive families have none.
    starts: tuple[float, ...] = ()
    signed: bool = False
    positive: bool = False


# Several of these likelihoods keep rising, ever more slowly, as the shape runs off.
SHAPE_LIMIT = 25.0
RIVALS = {
    "Normal": Rival(stats.norm),
    "skew-normal": Rival(_SkewNormal(name="skew_normal"), (0.0, -3.0, -1.0, 1.0, 3.0), signed=True),
    "power normal": Rival(_PowerNormal(name="power_normal"), (0.0, -1.0, 2.0, 10.0)),
    "Student-t": Rival(stats.t, (SHAPE_LIMIT, 1.5, 0.0)),
    "ex-Gaussian": Rival(stats.exponnorm, (-5.0, 0.0, 1.5, 4.0)),
    "lognormal": Rival(stats.lognorm, positive=True),
    "gamma": Rival(stats.gamma, positive=True),
    "Weibull": Rival(stats.weibull_min, positive=True),
    "log-logistic": Rival(stats.fisk, positive=True),
    "exponential": Rival(stats.expon, positive=True),
}


@dataclass(frozen=True, eq=False)
class RivalLaws(Laws):
    """A SciPy family in GSN's place, so that it meets the recording and the atom as GSN does."""

    family: Any = None
    # (shapes..., loc, scale)
    arguments: tuple[float, ...] = ()

    def part_mass(self, part: Component, lower: Any, upper: Any) -> Any:
        # SciPy's public methods spend most of their time on checking the arguments.
        (*shapes, loc, scale), family = self.arguments, self.family
        lower, upper = (
            (edge - loc) / scale for edge in np.broadcast_arrays(*np.atleast_1d(lower, upper))
        )
        is_cell, middle = lower < upper, (np.maximum(lower, family.a) + upper) / 2
        is_inside = (middle > family.a) & (middle < np.inf) & (upper > family.a)
        logs = family._logpdf(np.where(is_inside, middle, 1.0), *shapes) - np.log(scale)
        logs = np.where(is_inside, logs, -np.inf)
        if is_cell.any():
            edges = np.stack([lower[is_cell], upper[is_cell]]).clip(family.a)
            is_end = (edges == family.a) | (edges == np.inf)
            below = np.where(
                is_end, edges > family.a, family._cdf(np.where(is_end, 1.0, edges), *shapes)
            )
            above = np.where(
                is_end, edges == family.a, family._sf(np.where(is_end, 1.0, edges), *shapes)
            )
            whole, rest = np.where(below[1] < above[0], below[::-1], above)
            # Where SciPy's tails underflow or cancel, the centre's density is the better guide.
            width = scale * (edges[1] - edges[0])
            is_exact = (whole - rest > np.maximum(1e-7 * whole, 1e-290)) | (width == np.inf)
            logs[is_cell] = np.where(is_exact, np.log(whole - rest), logs[is_cell] + np.log(width))
        return logs
