"""Reading one column from ten million rows, against `pandas.read_csv` on the same file.

Each is the best of three new processes, without the imports. Both may use all cores.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.tools import PEAK_MEMORY, figure, simulate

SIZE = 10_000_000
PROGRAM = """
import sys, time, pandas as pd
from gsn_pymc.data.reading import read_table
start = time.perf_counter()
{call}
print(time.perf_counter() - start, {peak})
"""
CALLS = "pd.read_csv(sys.argv[1])", "read_table(sys.argv[1]).frame({'x': 'number'})"


def measured(call, path):
    command = [sys.executable, "-c", PROGRAM.format(call=call, peak=PEAK_MEMORY), path]
    free = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    return min([*map(float, subprocess.check_output(command, env=free).split())] for _ in range(3))


def rows():
    x = simulate(SIZE)
    files = {
        "one column, 17 digits": {"x": x},
        "one column, whole numbers": {"x": np.rint(10 * x).astype(int)},
        "three columns": {"id": np.arange(SIZE), "g": np.arange(SIZE) % 7, "x": x.round(4)},
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, columns in files.items():
            csv.write_csv(pa.table(columns), path := str(Path(folder, "data.csv")))
            (theirs, _), (ours, peak) = (measured(call, path) for call in CALLS)
            yield {
                "file": name,
                "pandas, s": figure(theirs),
                "ours, s": figure(ours),
                "ratio": figure(ours / theirs),
                "peak memory, GiB": figure(peak),
            }
