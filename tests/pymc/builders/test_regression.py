import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gsn_pymc as gsn
from gsn_pymc.stats import geomskewnorm
from tests.answers import QUIET, assert_recovers, brute_interval, simulate

ROWS = pd.DataFrame({"x": np.arange(12.0), "g": list("abc") * 4, "y": np.arange(12) ** 2 % 7})


def start(model, name):
    return model.compile_fn(
        model.replace_rvs_by_values([model[name]])[0],
        inputs=model.value_vars,
        on_unused_input="ignore",
        mode="FAST_COMPILE",
    )(model.initial_point())


def test_predictions(rng):
    rows = pd.DataFrame({"x": rng.uniform(0, 4, 400), "g": rng.choice(["a", "b"], 400)})
    rows["y"] = 1 + 2 * rows.x + 3 * (rows.g == "b") + simulate(rng, 0, 1, 0.3, 400)
    model = gsn.build_regression_model("y ~ x + C(g)", rows, symmetric=True)
    idata = pm.sample(400, model=model, **QUIET)
    assert list(idata.posterior.coefficient) == ["Intercept", "x", "C(g)[T.b]"]
    table = gsn.predict(
        model, idata, pd.DataFrame({"g": ["b"], "x": [2.0]}, index=["new"]), random_seed=1
    )
    centre = idata.posterior.beta @ idata.posterior.beta[0, 0].copy(data=[1.0, 2, 1]).drop_vars(
        ["chain", "draw"]
    )
    assert_allclose(
        table.loc["new", ["mean", "mean_upper"]], [centre.mean(), centre.quantile(0.975)]
    )
    below = geomskewnorm.cdf(
        table.upper["new"] - centre, 0, idata.posterior.sigma, idata.posterior.p
    )
    assert abs(below.mean() - 0.975) < 4.5 * np.sqrt(0.975 * 0.025 / 20_000)
    assert_recovers(idata.posterior, {"beta": np.array([1, 2, 3])})
    with pytest.raises(ValueError, match=r"unseen category \['z'\] of g at position 1"):
        gsn.predict(model, idata, {"g": ["a", "z"], "x": [1, 1]})


@pytest.mark.parametrize("factor", [1, -1e-6])
@pytest.mark.parametrize("intercept", [True, False])
def test_starts_on_a_sharp_comb_in_any_units(rng, factor, intercept):
    x = rng.normal(size=(200, 2)) * [1, 1e4]
    y = 100 * intercept + x @ [3, 2e-4] + simulate(rng, 5, 0.05, 0.3, 200)
    model = gsn.build_regression_model(x, factor * y, intercept=intercept)
    assert_allclose(start(model, "mu") / factor, 5, atol=0.02)
    assert_allclose(start(model, "beta") / factor, [100] * intercept + [3, 2e-4], rtol=0.02)


def test_rounding_censoring_and_truncation_enter_the_likelihood(rng):
    y = np.rint(20 + simulate(rng, 4, 0.7, 0.5, 100))
    kinds = np.array(["left", "right", "interval"] + ["none"] * 97)
    rows = pd.DataFrame({"y": y, "kind": kinds, "end": y + 3})
    model = gsn.build_regression_model(
        "y ~ 1", rows, censoring="kind", upper="end", truncation=(10, 99)
    )
    shift, theta = start(model, "beta")[0], [start(model, name) for name in ("mu", "sigma", "p")]
    lower, upper = np.r_[10.5, y[1], y[2], y[3:] - 0.5], np.r_[y[0], 98.5, y[2] + 3, y[3:] + 0.5]
    expected = brute_interval(lower - shift, upper - shift, *theta) - brute_interval(
        10.5 - shift, 98.5 - shift, *theta
    )
    (ours,) = model.compile_logp(model["y"], sum=False, mode="FAST_COMPILE")(model.initial_point())
    assert_allclose(ours, expected)
    assert_allclose([shift, theta[0]], [20, 4], atol=0.5)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (
            ("y ~ x + z", ROWS.assign(z=2 * ROWS.x + 1)),
            {},
            r"'z' is collinear with \['Intercept', 'x'\]",
        ),
        (("y ~ w", ROWS), {}, "does not fit data.*w"),
        (("~ x", ROWS), {}, "response"),
        (
            ("y ~ x", ROWS.assign(x=ROWS.x.mask(ROWS.x == 4))),
            {},
            "'x' has a missing value at position 4",
        ),
        (
            ("y ~ g", ROWS.assign(g=ROWS.g.mask(ROWS.x == 4))),
            {},
            "'g' has a missing value at position 4",
        ),
        (("x ~ z", ROWS.assign(z=ROWS.x / 2)), {}, "fit y exactly"),
        (("y ~ x", ROWS), {"censoring": ROWS.y % 2}, "conventions differ"),
        (("y ~ x", ROWS), {"censoring": ["interval"] * 12}, "needs upper"),
        ((ROWS.x, ROWS.y[:5]), {}, "12 rows, but y has 5"),
        ((ROWS.x, stats.CensoredData(ROWS.y)), {}, "order"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gsn.build_regression_model(*arguments, **options)


@pytest.mark.slow
def test_a_ridge_that_runs_towards_zero_does_not_trap_a_chain():
    rng = np.random.default_rng(300)
    x = rng.normal(size=(300, 2))
    model = gsn.build_regression_model(x, x @ [21, -14] + simulate(rng, 13, 7, 0.45, 300))
    idata = pm.sample(model=model, **QUIET)
    assert idata.sample_stats.diverging.mean() < 0.01
    assert_recovers(idata.posterior, {"beta": np.array([0, 21, -14]), "mu": 13, "p": 0.45})


@pytest.mark.parametrize(("theta", "width"), [((5, 0.1, 0.05), 2), ((-1, 0.01, 0.02), 0)])
def test_starts_on_a_comb_with_few_rows_on_its_first_tooth(rng, theta, width):
    for _ in range(3):
        x = np.column_stack([np.ones(300), rng.normal(size=(300, width))])
        y = x @ [10, 3, -7][: width + 1] + simulate(rng, *theta, 300)
        model = gsn.build_regression_model(x, y)
        assert_allclose(start(model, "mu"), theta[0], rtol=0.002)
        assert_allclose(start(model, "beta"), [10, 3, -7][: width + 1], atol=0.15)
