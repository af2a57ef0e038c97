"""What every larger builder must show. `make test` runs a few, with one seed on comb-like data."""

from typing import NamedTuple

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose

import gsn_pymc as gsn
from tests.answers import (
    QUIET,
    UNCOMPILED,
    assert_recovers,
    brute,
    brute_interval,
    brute_vector,
    simulate,
)

ERRORS = {"smooth": (2.0, 1.0, 0.5), "comb": (5.0, 0.4, 0.4)}


class Problem(NamedTuple):
    model: pm.Model
    truth: dict
    # The pointwise log-likelihood at one draw, by a plain sum.
    log_likelihood: object


def regression(rng, mu, sigma, p):
    rows = pd.DataFrame({"x": rng.normal(50, 10, 300), "g": rng.choice(["a", "b"], 300)})
    x = np.column_stack([np.ones(300), rows.x, rows.g == "b"])
    y = x @ [3, 0.2, -2] + simulate(rng, mu, sigma, p, 300)
    censored = y > (limit := np.quantile(y, 0.9))
    y = np.minimum(y, limit)

    def log_likelihood(d):
        arguments = y - x @ d["beta"], d["mu"], d["sigma"], d["p"]
        return np.where(censored, brute("logsf", *arguments), brute("logpdf", *arguments))

    model = gsn.build_regression_model("y ~ x + g", rows.assign(y=y), censoring=censored)
    return Problem(model, {"beta": [3, 0.2, -2], "mu": mu, "sigma": sigma, "p": p}, log_likelihood)


def hierarchical(rng, mu, sigma, p):
    index = rng.permutation(np.repeat(range(8), [1, 2, 5, 20, 30, 40, 50, 60]))
    mus = mu * (1 + 0.12 * rng.normal(size=8))
    x = simulate(rng, mus[index], sigma, p, len(index))
    model = gsn.build_hierarchical_model(x, np.array(list("abcdefgh"))[index])
    assert model.coords["group"] == tuple("abcdefgh")
    truth = {"mu": mus, "sigma": sigma, "p": p, "mu_population": mu}
    return Problem(
        model, truth, lambda d: brute("logpdf", x, d["mu"][index], d["sigma"][index], d["p"][index])
    )


def mixture(rng, mu, sigma, p):
    other = (3.1, 0.2, 0.6) if mu > 5 * sigma else (-3.0, 1.0, 0.6)
    x = np.r_[simulate(rng, *other, 160), simulate(rng, mu, sigma, p, 240)]
    truth = dict(zip(("mu", "sigma", "p"), np.transpose([other, (mu, sigma, p)]), strict=True))

    def log_likelihood(d):
        return np.log(
            np.exp(brute("logpdf", x[:, None], d["mu"], d["sigma"], d["p"])) @ d["weights"]
        )

    return Problem(gsn.build_mixture_model(x, 2), truth | {"weights": [0.4, 0.6]}, log_likelihood)


def multivariate(rng, mu, sigma, p):
    mean, counts = np.array([mu, -mu / 2, 0.3]), rng.geometric(p, (250, 1))
    cov = sigma**2 * np.array([[1, 0.5, 0], [0.5, 2, -0.4], [0, -0.4, 1]])
    x = counts * mean + np.sqrt(counts) * rng.multivariate_normal(np.zeros(3), cov, 250)
    truth = {"mu": mean, "cov": cov, "p": p}
    return Problem(
        gsn.build_multivariate_model(x), truth, lambda d: brute_vector(x, d["mu"], d["cov"], d["p"])
    )


RUNS = [("comb", 0)] + [
    pytest.param(shape, seed, marks=pytest.mark.slow)
    for shape, seed in [("comb", 1), ("comb", 2), ("smooth", 0), ("smooth", 1), ("smooth", 2)]
]


@pytest.mark.filterwarnings("ignore:.*Pareto")
@pytest.mark.parametrize(("shape", "seed"), RUNS)
@pytest.mark.parametrize(
    "make", [regression, hierarchical, mixture, pytest.param(multivariate, marks=pytest.mark.slow)]
)
def test_recovers_the_truth_and_serves_the_workflow(make, shape, seed):
    model, truth, log_likelihood = make(np.random.default_rng(seed), *ERRORS[shape])
    is_quick = (shape, seed) == RUNS[0]
    options = UNCOMPILED if is_quick else {}
    with model:
        idata = pm.sample(**QUIET | {"chains": 4} | ({"tune": 300} if is_quick else {}))
        few = idata.isel(draw=range(200), missing_dims="ignore")
        pm.compute_log_likelihood(few, progressbar=False, **options)
        (name,) = few.log_likelihood.data_vars
        predicted = pm.sample_posterior_predictive(few, progressbar=False, random_seed=1, **options)
        prior = pm.sample_prior_predictive(20, random_seed=1, **options)

    assert_recovers(idata.posterior, {key: np.asarray(value) for key, value in truth.items()})
    assert max(az.rhat(idata.posterior[key]).max() for key in truth) <= 1.01
    assert idata.sample_stats.diverging.mean() < 0.003
    draw = {key: value.to_numpy()[0, 0] for key, value in few.posterior.data_vars.items()}
    assert_allclose(few.log_likelihood[name][0, 0], log_likelihood(draw), rtol=1e-9)
    assert 2 < az.loo(few).p < 25
    observed = idata.observed_data[name].to_numpy()
    assert (
        abs((predicted.posterior_predictive[name] < np.median(observed, axis=0)).mean() - 0.5) < 0.1
    )
    assert prior.prior_predictive[name].shape[2:] == observed.shape
    assert not np.isnan(prior.prior_predictive[name]).any()


def test_a_mixture_of_rounded_values_has_the_interval_likelihood(rng):
    x = np.rint(np.r_[simulate(rng, -4, 1, 0.6, 100), simulate(rng, 3, 1, 0.5, 100)])
    model = gsn.build_mixture_model(x, resolution=1)
    names = ["weights", "mu", "sigma", "p"]
    graphs = [
        *model.logp(model["x"], sum=False),
        *model.replace_rvs_by_values([model[n] for n in names]),
    ]
    function = model.compile_fn(graphs, inputs=model.value_vars, mode="FAST_COMPILE")
    logs, weights, *theta = function(model.initial_point())
    parts = brute_interval(x[:, None] - 0.5, x[:, None] + 0.5, *theta, terms=200)
    assert_allclose(logs, np.log(np.exp(parts) @ weights))
