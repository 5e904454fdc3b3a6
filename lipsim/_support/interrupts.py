"""Let Ctrl-C, `kill` and a cluster's time limit stop work promptly, with nothing half written."""

import signal
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from types import FrameType
from typing import TypeVar

Result = TypeVar("Result")

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def tidy_exit() -> Iterator[None]:
    """A signal that would end the process at once first unwinds this block, so that it cleans up."""
    received: list[int] = []

    def unwind(number: int, _: FrameType | None) -> None:
        if not received:  # A second signal must not cut the cleaning short.
            received.append(number)
            raise SystemExit(128 + number)

    # Only the main thread may handle signals, and a handler that the program set itself stays.
    in_main = threading.current_thread() is threading.main_thread()
    handled = [number for number in _ENDING if in_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in handled:
            signal.signal(number, unwind)
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def first_finished(futures: Collection[Future[Result]]) -> set[Future[Result]]:
    """Wait until some have finished. On Windows, Ctrl-C cannot end a wait that has no timeout."""
    while not (done := wait(futures, timeout=0.2, return_when=FIRST_COMPLETED).done):
        pass
    return done
