import threading
import time

import pytest

from lipsim._support.jobs import run_jobs
from lipsim._support.threads import ordered_map, stop_if_cancelled, stoppable_pool


@pytest.mark.parametrize(
    "spread",
    [
        lambda work, jobs: ordered_map(work, jobs, 1),
        lambda work, jobs: ordered_map(work, jobs, 2),
        lambda work, jobs: run_jobs(lambda job: (stop_if_cancelled(), work(job)), jobs, None),
    ],
)
def test_ctrl_c_stops_the_work_within_a_job(spread):
    begun = threading.Event()
    done = []

    def step(number):
        begun.set()
        time.sleep(0.005)
        done.append(number)

    with pytest.raises(KeyboardInterrupt), stoppable_pool(1) as pool:
        pool.submit(lambda: list(spread(step, range(2000))))
        begun.wait()
        raise KeyboardInterrupt
    assert 0 < len(done) < 1000
