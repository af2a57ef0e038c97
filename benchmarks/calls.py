"""Seconds for every public call, on 100 observations and on many.

A new process, on skewed data, makes the small call and then the large one. Its figures are the
seconds from its start to the end of each, so they include imports and any compiling. A warm
process has made the call before; its figures span six kinds of data.
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cloudpickle
import matplotlib

from benchmarks.cases import LAWS, Case
from benchmarks.catalogue import CALLS, SMALL
from benchmarks.tools import timed

CHILD = """
import pickle, sys, time
from benchmarks.catalogue import CALLS
for inputs in pickle.load(open(sys.argv[2], "rb")):
    CALLS[sys.argv[1]].function(*inputs)
    print(time.time())
"""
case = functools.cache(Case)


def seconds(value):
    return f"{value:.0f}" if value >= 9.95 else f"{value:#.2g}" if value >= 0.01 else "<0.01"


def in_new_process(name, folder):
    caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    arguments = [sys.executable, "-c", CHILD, name, Path(folder, "inputs")]
    start = time.time()
    ends = subprocess.run(arguments, env=os.environ | caches, capture_output=True, check=True)
    return ", ".join(seconds(float(end) - start) for end in ends.stdout.split())


def in_this_process(call, size):
    times = {law: timed(call.function, *call.inputs(case(law, size)))[0] for law in LAWS}
    least, most = seconds(min(times.values())), seconds(max(times.values()))
    return most if least == most else f"{least}-{most}", max(times, key=times.get)


def rows():
    os.environ["MPLBACKEND"] = "agg"
    matplotlib.use("agg")
    for name, call in CALLS.items():
        inputs = [call.inputs(case("skewed", size)) for size in (SMALL, call.large)]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "inputs").write_bytes(cloudpickle.dumps(inputs))
            empty, filled = in_new_process(name, folder), in_new_process(name, folder)
        small = large = slowest = ""
        if not call.is_command:
            call.function(*inputs[0])
            (small, _), (large, slowest) = (in_this_process(call, n) for n in (SMALL, call.large))
        yield {
            "call": name,
            "large n": f"{call.large:,}",
            "new process, empty caches": empty,
            "new process, warm caches": filled,
            "warm process, n = 100": small,
            "warm process, large n": large,
            "slowest at large n": slowest,
        }
