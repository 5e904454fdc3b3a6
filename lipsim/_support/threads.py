"""Run `nogil` kernels on a thread pool, which unlike Numba's own survives a fork."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from .checks import whole
from .interrupts import first_finished

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_THREADS = 4096  # More is a slip of the hand, and could exhaust the system's threads.
_job = threading.local()


class Cancelled(BaseException):
    """Ends a job whose result nobody is waiting for any more."""


@contextmanager
def stoppable_pool(threads: int | None) -> Iterator[ThreadPoolExecutor]:
    """A pool whose jobs stop at their next `stop_if_cancelled` when the block ends, as Ctrl-C cannot reach them."""
    stopped = threading.Event()
    size = thread_count(threads)
    stops = (*getattr(_job, "stops", ()), stopped)  # A pool within a job stops with that job's pool.
    pool = ThreadPoolExecutor(size, initializer=setattr, initargs=(_job, "stops", stops))
    try:
        yield pool
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    """End the job that calls this, if its pool has been stopped. Every step of `ordered_map` does."""
    if any(stop.is_set() for stop in getattr(_job, "stops", ())):
        raise Cancelled


def thread_count(threads: int | None) -> int:
    """The number of threads to use; None means every core that this process may run on."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return whole("threads", threads, _MOST_THREADS)


def ordered_map(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None) -> Iterator[Result]:
    """Yield `work(job)` in order. Few jobs run ahead, which bounds memory and lets Ctrl-C through."""
    workers = thread_count(threads)
    if workers == 1:
        for job in jobs:
            stop_if_cancelled()
            yield work(job)
        return
    with stoppable_pool(workers) as pool:
        running: deque[Future[Result]] = deque()
        for job in jobs:
            stop_if_cancelled()
            running.append(pool.submit(work, job))
            if len(running) > workers + 1:
                yield _result(running.popleft())
        while running:
            yield _result(running.popleft())


def _result(future: Future[Result]) -> Result:
    return first_finished([future]).pop().result()
