"""Reported variables stand in for the working ones, in results of every sampler."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose

import gsn_pymc as gsn
from gsn_pymc.model.blocks import blocks_of
from gsn_pymc.model.presets import describe_any
from gsn_pymc.model.target import log_densities
from gsn_pymc.model.views import views_of
from gsn_pymc.pymc.recognition import recognise
from tests.answers import QUIET, UNCOMPILED, assert_mean, simulate, standard_error

MODELS = {
    "slopes": {"formula": ["y ~ x + z + (1 + x + z | g)", "scale ~ x", "sigma ~ z", "p ~ z"]},
    "own priors": {
        "formula": ["y ~ x + z", "mu ~ z", "sigma ~ x"],
        "priors": {"beta": {"x": (0, 1)}, "sigma_beta": {"x": (0, 1)}},
    },
    "bounded and fixed": {
        "formula": ["y ~ x + z + I(x * z)", "p ~ z", "mu ~ x"],
        "priors": {
            "beta": {"x": pm.HalfNormal.dist(2), "z": 0.1, "I(x * z)": pm.Uniform.dist(-1, 1)},
            "p_beta": {"z": 0.05},
            "mu_beta": {"x": pm.Exponential.dist(10)},
        },
    },
    "prior on the variance": {"formula": ["y ~ x", "scale ~ z"], "priors": {"sigma2": (3, 2)}},
    "mixture": {"formula": ["y ~ x", "scale ~ z"], "components": 3},
    "fixed mu": {"formula": ["y ~ x", "scale ~ z"], "priors": {"mu": 0}},
    "hierarchical": {"groups": "g", "column": "y"},
    "vectors": {"multivariate": True},
}


@pytest.fixture
def rows(rng):
    rows = pd.DataFrame({"x": rng.normal(3, 1, 80), "z": rng.normal(1, 2, 80)})
    return rows.assign(y=rows.x + simulate(rng, 2, 1, 0.5, 80), g=np.arange(80) % 8)


@pytest.mark.parametrize("name", MODELS)
def test_views_and_what_is_reported_determine_each_other(rng, rows, name):
    keywords = dict(MODELS[name])
    model = describe_any(rows, keywords.pop("priors", None), keywords)
    free = model.split(rng.uniform(0.1, 0.9, (2, 3, model.n_entries)))
    reported = {key: v for key, (_, v) in model.reported(free, np, np.asarray).items()}
    views = views_of(model)
    entries = np.concatenate([free[v.name].reshape(2, 3, -1) for v in model.variables], axis=-1)
    known = {key: v for key, v in free.items() if key not in views} | model.maps() | reported
    assert views
    for name, view in views.items():
        working = entries[..., blocks_of(model)[name].positions(model.entries)]
        assert_allclose(view.shown(working, known, np), reported[view.name], atol=1e-12)
        assert_allclose(view.working(reported[view.name], known, np), working)


@pytest.mark.parametrize("name", ["bounded and fixed", "prior on the variance", "mixture"])
def test_the_graph_has_the_compiled_density_and_only_reported_variables(rng, rows, name):
    model = gsn.build_model(rows[:40], **MODELS[name])
    placement, logp = recognise(model).placement, model.compile_logp(mode="FAST_COMPILE")
    landscape = placement.landscape
    points = np.array([landscape.dispersed_start(rng) for _ in range(2)])
    values, log_jacobians = placement.to_values(points)
    heights = [logp({key: block[i] for key, block in values.items()}) for i in range(2)]
    assert_allclose(heights + log_jacobians, log_densities(landscape.target, points), rtol=1e-9)
    reported = landscape.posterior.reported(landscape.posterior.values)
    assert {variable.name for variable in model.unobserved_RVs} == set(reported)


def test_components_that_swap_places_are_sorted_in_each_draw(rng):
    x, priors = simulate(rng, 2, 1, 0.7, 30), {"mu": (2, 0.5), "sigma": (20, 20), "p": (14, 6)}
    model = gsn.build_model(x, priors, components=2)
    options = {"draws": 500, "compute_convergence_checks": False}
    idata = pm.sample(model=model, **options, **QUIET | UNCOMPILED)
    posterior, order_by = idata.posterior, recognise(model).placement.landscape.posterior.order_by
    assert set(posterior) == {"weights", "mu", "sigma", "p"}
    key = [posterior.mu, posterior.mu / posterior.p, posterior.sigma][order_by]
    gaps = key.diff("component")
    assert 0 < gaps.min() < 0.01 * gaps.mean()
    # The weighted mean is the same in any order, so it shows that each kept its own weight.
    ours = gsn.fit(x, priors, components=2, random_seed=1, warn=False).posterior
    means = [(own.weights * own.mu / own.p).sum("component") for own in (posterior, ours)]
    assert_mean(means[0], float(means[1].mean()), standard_error(means[1]))


def test_a_summary_shows_only_what_was_asked_for(rows):
    keywords = {"formula": ["y ~ x + (1 + x | g)", "scale ~ z"], "priors": {"beta": {"x": (0, 2)}}}
    model, options = gsn.build_model(rows, **keywords), {"tune": 20, "draws": 20}
    idata = pm.sample(
        model=model, compute_convergence_checks=False, **options, **QUIET | UNCOMPILED
    )
    shown = {label.split("[")[0] for label in az.summary(idata).index}
    effects = {"1|g", "x|g", "1|g_spread", "x|g_spread", "g_corr"}
    assert shown == {"beta", "scale_beta", "mu", "sigma", "p"} | effects
    assert set(gsn.fit(rows, warn=False, **options, **keywords).posterior) == shown
    assert set(gsn.add_log_prior(idata).log_prior) == shown - {"1|g", "x|g"}
