from gsn_pymc.results.convergence import convergence_problem
from gsn_pymc.search.posterior import make_posterior
from tests.answers import case


def test_chains_that_differ_only_in_spread_are_flagged(rng):
    posterior, draws = make_posterior(*case("comb")), rng.normal(size=(3, 4, 1000))
    assert convergence_problem(posterior, draws, "auto") == ""
    draws[1, 0] *= 3
    assert "for sigma (above 1.01)" in convergence_problem(posterior, draws, "auto")
