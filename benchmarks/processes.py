"""Seconds for a whole process on the guinea pigs, imports included."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import gsn_pymc.datasets
from benchmarks.tools import timed

COMMAND = str(Path(sys.executable).with_name("gsn-pymc"))
PIGS = str(Path(gsn_pymc.datasets.__file__).with_name("guinea_pigs.csv"))
START = "import gsn_pymc as gsn; x = gsn.datasets.guinea_pigs(); "
PROCESSES = {
    "`gsn-pymc --help`": [COMMAND, "--help"],
    "`gsn-pymc fit`": [COMMAND, "fit", PIGS],
    "`gsn-pymc compare`": [COMMAND, "compare", PIGS],
    "`geomskewnorm.cdf`": [
        sys.executable,
        "-c",
        START + "gsn.stats.geomskewnorm.cdf(x, 1, 1, 0.5)",
    ],
    "`build_model` and `pm.sample`": [
        *(sys.executable, "-c"),
        START + "import pymc as pm; pm.sample(model=gsn.build_model(x))",
    ],
}


def rows():
    for name, arguments in PROCESSES.items():
        with tempfile.TemporaryDirectory() as folder:
            caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
            options = {"env": os.environ | caches, "capture_output": True, "check": True}
            cold, *warm = (timed(subprocess.run, arguments, **options)[0] for _ in range(4))
        yield {"process": name, "empty caches": cold, "warm caches": sorted(warm)[1]}
