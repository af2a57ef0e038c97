import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import gsn_pymc
from gsn_pymc.sampling.plan import METHODS
from gsn_pymc.series.elementwise import log_likelihood_hessian
from gsn_pymc.stats import geomskewnorm

CALLER = """
from gsn_pymc.constants import FACTOR
from gsn_pymc.jit import Linked, jit

@jit
def scaled(x):
    return FACTOR * x

symbol = Linked(scaled, None).symbol
"""
CALL = "from gsn_pymc.caller import *; print(scaled(2), len(scaled.stats.cache_hits), symbol)"


def run(code, folder=None, **variables):
    inherited = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    options = {"cwd": folder, "env": inherited | variables, "text": True}
    return subprocess.check_output([sys.executable, "-B", "-c", code], **options).split()


@pytest.fixture
def package(tmp_path):
    """A package of jit.py, a constant and a compiled function that uses it."""
    folder = tmp_path / "gsn_pymc"
    folder.mkdir()
    for name in ("jit.py", "codegen.py"):
        shutil.copy(Path(gsn_pymc.__file__).with_name(name), folder)
    for name, text in {"__init__": "", "constants": "FACTOR = 3", "caller": CALLER}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def test_an_edited_constant_is_recompiled(package):
    first, again = run(CALL, package.parent), run(CALL, package.parent)
    (package / "constants.py").write_text("FACTOR = 5")
    edited = run(CALL, package.parent)
    assert [first[:2], again[:2], edited[:2]] == [["6", "0"], ["6", "1"], ["10", "0"]]
    assert first[2] == again[2] != edited[2]


def test_works_with_no_writable_cache(package):
    blocked = package / "__pycache__"
    blocked.touch()  # not even root can make a folder inside a file
    assert run(CALL, package.parent, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))[0] == "6"


@pytest.mark.parametrize("names", ["fit", pytest.param("*", marks=pytest.mark.slow)])
def test_imports_without_the_jit(names):
    run(f"from gsn_pymc import {names}", NUMBA_DISABLE_JIT="1")


def test_compiled_code_frees_what_it_allocates():
    """Most compiled functions count no references, and would leak an array that they were given."""
    rng = np.random.default_rng(0)
    x = geomskewnorm.rvs(2, 1, 0.5, size=300, random_state=rng)
    table = {"y": x, "a": rng.normal(size=300), "g": np.arange(300) % 20}
    options = {"draws": 5, "tune": 5, "chains": 1, "progressbar": False, "warn": False}

    def unfreed():
        for method in METHODS:
            gsn_pymc.fit(x.round(), method=method, **options)
        gsn_pymc.fit(table, formula="y ~ a + (1 + a | g)", **options)
        gsn_pymc.fit(np.c_[x, x + rng.normal(size=300)], multivariate=True, **options)
        log_likelihood_hessian([1, 1], [1, 2], 2, 1, 0.5)
        gc.collect()
        counts = rtsys.get_allocation_stats()
        return counts.alloc - counts.free

    _nrt_python.memsys_enable_stats()
    try:
        assert unfreed() == unfreed()
    finally:
        _nrt_python.memsys_disable_stats()
