"""From spikes alone: closed forms, the rivals, the three epochs and the sweep over φ."""

import io
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.analysis import NotApplicable
from lipsim.analysis.variance.diffusion_fit import nearest_diffusion
from lipsim.analysis.variance.phi_dependence import CONCLUSIONS
from lipsim.theory.processes import Diffusion, Offset

rivals = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "validate_rivals.py"))
)
pytestmark = pytest.mark.filterwarnings("ignore::lipsim.analysis.DriftWarning", "error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(21)


def counts_of(process, trials=8000, slope=0):
    rates = process.rates(trials, 0.36, 0.01, baseline=50, slope=slope, seed=1)
    return ls.analysis.count(ls.sample_spikes(rates, 0.01, 4, 0.5, seed=2), "stim_on", (0, 0.36), 0.06)


@pytest.mark.parametrize("name", rivals.PROCESSES)
def test_each_process_matches_its_closed_form_and_not_anothers(rng, name):
    v, edges = rivals.from_spikes(rng, rivals.PROCESSES[name], 12_000)
    assert max(rivals.misfit(v, rivals.PROCESSES[name], edges)) < 4.5
    other = rivals.PROCESSES["scaling" if name == "diffusion" else "diffusion"]
    assert max(rivals.misfit(v, other, edges)) > 4.5


def test_rivals_share_their_psths_and_differ_in_corce_or_termination(rng):
    names = (*rivals.RIVALS, "plain-step")
    z = rivals.differences({name: rivals.signatures(rng, rivals.rival(rng, name, 20_000)) for name in names})
    plain = z.index.get_level_values(1) == "plain-step"
    assert z["PSTH"][~plain].max() < 4.5 < z["PSTH"][plain].min()
    assert z[["CorCE", "termination VarCE"]].max(axis=1).min() > 4


def test_fast_rate_noise_is_recovered_between_units_and_not_from_each_unit_alone(rng):
    shared, own = rivals.recovered(rng, 12_000, units=50)
    assert np.abs(shared - 1).max() < 0.1
    assert own.max() < 0.7


def test_four_targets_raise_varce_before_the_motion_by_their_mixture():
    model = ls.preset("four-choice", targets=[2, 4]).replace({"evidence.units": 0, "neurons.units": 8})
    for gap, wanted in ((model.neurons.state_gap, (20**2 - 6**2) / 4), (6, 0)):
        rec = ls.simulate(model.replace({"neurons.state_gap": gap}), 3000, seed=3)
        four = ls.analysis.pre_motion(rec, seed=1).summary().set_index("n_targets").loc[4]
        wanted *= 0.06**2 * np.mean(rec.units["gain"] ** 2)
        assert abs(four.excess - wanted) < four.excess_high - four.excess_low < 0.15


@pytest.mark.parametrize("name", ["plain-dots", "attractor", "population-code"])
def test_varce_rises_early_and_falls_before_tin_choices_in_every_accumulator(name):
    rec = ls.simulate(ls.preset(name).replace({"neurons.offset_sd": 0, "neurons.units": 30}), 3000, seed=4)
    lip = rec.select(units="area == 'LIP'")
    shared = ls.analysis.early_motion(lip, method="between-unit", seed=1).summary().iloc[0]
    assert shared["slope_low"] > 0
    default = ls.analysis.early_motion(lip, seed=1).summary().iloc[0]
    assert abs(default["slope"] - shared["slope"]) < default["slope_high"] - default["slope_low"]
    tin = ls.analysis.termination(lip, method="between-unit", seed=1).where(side="Tin")
    assert tin.high[0, -1] < tin.low[0, -2] / 2


def test_the_epochs_of_real_neurons(roitman):
    early = ls.analysis.early_motion(roitman, method="classic", phi=0.47, detrend=False)
    np.testing.assert_allclose(early.varce, [0.716, 0.829, 0.758, 1.040, 1.275, 1.356], atol=6e-4)
    assert early.summary()["slope"].item() == pytest.approx(np.polyfit(early.time, early.varce, 1)[0])
    sweep = ls.analysis.phi_sweep(roitman, seed=1)
    assert sweep.possible[sweep.phi <= 0.4].all()
    assert not sweep.possible[sweep.phi >= 0.6].any()
    late = ls.analysis.termination(roitman, method="classic", phi=0.47, detrend=False).where(side="Tin")
    np.testing.assert_allclose(late.varce[0], [1.07, 1.21, 1.21, 1.12, 1.03], atol=6e-3)


def test_an_area_with_too_few_spikes_for_phi_gets_the_between_unit_estimate():
    rec = ls.sample_spikes(Offset(1).rates(20_000, 0.6, 0.06, baseline=3, seed=1), 0.06, 6, 0.2, seed=2)
    early = ls.analysis.early_motion(rec, within=[], seed=1)
    assert "too few" in early.notes[0]
    assert np.all(np.abs(early.varce - 0.06**2) < 4.5 * early.se)


@pytest.mark.parametrize("method", ["renewal", "classic"])
def test_the_sweep_equals_varce_at_each_phi(method):
    counts = counts_of(Offset(8) + Diffusion(20), 2000)
    sweep = ls.analysis.phi_sweep(counts, [0.2, 0.45, 0.9], method, within=[], seed=5)
    v = ls.analysis.varce(counts, method, 0.45, within=[], bootstrap=400, seed=5)
    np.testing.assert_allclose(sweep.varce[1], v.varce)
    np.testing.assert_allclose(sweep.corce[1], v.corce)
    slopes = np.polyfit(v.time, v.samples.T, 1)[0]
    assert sweep.low[1, 0] == pytest.approx(np.quantile(slopes, 0.025), abs=0.2 * slopes.std())
    assert sweep.possible.tolist() == [True, True, False]


def test_the_sweep_tells_robust_conclusions_from_those_that_need_phi():
    rises = CONCLUSIONS[0]
    diffusing = (
        ls.analysis.phi_sweep(counts_of(Diffusion(25)), within=[], seed=1).to_frame().set_index("conclusion")
    )
    assert diffusing.loc[rises, "holds"] == diffusing.loc[rises, "judged"] == "0.1 to 0.5"
    assert not diffusing.loc[rises, "depends_on_phi"]
    # With a rising mean, too small a φ leaves some spiking variance in, which rises with it.
    sweep = ls.analysis.phi_sweep(counts_of(Offset(12), slope=100), within=[], seed=1)
    assert sweep.to_frame().set_index("conclusion").loc[rises, "depends_on_phi"]
    assert sweep.verdict[np.isin(sweep.phi, [0.2, 0.5]), 0].tolist() == ["yes", "no"]
    for show in ("verdicts", "varce", "corce"):
        figure, ax = ls.plot.figure()
        assert len(ls.plot.phi_sweep(sweep, ax, show).lines) > 3
        figure.savefig(io.BytesIO(), format="raw", dpi=30)


def test_varce_finds_the_fast_noise_that_mt_units_share():
    rec = ls.simulate(ls.preset("dots", coherences=[0]).replace({"neurons": None}), 1500, seed=5)
    v = ls.analysis.varce(ls.analysis.count(rec), bootstrap=200, seed=1)
    # A correlation r between Poisson counts of mean m takes a VarCE of m·r/(1 − r).
    assert np.all(np.abs(v.varce - 1.2 * 0.12 / 0.88) < 4 * v.se)
    assert v.se.max() < 0.02
    assert ls.analysis.shared_spikes(rec).empty


def test_the_demos_bounded_diffusion_with_an_offset_is_called_diffusion(rng):
    rec = rivals.demo(rng, 6000)
    assert rivals.looks_like_diffusion(rng, rec)
    early = ls.analysis.early_motion(rec, seed=1)
    se = (early.corce_high - early.corce_low)[0, 1:] / 3.92
    assert np.all(np.abs(early.corce - early.predicted)[0, 1:] < 4 * se)
    assert np.all((early.corce - ls.theory.diffusion_corce(6))[0, 1:] > 4 * se)


def test_a_unit_recorded_alone_is_judged_by_its_own_covariance(rng):
    rates = Diffusion(25).rates(20_000, 0.36, 0.01, baseline=50, seed=1)
    counts = ls.analysis.count(ls.sample_spikes(rates, 0.01, 1, 0.5, seed=2), "stim_on", (0, 0.36), 0.06)
    sweep = ls.analysis.phi_sweep(counts, [0.2, 0.475], within=[], seed=1)
    assert sweep.verdict[:, -1].tolist() == ["no", "yes"]
    assert not rivals.looks_like_diffusion(rng, rivals.steady_noise(rng, 2000, units=1))


def test_noise_that_does_not_accumulate_is_not_called_diffusion(rng):
    for trials in (300, 1000, 2000):
        assert not rivals.looks_like_diffusion(rng, rivals.steady_noise(rng, trials))
    assert not rivals.looks_like_diffusion(rng, rivals.demo(rng, 6000, mechanism="scaling", offset_sd=0))


@given(start=st.floats(0, 1), size=st.floats(0.1, 5), bins=st.integers(3, 10))
def test_the_nearest_diffusion_to_an_unbounded_one_is_itself(start, size, bins):
    covce = start + size * Diffusion(1).covce(np.linspace(0, 1, bins + 1)) * bins**2
    fit = nearest_diffusion(covce[None, None], np.ones((1, bins), bool))[0, 0]
    np.testing.assert_allclose(fit, covce, atol=0.01 * size)


def test_the_sweep_reaches_the_phi_of_bursty_units():
    rates = Offset(8).rates(3000, 0.36, 0.01, baseline=50, slope=100, seed=1)
    counts = ls.analysis.count(ls.sample_spikes(rates, 0.01, 4, 2.2, seed=2), "stim_on", (0, 0.36), 0.06)
    rises = ls.analysis.phi_sweep(counts, within=[], bootstrap=100, seed=1).to_frame().iloc[0]
    assert rises["depends_on_phi"]


def test_what_cannot_be_done_is_refused():
    counts = counts_of(Offset(5), 50)
    with pytest.raises(NotApplicable, match="response"):
        ls.analysis.termination(counts.rec)
    with pytest.raises(NotApplicable, match="two valid trials"):
        ls.analysis.pre_motion(counts.rec)
    with pytest.raises(ValueError, match="Recording"):
        ls.analysis.early_motion(counts)
    with pytest.raises(ValueError, match="no phi"):
        ls.analysis.early_motion(counts.rec, method="between-unit", phi=1)
    for phi in ([0.5], [-1, 1], [0.5, np.nan]):
        with pytest.raises(ValueError, match="phi must"):
            ls.analysis.phi_sweep(counts, phi, within=[])
