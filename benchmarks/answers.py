"""Seconds for what users ask of a result, for each kind of model, in a warm process.

Each cell is for 200 rows, then for 10,000. Predictions are at all the fitted rows.
"""

import matplotlib
import numpy as np
import pandas as pd

import gsn_pymc as gsn
from benchmarks.calls import seconds
from benchmarks.catalogue import drawn
from benchmarks.tools import simulate, timed

SIZES = 200, 10_000
CALLS = {
    "`predict`": gsn.predict,
    "`bayes_estimates`": gsn.bayes_estimates,
    "`residuals`": gsn.residuals,
    "`add_log_likelihood`": gsn.add_log_likelihood,
    "`add_posterior_predictive`": gsn.add_posterior_predictive,
    "`count_probabilities`": gsn.count_probabilities,
    "`plot_survival`": lambda idata: drawn(gsn.plots.plot_survival(idata)),
}


def problems(size):
    rng, errors = np.random.default_rng(size), simulate(size, seed=size)
    rows = pd.DataFrame({"x": rng.normal(size=size), "g": np.arange(size) % 20})
    y = rows.x + errors
    life = np.exp(y / 4)
    return {
        "log form, zeros": (life * (rng.random(size) > 0.2), {"log": True}),
        "two components": (np.where(rows.g < 8, -3 * errors, errors), {"components": 2}),
        "regression": (rows.assign(y=y), {"formula": "y ~ x"}),
        "censored, log form, scale": (
            rows.assign(y=life.clip(upper=8)),
            {"formula": ["y ~ x", "scale ~ x"], "log": True, "censoring": life > 8},
        ),
        "groups": (rows.assign(y=y + rng.normal(size=20)[rows.g]), {"formula": "y ~ x + (1 | g)"}),
    }


def rows():
    matplotlib.use("agg")
    for name in problems(SIZES[0]):
        results = []
        for size in SIZES:
            data, keywords = problems(size)[name]
            results.append(gsn.fit(data, random_seed=0, progressbar=False, **keywords))
        row = {"model": name}
        for label, call in CALLS.items():
            call(results[0].copy())
            row[label] = ", ".join(seconds(timed(call, idata.copy())[0]) for idata in results)
        yield row
