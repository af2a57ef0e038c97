import numpy as np

from gsn_pymc.results.convergence import diagnose


def test_chains_that_differ_only_in_spread_are_flagged(rng):
    draws = rng.normal(size=(4, 1000, 2))
    variables, coords = {"beta": (("term",), draws)}, {"term": ["a", "b"]}
    assert diagnose(variables, coords, None).problems == []
    draws[0, :, 1] *= 3
    assert "for beta[b] (above 1.01)" in diagnose(variables, coords, None).problems[0]


def test_more_than_a_few_divergences_are_flagged(rng):
    variables, draws = {"mu": ((), rng.normal(size=(4, 1000)))}, np.arange(4000)
    assert diagnose(variables, {}, draws < 4).problems == []
    assert diagnose(variables, {}, draws < 5).problems == ["5 draws ended in a divergence."]
