"""Running several chains in step, with a progress bar and Ctrl-C."""

import time
import warnings

import numpy as np

from gsn_pymc.fitting.chains import COLUMNS, Chain, Stretch
from gsn_pymc.progress import deferred_interrupt, progress_bar

_SECONDS_A_STRETCH = 0.2


def run_chains(chains: list[Chain], tune: int, draws: int, kept_counts: int, show: bool) -> Stretch:
    """Return all chains' draws after warm-up, or as many as were made before Ctrl-C."""
    total = tune + draws
    table = np.empty((len(chains), total, len(COLUMNS)))
    counts = np.empty((len(chains), draws, kept_counts), dtype=np.int64)
    chains[0].advance(Stretch(table[0, :0], counts[0, :0]), True)  # compile while Ctrl-C works
    done, length = 0, max(1, 100_000 // len(chains[0].posterior.sample))
    with deferred_interrupt() as pressed, progress_bar("Sampling", total, show) as update:
        while done < total and not pressed.is_set():
            stop, started = min(done + length, tune if done < tune else total), time.perf_counter()
            for number, chain in enumerate(chains):
                kept = counts[number, done - tune : stop - tune]
                if done < tune:
                    kept = np.empty((stop - done, 0), dtype=np.int64)
                chain.advance(Stretch(table[number, done:stop], kept), done < tune)
            rate = (stop - done) / (time.perf_counter() - started)
            done, length = stop, max(1, int(rate * _SECONDS_A_STRETCH))
            update(done)
    if done <= tune:
        raise KeyboardInterrupt
    if done < total:
        warnings.warn(f"Interrupted: keeping the {done - tune} draws a chain so far.", stacklevel=4)
    return Stretch(table[:, tune:done], counts[:, : done - tune])
