import numpy as np
import pymc as pm
import pytest

import gsn_pymc as gsn
from gsn_pymc.pymc.recognition import recognise
from tests.answers import QUIET, assert_matches_case, assert_recovers, case


def test_jumps_share_the_mass_between_modes_rightly():
    x, priors = case("two_modes")
    with gsn.build_multivariate_model(x[:, None], priors) as model:
        assert len(recognise(model).placement.landscape.posterior.notable) > 1
        idata = pm.sample(2500, **QUIET)
    idata["posterior"] = idata.posterior.to_dataset().isel(column=0)
    assert_matches_case(idata, "two_modes", least_ess=200)


@pytest.mark.slow
def test_coarse_rounding_in_the_multivariate_model(rng):
    counts = rng.geometric(0.5, (200, 1))
    x = counts * [5, 2] + np.sqrt(counts) * rng.normal(0, [0.35, 1], (200, 2))
    x[:, 0] = x[:, 0].round()
    with gsn.build_multivariate_model(x):
        idata = pm.sample(500, tune=500, **QUIET)
    assert idata.posterior.rounding_error.shape[2:] == (200, 1)
    assert_recovers(idata.posterior, {"mu": np.array([5, 2]), "sigma": np.array([0.35, 1])}, sds=3)
