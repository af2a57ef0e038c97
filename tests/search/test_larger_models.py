import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import optimize, stats

import gsn_pymc as gsn
from tests.answers import brute, brute_vector, gradient, simulate


def test_empirical_bayes_matches_the_normal_closed_form(rng):
    sizes = rng.integers(1, 20, 15)
    groups = {f"g{i}": rng.normal(rng.normal(3, 1), 0.8, size) for i, size in enumerate(sizes)}
    means = np.array([values.mean() for values in groups.values()])
    exact = optimize.minimize(
        lambda h: -stats.norm.logpdf(means, h[0], np.sqrt(h[1] ** 2 + 0.64 / sizes)).sum(), [3, 1]
    ).x
    priors = gsn.empirical_bayes(groups, fixed={"sigma": 0.8, "p": 1}, random_seed=1)
    assert_allclose(priors.mu, exact, atol=0.02)


def test_empirical_bayes_on_combs(rng):
    index, mus = np.repeat(range(12), 40), rng.normal(5, 0.6, 12)
    frame = pd.DataFrame({"site": index, "x": simulate(rng, mus[index], 0.4, 0.5, 480)})
    priors = gsn.empirical_bayes(frame, "site", random_seed=1)
    assert_allclose(priors.mu, [mus.mean(), mus.std()], atol=0.06)
    assert_allclose(
        [priors.sigma[1] / priors.sigma[0], priors.p[0] / sum(priors.p)], [0.4, 0.5], atol=0.06
    )


def test_bic_finds_the_number_of_components(rng):
    x = np.r_[simulate(rng, 3.1, 0.2, 0.6, 150), simulate(rng, 5, 0.3, 0.5, 200)]
    assert gsn.compare_mixtures(x, max_components=3).bic.idxmin() == 2
    assert gsn.compare_mixtures(x[150:], max_components=2).bic.idxmin() == 1


def test_membership_probabilities():
    x, draw = (
        np.array([1.0, 3.0, 8.0]),
        {"weights": [0.3, 0.7], "mu": [1, 4.0], "sigma": [1, 1.0], "p": [0.5, 0.8]},
    )
    posterior = xr.Dataset(
        {key: (("chain", "draw", "component"), [[v]]) for key, v in draw.items()}
    )
    idata = xr.DataTree.from_dict(
        {"posterior": posterior, "observed_data": xr.Dataset({"x": ("observation", x)})}
    )
    parts = (
        np.exp(brute("logpdf", x[:, None], draw["mu"], draw["sigma"], draw["p"])) * draw["weights"]
    )
    assert_allclose(gsn.membership_probabilities(idata), parts / parts.sum(axis=1, keepdims=True))


def test_multivariate_em_ends_where_the_score_vanishes(rng):
    counts = rng.geometric(0.4, (150, 1))
    x = counts * [5, 1] + np.sqrt(counts) * rng.multivariate_normal(
        [0, 0], [[1, 0.9], [0.9, 1]], 150
    )
    found = gsn.fit_multivariate_mle(x)

    def log_likelihood(a, b, aa, ab, bb, p):
        return brute_vector(x, np.array([a, b]), np.array([[aa, ab], [ab, bb]]), p, terms=60).sum()

    point = [*found.mu, *found.cov[np.triu_indices(2)], found.p]
    assert_allclose(found.log_likelihood, log_likelihood(*point))
    assert_allclose(gradient(log_likelihood, point, [1e-4] * 6), 0, atol=0.01)
    assert_allclose(found.mu, [5, 1], atol=0.25)


def test_one_column_gives_the_univariate_fit():
    found = gsn.fit_multivariate_mle(gsn.datasets.guinea_pigs()[:, None] / 50)
    assert_allclose(found.log_likelihood, -107.117804, atol=1e-6)


def test_the_vine_is_the_lkj_prior(rng):
    counts = rng.geometric(0.4, (40, 1))
    model = gsn.build_multivariate_model(counts * 3 + rng.normal(size=(40, 3)), eta=1.5)
    corr = pm.draw(model["corr"], 1500, random_seed=1, mode="FAST_COMPILE")
    for i, j in ((1, 0), (2, 0), (2, 1)):
        assert stats.kstest(corr[:, i, j], stats.beta(2, 2, -1, 2).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gsn.build_hierarchical_model([1, 2, 3], ["a", "a", "a"]), "single label"),
        (
            lambda: gsn.build_hierarchical_model([1, 2, 3], ["a", None, "b"]),
            "missing label at position 1",
        ),
        (lambda: gsn.build_hierarchical_model([1, 2, 3], ["a", "b"]), "2 labels for 3"),
        (lambda: gsn.build_mixture_model(np.arange(9), 3), "at most 2 components"),
        (
            lambda: gsn.build_multivariate_model(np.arange(20).reshape(10, 2)),
            "Column 1 .* collinear",
        ),
        (lambda: gsn.build_multivariate_model(np.arange(20)), "row for each observation"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("seed", range(4))
def test_rounded_vectors_do_not_give_the_spike(seed):
    rng = np.random.default_rng(seed)
    counts = rng.geometric(0.55, (30, 1))
    x = np.rint(counts * [3, -1.5, 0.6] + 1.2 * np.sqrt(counts) * rng.normal(size=(30, 3)))
    # The probability of a unit cell cannot exceed one.
    assert gsn.fit_multivariate_mle(x).log_likelihood < -30 * 3


def test_multivariate_fit_reaches_the_end_of_a_flat_ridge(rng):
    x = simulate(rng, 0.2, 0.1, 0.01, 3000)
    found = gsn.fit_multivariate_mle(x[:, None])
    assert found.converged
    assert_allclose(found.log_likelihood, gsn.fit_mle(x).log_likelihood, atol=1e-4)
