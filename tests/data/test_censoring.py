import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gsn_pymc as gsn
from tests.answers import (
    QUIET,
    assert_recovers,
    assert_same_posterior,
    brute,
    brute_interval,
    gradient,
    simulate,
)

PIGS = gsn.datasets.guinea_pigs() / 50


@pytest.mark.parametrize("options", [{}, {"start": (1.4, 0.8, 0.4), "accelerate": False}])
def test_guinea_pigs_censored_at_four(options):
    found = gsn.fit_mle(stats.CensoredData.right_censored(np.minimum(PIGS, 4), PIGS > 4), **options)
    expected = 1.136450, 0.422748, 0.582191, -92.966045
    assert_allclose([found.mu, found.sigma, found.p, found.log_likelihood], expected, atol=1e-6)


def test_em_under_truncation_ends_where_the_score_vanishes():
    x = PIGS[(PIGS > 0.7) & (PIGS < 6)]
    found = gsn.fit_mle(x, truncation=(0.7, 6), start=(1.2, 0.5, 0.5), accelerate=False)

    def log_likelihood(*theta):
        return (brute("logpdf", x, *theta) - brute_interval(0.7, 6, *theta)).sum()

    assert_allclose(
        gradient(log_likelihood, [found.mu, found.sigma, found.p], [1e-4] * 3), 0, atol=1e-5
    )


def test_all_kinds_together(rng):
    x = simulate(rng, 5, 0.8, 0.4, 300)
    x = x[x > 4]
    exact, cells = x[:120], np.floor(x[120:])
    intervals = np.column_stack([cells, cells + 2])[(cells > 5) & (cells < 20)]
    left, right = np.full((cells <= 5).sum(), 6.0), np.full((cells >= 20).sum(), 20.0)
    intervals[:, 1] -= 1
    data = stats.CensoredData(exact, left=left, right=right, interval=intervals)
    idata = gsn.fit(data, truncation=(4, None), random_seed=1)
    assert_recovers(idata.posterior, {"mu": 5, "sigma": 0.8, "p": 0.4})

    with gsn.build_model(data, truncation=(4, None)):
        by_nuts = pm.sample(500, **QUIET)
        few = by_nuts.isel(draw=range(3), missing_dims="ignore")
        pointwise = pm.compute_log_likelihood(few, progressbar=False).log_likelihood.x
        assert (
            pm.sample_posterior_predictive(few, progressbar=False).posterior_predictive.x.min() >= 4
        )
    assert_same_posterior(by_nuts.posterior, idata.posterior)
    theta = [few.posterior[name][0, 0].item() for name in ("mu", "sigma", "p")]
    bounds = np.vstack([[(4, 6)] * len(left), [(20, np.inf)] * len(right), intervals]).T
    expected = np.r_[brute("logpdf", exact, *theta), brute_interval(*bounds, *theta)] - brute(
        "logsf", 4, *theta
    )
    assert_allclose(pointwise[0, 0], expected)
    assert_allclose(gsn.add_log_likelihood(few).log_likelihood.x[0, 0], expected)
    assert gsn.add_posterior_predictive(few).posterior_predictive.x.min() >= 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gsn.fit(PIGS, truncation=(1, None)), "outside the truncation .* position 0"),
        (lambda: gsn.fit(PIGS, truncation=(9, 0)), "low < high"),
        (lambda: gsn.fit(stats.CensoredData(right=PIGS)), "censored on one side"),
        (lambda: gsn.fit(PIGS, truncation=(0, None), method="gibbs"), "cannot use censored"),
        (
            lambda: gsn.build_latent_model(stats.CensoredData(PIGS, right=[1])),
            "cannot use censored",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
