"""Running several chains in step, with a progress bar and Ctrl-C."""

import os
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from gsn_pymc.progress import deferred_interrupt, progress_bar
from gsn_pymc.sampling.chains import Batch, Chain

_SECONDS_A_BATCH = 0.2
_SECONDS_WORTH_THREADS = 0.05


def run_chains(
    chains: Sequence[Chain], draws: int, kept_counts: int = 0, show: bool = False
) -> Batch:
    """Return all chains' draws after warm-up, or as many as were made before Ctrl-C.

    Long runs share the cores. Each chain has its own generator, so that does not change the draws.
    """
    tune, result = chains[0].tune, chains[0].new_batch(len(chains), draws, counts=kept_counts)
    chains[0].advance(result.rows(0, slice(0)))  # compile while Ctrl-C works
    total, done, rate = tune + draws, 0, 0.0
    length = max(1, 20_000 // len(chains[0].landscape.posterior.model))
    with (
        deferred_interrupt() as pressed,
        progress_bar("Sampling", total, show) as update,
        ThreadPoolExecutor(min(len(chains), os.cpu_count() or 1)) as threads,
    ):
        while done < total and not pressed.is_set():
            stop, started = min(done + length, tune if done < tune else total), time.perf_counter()
            batches = [
                chain.new_batch(stop - done)
                if done < tune
                else result.rows(i, slice(done - tune, stop - tune))
                for i, chain in enumerate(chains)
            ]
            is_long = done and (total - done) / rate > _SECONDS_WORTH_THREADS
            list((threads.map if is_long else map)(Chain.advance, chains, batches))
            rate = (stop - done) / (time.perf_counter() - started)
            done, length = stop, max(1, int(rate * _SECONDS_A_BATCH))
            update(done)
    if done <= tune:
        raise KeyboardInterrupt
    if done < total:
        warnings.warn(f"Interrupted: keeping the {done - tune} draws a chain so far.", stacklevel=4)
    return result.rows(slice(None), slice(done - tune))
