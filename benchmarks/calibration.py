"""Simulation-based calibration: parameters from the prior, data from them, then `fit`.

Each prior gives 250 data sets of 10, 30, 100 or 300 points. The first p-value is the least of
three Kolmogorov-Smirnov tests that the true value's rank among the draws is uniform, times three.
"""

import warnings

import numpy as np
from scipy import stats

import gsn_pymc as gsn
from benchmarks.tools import figure
from gsn_pymc.parallel import run_tasks, unwrap
from gsn_pymc.stats import geomskewnorm

PRIORS = {
    "comb-like": {"mu": (5, 2), "sigma": (2, 0.4), "p": (2, 2)},
    "symmetric": {"mu": (0, 0.3), "sigma": (3, 2), "p": (2, 2)},
    "near-normal": {"mu": (0, 3), "sigma2": (3, 2), "p": (20, 1)},
    "small p": {"mu": (1, 0.5), "sigma": (2, 0.3), "p": (2, 40)},
    "vague": {"mu": (0, 10), "sigma": (1, 1), "p": (1, 1)},
}
DATA_SETS = 250


def ranks(method, priors, seed):
    """Return the share of draws under each true value, and whether the run converged."""
    rng = np.random.default_rng(seed)
    shape, scale = priors.get("sigma") or priors["sigma2"]
    sigma = (scale / rng.gamma(shape)) ** (1 if "sigma" in priors else 0.5)
    truth = np.array([rng.normal(*priors["mu"]), sigma, rng.beta(*priors["p"])])
    x = geomskewnorm.rvs(*truth, size=rng.choice([10, 30, 100, 300]), random_state=rng)
    with warnings.catch_warnings(action="ignore"):
        idata = gsn.fit(x, priors, method=method, random_seed=rng, progressbar=False)
    shares = [
        (idata.posterior[name] < value).mean().item()
        for name, value in zip(("mu", "sigma", "p"), truth, strict=True)
    ]
    return *shares, idata.attrs["convergence"] == "ok"


def row(method, name, results):
    shares = results[:, :3]
    covered = (abs(shares - 0.5) < 0.475).mean(axis=0)
    return {
        "method": method,
        "prior": name,
        "data sets": len(results),
        "uniform ranks, p": figure(min(1, 3 * stats.kstest(shares, "uniform").pvalue.min())),
        **{f"95% covers {n}": f"{c:.1%}" for n, c in zip(("μ", "σ", "p"), covered, strict=True)},
        "runs flagged": int(len(results) - results[:, 3].sum()),
    }


def rows():
    for i, method in enumerate(("auto", "gibbs")):
        pooled = []
        for j, (name, priors) in enumerate(PRIORS.items()):
            tasks = [(method, priors, (i, j, k)) for k in range(DATA_SETS)]
            pooled.append(np.array(unwrap(run_tasks(ranks, tasks, progressbar=False))))
            yield row(method, name, pooled[-1])
        yield row(method, "**all**", np.vstack(pooled))
