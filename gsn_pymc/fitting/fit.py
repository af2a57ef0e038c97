"""One call from data to posterior draws."""

import time
import warnings
from typing import Any, Literal

import numpy as np
import xarray as xr

from gsn_pymc.data.checks import Seed, as_count
from gsn_pymc.data.intake import Truncation, as_sample
from gsn_pymc.exceptions import ConvergenceWarning
from gsn_pymc.fitting.chains import COLUMNS, Chain, GibbsChain, JumpChain, MetropolisChain
from gsn_pymc.fitting.convergence import convergence_problem
from gsn_pymc.fitting.driver import run_chains
from gsn_pymc.fitting.results import parameter_draws, require_memory, to_datatree
from gsn_pymc.posterior.posterior import Posterior, make_posterior
from gsn_pymc.priors import PriorsLike
from gsn_pymc.seeds import as_generator

type Method = Literal["auto", "nuts", "mh", "gibbs"]

METHODS: tuple[Method, ...] = ("auto", "nuts", "mh", "gibbs")
_CHAINS: dict[str, type[Chain]] = {"auto": JumpChain, "mh": MetropolisChain, "gibbs": GibbsChain}


def fit(
    data: Any,
    priors: PriorsLike = None,
    *,
    method: Method = "auto",
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    random_seed: Seed = None,
    resolution: float | None = None,
    truncation: Truncation = None,
    keep_counts: bool = True,
    progressbar: bool = True,
    warn: bool = True,
) -> xr.DataTree:
    """Sample the posterior of (mu, sigma, p).

    Parameters
    ----------
    data, priors, resolution, truncation
        As for ``build_model``.
    method : {"auto", "nuts", "mh", "gibbs"}
        ``"auto"`` proposes from a mixture that is fitted over all the modes, and is the fastest.
        ``"nuts"`` is ``pm.sample`` on ``build_model``, ``"mh"`` the report's Metropolis-Hastings
        and ``"gibbs"`` the sampler of ``build_latent_model``. All are exact.
    draws, tune, chains : int
        Draws to keep from each chain, draws to discard before them, and the number of chains.
    random_seed : int, SeedSequence, Generator or RandomState, optional
        The same seed gives the same draws.
    keep_counts : bool
        Under ``"gibbs"``, store each observation's count N in the group ``latent``.
    progressbar : bool
        Show a bar if the run takes more than a second. Ctrl-C keeps the draws so far.
    warn : bool
        Warn if the run has not converged. ``attrs["convergence"]`` says so either way.

    Returns
    -------
    xarray.DataTree
        The groups ``posterior``, ``sample_stats``, ``observed_data`` and ``constant_data``, which
        holds the priors' hyperparameters. ``add_log_likelihood`` and ``add_posterior_predictive``
        add the rest.

    Warns
    -----
    ConvergenceWarning
        If R-hat is above 1.01 or the effective sample size under 400.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}.")
    draws, chains = as_count(draws, "draws"), as_count(chains, "chains")
    tune = None if tune is None else as_count(tune, "tune", least=0)
    require_memory(chains * (draws + (tune or 0)) * len(COLUMNS), "The draws", "Ask for fewer.")
    rng, started = as_generator(random_seed), time.perf_counter()
    sample = as_sample(data, resolution, truncation)
    if method == "gibbs":
        sample.require_complete('fit(method="gibbs")')
    kept_counts = len(sample) if method == "gibbs" and keep_counts else 0
    require_memory(chains * draws * kept_counts, "The latent counts", "Pass keep_counts=False.")
    posterior = make_posterior(sample, priors)
    if not posterior.modes:
        raise ValueError("priors fixes mu, sigma and p, so there is nothing to sample.")

    if method == "nuts":
        idata = _by_nuts(posterior, draws, tune, chains, rng, progressbar)
    else:
        running = [_CHAINS[method](posterior, child) for child in rng.spawn(chains)]
        tune = running[0].warm_up if tune is None else tune
        idata = to_datatree(posterior, run_chains(running, tune, draws, kept_counts, progressbar))

    problem = convergence_problem(posterior, parameter_draws(idata), method)
    idata.attrs |= {
        "method": method,
        "priors": repr(posterior.priors),
        "recording": posterior.sample.describe_grid(),
        "convergence": problem or "ok",
        "seconds": time.perf_counter() - started,
    }
    if problem and warn:
        warnings.warn(problem, ConvergenceWarning, stacklevel=2)
    return idata


def _by_nuts(
    posterior: Posterior,
    draws: int,
    tune: int | None,
    chains: int,
    rng: np.random.Generator,
    progressbar: bool,
) -> xr.DataTree:
    import pymc as pm

    from gsn_pymc.builders.marginal import model_of

    return pm.sample(
        draws,
        tune=tune,
        chains=chains,
        cores=1,
        random_seed=rng,
        model=model_of(posterior),
        quiet=not progressbar,
        compute_convergence_checks=False,
    )
