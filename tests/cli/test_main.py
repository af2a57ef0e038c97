import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import gsn_pymc as gsn
from gsn_pymc.cli import output
from gsn_pymc.cli.main import main

PIGS = str(Path(gsn.datasets.__file__).with_name("guinea_pigs.csv"))
pytestmark = pytest.mark.filterwarnings("default::UserWarning")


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


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("disk full")

    monkeypatch.setattr(output, "_plot", fail)
    assert main(["fit", PIGS, "--out", str(tmp_path / "out")]) == 1
    assert not list(tmp_path.iterdir())


def test_compare(capsys):
    assert main(["compare", PIGS, "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out))[:2] == ["lognormal", "GSN"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "nowhere.csv"], "nowhere.csv: No such file"),
        (["fit", PIGS, "--column", "age"], "no column 'age'"),
        (["fit", PIGS, "--out", PIGS], "is a file"),
        (["run", PIGS], "line 1"),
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
