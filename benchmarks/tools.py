"""Data and timers that the benchmarks share."""

import time
from pathlib import Path

import arviz_stats
import numpy as np

from gsn_pymc.stats import geomskewnorm

PRIORS = {"mu": (0, 100), "sigma": (1, 1), "p": (1, 1)}
SHAPES = {
    "skewed": (2, 1, 0.5),
    "symmetric": (0, 1, 0.5),
    "comb": (5, 0.5, 0.4),
    "near-normal": (3, 1, 0.97),
    "small p": (1, 0.15, 0.03),
}
QUIET = {"progressbar": False, "quiet": True, "compute_convergence_checks": False}
PEAK_MEMORY = 'int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 2**20'
"""Code for a process's peak memory in GiB. That of getrusage is inherited from the parent."""


def simulate(size, shape="skewed", seed=0):
    return geomskewnorm.rvs(*SHAPES[shape], size=size, random_state=seed)


def reference_case(name):
    folder = Path(__file__).parents[1] / "tests" / "reference" / "posteriors"
    return np.loadtxt(folder / f"{name}.csv", skiprows=1)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def side_by_side(*functions, rounds=7, seconds=0.1):
    """Time the functions in turn, and return each one's median seconds a call."""
    for function in functions:
        function()
    calls = [max(1, int(seconds / timed(function)[0])) for function in functions]
    times = [
        [
            timed(lambda f=f, n=n: [f() for _ in range(n)])[0] / n
            for f, n in zip(functions, calls, strict=True)
        ]
        for _ in range(rounds)
    ]
    return np.median(times, axis=0).tolist()


def least_ess(idata, names=("mu", "sigma", "p")):
    ess = arviz_stats.ess(idata.posterior.to_dataset()[list(names)])
    return float(min(ess[name].min() for name in names))


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def contest(task, unit, by_hand, ours):
    """Make a row of the table against the baseline. A rate is better higher, a time lower."""
    ratio = ours / by_hand if unit.endswith("/s") else by_hand / ours
    by_hand, ours = (f"{figure(value)} {unit}" for value in (by_hand, ours))
    return {"task": task, "by hand": by_hand, "gsn_pymc": ours, "ratio": figure(ratio)}


def alone(task, result):
    """Make a row of that table for a task that the baseline cannot do."""
    return {"task": task, "by hand": "", "gsn_pymc": result, "ratio": ""}
