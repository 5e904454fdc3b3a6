"""The conversions in docs/conversions.md, against the packages themselves."""

import re
from pathlib import Path

import numpy as np
import pytest

import lipsim as ls

COHERENCE, K, BOTH = 0.2, 6.0, np.array([[0], [1]])


def predict(bound, **decision):
    return ls.predict(ls.Model(ls.Dots([COHERENCE]), ls.Gaussian(K), ls.Diffusion(bound, **decision)))


@pytest.mark.parametrize("shape", ["exponential", "linear"])
def test_pyddm_converges_to_our_densities(shape):
    pyddm = pytest.importorskip("pyddm")
    ours, theirs = {
        "exponential": (ls.ExponentialBound(1, 0.8), pyddm.BoundCollapsingExponential(B=1, tau=0.8)),
        "linear": (ls.LinearBound(1, 0.4), pyddm.BoundCollapsingLinear(B=1, t=0.4)),
    }[shape]
    prediction = predict(ours, leak=1.5, start=0.2, start_range=0.4, non_decision=0.3, non_decision_range=0.2)
    errors = []
    for step in (0.01, 0.0025, 0.000625):
        peer = pyddm.Model(
            drift=pyddm.DriftLinear(drift=K * COHERENCE, x=-1.5, t=0),
            bound=theirs,
            IC=_uniform_start(pyddm, 0.2, 0.4),
            overlay=pyddm.OverlayNonDecisionUniform(nondectime=0.3, halfwidth=0.1),
            dx=step,
            dt=step,
            T_dur=1.5,
        )
        solution = peer.solve()
        gap = [solution.pdf("error"), solution.pdf("correct")] - prediction.density(
            COHERENCE, BOTH, peer.t_domain()
        )
        errors.append(np.abs(gap).sum() * step)
    # PyDDM's method is of first order, so a quarter of the step leaves about a quarter of the error.
    assert errors[0] > 2.5 * errors[1] > 2.5**2 * errors[2]
    assert errors[2] < 0.005


def _uniform_start(pyddm, start, width):
    class Start(pyddm.InitialCondition):
        name, required_parameters = "uniform", ()

        def get_IC(self, x, dx, conditions):
            inside = np.clip((width / 2 - np.abs(x - start)) / dx + 0.5, 0, 1)
            return inside / inside.sum()

    return Start()


def test_pyddm_gddm_takes_a_relative_start_and_a_uniform_mixture():
    pyddm = pytest.importorskip("pyddm")
    peer = pyddm.gddm(
        drift=2 * K * COHERENCE, noise=2, bound=1.6, starting_position=0.25, nondecision=0.3, dt=0.001
    )
    ours = 0.98 * predict(0.8, start=0.2, non_decision=0.3).density(COHERENCE, 1, peer.t_domain()) + 0.02 / 4
    assert np.abs(peer.solve().pdf("correct") - ours).sum() * 0.001 < 0.01


def test_hddm_has_the_same_densities():
    wfpt = pytest.importorskip("hddm_wfpt").wfpt
    spreads = {"start_range": 0.4, "drift_sd": 0.9, "non_decision_range": 0.2}
    ours, rt = predict(0.8, start=0.2, non_decision=0.3, **spreads), np.linspace(0.25, 2, 30)
    theirs = {
        "v": K * COHERENCE,
        "sv": 0.9,
        "a": 1.6,
        "z": 0.5 + 0.2 / 1.6,
        "sz": 0.4 / 1.6,
        "t": 0.3,
        "st": 0.2,
    }
    for choice in (0, 1):
        peer = wfpt.pdf_array(rt * (2 * choice - 1), **theirs, err=1e-10, n_st=10, n_sz=10, simps_err=1e-9)
        np.testing.assert_allclose(ours.density(COHERENCE, choice, rt), peer, atol=1e-4)


def from_the_manual(package, **theirs):
    """lipsim's parameters, by the formulas in this package's column of the table "To lipsim"."""
    text = (Path(__file__).parents[2] / "docs/conversions.md").read_text(encoding="utf-8")
    lines = re.findall(r"^\|(.*)\|$", text.split("## To lipsim")[1], re.MULTILINE)
    header, *rows = [[cell.strip(" `") for cell in line.split("|")] for line in lines]
    (column,) = [place for place, name in enumerate(header) if name.endswith(package)]
    formulas = {
        row[0]: row[column].translate(str.maketrans({"·": "*", "−": "-", "½": "0.5"})) for row in rows
    }
    names = ("bound", "start", "start_range", "non_decision_range")
    return {name: eval(re.sub(r"2(?=[az])", "2*", formulas[name]), dict(theirs)) for name in names}


def test_hssm_is_hddm_with_half_the_separation():
    shared = {"z": 0.6, "sz": 0.25, "st": 0.2}
    assert from_the_manual("HSSM", a=0.8, **shared) == pytest.approx(from_the_manual("HDDM", a=1.6, **shared))


def test_hssm_has_the_same_densities():
    logp = pytest.importorskip("hssm.likelihoods.blackbox").logp_full_ddm
    theirs = {"a": 0.8, "z": 0.6, "sz": 0.25, "st": 0.2}
    ours = predict(non_decision=0.3, drift_sd=0.9, **from_the_manual("HSSM", **theirs))
    rt = np.linspace(0.45, 2, 30)
    data = np.column_stack([rt, np.ones(30)])
    peer = logp(data, K * COHERENCE, theirs["a"], theirs["z"], 0.3, theirs["sz"], 0.9, theirs["st"])
    np.testing.assert_allclose(ours.density(COHERENCE, 1, rt), np.exp(peer), rtol=0.01)


@pytest.mark.parametrize(
    ("name", "theirs", "ours"),
    [
        ("ddm", {}, {"bound": 0.8}),
        ("angle", {"theta": np.arctan(0.5)}, {"bound": ls.LinearBound(0.8, 0.5)}),
        ("ornstein", {"g": 1.0}, {"bound": 0.8, "leak": 1.0}),
        (
            "full_ddm",
            {"sz": 0.2, "sv": 1.0, "st": 0.2},
            {"bound": 0.8, "start_range": 0.4, "drift_sd": 1.0, "non_decision_range": 0.4},
        ),
    ],
)
def test_ssm_simulators_draw_from_our_distribution(name, theirs, ours):
    simulator = pytest.importorskip("ssms.basic_simulators.simulator").simulator
    theta, count = {"v": K * COHERENCE, "a": 0.8, "z": 0.5 + 0.2 / 1.6, "t": 0.3} | theirs, 20_000
    drawn = simulator(theta, name, n_samples=count, delta_t=1e-4, max_t=6, random_state=1)
    grid = np.linspace(0, 3, 300)
    seen = [((drawn["choices"] == side) & (drawn["rts"] <= grid)).mean(axis=0) for side in (-1, 1)]
    expected = predict(start=0.2, non_decision=0.3, **ours).cdf(COHERENCE, BOTH, grid)
    # Sampling error, and the overshoot that the peer's steps leave uncorrected.
    assert np.abs(seen - expected).max() < 2 / np.sqrt(count) + 0.006
