"""Every analysis takes its arguments in the same way, and a user's columns may have any name."""

import inspect
from functools import partial

import numpy as np
import pandas as pd
import pytest

import lipsim as ls
from lipsim import analysis

UNSPLIT = ("count", "shared_spikes", "unit_table", "contact_sheet", "infer_targets")
FUNCTIONS = [name for name in analysis.__all__ if name.islower() and name not in UNSPLIT]
PRESETS = {
    "prior_effects": "prior",
    "tuning": "memory-saccade",
    **dict.fromkeys(["wagering", "sure_rates"], "wager"),
    **dict.fromkeys(["kernel", "shape_choices", "subjective_weights", "log_lr_rates"], "shapes"),
}


def recording(preset):
    model = ls.preset(preset).replace({"neurons.units": 4})
    rec = ls.simulate(
        model.replace({"evidence.units": 0}) if preset == "dots" else model, 400, seed=1, dt=0.01
    )
    rec.trials["confidence"] = np.arange(400) % 5
    if preset == "dots":
        rec.trials["n_targets"] = 2
        rec.trials["reward_ratio"] = 1 + np.arange(400) % 3
    return rec


@pytest.fixture(scope="module")
def recordings():
    return {preset: recording(preset) for preset in {"dots", *PRESETS.values()}}


def tables(name, rec, by):
    function = getattr(analysis, name)
    if name in ("across", "sliding"):
        function = partial(function, analysis.choice_probability)
    quick = {"bootstrap": 39, "seed": 1} if "seed" in inspect.signature(function).parameters else {}
    result = function(rec, by=by, **quick, **({"phi": [0.4, 0.6]} if name == "phi_sweep" else {}))
    return [result.to_frame(), *(value for value in vars(result).values() if isinstance(value, pd.DataFrame))]


def with_columns(rec, names):
    trials = rec.trials.assign(**dict.fromkeys(names, ("a", "b") * 200))
    return ls.Recording.assemble(trials, rec.units, rec.spikes, rec.events)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_signature_shows_every_argument_and_by_leads_the_keywords(name):
    parameters = inspect.signature(getattr(analysis, name)).parameters.values()
    assert not any(each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL) for each in parameters)
    keywords = [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
    assert keywords[0] == "by" or name in ("shape_choices", "subjective_weights")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_trial_columns_named_like_the_results_own_change_nothing(recordings, name):
    rec = recordings[PRESETS.get(name, "dots")]
    wanted = tables(name, with_columns(rec, ["cue"]), "cue")
    names = {"time", "n", "mean", "se", "rate", "group", "side", "index", "size"}.union(*wanted)
    names = sorted(names - {"cue", "other_cue", "area", "unit", "angle", *rec.trials})
    named = with_columns(rec, ["cue", "area", "unit", *names])
    for found, expected in zip(tables(name, named, "cue"), wanted, strict=True):
        pd.testing.assert_frame_equal(found, expected)
    # The columns are copies of `cue`, so together they split the trials as it does.
    for found, expected in zip(tables(name, named, ["cue", *names]), wanted, strict=True):
        assert found.columns.is_unique
        pd.testing.assert_frame_equal(found[expected.columns], expected)


def test_a_units_side_is_not_taken_for_the_side_chosen(recordings):
    rec = recordings["dots"]
    named = ls.Recording.assemble(rec.trials, rec.units.assign(side=["left", "right"] * 2), rec.spikes)
    np.testing.assert_array_equal(analysis.choice_probability(named).cp, analysis.choice_probability(rec).cp)
    assert analysis.psth(named, by="side").groups["by_side"].tolist() == ["left", "right"]


def test_choices_can_be_set_against_a_column_named_like_a_result(recordings):
    trials = recordings["dots"].trials
    found = analysis.psychometric(ls.Recording(trials.assign(n=trials["coherence"])), against="n")
    wanted = analysis.psychometric(recordings["dots"]).points
    pd.testing.assert_frame_equal(found.points, wanted.rename(columns={"coherence": "by_n"}))


def test_varce_takes_a_recording_or_its_counts_but_not_both_counts_and_bins(recordings):
    bins = {"window": (0.2, 0.5), "width": 0.1}
    counts = analysis.count(recordings["dots"], **bins)
    found = analysis.varce(recordings["dots"], bootstrap=0, **bins)
    np.testing.assert_array_equal(found.varce, analysis.varce(counts, bootstrap=0).varce)
    with pytest.raises(ValueError, match="already counted"):
        analysis.varce(counts, width=0.1)
