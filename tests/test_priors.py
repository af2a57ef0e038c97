import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose

from gsn_pymc.priors import Priors, as_priors


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"sigma": (1, 1), "sigma2": (1, 1)}, ValueError, "both sigma and sigma2"),
        ({"mu": (0, 0)}, ValueError, "sd of the prior for mu"),
        ({"mu": (np.nan, 1)}, ValueError, "mean of the prior for mu"),
        ({"sigma": (-1, 1)}, ValueError, "shape of the prior for sigma"),
        ({"p": 0}, ValueError, r"p must lie in \(0, 1\]"),
        ({"p": 1.5}, ValueError, "p must lie"),
        ({"sigma": 0}, ValueError, "sigma must lie"),
        ({"p": (1, 2, 3)}, TypeError, r"pair \(a, b\)"),
        ({"mu": "wide"}, TypeError, "prior for mu"),
        ({"tau": 1}, ValueError, "unknown key 'tau'"),
        ({"sigma": pm.Normal.dist(1, 1)}, ValueError, "pm.Truncated"),
        ({"mu": pm.Poisson.dist(1)}, ValueError, "continuous scalar"),
        ([1, 2], TypeError, "Priors or a dict"),
    ],
)
def test_impossible_priors_are_named(given, error, message):
    with pytest.raises(error, match=message):
        as_priors(given)


def test_a_model_variable_is_refused():
    with pm.Model(), pytest.raises(ValueError, match="unnamed"):
        Priors(mu=pm.Normal("m"))


def test_defaults_follow_the_units(rng):
    x = rng.gamma(2, size=50)
    first, second = Priors().with_defaults(x), Priors().with_defaults(-1e6 * x)
    assert_allclose(second.mu, np.multiply(first.mu, 1e6))
    assert_allclose(second.sigma, np.multiply(first.sigma, [1, 1e6]))
