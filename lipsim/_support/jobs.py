"""Run independent jobs on this machine's cores, on any executor, or on a Dask cluster."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import TypeVar

from .interrupts import first_finished
from .resources import progress_bar
from .threads import stoppable_pool, thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")
ExecutorLike = Executor | str | None
"""None for local threads, any concurrent.futures executor, or a Dask scheduler's address."""

_MOST_QUEUED = 2000  # Enough to keep a cluster busy, without holding a million futures.


@contextmanager
def _opened(executor: ExecutorLike) -> Iterator[tuple[Executor, int]]:
    """The executor, and how many jobs to hand it at a time. One that the user gave is left open."""
    if executor is None:
        with stoppable_pool(None) as pool:
            yield pool, 2 * thread_count(None)
    elif isinstance(executor, Executor):
        yield executor, _MOST_QUEUED
    elif isinstance(executor, str):
        try:
            from distributed import Client
        except ImportError:
            raise ImportError('A Dask cluster needs the extra "dask": pip install ".[dask]"') from None
        with Client(executor, timeout=10, set_as_default=False) as client:
            yield client.get_executor(pure=False), _MOST_QUEUED
    else:
        raise ValueError(
            "executor must be a concurrent.futures executor or a Dask scheduler's address, such as "
            f"client.scheduler.address, not {type(executor).__name__}"
        )


def finish_jobs(
    work: Callable[[Job], Result], jobs: Iterable[Job], executor: ExecutorLike
) -> Generator[tuple[int, Result], None, None]:
    """Yield (the job's number, its result) as each finishes. Stopping early cancels those not yet begun."""
    waiting = enumerate(jobs)
    with _opened(executor) as (pool, most):
        running: dict[Future[Result], int] = {}
        try:
            while True:
                for number, job in itertools.islice(waiting, most - len(running)):
                    running[pool.submit(work, job)] = number
                if not running:
                    return
                # Hand over what succeeded before raising for what did not.
                for future in sorted(first_finished(running), key=lambda each: bool(each.exception())):
                    yield running.pop(future), future.result()
        finally:
            for future in running:
                future.cancel()


def run_jobs(work: Callable[[Job], Result], jobs: Iterable[Job], executor: ExecutorLike) -> Iterator[Result]:
    """Yield each job's result, in the jobs' order."""
    early = {}
    expected = 0
    for number, result in finish_jobs(work, jobs, executor):
        early[number] = result
        while expected in early:
            yield early.pop(expected)
            expected += 1


def run_all(
    work: Callable[[Job], Result], jobs: Sequence[Job], executor: ExecutorLike, label: str, show: bool | None
) -> list[Result]:
    """Each job's result in order. `label` and `show` are those of the progress bar."""
    results = []
    with progress_bar(len(jobs), label, "jobs", show) as bar:
        for result in run_jobs(work, jobs, executor):
            results.append(result)
            bar.update()
    return results
