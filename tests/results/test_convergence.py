import numpy as np

from gsn_pymc.results.convergence import convergence_problems


def test_chains_that_differ_only_in_spread_are_flagged(rng):
    draws = rng.normal(size=(4, 1000, 2))
    variables, coords = {"beta": (("term",), draws)}, {"term": ["a", "b"]}
    assert convergence_problems(variables, coords, None) == []
    draws[0, :, 1] *= 3
    assert "for beta[b] (above 1.01)" in convergence_problems(variables, coords, None)[0]


def test_more_than_a_few_divergences_are_flagged(rng):
    variables, draws = {"mu": ((), rng.normal(size=(4, 1000)))}, np.arange(4000)
    assert convergence_problems(variables, {}, draws < 4) == []
    assert convergence_problems(variables, {}, draws < 5) == ["5 draws ended in a divergence."]
