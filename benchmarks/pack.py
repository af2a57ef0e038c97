"""Least bulk ESS a second of sampling time for the larger builders, at n = 2,000, on one core.

The baseline is the same model, with our priors, starts and parameterisation, on the hand-written
100-term density under nutpie. So the ratio leaves out all that a good start is worth.
"""

from unittest import mock

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import gsn_pymc as gsn
from benchmarks import baseline
from benchmarks.tools import QUIET, contest, least_ess, simulate
from gsn_pymc.pymc.distributions.recorded import SymbolicLaws
from gsn_pymc.stats import geomskewnorm

SIZE = 2000


def builders(rng):
    x, groups, counts = (
        rng.normal(size=(SIZE, 2)),
        rng.integers(10, size=SIZE),
        rng.geometric(0.5, (SIZE, 1)),
    )
    grouped = geomskewnorm.rvs(rng.normal(2, 0.3, 10)[groups], 1, 0.5, random_state=rng)
    mixed = np.r_[simulate(1200), geomskewnorm.rvs(-3, 1, 0.6, size=800, random_state=rng)]
    vectors = counts * [2, 1, -1] + np.sqrt(counts) * rng.normal(size=(SIZE, 3))
    return {
        "regression": lambda: gsn.build_regression_model(x, x @ [1, -2] + simulate(SIZE)),
        "hierarchical": lambda: gsn.build_hierarchical_model(grouped, groups),
        "mixture": lambda: gsn.build_mixture_model(mixed, 2),
        "multivariate": lambda: gsn.build_multivariate_model(vectors),
    }


def by_hand_scalar(x, upper, *theta):
    return baseline.logp(x, *theta)


def by_hand_vector(op, along, off_axis, length, dimensions, p):
    k = baseline.COUNTS
    squares = (along[:, None] - k * length) ** 2 + off_axis[:, None]
    terms = (
        pt.log(p)
        + (k - 1) * pt.log1p(-p)
        - dimensions / 2 * np.log(2 * np.pi * k)
        - squares / (2 * k)
    )
    return [pt.logsumexp(terms, axis=-1)]


def ess_rate(model, **options):
    idata = pm.sample(model=model, chains=1, cores=1, random_seed=1, **QUIET, **options)
    return least_ess(idata) / idata.posterior.sampling_time


def rows():
    for name, build in builders(np.random.default_rng(0)).items():
        model = build()
        ess_rate(model, draws=10, tune=10)
        ours = ess_rate(model)
        with (
            mock.patch.object(SymbolicLaws, "log_mass", staticmethod(by_hand_scalar)),
            mock.patch("gsn_pymc.pymc.distributions.gsn.grouped", return_value=None),
            mock.patch("gsn_pymc.pymc.distributions.gsn.log_likelihood", by_hand_scalar),
            mock.patch("gsn_pymc.pymc.ops.series.VectorLogDensity.broadcast", by_hand_vector),
        ):
            theirs = ess_rate(model, nuts_sampler="nutpie", draws=500, tune=250)
        yield contest(f"{name} model, n = {SIZE:,}", "ESS/s", theirs, ours)
