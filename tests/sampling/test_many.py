from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import gsn_pymc as gsn
from gsn_pymc import parallel, progress
from tests.answers import simulate


@pytest.fixture(scope="module")
def groups():
    rng = np.random.default_rng(1)
    return {f"g{i}": simulate(rng, 5 + i, 0.5, 0.5, 60) for i in range(6)}


@pytest.fixture(scope="module")
def table(groups):
    return gsn.fit_many(groups, random_seed=1)


def test_each_group_gets_its_own_fit(groups, table):
    mu = table[table.parameter == "mu"]
    assert (abs(mu["mean"] - np.arange(5, 11)) < 4 * mu.sd).all()
    assert table.attrs["recording"] == dict.fromkeys(groups, "exact")
    frame = pd.DataFrame(groups).melt(var_name="g")
    pd.testing.assert_frame_equal(gsn.fit_many(frame, "g", random_seed=1), table)


def test_threads_and_local_processes_give_the_same_table(groups, table, monkeypatch):
    with ThreadPoolExecutor(3) as executor:
        pd.testing.assert_frame_equal(gsn.fit_many(groups, random_seed=1, executor=executor), table)
    monkeypatch.setattr(parallel, "_SECONDS_WORTH_WORKERS", 0)
    pd.testing.assert_frame_equal(gsn.fit_many(groups, random_seed=1), table)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_table(groups, table):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        result = gsn.fit_many(groups, random_seed=1, executor=client.get_executor())
    pd.testing.assert_frame_equal(result, table)


def test_a_bad_group_does_not_lose_the_others(groups, table):
    with pytest.warns(UserWarning, match="1 of 6 groups"):
        result = gsn.fit_many(groups | {"g5": [1.0, np.nan]}, random_seed=1)
    pd.testing.assert_frame_equal(result[:15], table[:15])
    assert "missing value (NaN) at position 1" in result.problem.iloc[-1]


@pytest.mark.parametrize("uses_threads", [False, True])
def test_the_progress_bar_fills_unless_it_is_turned_off(groups, uses_threads, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with ThreadPoolExecutor(2) as threads:
        options = {"random_seed": 1, "executor": threads if uses_threads else None}
        gsn.fit_many(groups, **options)
        assert capsys.readouterr().err.count("100%") == 1
        gsn.fit_many(groups, **options, progressbar=False)
        assert capsys.readouterr().err == ""


def test_the_warning_can_be_turned_off(groups):
    result = gsn.fit_many({"good": groups["g0"], "bad": [1.0, np.nan]}, random_seed=1, warn=False)
    assert (result.problem != "").tolist() == [False] * 3 + [True] * 3


def test_labels_are_matched_by_their_index(groups, table):
    frame = pd.DataFrame(groups).melt(var_name="g")
    pd.testing.assert_frame_equal(gsn.fit_many(frame.value, frame.g[::-1], random_seed=1), table)
