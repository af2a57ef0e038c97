"""Least bulk ESS a second for the larger models, at n = 2,000, on one core.

`fit` is timed whole. The baseline is the same model, with our priors, starts and parameterisation,
on the hand-written 100-term density under nutpie, and counts its sampling time alone. So the ratio
leaves out all that a good start is worth.
"""

from unittest import mock

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import gsn_pymc as gsn
from benchmarks import baseline
from benchmarks.tools import QUIET, contest, least_ess, simulate, timed
from gsn_pymc.pymc.distributions.recorded import SymbolicLaws
from gsn_pymc.stats import geomskewnorm

SIZE = 2000


def problems(rng):
    x, groups, counts = (
        rng.normal(size=(SIZE, 2)),
        rng.integers(10, size=SIZE),
        rng.geometric(0.5, (SIZE, 1)),
    )
    grouped = geomskewnorm.rvs(rng.normal(2, 0.3, 10)[groups], 1, 0.5, random_state=rng)
    mixed = np.r_[simulate(1200), geomskewnorm.rvs(-3, 1, 0.6, size=800, random_state=rng)]
    vectors = counts * [2, 1, -1] + np.sqrt(counts) * rng.normal(size=(SIZE, 3))
    table = {"a": x[:, 0], "b": x[:, 1], "y": x @ [1, -2] + simulate(SIZE)}
    return {
        "regression": (gsn.build_model, table, {"formula": "y ~ a + b"}),
        "hierarchical": (gsn.build_hierarchical_model, grouped, {"groups": groups}),
        "mixture": (gsn.build_model, mixed, {"components": 2}),
        "multivariate": (gsn.build_multivariate_model, vectors, {}),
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


def by_fit(data, keywords):
    runs = [timed(gsn.fit, data, random_seed=i, progressbar=False, **keywords) for i in range(4)]
    return float(np.median([least_ess(idata) / seconds for seconds, idata in runs[1:]]))


def rows():
    for name, (build, data, keywords) in problems(np.random.default_rng(0)).items():
        model, ours = build(data, **keywords), by_fit(data, keywords or {"multivariate": True})
        with (
            mock.patch.object(SymbolicLaws, "log_mass", staticmethod(by_hand_scalar)),
            mock.patch("gsn_pymc.pymc.distributions.gsn.grouped", return_value=None),
            mock.patch("gsn_pymc.pymc.distributions.gsn.log_likelihood", by_hand_scalar),
            mock.patch("gsn_pymc.pymc.ops.series.VectorLogDensity.broadcast", by_hand_vector),
        ):
            theirs = ess_rate(model, nuts_sampler="nutpie", draws=500, tune=250)
        yield contest(f"`fit`, {name} model, n = {SIZE:,}", "ESS/s", theirs, ours)
