import multiprocessing
import os
import time
from functools import partial

import pytest

from lipsim._support.helpers import brief, helper_processes, share

WARM_UP = "os:getpid"


def test_a_helper_takes_some_jobs_and_ends_with_the_block():
    def here(job):
        time.sleep(0.05 * (len(set(found.values()) - {"main"}) == 0))  # Until the helper has done one.
        return "main"

    found = {}
    with helper_processes(1, WARM_UP) as helpers:
        brief(helpers, partial(partial, str))
        for job, result in share(here, range(1000), helpers):
            found[job] = result
    assert sorted(found) == list(range(1000))
    assert (found[0], found[999]) == ("main", "999")
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("fate", [os._exit, os.fspath])
def test_the_job_of_a_helper_that_dies_or_fails_is_done_here(fate):
    def here(job):
        for process in multiprocessing.active_children():
            process.join(60)
        return -job

    with helper_processes(1, WARM_UP) as helpers:
        brief(helpers, partial(partial, fate))
        assert dict(share(here, [1, 2, 3], helpers)) == {1: -1, 2: -2, 3: -3}
