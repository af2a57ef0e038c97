import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose

import gsn_pymc as gsn
from gsn_pymc.stats import geomskewnorm
from tests.answers import brute, gradient, simulate

PIGS, FIBRES = gsn.datasets.guinea_pigs() / 50, gsn.datasets.fibre_strength()
VAGUE = {"mu": (0, 100), "p": (1, 1)}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("x", "priors", "expected"),
    [
        (PIGS, None, (1.129256, 0.421877, 0.565650, -107.117804)),
        (PIGS, {"sigma2": (0.1, 0.1)}, (1.123438, 0.413100, 0.562735, -107.128565)),
        (PIGS, {"sigma": (0.1, 0.1)}, (1.124393, 0.414517, 0.563213, -107.125334)),
        (FIBRES, None, (2.451333, 0.491543, 1, -48.902562)),
    ],
)
def test_published_fits(sign, x, priors, expected):
    found = gsn.fit_map(sign * x, VAGUE | priors) if priors else gsn.fit_mle(sign * x)
    assert_allclose(
        [sign * found.mu, found.sigma, found.p, found.log_likelihood], expected, atol=1e-6
    )


def test_criteria_and_other_optima():
    found = gsn.fit_mle(PIGS)
    assert_allclose([found.aic, found.bic], [220.2356, 227.0656], atol=1e-4)
    assert_allclose(
        found.other_optima.iloc[0, :4], [0.579959, 0.152464, 0.290504, -112.076714], atol=1e-6
    )


def test_plain_em_reproduces_agarwals_figure_6():
    rows = [(1.4, 0.8, 0.4), (1.169, 0.431, 0.585), (1.136, 0.417, 0.569), (1.127, 0.414, 0.565)]
    rows += [(1.125, 0.413, 0.563)] + [(1.124, 0.413, 0.563)] * 2 + [(1.123, 0.413, 0.563)] * 14
    priors = VAGUE | {"sigma2": (0.1, 0.1)}
    found = gsn.fit_map(
        PIGS, priors, start=rows[0], accelerate=False, max_iterations=200, tolerance=0
    )
    assert_allclose(found.path.iloc[::10, :3].round(3), rows)
    assert (np.diff(found.path.objective) > -1e-11).all()
    quick = gsn.fit_map(PIGS, priors, start=rows[0])
    assert len(quick.path) < 15
    assert_allclose(quick.mu, found.mu, rtol=1e-8)


def test_standard_errors_invert_the_observed_information():
    found = gsn.fit_mle(PIGS)

    def score(*theta):
        return gradient(lambda *t: brute("logpdf", PIGS, *t, terms=99).sum(), theta, [1e-3] * 3)

    information = -gradient(score, [found.mu, found.sigma, found.p], [1e-3] * 3)
    assert_allclose(
        list(found.standard_errors.values()), np.diag(np.linalg.inv(information)) ** 0.5, rtol=1e-3
    )


@pytest.mark.parametrize("options", [{}, {"start": (1.4, 0.8, 0.4), "accelerate": False}])
def test_on_the_boundary_p_has_no_standard_error(options):
    found = gsn.fit_mle(FIBRES, **options)
    assert found.p == 1
    assert (found.path.p <= 1).all()
    expected = [FIBRES.std() / 69**0.5, FIBRES.std() / 138**0.5, np.nan]
    assert_allclose(list(found.standard_errors.values()), expected, rtol=1e-3)


@pytest.mark.parametrize("theta", [(50, 15, 0.5), (30, 25, 0.2), (8, 8, 0.07)])
def test_never_the_rounding_spike(rng, theta):
    for _ in range(5):
        found = gsn.fit_mle(np.maximum(1, np.rint(simulate(rng, *theta, 100))))
        assert not 0.125 < found.mu < 2.5 or found.sigma > found.mu / 4


def test_a_custom_prior_gives_the_same_mode():
    found = gsn.fit_map(PIGS, VAGUE | {"sigma2": pm.InverseGamma.dist(0.1, 0.1)})
    assert_allclose([found.mu, found.sigma, found.p], [1.123438, 0.413100, 0.562735], atol=1e-6)


def test_scipy_interface():
    assert_allclose(geomskewnorm.fit(PIGS), (1.129256, 0.421877, 0.565650, 0, 1), atol=1e-6)
    assert_allclose(geomskewnorm.fit(PIGS, fp=1, floc=1), (PIGS.mean() - 1, PIGS.std(), 1, 1, 1))


def test_unfinished_em_says_so():
    with pytest.warns(gsn.ConvergenceWarning, match="max_iterations"):
        assert not gsn.fit_mle(
            PIGS, start=(3, 3, 0.9), accelerate=False, max_iterations=3
        ).converged


def test_a_small_sample_does_not_give_a_chance_comb(rng):
    estimates = [gsn.fit_mle(simulate(rng, 20, 7, 0.5, 30)) for _ in range(30)]
    assert sum(found.sigma < found.mu / 12 for found in estimates) <= 3


def test_an_objective_without_a_maximum_is_not_converged():
    # Taken as exact, counts have an infinite likelihood at mu = 1 and sigma = 0.
    with pytest.warns(gsn.ConvergenceWarning, match="no maximum"):
        assert not gsn.fit_mle([1, 1, 2, 3, 5], resolution=0, start=(1, 0.1, 0.4)).converged
