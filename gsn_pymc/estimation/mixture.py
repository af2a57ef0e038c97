"""Mixtures of GSN components by EM, from a greedy global search."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import as_count
from gsn_pymc.data.intake import as_sample
from gsn_pymc.data.sample import Sample
from gsn_pymc.estimation.coordinates import prior_target
from gsn_pymc.estimation.estimate import Criteria
from gsn_pymc.posterior.em import em_step
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.search import thinning
from gsn_pymc.posterior.target import log_densities, to_points, to_thetas
from gsn_pymc.priors import Priors, PriorsLike, as_priors, robust_spread
from gsn_pymc.series.elementwise import log_likelihood

COMPONENT = "component"
"""The dimension along a mixture's components, in models and results."""

_SEARCH_SIZE, _FITTING_SIZE = 500, 3000
_ADDITIONS = 4
_FEWEST_MEMBERS = 4


@dataclass(frozen=True, eq=False)
class MixtureFit(Criteria):
    """One EM solution: weights and rows of (mu, sigma, p), in the order of mu."""

    weights: np.ndarray
    thetas: np.ndarray
    log_likelihood: float
    # Roughly the log of the solution's posterior mass, which a spike on a few points lacks.
    merit: float
    n_observations: int
    n_parameters: int


class _Weighted(NamedTuple):
    """Distinct observations, and how many each stands for."""

    sample: Sample
    counts: np.ndarray

    @classmethod
    def of(cls, sample: Sample, most: int) -> "_Weighted":
        distinct, positions = sample.without_ties
        kept, counts = thinning(np.bincount(positions), most)
        return cls(distinct.select(kept), counts)


def compare_mixtures(
    data: Any,
    priors: PriorsLike = None,
    *,
    max_components: int = 4,
    resolution: float | None = None,
) -> pd.DataFrame:
    """Tabulate the log-likelihood, AIC and BIC of mixtures of 1 to ``max_components`` components.

    Choose the least BIC. Each fit is EM's posterior mode, since a mixture's likelihood has no
    maximum.
    """
    sample = mixture_sample(data, max_components, resolution, "compare_mixtures")
    priors = as_priors(priors).with_defaults(sample)
    best = [solutions[0] for solutions in search_mixtures(sample, priors, max_components)]
    rows = [
        (fit.n_parameters, fit.log_likelihood, fit.aic, fit.bic, fit.weights.min()) for fit in best
    ]
    columns = ["parameters", "log_likelihood", "aic", "bic", "least_weight"]
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="components"), columns)
    table.attrs["recording"] = sample.describe_grid()
    return table


def mixture_sample(data: Any, components: int, resolution: float | None, user: str) -> Sample:
    """Check the data and the number of components."""
    sample = as_sample(data, resolution)
    sample.require_complete(user)
    most = min(12, len(sample) // _FEWEST_MEMBERS)
    if as_count(components, "The number of components") > most:
        raise ValueError(
            f"{len(sample)} observations allow at most {most} components, not {components}."
        )
    return sample


def search_mixtures(sample: Sample, priors: Priors, most: int) -> list[list[MixtureFit]]:
    """Return the best solutions for each number of components up to ``most``.

    Each size starts from the last one's best plus a component from a dictionary, and from slices
    of the sorted data. Then each component in turn is swapped for a new one, which undoes aliases.
    """
    order = np.argsort(sample.values)
    ranks = np.unique(np.linspace(0, len(sample) - 1, _SEARCH_SIZE).round().astype(int))
    search = _Search(sample.select(order[ranks]), priors)
    most_data, all_data = _Weighted.of(sample, _FITTING_SIZE), _Weighted.of(sample, len(sample))
    results, best = [], None
    for size in range(1, most + 1):
        found = search.from_slices(size) + (search.grown(best.weights, best.thetas) if best else [])
        for dropped in [*range(size)] * 2 if size > 1 else ():
            best = max(found, key=lambda fit: fit.merit)
            found += search.grown(*(np.delete(a, dropped, 0) for a in (best.weights, best.thetas)))
        fits = _distinct(found)[:4]
        best = fits[0]
        for data, steps in ((most_data, 150), (all_data, 2)):
            fits = _distinct([_em(data, priors, fit.weights, fit.thetas, steps) for fit in fits])
        results.append(fits)
    return results


def memberships(sample: Sample, weights: np.ndarray, thetas: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each observation's log density, its shares by component, and their scores."""
    mu, sigma, p = thetas.T[..., None]
    lower, upper, log_width = sample.cells(sample.values, sigma)
    log, _, _, *scores = log_likelihood(lower, upper, mu, sigma, p)
    log = log - log_width + np.log(weights)[:, None]
    total = np.logaddexp.reduce(log, axis=0)
    return total, np.exp(log - total), np.array(scores)


class _Search:
    """Starting values for EM on a subsample, with a dictionary of single components."""

    def __init__(self, sample: Sample, priors: Priors) -> None:
        self.sample, self.priors = sample, priors
        self.data = _Weighted.of(sample, len(sample))
        centres = np.quantile(sample.values, np.linspace(0.02, 0.98, 40) ** 1.5)
        highest = np.quantile(sample.values, [0.88, 0.94, 0.98])
        centres, spread = np.r_[centres, highest, centres[::4] / 3], robust_spread(sample.values)
        entries = []
        for mu, p in itertools.product(np.unique(centres), (0.25, 0.6, 0.95)):
            sharp = abs(mu) * np.array([0.03, 0.12]) + 1e-4 * spread
            entries += [(mu, sigma, p) for sigma in (*sharp, 0.15 * spread, 0.5 * spread)]
        target = prior_target(priors)
        self.entries = to_thetas(target, to_points(target, np.array(entries)))
        self.logs = sample.log_likelihood(*self.entries.T)

    def from_slices(self, size: int) -> list[MixtureFit]:
        values, found = self.sample.values, []
        by_value = np.searchsorted(values, np.linspace(values[0], values[-1], size + 1)[1:-1])
        for cuts in {tuple(by_value), tuple(len(values) * np.arange(1, size) // size)}:
            parts = np.split(np.arange(len(values)), cuts)
            if min(map(len, parts)) >= _FEWEST_MEMBERS:
                thetas = [
                    Posterior(self.sample.select(part), self.priors).dominant_theta
                    for part in parts
                ]
                weights = np.array([len(part) / len(values) for part in parts])
                found.append(_em(self.data, self.priors, weights, np.array(thetas), 25))
        return found

    def grown(self, weights: np.ndarray, thetas: np.ndarray) -> list[MixtureFit]:
        weights = weights / weights.sum()
        ratios = np.exp(np.minimum(self.logs - memberships(self.sample, weights, thetas)[0], 300))
        shares = np.array([0.05, 0.2, 0.5])
        gains = np.array([np.log(1 - share + share * ratios).sum(axis=1) for share in shares])
        heights, found = gains.max(axis=0), []
        for _ in range(_ADDITIONS):
            best = np.argmax(heights)
            entry, share = self.entries[best], shares[np.argmax(gains[:, best])]
            heights[np.abs(self.entries[:, 0] - entry[0]) <= entry[1]] = -np.inf
            start = np.r_[weights * (1 - share), share], np.vstack([thetas, entry])
            found.append(_em(self.data, self.priors, *start, 25))
        return found


def _em(
    data: _Weighted, priors: Priors, weights: np.ndarray, thetas: np.ndarray, steps: int
) -> MixtureFit:
    (sample, counts), size = data, int(data.counts.sum())
    target, last = prior_target(priors), -np.inf
    with np.errstate(all="ignore"):
        for step in range(steps + 1):
            points = to_points(target, thetas)
            thetas = to_thetas(target, points)
            logs, shares, scores = memberships(sample, weights, thetas)
            sizes, total = shares @ counts + 1e-3, logs @ counts
            if step == steps or not abs(total - last) > 1e-4:
                break
            thetas = em_step(target, thetas, (shares * scores @ counts).T, sizes)
            thetas[:, 2] = thetas[:, 2].clip(1e-6, 1 - 0.5 / size)
            weights, last = sizes / sizes.sum(), total
    widths = np.log(thetas[:, 1]).sum() * (0 in target.free) - 1.5 * np.log(sizes.clip(1)).sum()
    spikes = (sizes < _FEWEST_MEMBERS - 1) | sample.is_spike(*thetas.T)
    merit = total + log_densities(target, points).sum() + widths - 1e3 * spikes.sum()
    merit = np.nan_to_num(merit, nan=-np.inf)
    order, parameters = np.argsort(thetas[:, 0]), len(weights) * (len(target.free) + 1) - 1
    return MixtureFit(weights[order], thetas[order], total, merit, size, parameters)


def _distinct(fits: list[MixtureFit]) -> list[MixtureFit]:
    kept: list[MixtureFit] = []
    for fit in sorted(fits, key=lambda fit: -fit.merit):
        if all(
            (np.abs(fit.thetas - other.thetas)[:, :2] > 0.3 * fit.thetas[:, [1]]).any()
            for other in kept
        ):
            kept.append(fit)
    return kept
