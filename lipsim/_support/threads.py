"""Run `nogil` kernels on a thread pool, which unlike Numba's own survives a fork."""

import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


_job = threading.local()


class Cancelled(BaseException):
    """Ends a job whose result nobody is waiting for any more."""


def cancel_with(event: threading.Event) -> None:
    """Let `event` stop whatever this thread runs through `ordered_map`, as Ctrl-C reaches only the main one."""
    _job.cancelled = event


def thread_count(threads: int | None) -> int:
    """The number of threads to use; None means every core that this process may run on."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, numbers.Integral) or threads < 1:
        raise ValueError(f"threads must be a whole number of at least 1, not {threads!r}")
    return int(threads)


def ordered_map(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None) -> Iterator[Result]:
    """Yield `work(job)` in order. Few jobs run ahead, which bounds memory and lets Ctrl-C through."""
    workers = thread_count(threads)
    if workers == 1:
        for job in jobs:
            if hasattr(_job, "cancelled") and _job.cancelled.is_set():
                raise Cancelled
            yield work(job)
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > workers + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
