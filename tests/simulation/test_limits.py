"""What could not finish is refused before the work, and what has begun can be stopped."""

import re
import shutil
import threading
from types import SimpleNamespace

import pytest

import lipsim as ls
from lipsim._support import resources
from lipsim._support.jobs import finish_jobs
from lipsim._support.threads import ordered_map

DOTS = ls.preset("dots")


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr("lipsim.simulation.run.prepare", lambda *_: pytest.fail("The simulation began"))


def test_too_many_spikes_are_refused_before_any_decision(no_work, monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5e11))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=5e11))
    model = DOTS.replace({"neurons.units": 500})
    with pytest.raises(MemoryError, match="fewer trials"):
        ls.simulate(model, 10**7)
    with pytest.raises(OSError, match="500 GB free"):
        ls.simulate(model, 10**7, out=tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("neurons.baseline", 1e6),
        ("neurons.offset_sd", 1e300),
        ("neurons.rest", ls.By("block", {1: 10, 2: 1e6})),
        ("neurons.gain", -1e300),
        ("evidence.spontaneous", 1e6),
        ("decision.drift_bias", 1e300),
    ],
)
def test_an_absurd_value_is_refused_by_name(no_work, name, value):
    with pytest.raises(ValueError, match=f"{name}.*at most"):
        ls.simulate(DOTS.replace({name: value}), 10)


def test_a_rate_that_runs_away_within_a_trial_is_refused():
    with pytest.raises(ValueError, match="rate reaches"):
        ls.simulate(DOTS.replace({"neurons.urgency": 1e7, "neurons.units": 2}), 2, seed=1)


def test_the_highest_k_that_a_refusal_names_is_allowed():
    for correlation in (0.12, 0.2, 0.3, 0.4):
        model = DOTS.replace({"evidence.k": 30, "evidence.correlation": correlation, "neurons": None})
        with pytest.raises(ValueError, match="limits k to") as refusal:
            ls.simulate(model, 12, seed=1)
        most = float(re.search(r"limits k to (\S+)\.", str(refusal.value))[1])
        assert len(ls.simulate(model.replace({"evidence.k": most}), 12, seed=1).trials) == 12


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("5:cpu:/\n4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_memory_limit_counts(no_work, monkeypatch, tmp_path, membership, file):
    (tmp_path / "slurm/job/step").mkdir(parents=True)
    (tmp_path / "memory").mkdir()
    (tmp_path / "slurm/job/step/memory.max").write_text("max\n")
    (tmp_path / file).write_text("200000000\n")
    (tmp_path / "own").write_text(membership)
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    with pytest.raises(MemoryError, match="MB is free"):
        ls.simulate(DOTS, 20_000)


@pytest.mark.parametrize(
    "spread", [lambda *job: ordered_map(*job, 2), lambda *job: dict(finish_jobs(*job, None)).values()]
)
def test_every_wait_for_a_job_has_a_timeout(monkeypatch, spread):
    """On Windows, Ctrl-C cannot end any other."""
    timeouts = []
    waiting = threading.Event()
    wait = threading.Condition.wait

    def noted(condition, timeout=None):
        if threading.current_thread() is threading.main_thread() and begun:
            timeouts.append(timeout)
            waiting.set()
        return wait(condition, timeout)

    def jobs():
        yield 10
        begun.append(True)  # Starting a thread waits too, but only for a moment.

    begun = []
    monkeypatch.setattr(threading.Condition, "wait", noted)
    assert list(spread(waiting.wait, jobs())) == [True]
    assert timeouts
    assert None not in timeouts
