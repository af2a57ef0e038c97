"""Running many independent tasks, here or on any ``concurrent.futures.Executor``."""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, as_completed
from typing import Any

from gsn_pymc.progress import progress_bar

_SECONDS_WORTH_WORKERS = 6.0
"""Worker processes take a few seconds to start, so shorter jobs stay in this process."""

_MOST_BATCHES = 200


def run_tasks[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    executor: Executor | None = None,
    description: str = "Working",
    progressbar: bool = True,
) -> list[T | Exception]:
    """Return ``function(*task)`` for each task in order, or the exception that it raised.

    Without an executor, long jobs use all local cores. Each task must carry its own seed.
    """
    results: list[Any] = [None] * len(tasks)
    with progress_bar(description, len(tasks), progressbar) as update:
        done, started = 0, 0.0
        while executor is None and done < len(tasks):
            (results[done],) = _run_batch(function, tasks[done : done + 1])
            done += 1
            update(done)
            if done == 1:  # the first task may have had to compile
                started = time.perf_counter()
                continue
            # The first few tasks say little about the rest, so their pace counts for less.
            seconds_a_task = (time.perf_counter() - started) / max(done - 1, 5)
            if seconds_a_task * (len(tasks) - done) > _SECONDS_WORTH_WORKERS:
                executor = _local_executor()
        if executor is None:
            return results
        length = 1 + (len(tasks) - done) // _MOST_BATCHES
        batches = [range(i, min(i + length, len(tasks))) for i in range(done, len(tasks), length)]
        pending = {
            executor.submit(_run_batch, function, [tasks[i] for i in batch]): batch
            for batch in batches
        }
        try:
            for future in as_completed(pending):
                batch, error = pending[future], future.exception()
                results[batch.start : batch.stop] = (
                    [error] * len(batch) if error else future.result()
                )
                done += len(batch)
                update(done)
        finally:
            for future in pending:
                future.cancel()
    return results


def unwrap[T](results: list[T | Exception]) -> list[T]:
    """Raise the first exception among the results of ``run_tasks``, if there is one."""
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results  # type: ignore[return-value]


def _local_executor() -> Executor | None:
    # Unlike the standard library's pool, this one works in notebooks and in unguarded scripts.
    import loky

    # A daemon, such as a worker of multiprocessing.Pool, may not start processes.
    if multiprocessing.current_process().daemon or loky.cpu_count() == 1:
        return None
    return loky.get_reusable_executor(env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})


def _run_batch[T](function: Callable[..., T], tasks: Sequence[Any]) -> list[T | Exception]:
    results: list[T | Exception] = []
    for task in tasks:
        try:
            results.append(function(*task))
        except Exception as error:
            results.append(error)
    return results
