"""Without a GPU, the kernel runs in Numba's CUDA simulator, and compiles to PTX if the toolkit is installed."""

import importlib.util
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numba import cuda, typeof

import lipsim as ls
from lipsim.simulation.decisions.trial_group import prepare
from lipsim.theory.conditions import given_conditions
from lipsim.theory.draws import Draws

QUIET = {"neurons": None}
MODELS = {
    "diffusion": ls.Model(
        ls.Dots([0.1], deadline=0.6), ls.Gaussian(10), ls.Diffusion(ls.LinearBound(1, 0.5), 1, drift_sd=1)
    ),
    "race": ls.Model(ls.Dots([0.2], targets=3), ls.Gaussian(10), ls.Race(0.7, -0.5, 1, 2, floor=0)),
    "attractor": ls.preset("attractor", coherences=[0.512]).replace(QUIET),
    "driven": ls.preset("dots", prior=0.7, variation=ls.Pulses(0.2)).replace(
        QUIET | {"evidence.units": 0, "decision.prior_growth": 0.5}
    ),
}


def agreement(name, trials, dt):
    cpu, gpu = (
        ls.simulate(MODELS[name], trials, seed=1, dt=dt, device=device).trials for device in ("cpu", "cuda")
    )
    return np.mean((cpu.choice == gpu.choice) & (cpu.stop == gpu.stop))


def test_the_simulated_gpu_agrees_with_the_cpu():
    if cuda.is_available():
        pytest.skip("a real GPU is tested instead")
    done = subprocess.run(
        [sys.executable, __file__],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["1.0"] * len(MODELS) + ["undecided", "behaviour"], done.stderr


@pytest.mark.parametrize("name", MODELS)
def test_a_real_gpu_agrees_with_the_cpu(name):
    if not cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    assert agreement(name, 200_000, 0.001) >= 0.999


def test_without_a_gpu_the_error_is_clear():
    if cuda.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(ValueError, match="no usable NVIDIA GPU"):
        ls.simulate(MODELS["race"], 10, device="cuda")


@pytest.mark.skipif(not importlib.util.find_spec("numba_cuda"), reason='needs the extra "cuda"')
@pytest.mark.parametrize("name", MODELS)
def test_the_kernel_compiles_for_an_h100(name, monkeypatch):
    from lipsim.simulation.decisions import gpu

    # Compiling a callee asks the driver which GPU it is for.
    monkeypatch.setattr(
        cuda.dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0))
    )

    (condition,), _, _ = prepare(MODELS[name], given_conditions(2), None, Draws(1, 2), 0.0005)
    walks, inputs = condition.walks(slice(2))
    results = [np.zeros(2, dtype) for dtype in (np.int32, np.int32, np.int32, np.float32, bool)]
    arguments = (
        condition.key,
        condition.dynamics.constants,
        *walks,
        *inputs,
        condition.bounds.heights,
        0,
        0,
        0,
        *results,
    )
    kernel = gpu.build_kernel(type(condition.dynamics.constants), condition.width, name == "driven")
    ptx, _ = cuda.compile_ptx(kernel.py_func, tuple(map(typeof, arguments)), cc=(9, 0))
    assert ".entry" in ptx
    assert (".f64" in ptx) == (name == "driven")  # Only MT's pool counts need double precision.


if __name__ == "__main__":
    from lipsim.simulation.decisions import gpu

    gpu._THREADS = 2  # The simulator is slow. Even with few trials, each thread now takes several.
    print(*(agreement(name, 6 if name == "attractor" else 40, 0.005) for name in MODELS))
    for model, word in (
        (ls.Model(ls.Dots([0]), ls.Gaussian(1), ls.Diffusion(99)), "undecided"),
        (ls.preset("dots"), "behaviour"),
    ):
        with pytest.raises(ValueError, match=word):
            ls.simulate(model, 2, dt=0.1, device="cuda")
        print(word)
