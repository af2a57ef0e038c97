"""How often a recording grid is mistaken for a comb, and a real comb is lost."""

import itertools
import warnings

import numpy as np
import pandas as pd

import gsn_pymc as gsn
from gsn_pymc.parallel import run_tasks, unwrap
from gsn_pymc.posterior.posterior import make_posterior
from tests.recordings import GRIDS, comb, recorded

SIZES = (30, 50, 100, 300, 2000)
SETS_A_CELL = {"grid": 40, "comb": 120}
FIRST_SEED = 10_000
COLUMNS = ["`fit_mle` wrong", "dominant mode wrong", "said to be level"]


def trial(family, kind, size, seed):
    rng = np.random.default_rng(seed)
    y, _, mu = recorded(rng, kind, size) if family == "grid" else comb(rng, kind == "rounded", size)
    with warnings.catch_warnings(record=True, action="always") as caught:
        estimate = gsn.fit_mle(y)
        found = np.array(
            [(estimate.mu, estimate.sigma), make_posterior(y, None).dominant_theta[:2]]
        )
    if family == "comb":
        wrong = abs(found[:, 0] / mu - 1) > 0.1
    else:
        # Small samples fit some comb by chance, recorded or not. A grid's comb has its spacing.
        units = np.outer([1, 2, 2.54, 5, 10, 20], 1 / np.arange(1, 3)).ravel()
        on_grid = (abs(found[:, :1] / units - 1) < 0.03).any(axis=1) & (found[:, 0] < 0.75 * mu)
        wrong = on_grid & (found[:, 1] < found[:, 0] / 5)
    is_level = any(warning.category is gsn.RecordingWarning for warning in caught)
    return *wrong, is_level


def rows():
    cells = [("grid", kind) for kind in GRIDS] + [("comb", "exact"), ("comb", "rounded")]
    cases = [
        (*cell, size)
        for cell, size in itertools.product(cells, SIZES)
        for _ in range(SETS_A_CELL[cell[0]])
    ]
    tasks = [(*case, FIRST_SEED + number) for number, case in enumerate(cases)]
    results = unwrap(run_tasks(trial, tasks, progressbar=False))
    table = pd.DataFrame(results, pd.MultiIndex.from_tuples(cases), COLUMNS)
    for family in ("grid", "comb"):
        parts = {"all": table.loc[family], "n = 30": table.xs((family, 30), level=[0, 2])}
        for name, part in parts.items():
            rates = {column: f"{rate:.1%}" for column, rate in part.mean().items()}
            yield {"data": f"{family}s, {name}", "sets": f"{len(part):,}", **rates}
