"""How often a recording grid is mistaken for a comb, and a real comb is lost."""

import itertools
import warnings

import numpy as np

import gsn_pymc as gsn
from gsn_pymc.parallel import run_tasks, unwrap
from gsn_pymc.search.posterior import make_posterior
from tests.recordings import GRIDS, comb, recorded

SIZES = (30, 50, 100, 300, 2000)
# The kinds of data, and the number of sets for each kind and size.
FAMILIES = {
    "grids": (GRIDS, 40),
    "combs": (["exact", "rounded"], 120),
    "blunted combs": (["blunted"], 60),
}
COLUMNS = ["`fit_mle` wrong", "dominant mode wrong", "said to be level", "refused as a heap"]
GRID_SPACINGS = np.outer([1, 2, 2.54, 5, 10, 20], [1, 0.5]).ravel()


def trial(kind, size, seed):
    y, _, truth = (recorded if kind in GRIDS else comb)(np.random.default_rng(seed), kind, size)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            estimate, mode = gsn.fit_mle(y), make_posterior(y, None).values
        except ValueError as error:
            if "has a heap" not in str(error):
                raise
            return False, False, False, True
    mu, sigma = np.array([[estimate.mu, mode[0]], [estimate.sigma, mode[1]]])
    wrong = abs(mu / truth - 1) > 0.1
    if kind in GRIDS:
        # Small samples fit some comb by chance, recorded or not. A grid's comb has its spacing.
        on_grid = (abs(mu[:, None] / GRID_SPACINGS - 1) < 0.03).any(axis=1)
        wrong = on_grid & (mu < 0.75 * truth) & (sigma < mu / 5)
    return *wrong, any(warning.category is gsn.RecordingWarning for warning in caught), False


def rows():
    seeds = itertools.count(20_000)
    for family, (kinds, repeats) in FAMILIES.items():
        tasks = [(*case, next(seeds)) for case in list(itertools.product(kinds, SIZES)) * repeats]
        results = np.array(unwrap(run_tasks(trial, tasks, progressbar=False)))
        smallest = results[[task[1] == SIZES[0] for task in tasks]]
        for name, part in ((family, results), (f"those with n = {SIZES[0]}", smallest)):
            rates = (f"{rate:.1%}" for rate in part.mean(axis=0))
            yield {"data": name, "sets": f"{len(part):,}", **dict(zip(COLUMNS, rates, strict=True))}
