import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import gsn_pymc as gsn
from gsn_pymc.comparison.training import log_pair_marginals
from gsn_pymc.search.posterior import make_posterior
from tests.answers import CASES, Z, brute, case, simulate

PIGS, FIBRES = gsn.datasets.guinea_pigs() / 50, gsn.datasets.fibre_strength()
PRIORS = {"mu": (0, 10), "sigma": (1, 1), "p": (1, 1)}


def normal_evidence(x, mean, sd, prior):
    """Integrate mu in closed form, and sigma by quadrature."""

    def log_joint(sigma):
        cov = sigma**2 * np.eye(len(x)) + sd**2
        return stats.multivariate_normal.logpdf(x, np.full(len(x), mean), cov) + prior.logpdf(sigma)

    top = log_joint(x.std())
    area = integrate.quad(
        lambda t: np.exp(log_joint(x.std() * np.exp(t)) + t - top), -3, 6, points=[0]
    )[0]
    return top + np.log(area * x.std())


@pytest.mark.parametrize("name", CASES)
def test_evidence_matches_the_reference(name):
    evidence = gsn.log_evidence(*case(name), random_seed=1)
    assert abs(evidence.value - CASES[name]["log_evidence"]) < 0.02


def test_evidence_of_the_normal_model_matches_quadrature_within_its_error():
    exact = normal_evidence(FIBRES, 0, 10, stats.invgamma(1))
    runs = [gsn.log_evidence(FIBRES, PRIORS | {"p": 1}, random_seed=seed) for seed in range(40)]
    z = [(run.value - exact) / run.error for run in runs]
    assert abs(np.mean(z)) < Z / 40**0.5
    assert abs(np.std(z) - 1) < Z / 80**0.5


def test_approximations():
    x, priors = case("comb")
    assert_allclose(gsn.log_evidence(x, priors, method="laplace").value, -548.89, atol=0.03)
    assert_allclose(gsn.log_evidence(PIGS, method="bic").value, -227.0656 / 2, atol=1e-4)


def test_tests_of_normality_and_symmetry():
    factor = gsn.bayes_factor(FIBRES, PRIORS | {"p": 1}, PRIORS, prior_odds=0.1, random_seed=1)
    expected = (
        normal_evidence(FIBRES, 0, 10, stats.invgamma(1))
        - gsn.log_evidence(FIBRES, PRIORS, random_seed=2).value
    )
    assert abs(factor.log_bf01 - expected) < Z * factor.error
    assert_allclose(factor.null_probability, 1 / (1 + 10 * factor.bf10))
    assert gsn.bayes_factor(PIGS, random_seed=1).bf10 > 1e6
    assert gsn.bayes_factor(case("symmetric")[0], {"mu": 0}, random_seed=1).bf01 > 10


def test_point_null_and_its_bound():
    null = {"mu": 1.0, "sigma": 0.5, "p": 0.5}
    bound = gsn.bayes_factor_bound(PIGS, null)
    assert_allclose(bound.log_bf01, brute("logpdf", PIGS, **null).sum() + 107.117804, atol=1e-5)
    assert gsn.bayes_factor(PIGS, null, random_seed=1).log_bf01 > bound.log_bf01
    with pytest.raises(ValueError, match="fix all"):
        gsn.bayes_factor_bound(PIGS, {"p": 1})


@pytest.mark.parametrize("p", [(2, 2), (2, 30), 1])
def test_pair_marginals_match_an_average_over_the_prior(rng, p):
    priors, pair = {"mu": (1, 0.7), "sigma": (4, 3), "p": p}, np.array([1.3, 3.1])
    size = 200_000
    p = rng.beta(*p, size) if p != 1 else np.ones(size)
    mu, sigma, counts = (
        rng.normal(1, 0.7, size),
        3 / rng.gamma(4, size=size),
        rng.geometric(p, (2, size)),
    )
    terms = stats.norm.pdf(pair[:, None], counts * mu, np.sqrt(counts) * sigma).prod(axis=0)
    ours = log_pair_marginals(rng, make_posterior(pair, priors, resolution=0), pair[None])[0]
    assert abs(np.exp(ours) - terms.mean()) < Z * terms.std() / size**0.5


def test_intrinsic_factors_barely_move_when_a_vague_prior_widens():
    narrow, wide = (
        gsn.intrinsic_bayes_factors(
            PIGS, PRIORS | {"mu": 0}, PRIORS | {"mu": (0, sd)}, random_seed=1
        ).log_bf01
        for sd in (100, 10_000)
    )
    assert_allclose(wide - narrow, [np.log(100), 0, 0], atol=0.02)
    assert narrow["arithmetic"] < narrow["geometric"]


def test_outlier_scores_match_refits_even_for_a_gross_outlier(rng):
    x = np.r_[simulate(rng, 5, 0.3, 0.5, 30), 7.5, -60.0]
    null = PRIORS | {"p": 1}
    table = gsn.outlier_scores(x, null, [PRIORS, PRIORS | {"p": (8, 8)}], random_seed=1)
    whole = gsn.bayes_factor(x, null, PRIORS, random_seed=2)
    for row in (0, 7, 30, 31):
        without = gsn.bayes_factor(np.delete(x, row), null, PRIORS, random_seed=3)
        error = np.sqrt(whole.error**2 + without.error**2 + table.error[row] ** 2)
        assert abs(table.score[row] - whole.log_bf01 + without.log_bf01) < Z * error
    assert ((table.lower <= table.score) & (table.score <= table.upper)).all()
    assert (table.upper > table.lower).all()


@pytest.mark.parametrize(
    "function",
    [
        gsn.outlier_scores,
        gsn.intrinsic_bayes_factors,
    ],
)
def test_censored_data_are_refused(function):
    with pytest.raises(ValueError, match="cannot use censored"):
        function(stats.CensoredData.right_censored(PIGS, PIGS > 4))


def test_any_two_models_compare_by_their_evidence():
    x = gsn.datasets.guinea_pigs()
    null, alternative = {"log": True, "p": 1}, {"location": True}
    evidence = (
        gsn.log_evidence(x, {"p": 1}, log=True, random_seed=1),
        gsn.log_evidence(x, random_seed=1, **alternative),
    )
    results = (
        gsn.fit(x, {"p": 1}, log=True, draws=9, warn=False),
        gsn.fit(x, draws=9, warn=False, **alternative),
    )
    for factor in (
        gsn.bayes_factor(x, null, alternative, random_seed=2),
        gsn.bayes_factor(*results, random_seed=2),
    ):
        assert abs(factor.log_bf01 - evidence[0].value + evidence[1].value) < 1.5 * Z * factor.error
    with pytest.raises(ValueError, match="not of the same observations"):
        gsn.bayes_factor(results[0], gsn.fit(np.log(x), draws=9, warn=False))
