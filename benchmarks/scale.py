"""Large samples and many samples, in a warm process unless said otherwise."""

import subprocess
import sys

import numpy as np
import pymc as pm

import gsn_pymc as gsn
from benchmarks import baseline
from benchmarks.gradient import compiled
from benchmarks.tools import (
    PEAK_MEMORY,
    PRIORS,
    SHAPES,
    alone,
    contest,
    least_ess,
    side_by_side,
    simulate,
    timed,
)

TEN_MILLION = """
import time, arviz_stats, gsn_pymc as gsn
x = gsn.stats.geomskewnorm.rvs(2, 1, 0.5, size=10_000_000, random_state=0)
start = time.perf_counter()
idata = gsn.fit(x, progressbar=False)
seconds, ess = time.perf_counter() - start, min(arviz_stats.ess(idata).values()).item()
peak = PEAK_MEMORY
print(f"{seconds:.1f} s, ESS {ess:,.0f}, peak memory {peak:.2f} GiB")
""".replace("PEAK_MEMORY", PEAK_MEMORY)


def rows():
    x = simulate(1_000_000)
    by_hand, ours = side_by_side(
        compiled(baseline.marginal_model(x[:100_000]), [2, 0, 0]),
        compiled(gsn.build_model(x, PRIORS), np.zeros(3)),
        rounds=3,
    )
    yield contest("gradient, n = 1,000,000", "µs", 1e6 * 10 * by_hand, 1e6 * ours)

    gsn.fit(x[:1000])
    for shape in SHAPES:
        seconds, idata = timed(gsn.fit, simulate(1_000_000, shape), progressbar=False)
        result = f"{seconds:.2f} s, ESS {least_ess(idata):,.0f}"
        yield alone(f"`fit`, n = 1,000,000, {shape}", result)
    result = subprocess.run(
        [sys.executable, "-c", TEN_MILLION], capture_output=True, text=True, check=True
    )
    yield alone("`fit`, n = 10,000,000, in a new process", result.stdout.strip())

    def sample(size):
        return lambda: pm.sample(model=gsn.build_model(x[:size]), quiet=True)

    small, large = side_by_side(sample(1000), sample(1_000_000), rounds=3)
    result = f"{large:.1f} s, {large / small:.1f}× its time at n = 1,000"
    yield alone("`build_model` and `pm.sample`, n = 1,000,000", result)

    seconds, table = timed(
        gsn.fit_many, dict(enumerate(x[:100_000].reshape(1000, 100))), progressbar=False
    )
    result = f"{seconds:.0f} s on two cores, {table.group[table.problem != ''].nunique()} flagged"
    yield alone("`fit_many`, 1,000 sets of 100", result)
