import numpy as np
import pytest

from gsn_pymc.model.target import log_density
from gsn_pymc.search.posterior import make_posterior
from tests.answers import case, simulate
from tests.plain import to_points

TRUTHS = {
    "skewed": (2, 1, 0.5),
    "symmetric": (0, 1, 0.5),
    "comb": (5, 0.5, 0.4),
    "comb_large_units": (50, 8, 0.5),
    "left_skewed": (-3, 1, 0.6),
    "small_p": (1, 0.15, 0.03),
}


def test_no_mode_is_lower_than_the_truth(rng):
    for _ in range(150):
        sigma, size = 10 ** rng.uniform(-6, 6), int(10 ** rng.uniform(1.5, 3.3))
        mu = rng.choice([-1, 1]) * sigma * 10 ** rng.uniform(-1.5, 3)
        truth = np.array([[mu, sigma, 10 ** rng.uniform(-1.7, -0.001)]])
        posterior = make_posterior(simulate(rng, *truth[0], size), None)
        highest = max(mode.log_density for mode in posterior.modes)
        assert (
            highest > log_density(posterior.target, to_points(posterior.target, truth)[0]) - 0.01
        ), (truth, size)


@pytest.mark.parametrize("name", TRUTHS)
def test_default_priors_put_the_mode_at_the_truth(name):
    posterior = make_posterior(case(name)[0], None)
    mode = posterior.modes[0]
    error = to_points(posterior.target, np.array([TRUTHS[name]], dtype=float))[0] - mode.point
    assert (abs(error) < 3 * np.sqrt(np.diag(mode.covariance))).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_comb_whose_first_teeth_are_truncated(rng, sign):
    for _ in range(6):
        x = simulate(rng, 5, 0.05, 0.1, 2000)
        truncation = (100, None) if sign > 0 else (None, -100)
        posterior = make_posterior(sign * x[x > 100][:200], None, truncation=truncation)
        assert abs(posterior.values[0] - 5 * sign) < 0.01
