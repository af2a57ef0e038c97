"""Building the model and a bare pm.sample() on a new data set, with warm caches."""

import numpy as np
import pymc as pm

import gsn_pymc as gsn
from benchmarks import baseline
from benchmarks.tools import PRIORS, contest, simulate, timed


def rows():
    builders = baseline.marginal_model, lambda x: gsn.build_model(x, PRIORS)

    def run(build, x):
        return pm.sample(model=build(x), random_seed=1, quiet=True)

    for size in (72, 500):
        fresh = [simulate(size, seed=None) for _ in range(4)]
        times = [[timed(run, build, x)[0] for build in builders] for x in fresh]
        by_hand, ours = np.median(times[1:], axis=0).tolist()
        yield contest(f"data to draws, n = {size}", "s", by_hand, ours)
