import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from gsn_pymc.data.intake import as_sample
from gsn_pymc.datasets import guinea_pigs
from tests.answers import simulate


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        pd.Series,
        pd.DataFrame,
        pl.Series,
        lambda x: pl.DataFrame({"x": x}),
        lambda x: x.astype(int),
        lambda x: x.astype("float32"),
        lambda x: pd.Series(x, dtype="Int64"),
        np.ma.masked_invalid,
    ],
)
def test_containers_give_the_same_sample(convert):
    assert as_sample(convert(guinea_pigs())).equals(as_sample(guinea_pigs()))


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([1, np.nan, 3], ValueError, "data has a missing value .* position 1.*Drop"),
        ([1, 2, None], ValueError, "missing value at position 2"),
        (pd.Series([1, pd.NA, 2], dtype="Float64"), ValueError, "missing .*position 1"),
        (pl.Series([1.0, None, 2.0]), ValueError, "missing .*position 1"),
        (np.ma.masked_equal([1, 2, 3], 3), ValueError, "masked value at position 2"),
        ([1, -np.inf], ValueError, "infinite value at position 1"),
        ([], ValueError, "empty"),
        ([2, 2, 2], ValueError, "constant"),
        ([1, 1 + 1e-15], ValueError, "constant to 12 digits"),
        ([1, 2, "3"], TypeError, "text, '3', at position 2"),
        ("123", TypeError, "sequence of numbers"),
        ([True, False], TypeError, "bool"),
        ([[1, 2], [3, 4]], ValueError, r"shape \(2, 2\)"),
        ([[1, 2], [3]], ValueError, "unequal length"),
        ([1, 1e200], ValueError, "larger units"),
    ],
)
def test_bad_data_are_named(data, error, message):
    with pytest.raises(error, match=message):
        as_sample(data)


@pytest.mark.parametrize("size", [12, 100, 20_000])
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1 / 50, 0), (-1e-6, 0), (5 / 9, -160 / 9)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rounding_is_detected(rng, size, unit, origin, dtype):
    x = origin + unit * np.rint(simulate(rng, 50, 15, 0.5, size))
    assert_allclose(as_sample(x.astype(dtype)).resolution, abs(unit), rtol=1e-5)


def test_a_few_finer_readings_do_not_hide_the_rounding(rng):
    x = np.rint(simulate(rng, 50, 15, 0.5, 100))
    x[:3] += [0.37, 0.5, 0.21]
    assert_allclose(as_sample(x).resolution, 1)


def test_exact_data_are_not_taken_for_coarse(rng):
    for size in (2, 3, 5, 10, 100):
        for sigma in (1e-3, 1):
            for _ in range(40):
                assert as_sample(simulate(rng, 5, sigma, 0.5, size)).resolution < 0.05 * sigma
