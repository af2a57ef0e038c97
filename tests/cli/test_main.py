import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gsn_pymc as gsn
from gsn_pymc.cli import output
from gsn_pymc.cli.main import main
from gsn_pymc.results.summaries import parameter_summary
from tests.answers import simulate

PIGS = str(Path(gsn.datasets.__file__).with_name("guinea_pigs.csv"))
pytestmark = pytest.mark.filterwarnings("default::UserWarning")


def printed(capsys):
    return pd.DataFrame.from_dict(json.loads(capsys.readouterr().out), orient="index")


def test_json_is_all_that_is_printed(capsys, tmp_path):
    path = tmp_path / "pigs.csv"
    path.write_text(Path(PIGS).read_text() + "NA\n")
    assert main(["fit", str(path), "--json", "--seed", "1", "--column", "DAYS"]) == 0
    out, err = capsys.readouterr()
    expected = gsn.fit(gsn.datasets.guinea_pigs(), random_seed=1).posterior
    assert {k: v["mean"] for k, v in json.loads(out).items()} == pytest.approx(
        {k: v.mean().item() for k, v in expected.items()}
    )
    assert "Left out 1 row" in err
    assert "resolution: rounded to 1" in err


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_the_grid_is_stated(command, capsys, tmp_path):
    weeks = (gsn.datasets.guinea_pigs() / 7).round(2)
    (tmp_path / "weeks.csv").write_text("\n".join(["weeks", *map(str, weeks)]))
    assert main([command, str(tmp_path / "weeks.csv")]) == 0
    assert capsys.readouterr().out.endswith("resolution: rounded to 0.1429\n")


def test_out_writes_everything_and_overwrites_nothing_unasked(tmp_path, capsys):
    folder = tmp_path / "new" / "out"
    assert main(["fit", PIGS, "--out", str(folder)]) == 0
    assert sorted(path.name for path in folder.iterdir()) == sorted(output.FILES)
    with xr.open_datatree(folder / "result.nc") as stored:
        assert stored.posterior.mu.mean() == pytest.approx(
            pd.read_csv(folder / "summary.csv")["mean"][0]
        )
    before = (folder / "summary.csv").read_text()
    assert main(["fit", PIGS, "--out", str(folder)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (folder / "summary.csv").read_text() == before
    assert main(["fit", PIGS, "--out", str(folder), "--overwrite"]) == 0
    assert (folder / "summary.csv").read_text() != before


def test_compare(capsys):
    assert main(["compare", PIGS, "--json"]) == 0
    table, expected = printed(capsys), gsn.compare_distributions(gsn.datasets.guinea_pigs())
    assert table["bic"].to_dict() == pytest.approx(expected["bic"].to_dict())
    assert {"shifted GSN", "log GSN"} < set(table.index)


@pytest.fixture
def trial(rng, tmp_path):
    rows = pd.DataFrame(
        {
            "dose (mg)": rng.random(150),
            "arm": rng.choice([1, 2], 150),
            "site": rng.choice(["1.1", "1.10", "=b"], 150),
            "smokes": rng.random(150) < 0.5,
            "entry": rng.random(150) / 10,
        }
    )
    time = np.exp(rows["dose (mg)"] + simulate(rng, 0.5, 0.2, 0.6, 150))
    rows = rows.assign(time=time.clip(upper=9), status=(time < 9) * 1)
    rows.to_csv(tmp_path / "trial.csv", index=False)
    return rows, str(tmp_path / "trial.csv")


def test_a_model_and_its_predictions_are_those_of_the_library(trial, tmp_path, capsys):
    (rows, path), out = trial, tmp_path / "out"
    formula = ["time ~ `dose (mg)` + C(arm) + smokes + (1 | site)", "scale ~ C(arm)"]
    options = ["--log", "--censoring", "status=0", "--truncation", "entry", "--seed", "1"]
    options += ["--formula", formula[0], "--formula", formula[1], "--json", "--out", str(out)]
    assert main(["fit", path, *options]) == 0
    keywords = {"log": True, "censoring": rows["status"] == 0, "truncation": ("entry", None)}
    idata = gsn.fit(rows, formula=formula, random_seed=1, **keywords)
    assert_allclose(printed(capsys)["mean"], parameter_summary(idata)["mean"])

    new = rows[["dose (mg)", "arm", "smokes"]].head(3).assign(site=["1.10", "=b", "new"])
    new.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    options = ["--quantiles", "0.9", "--seed", "2", "--json", "--out", str(tmp_path / "p.csv")]
    assert main(["predict", str(out / "result.nc"), str(tmp_path / "new.csv"), *options]) == 0
    expected = gsn.predict(idata, new, quantiles=0.9, random_seed=2)
    assert_allclose(printed(capsys)[expected.columns].astype(float), expected)
    assert pd.read_csv(tmp_path / "p.csv")["site"].tolist() == ["1.10", "'=b", "new"]


def test_one_fit_a_group(trial, tmp_path, capsys):
    rows, path = trial
    options = ["--column", "time", "--location", "--by", "site", "--censoring", "status == 0"]
    assert main(["fit", path, *options, "--seed", "1", "--json", "--out", str(tmp_path)]) == 0
    keywords = {"column": "time", "location": True, "censoring": rows["status"] == 0}
    expected = gsn.fit_many(rows, "site", random_seed=1, **keywords)
    assert list(json.loads(capsys.readouterr().out)) == ["1.1", "1.10", "=b"]
    saved = pd.read_csv(tmp_path / "summary.csv")
    assert_allclose(saved["mean"], expected["mean"])
    assert saved["group"].iloc[-1] == "'=b"


def test_a_misfit_names_an_option(tmp_path, capsys, rng):
    np.savetxt(tmp_path / "x.txt", 30 + simulate(rng, 2, 1, 0.3, 400))
    assert main(["fit", str(tmp_path / "x.txt")]) == 0
    assert "--location" in capsys.readouterr().err


def test_a_name_that_the_console_cannot_show(tmp_path, monkeypatch):
    (tmp_path / "x.csv").write_text(Path(PIGS).read_text().replace("days", "長さ"), "utf-8")
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["fit", str(tmp_path / "x.csv")]) == 0
    console.seek(0)
    assert "72 values of '\\u9577\\u3055'" in console.read()


def in_a_process(setup, *arguments):
    code = f"import os, signal, sys, gsn_pymc.cli.main as cli\n{setup}\nsys.exit(cli.main())"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


PRESSED_IN = """
import gsn_pymc.cli.output, gsn_pymc.sampling.driver
real = {0}
def pressed(*arguments):
    os.kill(os.getpid(), signal.SIGINT)
    return real(*arguments)
{0} = pressed
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
@pytest.mark.parametrize(
    ("setup", "status", "message"),
    [
        ("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40_000,) * 2)", 1, "large"),
        (PRESSED_IN.format("gsn_pymc.sampling.driver._advance"), 130, "interrupted"),
        (PRESSED_IN.format("gsn_pymc.cli.output.Path.write_bytes"), 130, "interrupted"),
    ],
    ids=["a full disk", "Ctrl-C in sampling", "Ctrl-C in saving"],
)
def test_a_failure_leaves_the_earlier_result_and_nothing_else(tmp_path, setup, status, message):
    gsn.fit(gsn.datasets.guinea_pigs())  # so that the process has nothing to compile
    (tmp_path / "result.nc").write_text("earlier")
    ended = in_a_process(setup, "fit", PIGS, "--out", str(tmp_path), "--overwrite")
    assert (ended.returncode, ended.stdout, ended.stderr.count("\n")) == (status, "", 1)
    assert message in ended.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result.nc": "earlier"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "nowhere.csv"], "nowhere.csv: No such file"),
        (["fit", PIGS, "--column", "age"], "no column 'age'"),
        (["fit", PIGS, "--out", PIGS], "is a file"),
        (["run", PIGS], "line 1"),
        (["fit", PIGS, "--formula", "days ~ print(1)"], "--formula may hold only"),
        (["fit", PIGS, "--formula", "days ~ (1 | print(1))"], "--formula may hold only"),
        (["fit", PIGS, "--column", "days", "--censoring", "days"], "Say which value"),
        (["fit", PIGS, "--column", "days", "--censoring", "days=0"], "No row has '0'"),
        (["predict", PIGS], "not a whole netCDF file"),
    ],
)
def test_errors_are_one_line(capsys, arguments, message):
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_help_imports_nothing_slow():
    code = "import sys; from gsn_pymc.cli.main import make_parser; make_parser().format_help(); "
    subprocess.run([sys.executable, "-c", code + "assert 'numpy' not in sys.modules"], check=True)
