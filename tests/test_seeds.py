import numpy as np
import pytest

import gsn_pymc as gsn

X = gsn.datasets.guinea_pigs()


def draws(seed, method="auto"):
    options = {"draws": 10, "tune": 10, "chains": 2, "progressbar": False, "warn": False}
    return gsn.fit(X, method=method, random_seed=seed, **options).posterior.mu.to_numpy()


@pytest.mark.parametrize("method", ["auto", "gibbs", pytest.param("nuts", marks=pytest.mark.slow)])
def test_a_seed_sequence_is_a_seed(method):
    seed = np.random.SeedSequence(1)
    assert np.array_equal(draws(seed, method), draws(seed, method))
    assert np.array_equal(draws(seed, method), draws(1, method))


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_moves_on(generator):
    rng = generator(1)
    assert np.array_equal(draws(rng), draws(generator(1)))
    assert not np.array_equal(draws(rng), draws(generator(1)))
