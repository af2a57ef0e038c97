import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gsn_pymc as gsn
from gsn_pymc.cli.main import main
from gsn_pymc.model.keywords import describe
from gsn_pymc.results.record import record_of
from tests.answers import assert_recovers

MODELS = Path(__file__).parents[1] / "models"
TRUTHS = {
    "guinea_pigs": {"mu": 1.126},
    "guinea_pigs_latent": {"mu": 1.126},
    "fibre_strength": {"mu": 2.448},
    "garg_simulation": {"mu": 0, "sigma": 1, "p": 0.5},
    "agarwal_simulation": {"mu": 2, "sigma": 1, "p": 0.5},
    "regression": {"beta": np.array([20, -0.8, 3]), "mu": 5},
    "survival": {"scale_beta": 0},
    "hierarchical": {"mu_population": 2, "sigma_population": 0.6},
    "mixture": {"weights": np.array([0.4, 0.6]), "mu": np.array([-3, 2])},
    "multivariate": {"mu": np.array([2, 1]), "p": 0.5},
}


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.toml")), ids=lambda path: path.stem)
def test_each_model_runs(path):
    analysis = gsn.load_analysis(path)
    if analysis.builder == "latent":
        short = {"draws": 150, "tune": 150, "chains": 2, "cores": 1}
        analysis = dataclasses.replace(analysis, sampler=analysis.sampler | short)
    assert analysis.build_model().observed_RVs
    assert_recovers(analysis.run(progressbar=False).posterior, TRUTHS[path.stem])


def test_runs_from_the_command_line(capsys):
    assert main(["run", str(MODELS / "guinea_pigs.toml")]) == 0
    assert "72 rows" in capsys.readouterr().out


REGRESSION = "[data]\nfile = 'a.csv'\n[model]\nbuilder = 'regression'\nformula = "
PIGS = "[data]\ndataset = 'guinea_pigs'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[dta]", "unknown key 'dta'"),
        ("[model]", "lacks the key 'data'"),
        ("[data]\ndataset = 'iris'", "data.dataset must be one of"),
        (PIGS + "divide_by = 0", "data.divide_by must be a positive"),
        (PIGS + "[sampler]\ndraw = 1", r"\[sampler\] has the unknown key 'draw'"),
        (PIGS + "[sampler]\ndraws = 'many'", "sampler.draws must be a whole number"),
        (PIGS + "[model]\nbuilder = 'mixture'", "lacks the key 'components'"),
        (PIGS + "[priors]\nsigma = [1, -1]", "scale of the prior for sigma"),
        (PIGS + "[priors]\nmu = 'pm.Normal.dist()'", "prior for mu"),
        (PIGS + "[priors]\nmu = [0, 1e-300]", "sd of the prior for mu"),
        (PIGS + "[priors]\np = 1e-300", "fixed value of p"),
        (PIGS + "[model]\nlog = 'yes'", "model.log must be a bool"),
        (REGRESSION + "['y ~ x', 'p ~ print(1)']", "model.formula may hold only"),
        (REGRESSION + "'y ~ print(1)'", "model.formula may hold only"),
        (REGRESSION + "'y ~ {x.sum()}'", "model.formula may hold only"),
        (REGRESSION + "'y ~ log(x.max())'", "model.formula may hold only"),
    ],
)
def test_a_wrong_key_or_value_is_named(tmp_path, text, message):
    (tmp_path / "model.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        gsn.load_analysis(tmp_path / "model.toml")


def loaded(folder, cells, model):
    lines = [f"{i}.5,{cell}" for i, cell in enumerate(cells * 3)]
    (folder / "a.csv").write_text("\n".join(["y,my label", *lines]))
    (folder / "model.toml").write_text(f"[data]\nfile = 'a.csv'\n{model}")
    return gsn.load_analysis(folder / "model.toml").data["my label"].tolist()[: len(cells)]


@pytest.mark.parametrize(
    ("cells", "groups", "categories"),
    [
        (["1.1", "1.2", "1.10"], ["1.1", "1.2", "1.10"], ["1.1", "1.2", "1.10"]),
        (["1", "2", "2b"], ["1", "2", "2b"], ["1", "2", "2b"]),
        (["1", "2", "10"], [1, 2, 10], [1, 2, 10]),
        (["0.50", "1.00", "007"], ["0.50", "1.00", "007"], [0.5, 1, 7]),
    ],
)
def test_labels_stay_apart(tmp_path, cells, groups, categories):
    model = "column = 'y'\n[model]\nbuilder = 'hierarchical'\ngroups = 'my label'"
    assert loaded(tmp_path, cells, model) == groups
    model = "[model]\nbuilder = 'regression'\nformula = 'y ~ C(`my label`)'"
    assert loaded(tmp_path, cells, model) == categories


def test_a_file_takes_every_keyword_of_a_model(tmp_path):
    (tmp_path / "model.toml").write_text(f"""
        [data]
        file = '{MODELS / "data" / "lifetimes.csv"}'
        [model]
        formula = ["scale ~ alloy", "life ~ load + (1 | alloy)"]
        log = true
        zeros = false
        censoring = "censored"
        truncation = [1, inf]
        [priors]
        beta = {{ load = [0, 0.5] }}
    """)
    keywords = {"formula": ["life ~ load + (1 | alloy)", "scale ~ alloy"], "truncation": (1, None)}
    rows, priors = pd.read_csv(MODELS / "data" / "lifetimes.csv"), {"beta": {"load": (0, 0.5)}}
    direct = describe(rows, priors, log=True, censoring="censored", **keywords)
    analysis = gsn.load_analysis(tmp_path / "model.toml")
    assert record_of(describe(analysis.data, analysis.priors, **analysis.options)) == record_of(
        direct
    )
