import os
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lipsim as ls
from lipsim.model import PRESETS
from lipsim.simulation import output
from lipsim.simulation.decisions import trial_group as behaviour

DOTS = ls.preset("dots").replace({"neurons.units": 5, "evidence.units": 3})
BEHAVIOUR = DOTS.replace({"neurons": None, "evidence.units": 0})


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.trials, second.trials, check_exact=True)
    pd.testing.assert_frame_equal(first.units, second.units, check_exact=True)
    for name in ("trial", "unit", "count", "times"):
        np.testing.assert_array_equal(getattr(first.spikes, name), getattr(second.spikes, name))
    assert first.truth.keys() == second.truth.keys()
    for name, trace in first.truth.items():
        np.testing.assert_array_equal(trace.values, second.truth[name].values)


CUED = {
    name: ls.By("cue", {1: 0.15, 2: 0.2})
    for name in ("neurons.phi", "evidence.correlation", "decision.lapse")
}
MODELS = {name: ls.preset(name).replace({"neurons.units": 5}) for name in PRESETS} | {
    "by": DOTS.replace(CUED),
    "shared noise": DOTS.replace(
        {"neurons.shared_sd": ls.By("cue", {1: 0, 2: 9}), "neurons.trial_gain_sd": 0.2}
    ),
    "mixed targets": ls.preset("four-choice", targets=[2, 4]).replace({"neurons.units": 5}),
    "pulses in MT": DOTS.replace({"task.variation": ls.Pulses(0.2, count=2)}),
    "rival": DOTS.replace({"evidence": ls.Gaussian(13), "neurons.mechanism": "scaling"}),
    "belief": DOTS.replace({"neurons.encodes": "utility", "task.reward_ratio": 2}),
}


@pytest.mark.parametrize("name", MODELS)
def test_threads_blocks_and_streaming_change_nothing(name, monkeypatch, tmp_path):
    model = MODELS[name]
    whole = ls.simulate(model, 300, seed=1, threads=1, truth=True)
    ls.Recording(whole.trials, whole.units, whole.spikes)  # Checks order, spans and counts.
    monkeypatch.setattr(behaviour, "_BLOCK", 37)
    monkeypatch.setattr(output, "_BLOCK_WORK", 20_000)
    assert_same(whole, ls.simulate(model, 300, seed=1, threads=2, truth=True))
    assert_same(whole, ls.simulate(model, 300, seed=1, threads=3, truth=True, out=tmp_path / "a.h5"))


def test_sampled_spikes_do_not_depend_on_threads():
    rates = np.full((3000, 100), 50)
    assert_same(*(ls.sample_spikes(rates, 0.01, 20, 0.5, seed=2, threads=threads) for threads in (1, 2)))


def test_behaviour_is_the_same_without_neurons():
    pd.testing.assert_frame_equal(
        ls.simulate(DOTS, 500, seed=3).trials, ls.simulate(BEHAVIOUR, 500, seed=3).trials
    )


def test_unseeded_calls_differ_save_their_seeds_and_leave_global_state_alone():
    states = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = ls.simulate(DOTS, 50), ls.simulate(DOTS, 50)
    assert not first.trials.equals(second.trials)
    assert_same(first, ls.simulate(DOTS, 50, seed=first.attrs["seed"]))
    assert random.getstate() == states[0]
    np.testing.assert_array_equal(np.random.get_state()[1], states[1])  # noqa: NPY002


def test_a_file_with_a_128_bit_seed_reproduces_itself(tmp_path):
    seed = 2**128 - 1
    ls.simulate(DOTS, 50, seed=seed, dt=0.002, out=tmp_path / "a.h5")
    rec = ls.load(tmp_path / "a.h5")
    assert rec.attrs["seed"] == str(seed)
    model = ls.Model.from_toml(rec.attrs["model"])
    assert_same(rec, ls.simulate(model, 50, seed=rec.attrs["seed"], dt=rec.attrs["dt"]))
    assert not rec.trials.equals(ls.simulate(model, 50, seed=seed % 2**64, dt=0.002).trials)


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


SIMULATE = """
import lipsim as ls
model = ls.Model(ls.Dots([0.1]), ls.Gaussian(10), ls.Diffusion(1))
run = lambda: ls.simulate(model, 20_000, seed=1, threads=2).trials.rt.sum()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kernels_work_after_a_fork():
    code = """
import os
before = run()
if os.fork() == 0:
    os._exit(0 if run() == before else 1)
print(os.wait()[1], run() == before)
"""
    assert run_python(SIMULATE + code) == "0 True"


def test_works_where_no_cache_folder_is_writable():
    # Root may write anywhere, so this fails Numba's own probe of each folder instead of changing permissions.
    read_only = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError("read-only file system")
tempfile.TemporaryFile = refuse
"""
    report = """
import numpy as np
from lipsim.simulation import simulate  # This defines the kernels. One small one shows that they compile.
from lipsim.simulation.noise import fill_bits, make_key
fill_bits(make_key(1), 0, 0, 0, 0, words := np.zeros(4, np.uint32))
print(words.all(), fill_bits.stats.cache_path)
"""
    assert run_python(read_only + report) == "True None"


def test_requests_that_cannot_fit_are_refused_at_once(tmp_path):
    huge = DOTS.replace({"evidence": ls.Gaussian(13), "neurons.units": 100_000, "neurons.baseline": 1e4})
    with pytest.raises(MemoryError, match=r"GB.*out="):
        ls.simulate(huge, 100_000)
    with pytest.raises(OSError, match="GB free"):
        ls.simulate(huge, 100_000, out=tmp_path / "a.h5")
    assert not list(tmp_path.iterdir())


def test_progress_bar(capsys, tmp_path):
    ls.simulate(DOTS, 20, seed=1, out=tmp_path / "a.h5", progress=True)
    assert "Spikes" in capsys.readouterr().err
    ls.simulate(DOTS, 20, seed=1)
    assert not capsys.readouterr().err
