"""What every benchmark shares."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Row:
    """One workload, timed beside a peer. `target` is the least ratio of the peer's time to ours."""

    workload: str
    ours: float
    peer: str
    theirs: float
    target: float
    accuracy: str = ""
    accurate: bool = True

    @property
    def met(self) -> bool:
        return self.accurate and self.theirs / self.ours >= self.target


def best_time(call: Callable[[], object], repeats: int = 5) -> float:
    """The shortest of several runs, in seconds, after one to warm up."""
    call()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)
