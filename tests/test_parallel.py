import multiprocessing
import os
import pickle

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gsn_pymc import fit_many, parallel
from gsn_pymc.pymc.custom_priors import compiled_log_density
from tests.answers import simulate


def test_long_jobs_stay_in_a_daemon(monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_WORTH_WORKERS", 0)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert parallel.run_tasks(os.getpid, [()] * 5) == [os.getpid()] * 5


@pytest.mark.slow
def test_fit_many_in_a_pool_worker(rng):
    groups = dict(enumerate(simulate(rng, 2, 0.5, 0.5, (1000, 60))))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        table = pool.apply(fit_many, [groups], {"draws": 200, "progressbar": False})
    assert np.isfinite(table["mean"]).sum() == 3000


def test_a_copy_of_a_prior_is_not_compiled_again():
    prior = pm.Laplace.dist(0.0, 2.0)
    first, copied, other = (
        compiled_log_density(distribution, False, True)
        for distribution in (prior, pickle.loads(pickle.dumps(prior)), pm.Laplace.dist(0.0, 3.0))
    )
    assert copied is first
    assert_allclose([first.ctypes(1.0), other.ctypes(1.0)], stats.laplace.logpdf(1, scale=[2, 3]))
