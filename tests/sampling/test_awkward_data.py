"""Each gets a right answer or a clear error."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gsn_pymc as gsn
from gsn_pymc.stats import geomskewnorm
from tests.answers import assert_mean, assert_recovers, simulate


def test_two_observations(rng):
    x, priors = np.array([1.3, 3.1]), {"mu": (1, 2), "sigma": (3, 2), "p": (2, 2)}
    size = 400_000
    mu, sigma, p = rng.normal(1, 2, size), 2 / rng.gamma(3, size=size), rng.beta(2, 2, size)
    weights = geomskewnorm.pdf(x[:, None], mu, sigma, p).prod(axis=0)
    assert_mean(gsn.fit(x, priors, random_seed=1).posterior.p, np.average(p, weights=weights))
    assert np.isfinite(gsn.fit(x, random_seed=1, warn=False).posterior.sigma).all()
    with pytest.raises(ValueError, match="3 free parameters from 2"):
        gsn.fit_mle(x)


@pytest.mark.parametrize(("centre", "sd"), [(1e9, 1), (1, 1e-10), (-1e90, 1e89), (1e-80, 1e-82)])
def test_normal_data_far_from_zero(rng, centre, sd):
    x = rng.normal(centre, sd, 500)
    assert_recovers(
        gsn.fit(x, random_seed=1).posterior, {"mu": x.mean(), "sigma": x.std(), "p": 1}, sds=1.5
    )
    found = gsn.fit_mle(x)
    assert_allclose(
        [(found.mu - x.mean()) / sd, found.sigma / x.std(), found.p], [0, 1, 1], atol=1e-3
    )


def test_a_huge_outlier(rng):
    x = np.r_[simulate(rng, 2, 1, 0.5, 100), 1e9]
    posterior = gsn.fit(x, random_seed=1).posterior
    # GSN's tail is exponential, so one such value sets the mean, much as for an exponential law.
    assert_mean(posterior.p / posterior.mu, 1 / x.mean(), 0.02 / x.mean())


def test_heavy_ties(rng):
    x = np.rint(rng.normal(10.2, 0.4, 5000))
    assert len(np.unique(x)) <= 4
    assert_recovers(gsn.fit(x, random_seed=1).posterior, {"mu": 10.2, "sigma": 0.4})


def test_a_million_points(rng):
    x = simulate(rng, 5, 0.5, 0.4, 1_000_000)
    idata = gsn.fit(x, draws=500, random_seed=1)
    assert_recovers(idata.posterior, {"mu": 5, "sigma": 0.5, "p": 0.4})
    with pytest.raises(ValueError, match="Thin the draws"):
        gsn.add_log_likelihood(idata)


@pytest.mark.slow
def test_two_processes_compile_into_one_empty_cache(tmp_path):
    code = "import gsn_pymc as g; x = g.datasets.guinea_pigs(); "
    code += "print(g.fit(x, random_seed=1).posterior.mu.mean().item())"
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stdout": -1, "stderr": -1}
    running = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(2)]
    (first, notice), (second, _) = (process.communicate() for process in running)
    third = subprocess.run([sys.executable, "-c", code], **options, check=True)
    assert b"compiling" in notice
    assert (first, b"") == (second, third.stderr) == (third.stdout, b"")
