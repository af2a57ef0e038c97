"""Simulation-based calibration of `fit` for the larger models, on 300 data sets each.

The p-value is the least of the quantities' Kolmogorov-Smirnov tests for uniform ranks, times their
number. A mixture is judged by quantities that do not depend on the order of its components.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

import gsn_pymc as gsn
from benchmarks.tools import figure
from gsn_pymc.parallel import run_tasks, unwrap
from gsn_pymc.stats import geomskewnorm

DATA_SETS = 300
PRIORS = {"mu": (1, 1), "sigma": (4, 2), "p": (3, 2)}
BETA = {"Intercept": (0, 2), "x": (0, 1)}


def law(rng, size=None):
    return {
        "mu": rng.normal(*PRIORS["mu"], size),
        "sigma": PRIORS["sigma"][1] / rng.gamma(PRIORS["sigma"][0], size=size),
        "p": rng.beta(*PRIORS["p"], size),
    }


def errors(rng, truth, size):
    return geomskewnorm.rvs(truth["mu"], truth["sigma"], truth["p"], size=size, random_state=rng)


def shifted(rng, size):
    truth = law(rng) | {"location": rng.normal(10, 2)}
    return truth, truth["location"] + errors(rng, truth, size), {"location": (10, 2)}, {}


def log_form(rng, size):
    truth, x, priors, _ = shifted(rng, size)
    return truth, np.exp(x), priors, {"log": True}


def zeros(rng, size):
    truth = law(rng) | {"zero_probability": rng.beta(2, 8)}
    x = np.where(rng.random(size) < truth["zero_probability"], 0.0, errors(rng, truth, size))
    return truth, x, {"zero_probability": (2, 8)}, {}


def regression_rows(rng, size):
    truth = law(rng) | {"beta": np.array([rng.normal(*prior) for prior in BETA.values()])}
    x = rng.normal(size=size)
    y = truth["beta"][0] + truth["beta"][1] * x + errors(rng, truth, size)
    return truth, pd.DataFrame({"x": x, "y": y})


def censored_regression(rng, size):
    (truth, rows), limits = regression_rows(rng, size), rng.normal(6, 4, size)
    rows = rows.assign(gone=rows.y > limits, y=np.minimum(rows.y, limits))
    return truth, rows, {"beta": BETA}, {"formula": "y ~ x", "censoring": "gone"}


def mixed(rng, size):
    (truth, rows), groups = regression_rows(rng, size), np.arange(size) % 8
    truth["1|g_spread"] = abs(rng.normal())
    truth["1|g"] = rng.normal(0, truth["1|g_spread"], 8)
    rows = rows.assign(g=groups, y=rows.y + truth["1|g"][groups])
    return truth, rows, {"beta": BETA, "spreads": {"1|g": 1}}, {"formula": "y ~ x + (1 | g)"}


def two_components(rng, size):
    # Under the others' prior for mu the components mostly overlap, and a fit can take minutes.
    truth = law(rng, 2) | {"mu": rng.normal(0, 4, 2), "weights": rng.dirichlet([2, 2])}
    members = rng.choice(2, size, p=truth["weights"])
    own = {name: value[members] for name, value in truth.items()}
    return truth, errors(rng, own, size), {"mu": (0, 4)}, {"components": 2}


def quantities(variables, is_mixture):
    if not is_mixture:
        return list(variables.values())
    weights, mu, sigma, p = (variables[name] for name in ("weights", "mu", "sigma", "p"))
    averages = [(weights * value).sum(axis=-1) for value in (mu, sigma, p, mu / p)]
    return [weights.max(axis=-1), mu.min(axis=-1), mu.max(axis=-1), *averages]


def ranks(form, seed):
    """Return the share of draws under each true value, and whether the run converged."""
    rng = np.random.default_rng(seed)
    truth, data, priors, keywords = form(rng, rng.choice([24, 60, 150]))
    with warnings.catch_warnings(action="ignore"):
        idata = gsn.fit(data, PRIORS | priors, random_seed=rng, progressbar=False, **keywords)
    draws = {name: idata.posterior[name].to_numpy() for name in truth}
    pairs = zip(*(quantities(given, "weights" in truth) for given in (draws, truth)), strict=True)
    shares = [(own < true).mean(axis=(0, 1)) for own, true in pairs]
    return np.hstack([*shares, idata.attrs["convergence"] == "ok"])


def rows():
    for i, form in enumerate(
        [shifted, log_form, zeros, censored_regression, mixed, two_components]
    ):
        tasks = [(form, (i, k)) for k in range(DATA_SETS)]
        results = np.array(unwrap(run_tasks(ranks, tasks, progressbar=False)))
        shares = results[:, :-1]
        covered = (abs(shares - 0.5) < 0.475).mean(axis=0)
        least = stats.kstest(shares, "uniform").pvalue.min()
        yield {
            "model": form.__name__.replace("_", " "),
            "quantities": len(covered),
            "uniform ranks, p": figure(min(1, len(covered) * least)),
            "95% covers": f"{covered.min():.1%} to {covered.max():.1%}",
            "runs flagged": int(len(results) - results[:, -1].sum()),
        }
