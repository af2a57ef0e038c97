"""The order of rows, columns and levels, and their dtypes, change no fit and no prediction."""

import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import gsn_pymc as gsn
from gsn_pymc.data.design import from_formula
from gsn_pymc.data.groups import as_groups
from tests.answers import simulate

FORMULA = "y ~ center(age) + age:dose + C(dose) + treated + `soil type`"
WHOLE = ["int8", "uint8", "int32", "uint64", "Int8", "UInt16", object]
DTYPES = {
    "age": [*WHOLE, "float32", "Float64"],
    "dose": WHOLE,
    "treated": [*WHOLE, bool, "boolean", float],
    "soil type": [object, "string", "category"],
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(5)
    levels = {"age": range(20, 90), "dose": [5, 10, 40], "treated": [0, 1], "soil type": [*"abc"]}
    rows = pd.DataFrame({key: rng.choice(values, 80) for key, values in levels.items()})
    return rows.assign(y=rows.age / 10 + rows.treated + simulate(rng, 3, 0.3, 0.5, 80))


@pytest.fixture(scope="module")
def model(rows):
    return gsn.build_regression_model(FORMULA, rows, censoring=rows.y > 18)


@pytest.fixture(scope="module")
def idata(model):
    rng, names = np.random.default_rng(6), list(model.coords["coefficient"])
    draws = {
        name: (("chain", "draw"), rng.uniform(0.3, 1, (1, 9))) for name in ("mu", "sigma", "p")
    }
    draws["beta"] = ("chain", "draw", "coefficient"), rng.normal(size=(1, 9, len(names)))
    idata = pm.to_inference_data(prior={"mu": np.zeros(1)}, model=model)
    idata["posterior"] = xr.Dataset(draws, {"coefficient": names})
    return idata


def disguised(rng, rows, reorders_levels=False):
    """Return the same table in another order, dtypes and container, and the order of its rows."""
    order = rng.permutation(len(rows))
    table = rows.iloc[order, rng.permutation(rows.shape[1])]
    table = table.astype({key: kinds[rng.integers(len(kinds))] for key, kinds in DTYPES.items()})
    if reorders_levels:
        table["soil type"] = pd.Categorical(table["soil type"], rng.permutation([*"abcz"]))
        return table, order
    lists = table.to_dict("list")
    forms = [table, table.set_axis([0] * len(rows)), dict(table), lists, pl.DataFrame(lists)]
    return forms[rng.integers(len(forms))], order


@pytest.mark.parametrize("seed", range(10))
def test_designs_groups_and_predictions(rows, model, idata, seed):
    rng, expected = np.random.default_rng(seed), from_formula(FORMULA, rows)
    table, order = disguised(rng, rows)
    design = from_formula(FORMULA, table)
    assert design.columns == expected.columns
    assert_allclose(design.x, expected.x[order], atol=1e-12)
    assert_array_equal(design.y, expected.y[order])
    assert design.encoder.agrees_with(expected.encoder.learnt)

    table, order = disguised(rng, rows, reorders_levels=True)
    x = from_formula(FORMULA, table).x
    assert_allclose(x @ np.linalg.pinv(x) @ expected.x[order], expected.x[order], atol=1e-7)

    predicted = gsn.predict(model, idata, rows[:9], random_seed=1).to_numpy()
    table, order = disguised(rng, rows[:9], reorders_levels=seed % 2)
    assert_allclose(gsn.predict(model, idata, table, random_seed=1), predicted[order])

    table, order = disguised(rng, rows, reorders_levels=seed % 2)
    values, labels, positions = as_groups(table, "soil type", "y")
    assert list(labels) == [*"abc"]
    assert_array_equal(values, rows.y[order])
    assert_array_equal(labels[positions], rows["soil type"][order])


def at_the_mode(model):
    """Return each row's log-likelihood where the chains start."""
    return model.compile_logp(model["y"], sum=False, mode="FAST_COMPILE")(model.initial_point())[0]


def test_the_fit_is_the_same(rng, rows, model):
    expected = at_the_mode(model)
    table, order = disguised(rng, rows, reorders_levels=True)
    other = gsn.build_regression_model(FORMULA, table, censoring=rows.y > 18)
    assert_allclose(at_the_mode(other), expected[order], atol=0.01)
    x = pd.DataFrame(model["X"].get_value()).iloc[order, ::-1]
    other = gsn.build_regression_model(x, rows.y[::-1], censoring=rows.y > 18)
    assert_allclose(at_the_mode(other), expected[order], atol=0.01)


def test_a_rebuilt_model_predicts_as_the_fitted_one(rng, rows, model, idata):
    table, _ = disguised(rng, rows)
    rebuilt = gsn.build_regression_model(
        "y ~ `soil type` + treated + C(dose) + age:dose + center(age)", table
    )
    tables = [gsn.predict(each, idata, rows[:3], random_seed=1) for each in (model, rebuilt)]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[:60], "levels, centres and scales"),
        (lambda rows: rows.assign(age=rows.age + 10), "levels, centres and scales"),
        (lambda rows: rows.replace({"dose": {5: 6}}), "levels, centres and scales"),
        (lambda rows: rows.replace({"dose": {5: 50}}), "but the result has"),
    ],
)
def test_a_model_that_codes_rows_otherwise_is_refused(rows, idata, change, message):
    other = gsn.build_regression_model(FORMULA, change(rows))
    with pytest.raises(ValueError, match=message):
        gsn.predict(other, idata, rows[rows.dose == 10])
