import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gsn_pymc.data.design import from_arrays, from_formula

ROWS = pd.DataFrame(
    {
        "y": np.arange(12.0) ** 2 % 7,
        "x": np.arange(60, 72),
        "dose": [10, 20, 30] * 4,
        "treated": [0, 1] * 6,
        "g": list("aabbcc") * 2,
    }
)
DATED = ROWS.assign(day=pd.date_range("2020-01-01", periods=12))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "Int8", "UInt16", "float16", object])
def test_arithmetic_is_in_doubles(dtype):
    rows = ROWS.astype({"x": dtype, "dose": dtype})
    design = from_formula("y ~ 0 + I(dose - x) + I(x**12) + log(x) + x:dose", rows)
    x, dose = ROWS.x.astype(float), ROWS.dose
    expected = np.column_stack([dose - x, x**12, np.log(x), x * dose])
    assert_allclose([design.x, design.matrix(rows, "new")], [expected] * 2, rtol=1e-14)


def test_products_do_not_overflow_at_new_rows():
    design = from_formula("y ~ 0 + x:dose", ROWS)
    assert design.matrix({"x": np.int8([71]), "dose": np.int8([5])}, "new") == 355
    assert design.matrix({"x": np.int32([60000]), "dose": np.int32([50000])}, "new") == 3e9


def test_truth_values_count_and_combine():
    rows = ROWS.assign(a=ROWS.x > 65, b=ROWS.treated == 1)
    assert_array_equal(from_formula("y ~ 0 + I(a + b)", rows).x[:, 0], rows.a + ROWS.treated)
    for other in ("b", "treated"):
        assert_array_equal(from_formula(f"y ~ 0 + I(a & ~{other})", rows).x[:, 0], rows.a & ~rows.b)


@pytest.mark.parametrize(
    ("terms", "rows", "names"),
    [
        ("C(dose) + dose:x", ROWS, ["C(dose)[T.20]", "C(dose)[T.30]", "dose:x"]),
        ("C(dose // 20)", ROWS, ["C(dose // 20)[T.1]"]),
        ("C(treated)", ROWS.astype({"treated": float}), ["C(treated)[T.1.0]"]),
        ("C(treated)", ROWS.astype({"treated": "boolean"}), ["C(treated)[T.True]"]),
        ("C(treated)", ROWS.assign(treated=ROWS.treated + 2**60), [f"C(treated)[T.{2**60 + 1}]"]),
        ("C(treated, Treatment(1))", ROWS, ["C(treated, Treatment(1))[T.0]"]),
        ("C(treated, levels=[1, 0])", ROWS, ["C(treated, levels=[1, 0])[T.0]"]),
        ("g", ROWS.convert_dtypes(), ["g[T.b]", "g[T.c]"]),
        ("g", ROWS.assign(g=pd.Categorical(ROWS.g, list("zcba"))), ["g[T.b]", "g[T.a]"]),
        ("g", pl.DataFrame(ROWS.to_dict("list")).cast({"g": pl.Enum("cba")}), ["g[T.b]", "g[T.a]"]),
        ("g", ROWS.assign(g=[1, "2b"] * 6), ["g[T.2b]"]),
        ("x", ROWS.assign(x=ROWS.x.map(Decimal)), ["x"]),
        ("Q('a b')", ROWS.rename(columns={"x": "a b"}), ["Q('a b')"]),
        ("C(treated)", ROWS.assign(C=0), ["C(treated)[T.1]"]),
        (".", ROWS[["y", "x", "dose"]], ["x", "dose"]),
        ("x.where(treated, 0)", ROWS, ["x.where(treated, 0)"]),
        ("C(np.where(treated, 'b', 'a'))", ROWS, ["C(np.where(treated, 'b', 'a'))[T.b]"]),
        ("(.)**2", ROWS[["y", "x", "dose"]], ["x", "dose", "x:dose"]),
        ("(x + dose)**2", ROWS, ["x", "dose", "x:dose"]),
        ("I(day.dt.day)", DATED, ["I(day.dt.day)"]),
    ],
)
def test_coefficients_are_named_for_their_labels(terms, rows, names):
    design = from_formula(f"y ~ {terms}", rows)
    assert design.columns == ["Intercept", *names]
    assert_array_equal(design.matrix(rows[::-1][:3], "new"), design.x[::-1][:3])


@pytest.mark.parametrize(
    ("term", "fitted", "new"),
    [
        ("v", pd.Categorical([10, 20, 30]), [10, 20, 30]),
        ("v", pd.Categorical([10, 20, 30]), np.float32([10, 20, 30])),
        ("v", [10, 20, 30], pd.Categorical([10, 20, 30], [30, 20, 10])),
        ("v", ["a", "b", "c"], pd.Categorical(["a", "b", "c"], list("zcba"))),
        ("C(v)", np.float32([0.1, 0.2, 0.3]), [0.1, 0.2, 0.3]),
        ("C(v)", [0.1, 0.2, 0.3], np.float32([0.1, 0.2, 0.3])),
        ("C(v)", [0, 1, 0], [False, True, False]),
        ("C(v)", [False, True, False], [0, 1, 0]),
        ("C(v)", [0.0, 1.0, 0.0], pd.array([False, True, False])),
        ("C(v)", pd.date_range("2020", periods=3), pd.date_range("2020", periods=3, unit="s")),
    ],
)
def test_new_rows_take_the_fitted_coding(term, fitted, new):
    design = from_formula(f"y ~ {term}", {"y": [1, 2, 4], "v": fitted})
    assert_array_equal(design.matrix({"v": new}, "new"), design.x)


@pytest.mark.parametrize(
    ("terms", "new", "message"),
    [
        ("C(dose)", {"dose": [10, 15]}, r"unseen category \[15\] of dose at position 1"),
        ("C(dose)", {"dose": 10.5}, r"unseen category \[10.5\]"),
        ("C(x > 65)", {"x": [np.nan]}, "'x' has a missing value"),
        ("dose", {"dose": ["10"]}, "'dose' must hold numbers, but has '10'"),
        ("dose", {"Dose": [10]}, "no column 'dose'"),
        ("I(x - x.mean())", ROWS[:3], "depends on other rows.*center"),
        ("I(x / x.max())", ROWS[:3], "depends on other rows"),
        ("I(x / x.std())", ROWS[:3], "depends on other rows"),
        ("C(x > np.median(x))", ROWS[:3], "depends on other rows"),
        ("I(x.clip(upper=x.quantile(0.9)))", ROWS[:3], "depends on other rows"),
    ],
)
def test_new_rows_that_cannot_be_coded_are_refused(terms, new, message):
    design = from_formula(f"y ~ {terms}", ROWS)
    with pytest.raises((ValueError, TypeError), match=message):
        design.matrix(new, "new")


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 2)", "bs(x, df=4)", "cr(x, df=3)"])
def test_transforms_remember_the_fitted_rows(term):
    design = from_formula(f"y ~ {term}", ROWS)
    assert_allclose(design.matrix(ROWS[2:4], "new"), design.x[2:4], atol=1e-12)
    learnt = design.encoder.learnt
    assert from_formula(f"y ~ {term}", ROWS[::-1]).encoder.agrees_with(learnt)
    assert not from_formula(f"y ~ {term}", ROWS[1:]).encoder.agrees_with(learnt)


@pytest.mark.parametrize("name", ["soil_type", "soil.type", "soil type"])
@pytest.mark.parametrize("term", ["`{}`", "C(`{}`)", "Q('{}')"])
def test_missing_labels_are_refused_under_any_name(name, term):
    rows = ROWS.assign(**{name: ROWS.g.mask(ROWS.x == 64)})
    with pytest.raises(ValueError, match=f"'{name}' has a missing value at position 4"):
        from_formula("y ~ " + term.format(name), rows)


@pytest.mark.parametrize(
    ("formula", "rows", "message"),
    [
        ("y ~ x + x**2", ROWS, r"write I\(x\*\*2\)"),
        ("y ~ x + x^3", ROWS, r"write I\(x\*\*3\)"),
        ("y ~ (x - 5)**2", ROWS, "crossed with itself"),
        ("y ~ x*x", ROWS, r"write I\(x\*\*2\)"),
        ("y ~ log(x)**2", ROWS, r"write I\(log\(x\)\*\*2\)"),
        ("y ~ I(x^2)", ROWS, "exclusive or"),
        ("y ~ I((x > 62) + (x > 66))", ROWS, "between truth values"),
        ("y ~ I(x & treated)", ROWS, "'x' has neither 0 nor 1"),
        ("y - x ~ dose", ROWS, r"I\(a - b\)"),
        ("y ~ x | g", ROWS, "divided by"),
        ("y ~ I(x +)", ROWS, "does not fit"),
        ("y ~ Intercept", ROWS.assign(Intercept=ROWS.x), "named 'Intercept'"),
        ("y ~ x", ROWS.rename(columns={"dose": "x"}), "2 columns named 'x'"),
        ("y ~ day", DATED, "'day' holds dates"),
        ("y ~ day", DATED.assign(day=DATED.day.dt.date), "'day' holds dates"),
        ("y ~ x:day", ROWS.assign(day=datetime.timedelta(1)), "'day' holds dates"),
        ("y ~ I(day - day.min())", DATED, "timedelta.*Make it a number"),
    ],
)
def test_a_formula_that_would_mislead_is_refused(formula, rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        from_formula(formula, rows)


def test_the_columns_of_a_table_are_matched_by_name():
    design = from_arrays(ROWS[["x", "dose"]], ROWS.y, True)
    for new in (ROWS, ROWS.to_dict("list"), ROWS[["x", "dose"]].to_numpy()):
        assert_array_equal(design.matrix(new, "new"), design.x)
    with pytest.raises(ValueError, match="no column 'dose'"):
        design.matrix(ROWS[["dose", "x"]].rename(columns={"dose": "Dose"}), "new")
    with pytest.raises(ValueError, match="named 'Intercept'"):
        from_arrays({"Intercept": ROWS.x}, ROWS.y, True)
    with pytest.raises(TypeError, match=r"'day' of X must hold numbers.*days since"):
        from_arrays(DATED[["x", "day"]], ROWS.y, True)


@pytest.mark.parametrize("convert", [pd.DataFrame, pd.DataFrame.convert_dtypes, np.asarray])
def test_dummies_are_numbers(convert):
    dummies = pd.get_dummies(ROWS.g, drop_first=True)
    assert_array_equal(from_arrays(convert(dummies), ROWS.y, True).x, from_formula("y ~ g", ROWS).x)
