import numpy as np
import pytest
from numpy.testing import assert_allclose

from gsn_pymc.data.sample import Sample
from gsn_pymc.model.priors import Priors
from gsn_pymc.model.target import survey
from gsn_pymc.series.elementwise import log_likelihood
from tests.answers import simulate
from tests.plain import log_likelihood_of, target_of, to_points, to_thetas
from tests.recordings import significant


def assert_equals_direct_sum(sample, thetas):
    target = target_of(sample, Priors())
    assert len(target.tally.panels) > 0
    points = to_points(target, np.array(thetas, dtype=float))
    at = survey(target, points)
    for theta, total, score in zip(
        to_thetas(target, points), at.log_likelihood, at.score[:, :3], strict=True
    ):
        partials = log_likelihood(*sample.bounds(theta[1]), *theta)[3:]
        partials -= log_likelihood([sample.truncated_below], np.inf, *theta)[3:]
        assert_allclose(total, log_likelihood_of(sample, *theta).sum(), rtol=1e-10)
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


def test_summary_with_cells_of_several_widths(rng):
    x = simulate(rng, 20, 6, 0.5, 20_000)
    by_row = Sample(x, resolution=np.where(x > 50, 2.0, 0.0) + 5 * (x < 9), rounded_below=5.0)
    by_digits = Sample(significant(x, 3), resolution=1e-3, digits=3.0, rounded_below=5.0)
    for sample in (by_row, by_digits):
        assert_equals_direct_sum(sample, [(20, 6, 0.5), (19, 4, 0.4), (1, 0.3, 0.03)])
