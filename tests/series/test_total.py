import numpy as np
import pytest
from numpy.testing import assert_allclose

from gsn_pymc.data.sample import Sample
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.target import survey, to_points, to_thetas
from gsn_pymc.priors import Priors
from tests.answers import simulate


def assert_equals_direct_sum(sample, thetas):
    target = Posterior(sample, Priors()).target
    assert len(target.tally.panels) > 0
    points = to_points(target, np.array(thetas, dtype=float))
    at = survey(target, points)
    for theta, total, score in zip(
        to_thetas(target, points), at.log_likelihood, at.score, strict=True
    ):
        log, _, *partials = sample.scores(*theta)
        assert_allclose(total, log.sum(), rtol=1e-10)
        assert (abs(score - np.sum(partials, axis=1)) < 1e-7 * np.abs(partials).sum(axis=1)).all()


@pytest.mark.parametrize(
    "truth", [(2, 1, 0.5), (0, 1, 0.1), (5, 0.02, 0.3), (-1, 0.15, 0.02), (1e9, 1, 0.9)]
)
def test_summary_equals_the_direct_sum_for_any_parameters(rng, truth):
    factors = 10 ** (rng.uniform(-1, 1, (40, 3)) * rng.choice([1e-3, 0.3, 2], (40, 1)))
    thetas = np.vstack([truth, np.multiply(truth, factors) + [0.01, 0, 0] * factors])
    assert_equals_direct_sum(Sample(simulate(rng, *truth, 30_000)), thetas)


def test_summary_with_an_outlier_rounding_and_truncation(rng):
    x = np.r_[simulate(rng, 2, 1, 0.5, 20_000).round(2).clip(0), 1e9]
    sample = Sample(x, resolution=0.01, rounded_below=np.inf, truncated_below=0.0)
    assert_equals_direct_sum(sample, [(2, 1, 0.5), (1, 0.01, 1e-4), (0.3, 2, 0.9)])
