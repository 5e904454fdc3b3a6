"""Share jobs with other processes, for work that holds the GIL, such as drawing."""

import atexit
import gc
import multiprocessing
import os
import pkgutil
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def waste_less() -> None:
    """Settings for a process of lipsim's own, which must be made before it imports NumPy."""
    # Searching modules and figures for garbage takes a tenth of a report's time.
    gc.set_threshold(50_000, 50)
    atexit.register(gc.freeze)
    # After each product of matrices, OpenBLAS keeps every core spinning for 2²⁸ cycles, which starves our threads.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


@contextmanager
def helper_processes(number: int, warm_up: str) -> Iterator[list[Connection]]:
    """Start processes that call `warm_up`, named as "module:function", and then wait for their `brief`.

    Start them early, so that they import and compile while this process does too. They end with the block.
    """
    context = multiprocessing.get_context("spawn")  # A fork is unsafe beside threads, and on macOS.
    pipes = [context.Pipe() for _ in range(number)]
    processes = [context.Process(target=_serve, args=(far, warm_up), daemon=True) for _, far in pipes]
    try:
        for process, (_, far) in zip(processes, pipes, strict=True):
            process.start()
            far.close()
        yield [near for near, _ in pipes]
    finally:
        for process in processes:
            if process.is_alive():
                process.kill()
                process.join()


def _serve(connection: Connection, warm_up: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The main process deals with Ctrl-C.
    waste_less()
    # After any error the main process does the job itself, and so reports it. Its own end closes the pipe.
    with connection, suppress(Exception):
        pkgutil.resolve_name(warm_up)()
        work = connection.recv()()
        connection.send("ready")
        while True:
            connection.send(work(connection.recv()))


def brief(helpers: Sequence[Connection], prepare: Callable[[], Callable[[Job], Result]]) -> None:
    """Have each helper call `prepare`, which gives it its own `work`, while this process makes ready too."""
    for helper in helpers:
        with suppress(OSError):  # It has ended.
            helper.send(prepare)


def share(
    work: Callable[[Job], Result], jobs: Sequence[Job], helpers: Sequence[Connection]
) -> Iterator[tuple[Job, Result]]:
    """Yield each job with its result, as they finish. The helpers must have had their `brief`.

    This process takes jobs from the front and the helpers from the back. It never waits for one that is not ready.
    """
    waiting = deque(jobs)
    finished: SimpleQueue[list[Any]] = SimpleQueue()

    def feed(helper: Connection) -> None:
        with suppress(EOFError, OSError, IndexError):  # The helper has ended, or no job is left.
            helper.recv()
            while True:
                outcome: list[Any] = [waiting.pop()]
                try:
                    helper.send(outcome[0])
                    outcome.append(helper.recv())
                finally:
                    finished.put(outcome)

    def next_outcome() -> list[Any]:
        while True:
            with suppress(Empty):
                return finished.get_nowait()
            with suppress(IndexError):
                return [waiting.popleft()]
            with suppress(Empty):  # On Windows, Ctrl-C cannot end a wait that has no timeout.
                return finished.get(timeout=0.2)

    for helper in helpers:
        threading.Thread(target=feed, args=(helper,), daemon=True).start()
    for _ in jobs:
        job, *result = next_outcome()
        yield job, result[0] if result else work(job)
