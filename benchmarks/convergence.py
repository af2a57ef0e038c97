"""The worst diagnostics of `fit` with default settings, over five seeds, on hard posteriors."""

import numpy as np

import gsn_pymc as gsn
from benchmarks.cases import Case
from benchmarks.forms import real_jobs
from benchmarks.tools import figure, timed
from gsn_pymc.results.summaries import parameter_summary


def jobs():
    yield from real_jobs()
    for law in ("near-normal", "small p"):
        x, y = Case(law, 300).regression
        table = {"a": x[:, 0], "b": x[:, 1], "y": y}
        yield f"Simulated regression, {law}", table, {"formula": "y ~ a + b"}
    for size in (100, 1000):
        values, labels = Case("small p", size).grouped
        yield f"Ten groups at p = 0.01, n = {size:,}", values, {"groups": labels}


def rows():
    for name, data, keywords in jobs():
        options = {"progressbar": False, "warn": False} | keywords
        seconds, runs = zip(
            *(timed(gsn.fit, data, random_seed=seed, **options) for seed in range(5)), strict=True
        )
        tables = list(map(parameter_summary, runs))
        diverged = max(float(np.mean(run.sample_stats.get("diverging", 0.0))) for run in runs)
        yield {
            "data": name,
            "R-hat": f"{max(table.r_hat.max() for table in tables):.3f}",
            "bulk ESS": figure(min(table.ess_bulk.min() for table in tables)),
            "divergent": f"{diverged:.2%}",
            "seconds": f"{figure(min(seconds))} to {figure(max(seconds))}",
        }
