"""A progress bar that only long runs show, and Ctrl-C that only stops between batches."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(description: str, total: int, show: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount done. The bar appears after a second."""
    started = time.perf_counter()
    bars: list[Any] = []

    def update(done: int) -> None:
        if show and not bars and time.perf_counter() - started > _QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bars.append(stack.enter_context(Progress(console=Console(stderr=True))))
            bars[0].add_task(description, total=total)
        for bar in bars:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield update


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Turn Ctrl-C into an event: raised inside a call to compiled code, it would lose the state.

    A program that handles Ctrl-C in its own way keeps that.
    """
    pressed = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield pressed
        return
    previous = signal.signal(signal.SIGINT, lambda *_: pressed.set())
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
