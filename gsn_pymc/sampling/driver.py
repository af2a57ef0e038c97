"""Running several chains in step, with a progress bar and Ctrl-C."""

import time
import warnings
from collections.abc import Sequence
from functools import partial

from gsn_pymc.progress import deferred_interrupt, progress_bar
from gsn_pymc.sampling.chains import Batch, Chain
from gsn_pymc.threads import by_threads

_SECONDS_A_BATCH = 0.6
"""Threads wait for each other after a batch, and Ctrl-C waits for its end."""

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
    with deferred_interrupt() as pressed, progress_bar("Sampling", total, show) as update:
        while done < total and not pressed.is_set():
            stop, started = min(done + length, tune if done < tune else total), time.perf_counter()
            batches = [
                chain.new_batch(stop - done)
                if done < tune
                else result.rows(i, slice(done - tune, stop - tune))
                for i, chain in enumerate(chains)
            ]
            is_long = done and (total - done) / rate > _SECONDS_WORTH_THREADS
            by_threads(partial(_advance, chains, batches), len(chains), is_long)
            rate = (stop - done) / (time.perf_counter() - started)
            done, length = stop, max(1, int(rate * _SECONDS_A_BATCH))
            update(done)
    if done <= tune:
        raise KeyboardInterrupt
    if done < total:
        warnings.warn(f"Interrupted: keeping the {done - tune} draws a chain so far.", stacklevel=4)
    return result.rows(slice(None), slice(done - tune))


def _advance(chains: Sequence[Chain], batches: list[Batch], some: slice) -> None:
    for chain, batch in zip(chains[some], batches[some], strict=True):
        chain.advance(batch)
