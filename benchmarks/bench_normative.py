"""Expected-gain landscapes, the Kalman filter, and fits to real subjects (which need LIPSIM_DATA)."""

import importlib
import importlib.util
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, best_time
from scipy import special

from lipsim import normative as nm

CIRCLES, VARIANCE = [(0, 0, 9, 100), (-9, 0, 9, -500)], 5.6**2
A, B, H = np.array([[1, 0.1], [0, 0.9]]), np.array([[0], [0.1]]), np.array([[1.0, 0]])
Q, R, STEPS = np.diag([0.01, 0.1]), np.array([[0.2]]), 20_000


def landscapes() -> Iterator[Row]:
    aims = np.stack(np.meshgrid(*[np.linspace(-30, 30, 200)] * 2), -1)

    def chi_squared() -> np.ndarray:
        return sum(
            gain * special.chndtr(radius**2 / VARIANCE, 2, ((aims - (x, y)) ** 2).sum(-1) / VARIANCE)
            for x, y, radius, gain in CIRCLES
        )

    ours = best_time(lambda: nm.expected_gain(aims, CIRCLES, VARIANCE))
    error = np.abs(nm.expected_gain(aims, CIRCLES, VARIANCE) - chi_squared()).max()
    name = "Expected gain at 200 × 200 aims"
    yield Row(
        name,
        ours,
        "SciPy's noncentral χ²",
        best_time(chi_squared),
        2,
        f"within {error:.0e} points",
        error < 1e-5,
    )
    tilted = best_time(lambda: nm.expected_gain(aims, CIRCLES, [[16, 8], [8, 60]]))
    yield Row(f"{name}, tilted scatter", tilted, "a limit of 0.1 s", 0.1, 1)


def filters() -> Iterator[Row]:
    seen, commands = np.random.default_rng(1).normal(size=(2, STEPS))

    def ours() -> np.ndarray:
        return nm.kalman_filter(seen, A, H, Q, R, [0, 0], 1, B, commands).mean

    def filterpy() -> np.ndarray:
        peer = importlib.import_module("filterpy.kalman").KalmanFilter(2, 1, 1)
        peer.F, peer.B, peer.H, peer.Q, peer.R = A, B, H, Q, R
        return peer.batch_filter(seen, us=commands.reshape(-1, 1, 1))[0][..., 0]

    def statsmodels() -> np.ndarray:
        module = importlib.import_module("statsmodels.tsa.statespace.kalman_filter")
        peer = module.KalmanFilter(1, 2, design=H, obs_cov=R, transition=A, selection=np.eye(2), state_cov=Q)
        peer.bind(seen.copy())
        peer["state_intercept"] = B * np.roll(commands, -1)
        peer.initialize_known(B[:, 0] * commands[0], A @ A.T + Q)
        return peer.filter().filtered_state.T

    for peer in (filterpy, statsmodels):
        if importlib.util.find_spec(peer.__name__):
            error = np.abs(ours() - peer()).max()
            name = f"Kalman filter with a command, {STEPS:,} steps"
            yield Row(
                name,
                best_time(ours),
                peer.__name__,
                best_time(peer, 2),
                2,
                f"within {error:.0e}",
                error < 1e-6,
            )


def throwing(rows):
    for (distance, penalty), cell in rows.groupby(["distance", "penalty"]):
        nm.efficiency(cell, [(0, 0, 30, 100), (-distance, 0, 30, penalty)])
    return True


def reaching(rows):
    adapting = rows.query("phase == 'Adaptation'").eval("needed = -rotation")
    weights = nm.fit_estimates(adapting, "needed", "hand_end", "midpoint_blur", "hand_start")
    return (
        weights.converged
        and nm.fit_adaptation(rows, "seen_rotation", "hand_start", "midpoint_blur").converged
    )


def heading(rows):
    answers = rows.assign(choice=rows["choice"].where(rows["choice"] >= 0))
    return nm.fit_causal_inference(answers, "vestibular", "visual", by="visual_noise").converged


def fits() -> Iterator[Row]:
    sys.path.insert(0, str(Path(__file__).parent.parent / "datasets"))
    for name, script, fit in (
        ("Efficiency of a thrower", "zahno_throwing", throwing),
        ("Feedback weights and adaptation", "hewitson_reaching", reaching),
        ("Causal inference", "acerbi2018", heading),
    ):
        times, converged = [], []
        for _, subject in importlib.import_module(script).convert().trials.groupby("subject"):
            began = time.perf_counter()
            converged.append(fit(subject))
            times.append(time.perf_counter() - began)
        checks = f"{sum(converged)} of {len(times)} subjects converged"
        yield Row(f"{name}, slowest subject", max(times), "a limit of 10 s", 10, 1, checks, all(converged))


def rows() -> Iterator[Row]:
    yield from landscapes()
    yield from filters()
    if os.environ.get("LIPSIM_DATA"):
        yield from fits()
