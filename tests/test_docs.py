import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gsn_pymc
from benchmarks.catalogue import CALLS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_in(page):
    return "".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


PROGRAMS = {page.stem: code for page in PAGES if (code := code_in(page))}
# The released manual's programs, where today's does not run them anyway.
for path in sorted((ROOT / "tests" / "reference" / "released").glob("*.txt")):
    if path.read_text() not in PROGRAMS.get(path.stem, ""):
        PROGRAMS[f"released {path.stem}"] = path.read_text()


@pytest.mark.filterwarnings(
    "ignore:This process .* is multi-threaded",
    "ignore:os.fork",
    "ignore:.*Pareto",
    "ignore:DataTree.ds:FutureWarning",
)
@pytest.mark.parametrize("name", PROGRAMS)
def test_examples_run(name, tmp_path, monkeypatch):
    (tmp_path / "models").symlink_to(ROOT / "models")
    monkeypatch.chdir(tmp_path)
    # Of many unseeded runs, a few warn by chance.
    generator = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda s=None: generator(0 if s is None else s))
    namespace = {}
    exec(compile(PROGRAMS[name], name, "exec"), namespace)
    plt.close("all")
    assert namespace["gsn"] is gsn_pymc


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in gsn_pymc.__all__ if f"`{name}" not in text] == []


def test_every_public_function_is_timed():
    names = [*gsn_pymc.__all__, *gsn_pymc.plots.__all__]
    results = {
        "Analysis",
        "BayesFactor",
        "ConvergenceWarning",
        "Estimate",
        "Evidence",
        "MisfitWarning",
        "RecordingWarning",
    }
    untimed = {name for name in names if f"`{name}`" not in " ".join(CALLS)}
    assert untimed - {"datasets", "plots", "stats"} == results
