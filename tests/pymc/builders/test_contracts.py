"""What PyMC's users expect of any model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr

import gsn_pymc as gsn
from tests.answers import QUIET, assert_mean, assert_recovers, simulate
from tests.recordings import heaped


@pytest.mark.parametrize("record", [lambda rng, y: y, lambda rng, y: heaped(rng, y, 0.6, 5, 1)])
def test_a_censored_regression_predicts_at_new_rows(rng, record):
    rows = pd.DataFrame({"x": rng.normal(size=200)})
    y = record(rng, 8 * rows.x + simulate(rng, 12, 4, 0.5, 200))
    rows = rows.assign(y=np.minimum(y, 50), censored=y > 50)
    draws = {"mu": 12.0, "sigma": 4.0, "p": 0.5}
    with gsn.build_regression_model("y ~ x", rows, censoring="censored") as model:
        fixed = pm.do(
            model, draws | {"beta": np.array([0.0, 8.0])}, make_interventions_shared=False
        )
    empty = xr.Dataset({"unused": (("chain", "draw"), np.zeros((1, 500)))})
    with fixed:
        pm.set_data({"X": [[1, -10], [1, 0], [1, 10]]}, coords={"observation": range(3)})
        options = {"predictions": True, "progressbar": False, "random_seed": 1}
        predicted = pm.sample_posterior_predictive(empty, **options).predictions.y
    for row, mean in enumerate([-56, 24, 104]):
        assert_mean(predicted[..., row], mean)


def two_columns(rng, x):
    return np.column_stack([x, x + rng.normal(size=len(x))])


BUILDERS = {
    "marginal": lambda rng, x: gsn.build_model(x.round(1)),
    "latent": lambda rng, x: gsn.build_latent_model(x),
    "regression": lambda rng, x: gsn.build_regression_model(rng.normal(size=len(x)), x),
    "hierarchical": lambda rng, x: gsn.build_hierarchical_model(x, np.arange(len(x)) % 3),
    "mixture": lambda rng, x: gsn.build_mixture_model(np.r_[x, -x]),
    "multivariate": lambda rng, x: gsn.build_multivariate_model(two_columns(rng, x)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILDERS)
def test_single_precision(rng, name):
    x = simulate(rng, 5, 0.5, 0.4, 150)
    with pytensor.config.change_flags(floatX="float32"), BUILDERS[name](rng, x):
        posterior = pm.sample(200, tune=200, compute_convergence_checks=False, **QUIET).posterior
    assert_recovers(abs(posterior.to_dataset()[["mu", "p"]]), {"mu": 5, "p": 0.4})
