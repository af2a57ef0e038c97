"""Ctrl-C, which ends the command at once and undoes what it has half written.

An exception would not do: the compiler's callbacks swallow it, and a sampler keeps its draws.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_STATUS = 130
_SHOW_CURSOR = "\x1b[?25h"

before_exit: list[Callable[[], None]] = []


@contextmanager
def on_interrupt(handler: Any) -> Iterator[None]:
    """Let a signal handler have Ctrl-C for a while."""
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def exit_on_interrupt() -> Any:
    """Return the context in which Ctrl-C ends the process."""
    return on_interrupt(_exit)


def _exit(*_: Any) -> None:
    for worker in multiprocessing.active_children():
        worker.terminate()
    for undo in before_exit:
        undo()
    # A progress bar may have hidden the cursor, and taken over sys.stderr.
    os.write(2, (f"{_SHOW_CURSOR}\n" * sys.stderr.isatty() + "gsn-pymc: interrupted\n").encode())
    os._exit(_STATUS)
