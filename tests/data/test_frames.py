import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import gsn_pymc as gsn
from gsn_pymc.data.censoring import from_kinds
from gsn_pymc.data.frames import as_frame, matched
from gsn_pymc.data.groups import as_coordinate, as_groups

X = pd.Series([1.0, 2.5, 4.0, 7.0, 3.0, 2.0], index=list("uvwxyz"))
G = pd.Series(list("abcabc"), index=X.index)


def test_series_are_matched_by_their_index():
    assert matched({"x": X, "g": G[::-1], "upper": None})[1].equals(G)
    assert as_frame({"x": X, "g": G[::-1]}, "data").g.tolist() == G.tolist()
    twice = pd.concat([G, G])
    assert matched({"x": pd.concat([X, X]), "g": twice})[1] is twice
    for data, column in [(X, None), (X.to_frame("x"), None), ({"x": X, "z": X}, "x")]:
        assert as_groups(data, G[::-1], column)[2].tolist() == [0, 1, 2] * 2


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"x": X, "g": G.reset_index(drop=True)}, "g cannot be matched to x"),
        ({"x": pd.concat([X, X]), "g": pd.concat([G, G])[::-1]}, "repeated"),
        ({"x": X[1:], "g": G}, "x has 5 rows, but g has 6"),
        ({"x": X, "g": G[::-1], "upper": np.ones(6)}, "upper has no index"),
    ],
)
def test_rows_that_cannot_be_matched_are_refused(named, message):
    with pytest.raises(ValueError, match=message):
        matched(named)


@pytest.mark.parametrize("name", ["build_hierarchical_model", "empirical_bayes", "fit_many"])
def test_every_function_of_groups_reads_the_index(name):
    with pytest.raises(ValueError, match="groups cannot be matched to data"):
        getattr(gsn, name)(X, G.reset_index(drop=True))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (pd.cut([1, 7, 12], [0, 5, 10, 15]), ["(0, 5]", "(5, 10]", "(10, 15]"]),
        (pd.period_range("2020", periods=3, freq="Y"), ["2020", "2021", "2022"]),
        (pd.date_range("2020", periods=3), ["2020-01-01", "2020-01-02", "2020-01-03"]),
        ([("a", 1), ("a", 2), ("b", 1)], ["('a', 1)", "('a', 2)", "('b', 1)"]),
        (pd.MultiIndex.from_arrays([[1, 1, 2], [1, 2, 1]]), ["(1, 1)", "(1, 2)", "(2, 1)"]),
        ([2, 10, "2b"], ["2", "10", "2b"]),
        (pd.array([1, 2, 10], "UInt8"), [1, 2, 10]),
        (pd.Categorical(list("abc"), list("zcba")), list("abc")),
        (pl.Series(list("abc"), dtype=pl.Categorical), list("abc")),
    ],
)
def test_any_labels_become_a_coordinate(labels, expected):
    _, distinct, positions = as_groups(X.to_numpy()[:3], labels[::-1], None)
    assert as_coordinate(distinct) == expected
    assert positions.tolist() == [2, 1, 0]


def test_a_model_of_binned_groups_can_be_saved(rng, tmp_path):
    model = gsn.build_hierarchical_model(rng.normal(5, 1, 40), pd.cut(range(40), [-1, 19, 39]))
    xr.Dataset(coords={"group": np.array(model.coords["group"])}).to_netcdf(tmp_path / "fit.nc")
    assert model.coords["group"] == ("(-1, 19]", "(19, 39]")


def test_labels_are_neither_invented_nor_merged():
    with pytest.raises(ValueError, match="missing label at position 1"):
        as_groups([1, 2, 3], ["a", np.nan, "b"], None)
    with pytest.raises(ValueError, match="both read '1'"):
        as_coordinate(as_groups([1, 2], [1, "1"], None)[1])


@pytest.mark.parametrize("dtype", [bool, "boolean", object, "category"])
def test_truth_values_of_any_dtype_mean_right_censored(dtype):
    censored = from_kinds(np.ones(2), pd.Series([True, False], dtype=dtype))
    assert_array_equal(censored.above, [np.inf, 0])


def test_only_intervals_need_an_upper_end():
    assert_array_equal(from_kinds(np.ones(2), ["none", "interval"], [pd.NA, 3]).above, [0, 2])
    with pytest.raises(ValueError, match="censoring has a missing label at position 1"):
        from_kinds(np.ones(2), pd.array([True, None]))
