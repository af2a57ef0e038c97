"""One call of the model's compiled logp and gradient, at the true parameters."""

import numpy as np
import pymc as pm
from scipy.special import logit

import gsn_pymc as gsn
from benchmarks import baseline
from benchmarks.tools import PRIORS, SHAPES, contest, side_by_side, simulate


def compiled(model, point):
    function, point = model.logp_dlogp_function(ravel_inputs=True), np.asarray(point, dtype=float)
    function.trust_input = True
    return lambda: function(point)


def rows():
    for shape, size in [("skewed", 72), *((shape, 500) for shape in SHAPES), ("skewed", 10_000)]:
        x, (mu, sigma, p) = simulate(size, shape), SHAPES[shape]
        with pm.Model() as own:
            gsn.GSN("x", *baseline.report_priors(), observed=x)
        point = [mu, np.log(sigma), logit(p)]
        by_hand, built, in_own = side_by_side(
            compiled(baseline.marginal_model(x), point),
            compiled(gsn.build_model(x, PRIORS), np.zeros(3)),
            compiled(own, point),
        )
        yield contest(f"gradient, n = {size:,}, {shape}", "µs", 1e6 * by_hand, 1e6 * built)
        if (shape, size) == ("skewed", 500):
            yield contest("the same, `GSN` in your own model", "µs", 1e6 * by_hand, 1e6 * in_own)
