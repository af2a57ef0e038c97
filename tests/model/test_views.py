"""Reported variables stand in for the working ones, in results of every sampler."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose

import gsn_pymc as gsn
from gsn_pymc.model.presets import describe_any
from gsn_pymc.model.views import views_of
from tests.answers import QUIET, UNCOMPILED, simulate

MODELS = {
    "slopes": {"formula": ["y ~ x + z + (1 + x + z | g)", "scale ~ x", "sigma ~ z", "p ~ z"]},
    "own priors": {
        "formula": ["y ~ x + z", "mu ~ z", "sigma ~ x"],
        "priors": {"beta": {"x": (0, 1)}, "sigma_beta": {"x": (0, 1)}},
    },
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
    reported = {key: v for key, (_, v) in model.reported(free, np, np.asarray, 0).items()}
    views = views_of(model)
    known = {key: v for key, v in free.items() if key not in views} | model.maps() | reported
    assert views
    for working, view in views.items():
        assert_allclose(view.shown(free[working], known, np), reported[view.name], atol=1e-12)
        assert_allclose(view.working(reported[view.name], known, np), free[working])


def test_a_summary_shows_only_what_was_asked_for(rows):
    keywords = {"formula": ["y ~ x + (1 + x | g)", "scale ~ z"]}
    model, options = gsn.build_model(rows, **keywords), {"tune": 20, "draws": 20}
    idata = pm.sample(
        model=model, compute_convergence_checks=False, **options, **QUIET | UNCOMPILED
    )
    shown = {label.split("[")[0] for label in az.summary(idata).index}
    effects = {"1|g", "x|g", "1|g_spread", "x|g_spread", "g_corr"}
    assert shown == {"beta", "scale_beta", "mu", "sigma", "p"} | effects
    assert set(gsn.fit(rows, warn=False, **options, **keywords).posterior) == shown
    assert set(gsn.add_log_prior(idata).log_prior) == shown - {"1|g", "x|g"}
