"""One call from data to posterior draws."""

import time
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gsn_pymc.data.checks import Seed, as_count
from gsn_pymc.exceptions import ConvergenceWarning, MisfitWarning
from gsn_pymc.model.description import Description
from gsn_pymc.model.presets import describe_any
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.model.target import to_values
from gsn_pymc.results.convergence import MIN_ESS, Diagnosis, diagnose
from gsn_pymc.results.summaries import parameter_summary
from gsn_pymc.results.tree import require_memory, to_datatree
from gsn_pymc.sampling.advice import check_fit
from gsn_pymc.sampling.driver import run_chains
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.sampling.plan import METHODS, Method, plan
from gsn_pymc.search.posterior import Posterior, posterior_of, require_plain, settled_vectors
from gsn_pymc.seeds import as_generator

_MENDS = {"mh": 'Use method="auto".'}


def fit(
    data: Any,
    priors: PriorsLike = None,
    *,
    method: Method = "auto",
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    random_seed: Seed = None,
    keep_counts: bool = True,
    progressbar: bool = True,
    warn: bool = True,
    **keywords: Any,
) -> xr.DataTree:
    """Sample a model's posterior, without PyMC and without compiling anything for it.

    Parameters
    ----------
    data, priors, **keywords
        The model, as for ``build_model``: ``formula``, ``location``, ``log``, ``zeros``,
        ``components``, ``censoring``, ``truncation`` and ``resolution``. With ``groups=`` or
        ``hierarchical=True`` they are those of ``build_hierarchical_model``, and with
        ``multivariate=True`` those of ``build_multivariate_model``.
    method : {"auto", "nuts", "mh", "gibbs"}
        ``"auto"`` draws from a proposal that is fitted over all the modes, and turns to NUTS where
        that is inefficient. ``"nuts"`` is what a bare ``pm.sample`` runs, ``"mh"`` Garg's
        Metropolis-Hastings and ``"gibbs"`` the sampler of ``build_latent_model``. All are exact.
        The last two take only mu, sigma and p.
    draws, tune, chains : int
        Draws to keep from each chain, draws to discard before them, and the number of chains.
    random_seed : int, SeedSequence, Generator or RandomState, optional
        The same seed gives the same draws.
    keep_counts : bool
        Under ``"gibbs"``, store each observation's count N in the group ``latent``.
    progressbar : bool
        Show a bar if the run takes more than a second. Ctrl-C keeps the draws so far.
    warn : bool
        Give the warnings below. ``attrs["convergence"]`` and ``attrs["misfit"]`` hold them anyway.

    Returns
    -------
    xarray.DataTree
        The groups ``posterior``, ``sample_stats``, ``observed_data`` and ``constant_data``, which
        holds the priors' hyperparameters and the design. ``add_log_likelihood`` and
        ``add_posterior_predictive`` add the rest.

    Warns
    -----
    ConvergenceWarning
        If R-hat is above 1.01, the effective sample size under 400, or over 0.1% of draws diverged.
    MisfitWarning
        If the data depart from the fit, by ``check_fit``.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}.")
    draws, chains = as_count(draws, "draws"), as_count(chains, "chains")
    tune = None if tune is None else as_count(tune, "tune", least=0)
    rng, started = as_generator(random_seed), time.perf_counter()
    model: Any = describe_any(data, priors, keywords)
    require_memory(chains * (draws + (tune or 0)) * model.n_entries, "The draws", "Ask for fewer.")
    is_reports = method in ("mh", "gibbs")
    if is_reports:
        require_plain(model, f'fit(method="{method}")')
    if method == "gibbs":
        model.sample.require_complete('fit(method="gibbs")')
    kept_counts = len(model) if method == "gibbs" and keep_counts else 0
    require_memory(chains * draws * kept_counts, "The latent counts", "Pass keep_counts=False.")
    posterior: Posterior[Any] = (
        posterior_of(model, False if is_reports else keywords.get("zeros"))
        if isinstance(model, Description)
        else settled_vectors(model)
    )
    if not posterior.modes:
        raise ValueError("priors fixes every parameter, so there is nothing to sample.")

    landscape = Landscape(posterior)
    runs: list[Diagnosis] = []
    for kind, options in plan(landscape, method, runs):
        warm_up = kind.warm_up if tune is None else tune
        running = [kind(landscape, child, warm_up, **options) for child in rng.spawn(chains)]
        points, statistics, counts = run_chains(running, draws, kept_counts, progressbar)
        values = to_values(landscape.target, points.reshape(-1, points.shape[2]))
        values = values.reshape(*points.shape[:2], -1)
        variables = posterior.reported(values)
        named = dict(zip(kind.statistics, np.moveaxis(statistics, 2, 0), strict=True))
        runs.append(diagnose(variables, posterior.model.coords, named.get("diverging")))
        problems = runs[-1].problems
        # More moves cannot make up for too few draws, and Ctrl-C asks for no more.
        if not problems or chains * draws < 2 * MIN_ESS or points.shape[1] < draws:
            break
    if method == "mh" and (shared := posterior.shared_mass()):
        problems.insert(0, f"{shared} Garg's sampler may not cross between them.")
    mend = _MENDS.get(method, "Raise draws, or narrow the priors.")
    problem = " ".join(["The run has not converged.", *problems, mend]) if problems else ""

    idata = to_datatree(posterior, values, named, counts)
    misfit = check_fit(idata)
    idata.attrs |= {
        "method": method,
        "model": posterior.model.equation(),
        "priors": repr(
            posterior.model.priors if isinstance(model, Description) else model.by_column
        ),
        "recording": posterior.model.describe_grid(),
        "convergence": problem or "ok",
        "misfit": misfit or "none",
        "seconds": time.perf_counter() - started,
    }
    if problem and warn:
        warnings.warn(problem, ConvergenceWarning, stacklevel=2)
    if misfit and warn:
        warnings.warn(misfit, MisfitWarning, stacklevel=2)
    return idata


def compare_samplers(
    data: Any, priors: PriorsLike = None, *, methods: Sequence[Method] = METHODS, **options: Any
) -> pd.DataFrame:
    """Run ``fit`` with each method, and set the estimates, diagnostics and speed side by side.

    ``options`` go to ``fit``. The seconds include the mode search, but not the first compilation.
    """
    tables = {}
    for method in methods:
        run: Any = partial(fit, data, priors, method=method, **options)
        run(draws=8, tune=8, chains=2, progressbar=False, random_seed=0, warn=False)
        idata = run()
        table = parameter_summary(idata).assign(seconds=idata.attrs["seconds"])
        tables[method] = table.assign(ess_per_second=table["ess_bulk"] / table["seconds"])
    return pd.concat(tables, names=["method"])
