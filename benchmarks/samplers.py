"""Least bulk ESS a second, on one core in a warm process, with four chains.

Our seconds are those of the whole call, mode search included. The baseline's are its sampling time
alone. Under pm.sample, both sides count sampling time.
"""

import numpy as np
import pymc as pm

import gsn_pymc as gsn
from benchmarks import baseline
from benchmarks.tools import PRIORS, QUIET, contest, least_ess, reference_case, timed

ONE_CORE = QUIET | {"chains": 4, "cores": 1, "tune": 1000}


def by_fit(x, method):
    runs = [
        timed(gsn.fit, x, PRIORS, method=method, random_seed=seed, progressbar=False)
        for seed in range(6)
    ]
    return float(np.median([least_ess(idata) / seconds for seconds, idata in runs[1:]]))


def by_pymc(model, make_step=None, seeds=3):
    with model:
        step = make_step and make_step()
        pm.sample(**ONE_CORE | {"draws": 5, "tune": 5}, step=step)
        runs = [pm.sample(**ONE_CORE, step=step, random_seed=seed) for seed in range(seeds)]
    return float(np.median([least_ess(run) / run.posterior.sampling_time for run in runs]))


def rows():
    for name in ("guinea_pigs_scaled", "skewed"):
        x = reference_case(name)
        is_small = len(x) < 100

        def row(task, by_hand, ours, x=x):
            return contest(f"{task}, n = {len(x)}", "ESS/s", by_hand, ours)

        seeds = 3 if is_small else 1
        nutpie = by_pymc(baseline.marginal_model(x), seeds=seeds)
        yield row("`fit` against nutpie", nutpie, by_fit(x, "auto"))
        yield row("bare `pm.sample` against nutpie", nutpie, by_pymc(gsn.build_model(x, PRIORS)))
        yield row(
            "`GSNJump` alone against nutpie",
            nutpie,
            by_pymc(gsn.build_model(x, PRIORS), gsn.GSNJump),
        )
        yield row(
            "`GSNMetropolis` against `pm.Metropolis`",
            by_pymc(baseline.marginal_model(x), pm.Metropolis, seeds=seeds),
            by_pymc(gsn.build_model(x, PRIORS), gsn.GSNMetropolis),
        )
        if is_small:
            latent = by_pymc(baseline.latent_model(x), seeds=1)
            yield row('`fit`, "gibbs", against PyMC\'s steps', latent, by_fit(x, "gibbs"))
            ours = by_pymc(gsn.build_latent_model(x, PRIORS))
            yield row("`GSNGibbs` against PyMC's steps", latent, ours)
