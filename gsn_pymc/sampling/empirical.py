"""Empirical Bayes: priors that are fitted to many groups."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from gsn_pymc.data.checks import Seed
from gsn_pymc.data.groups import as_groups, rows_by_group
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.description import Description
from gsn_pymc.model.keywords import described
from gsn_pymc.model.priors import PARAMETERS, Priors, as_fixed
from gsn_pymc.model.target import to_values
from gsn_pymc.parallel import run_tasks, unwrap
from gsn_pymc.sampling.adaptation import importance_sample
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.search.groups import guess_population
from gsn_pymc.search.modes import find_modes
from gsn_pymc.search.posterior import Posterior, require_plain
from gsn_pymc.seeds import as_generator

_DRAWS, _ROUNDS = 1000, 4
_MOST_CONCENTRATION = 1e4


def empirical_bayes(
    data: Any,
    groups: Any = None,
    *,
    column: str | None = None,
    fixed: Mapping[str, float] | None = None,
    resolution: float | None = None,
    random_seed: Seed = None,
    executor: Executor | None = None,
) -> Priors:
    """Return the priors under which the groups' marginal likelihoods have the largest product.

    The data are given as for ``build_hierarchical_model``. The Normal, InverseGamma and Beta
    hyperparameters are found by reweighting importance samples from each group's posterior, which
    are redrawn a few times. Where the groups do not differ, the priors come out very narrow: they
    leave out the uncertainty about the population, which the hierarchical model keeps.
    """
    values, labels, positions = as_groups(data, groups, column)
    if len(labels) < 3:
        raise ValueError(f"Empirical Bayes needs at least 3 groups, not {len(labels)}.")
    held = as_fixed(fixed)
    parts = rows_by_group(positions)
    whole = described(values, {}, held, {"resolution": resolution}, parts)
    require_plain(whole, "empirical_bayes")
    population, fits = guess_population(
        list(map(whole.sample.select, parts)), whole.sample, held, find_modes
    )
    sample = whole.sample.settled([found.values[0, 1] for found in fits])
    priors, rng = population.as_priors(held), as_generator(random_seed)
    for _ in range(_ROUNDS):
        tasks = [(sample.select(rows), priors, rng.integers(2**63)) for rows in parts]
        draws = np.array(unwrap(run_tasks(_weighted_draws, tasks, executor, progressbar=False)))
        priors = _maximised(priors, draws[:, :3], draws[:, 3])
    return priors


def _weighted_draws(sample: Sample, priors: Priors, seed: int) -> np.ndarray:
    landscape, rng = Landscape(Posterior(Description(sample, priors))), np.random.default_rng(seed)
    points, log_weights = importance_sample(rng, landscape.target, landscape.jumps.proposal, _DRAWS)
    thetas = to_values(landscape.target, points)[:, :3].clip(
        [-np.inf, 1e-300, 1e-300], [np.inf, 1e300, 1 - 1e-16]
    )
    return np.vstack([thetas.T, log_weights])


def _maximised(priors: Priors, thetas: np.ndarray, log_weights: np.ndarray) -> Priors:
    """Move the hyperparameters as far as the importance samples can be trusted."""
    free = [name for name in PARAMETERS if isinstance(getattr(priors, name), tuple)]

    def moved(steps: np.ndarray) -> Priors:
        pairs: dict[str, Any] = {}
        for name, (shift, widening) in zip(free, steps.reshape(-1, 2), strict=True):
            a, b = getattr(priors, name)
            if name == "mu":
                pairs[name] = a + b * shift, b * np.exp(widening)
            else:
                gain = min(np.exp(-2 * widening), _MOST_CONCENTRATION / a)
                log_sd = 1 / np.sqrt(min(a, b) if name == "p" else a)
                pairs[name] = a * gain, b * gain * np.exp(shift * log_sd)
        return replace(priors, **pairs)

    def log_prior(given: Priors) -> Any:
        laws = {"mu": stats.norm.logpdf, "p": stats.beta.logpdf}
        laws["sigma"] = lambda x, shape, scale: stats.invgamma.logpdf(x, shape, scale=scale)
        return sum(laws[n](thetas[:, PARAMETERS.index(n)], *getattr(given, n)) for n in free)

    log_likelihoods = log_weights - log_prior(priors)

    def loss(steps: np.ndarray) -> float:
        return -special.logsumexp(log_likelihoods + log_prior(moved(steps)), axis=1).sum()

    bounds = [(-1.5, 1.5), (-0.7, 0.7)] * len(free)
    return moved(optimize.minimize(loss, np.zeros(len(bounds)), bounds=bounds, tol=1e-7).x)
