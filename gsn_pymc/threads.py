"""Sharing compiled work between the cores. It releases Python's lock, so threads are enough."""

import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def by_threads[T](function: Callable[[slice], T], size: int, is_worthwhile: Any) -> list[T]:
    """Cut a range into a slice for each core, or leave it whole, and apply a function to each.

    ``OMP_NUM_THREADS`` limits the number of cores, as it does for NumPy.
    """
    count = min(size, _cores()) if is_worthwhile else 1
    if count <= 1:
        return [function(slice(size))]
    edges = [size * i // count for i in range(count + 1)]
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(function, itertools.starmap(slice, itertools.pairwise(edges))))


def _cores() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdigit() else min(os.cpu_count() or 1, 8)
