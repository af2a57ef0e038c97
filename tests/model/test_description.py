"""One description gives the compiled log density, the PyMC model and a result's likelihood."""

import numpy as np
import pandas as pd
import pytensor
import pytest
from numba.core import event
from numpy.testing import assert_allclose
from pytensor.compile import Mode

import gsn_pymc as gsn
from gsn_pymc.model.charts import charted, to_points
from gsn_pymc.model.keywords import describe
from gsn_pymc.model.presets import describe_any
from gsn_pymc.model.target import log_densities, survey, to_values
from gsn_pymc.pymc.recognition import recognise
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.search.climbing import with_location_chart
from gsn_pymc.search.pooling import following_ridge
from gsn_pymc.search.posterior import Posterior, make_posterior
from tests.answers import gradient, simulate
from tests.model.random_models import plain_log_likelihood, random_problem


def near_the_mode(landscape, seed):
    noise = np.random.default_rng(seed).normal(0, 0.3, (1, len(landscape.modes[0].point)))
    return landscape.modes[0].point + landscape.metric.coloured(noise).clip(-0.3, 0.3)


@pytest.mark.parametrize("seed", range(40))
def test_the_compiled_likelihood_is_the_plain_sum(seed):
    problem = random_problem(seed)
    model = describe(problem.data, problem.priors, **problem.keywords)
    target, rng = model.target(jacobian=True), np.random.default_rng(seed)
    if model.location.can_shift:
        target = with_location_chart(
            model, target, np.full(model.n_entries, 0.5), rng.random(model.components) < 0.5
        )
    pooling = np.array([rng.normal(0, 0.2, model.n_entries), rng.uniform(0.1, 1, model.n_entries)])
    target = charted(target, pooling=pooling)
    if seed % 2:
        target = following_ridge(model, target, np.full(model.n_entries, 0.5))
    values = rng.uniform(0.1, 0.3, model.n_entries)
    values[model.components : 3 * model.components] += 0.5 + 2 * (not model.log) * np.repeat(
        [1, 0], model.components
    )
    point = to_points(target, values[None])
    at = survey(target, point)
    assert_allclose(at.values[0, target.space.free], values[target.space.free])

    variables = {
        name: value for name, (_, value) in model.reported(model.split(at.values[0])).items()
    }
    expected = plain_log_likelihood(problem, variables)
    assert_allclose(at.log_likelihood, expected.sum(), rtol=1e-9)
    assert_allclose(
        model.laws(at.values[0]).log_likelihood(model.sample, model.sample.values),
        expected,
        atol=1e-8,
    )
    steps = np.full(point.size, 1e-4)
    slopes = gradient(lambda *z: log_densities(target, np.array([z]))[0], point[0], steps)
    assert_allclose(at.gradient[0], slopes, rtol=1e-6, atol=1e-5)
    jacobian = gradient(
        lambda *z: to_values(target, np.array([z]))[0, target.space.free], point[0], steps
    )
    assert_allclose(at.log_jacobian, np.linalg.slogdet(jacobian)[1], atol=1e-7)


def assert_same_density(model, seed):
    placement = recognise(model).placement
    point = near_the_mode(placement.landscape, seed)
    values, log_jacobian = placement.to_values(point)
    values = {name: rows[0] for name, rows in values.items()}
    variables = [model.rvs_to_values[variable] for variable in recognise(model).variables]
    density = model.logp()
    logp, *slopes = pytensor.function(
        variables, [density, *pytensor.grad(density, variables)], mode=Mode("py", None)
    )(**values)
    slopes = np.hstack([np.ravel(slope) for slope in slopes])
    assert_allclose(
        logp + log_jacobian, log_densities(placement.landscape.target, point), rtol=1e-9
    )
    assert_allclose(placement.to_point(values), point[0], atol=1e-7)

    free, (centres, scales) = placement.chart.space.free, placement.anchors[:2]
    own = centres[free] + scales[free] * np.hstack([np.ravel(v) for v in values.values()])
    assert_allclose(
        slopes, survey(placement.chart, own[None]).gradient[0] * scales[free], atol=1e-6
    )


@pytest.mark.parametrize(
    "seed", [*range(9), *(pytest.param(s, marks=pytest.mark.slow) for s in range(9, 40))]
)
def test_the_pymc_model_has_the_compiled_density_and_gradient(seed):
    problem = random_problem(seed)
    assert_same_density(gsn.build_model(problem.data, problem.priors, **problem.keywords), seed)


@pytest.mark.parametrize("name", ["hierarchical", "multivariate", "rounded vectors"])
def test_so_do_the_other_builders(rng, name):
    counts = rng.geometric(0.5, (60, 1))
    x = counts * [5, 2, 1] + np.sqrt(counts) * rng.normal(0, [0.4, 1, 1], (60, 3))
    if name == "hierarchical":
        model = gsn.build_hierarchical_model(x[:, 1], np.arange(60) % 4)
    else:
        model = gsn.build_multivariate_model(
            x, resolution=[1e-3, 0, 0.5] if name == "rounded vectors" else 0
        )
    assert_same_density(model, 0)


@pytest.mark.parametrize(
    "keywords",
    [
        {"location": True},
        {"log": True, "zeros": True},
        {"components": 2, "location": True},
        {
            "formula": ["y ~ C(g)", "scale ~ C(g)"],
            "censoring": "gone",
            "truncation": ("entry", None),
        },
    ],
)
def test_rows_that_share_their_parameters_are_summed_by_panels(rng, keywords):
    rows = pd.DataFrame({"y": 5 + simulate(rng, 1, 0.7, 0.5, 20_000), "g": np.arange(20_000) % 2})
    rows = rows.assign(gone=rng.random(20_000) < 0.3, entry=rows.y - rng.exponential(size=20_000))
    model = describe(rows if "formula" in keywords else rows.y, **keywords)
    target = model.target(jacobian=True)
    assert len(target.tally.panels) > 50
    direct = target._replace(tally=target.tally._replace(panels=target.tally.panels[:0]))
    points = to_points(target, rng.uniform(0.2, 0.8, (5, model.n_entries)))
    for ours, summed in zip(survey(target, points)[:2], survey(direct, points)[:2], strict=True):
        assert_allclose(ours, summed, rtol=1e-7)
    # The panels stand in for the observations: spoiling most of those changes nothing.
    spoilt = target.tally.observations.copy()
    spoilt[-1, np.abs(spoilt[1] - 7) < 0.5] *= 2
    at = log_densities(
        target._replace(tally=target.tally._replace(observations=spoilt)), points[:1]
    )
    assert_allclose(at, log_densities(target, points[:1]), rtol=2e-3)


def test_a_new_formula_compiles_nothing():
    def run(seed):
        problem = random_problem(seed)
        landscape = Landscape(make_posterior(problem.data, problem.priors, **problem.keywords))
        options = {"draws": 5, "tune": 40, "chains": 1, "warn": False, "method": "nuts"}
        gsn.fit(problem.data, problem.priors, **problem.keywords, **options)
        return landscape.has_proposal

    gsn.fit(np.arange(30.0) ** 1.7, location=True, draws=5, method="nuts", warn=False)
    gsn.fit_mle(np.arange(3000.0) ** 1.7)
    with event.install_recorder("numba:compile") as compiled:
        assert {run(seed) for seed in range(4)} == {True, False}
    assert compiled.buffer == []


def test_the_hierarchical_chart_has_the_right_gradient_along_the_ridge(rng):
    model = describe_any(simulate(rng, 1, 1, 0.2, 60), None, {"groups": np.arange(60) % 4})
    landscape = Landscape(Posterior(model))
    assert landscape.target.space.groups["from_p"].all()
    (point,) = near_the_mode(landscape, 0)
    slopes = gradient(
        lambda *z: log_densities(landscape.target, np.array([z]))[0],
        point,
        np.full(point.size, 1e-4),
    )
    assert_allclose(survey(landscape.target, point[None]).gradient[0], slopes, atol=1e-5)


@pytest.mark.parametrize(
    "theta", [(2, 1, 0.5), (0, 1, 0.1), (-5, 0.3, 0.3), (0.2, 0.3, 0.02), (1, 1, 1)]
)
@pytest.mark.parametrize("kind", ["exact", "rounded", "scaled", "log", "delayed"])
def test_rows_that_share_their_law_are_summed_by_curves(rng, theta, kind):
    rows = pd.DataFrame({"x": rng.normal(size=6000), "gone": rng.random(6000) < 0.3})
    y = rows.x + simulate(rng, *theta, 6000)
    rows["y"] = np.exp(y / 4) if kind == "log" else y.round() if kind == "rounded" else y
    rows["entry"] = rows.y - rng.exponential(size=6000)
    model = describe(
        rows,
        {"p": 1, "mu": (0, 1)} if theta[2] == 1 else None,
        formula=["y ~ x", *["scale ~ x"] * (kind in ("scaled", "log"))],
        log=kind == "log",
        censoring="gone",
        truncation=("entry", None) if kind == "delayed" else None,
        resolution=float(kind == "rounded"),
        zeros=False,
    )
    target, values = model.target(jacobian=True), np.full(model.n_entries, 0.05)
    values[:3] = np.multiply(theta, [0.25, 0.25, 1] if kind == "log" else 1)
    at = survey(target, point := to_points(target, values[None]))

    def direct(*entries):
        laws = model.laws(np.array(entries))
        return laws.log_likelihood(model.sample, model.sample.values).sum()

    free, values = target.space.free, at.values[0]
    assert_allclose(at.log_likelihood, direct(*values), rtol=1e-10)
    assert_allclose(log_densities(target, point), at.log_density, rtol=1e-13)
    slopes = gradient(
        lambda *own: direct(*values + np.bincount(free, own, len(values))),
        0.0 * free,
        np.full(len(free), 1e-5),
    )
    assert_allclose(at.score[0, free], slopes, rtol=1e-6, atol=1e-4)
