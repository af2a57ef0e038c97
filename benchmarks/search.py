"""How often a regression starts in the dominant mode, when its errors form a comb."""

import numpy as np

from gsn_pymc.model import presets
from gsn_pymc.model.target import survey
from gsn_pymc.parallel import run_tasks, unwrap
from gsn_pymc.search.posterior import posterior_of
from gsn_pymc.stats import geomskewnorm

SETS = 200


def shortfall(seed):
    """Return how far the start's log-likelihood is under the truth's."""
    rng = np.random.default_rng(seed)
    size, width = rng.choice([100, 300, 1000]), rng.choice([0, 1, 2, 4])
    theta = rng.choice([-5, 5]), 5 * 10 ** rng.uniform(-2.3, -1), 10 ** rng.uniform(-1.52, -0.2)
    x = np.column_stack([np.ones(size), rng.normal(size=(size, width))])
    x[:, 2:3] = x[:, 2:3] > 0
    errors = geomskewnorm.rvs(*theta, size=size, random_state=rng)
    y = x @ rng.normal(0, 10, width + 1) + errors
    posterior = posterior_of(presets.regression(x, y, None, False, True, {}))
    reached = survey(posterior.target, posterior.modes[0].point[None]).log_likelihood[0]
    return geomskewnorm.logpdf(errors, *theta).sum() - reached


def rows():
    tasks = [(seed,) for seed in range(SETS)]
    shortfalls = np.array(unwrap(run_tasks(shortfall, tasks, progressbar=False)))
    yield {"sets": SETS, "start within 5 of the truth's log-likelihood": (shortfalls < 5).sum()}
