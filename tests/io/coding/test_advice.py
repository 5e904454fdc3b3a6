"""Following a refusal's advice gives the recording that the tidy tables give."""

import numpy as np
import pandas as pd
import pytest

import lipsim as ls

TIMES = ["start", "stim_on", "stop"]


def scaled(table, names, factor):
    return table.assign(**{name: (table[name] * factor).round(6) for name in names})


def contents(rec):
    """What analyses see, with times measured from the stimulus."""
    onset = rec.trials["stim_on"].to_numpy()
    trials = rec.trials[["start", "stop", "rt", "coherence", "choice", "correct", "prior"]]
    trials = trials.assign(start=trials["start"] - onset, stop=trials["stop"] - onset)
    times = rec.spikes.times / 1e6 - onset[rec.spikes.trial].repeat(rec.spikes.count)
    return np.concatenate([trials.to_numpy(float).ravel(), rec.spikes.count, times])


@pytest.fixture
def saved(tmp_path):
    def save(trials, spikes):
        trials.to_csv(tmp_path / "trials.csv", index=False)
        spikes.to_csv(tmp_path / "spikes.csv", index=False)
        return [tmp_path / "trials.csv", "--spikes", tmp_path / "spikes.csv"]

    return save


def case(*steps, trials=None, spikes=None, options="", name=""):
    return trials or (lambda table: table), spikes or (lambda table: table), options.split(), steps, name


def continuous(spikes):
    return spikes.drop(columns="trial")


def from_onset(spikes):
    return spikes.assign(time=(spikes.time - 6 - 4.0 * spikes.trial).round(6))


def own_clocks(trials):
    return trials.assign(start=-0.5, stim_on=0.0, stop=1.5)


def unsigned(trials):
    return trials.assign(coherence=trials.coherence.abs())


def with_direction(trials):
    return unsigned(trials).assign(direction=(trials.coherence > 0).astype(int))


def recoded(name, codes):
    return lambda trials: trials.assign(**{name: trials[name].map(dict(enumerate(codes)))})


OPTION_ADVICE = {
    "all in ms": case(
        ("milliseconds", 0),
        trials=lambda t: scaled(t, [*TIMES, "rt"], 1000),
        spikes=lambda s: scaled(s, ["time"], 1000),
    ),
    "rt alone in ms": case(("milliseconds", 0), trials=lambda t: scaled(t, ["rt"], 1000)),
    "all but rt in ms": case(
        ("milliseconds", 0),
        ("milliseconds", 0),
        trials=lambda t: scaled(t, TIMES, 1000),
        spikes=lambda s: scaled(s, ["time"], 1000),
    ),
    "all but spikes in ms": case(
        ("milliseconds", 0),
        ("seconds already", 0),
        trials=lambda t: scaled(own_clocks(t), [*TIMES, "rt"], 1000),
        spikes=from_onset,
    ),
    "seconds declared as ms": case(
        ("seconds already", 0),
        ("seconds already", 0),
        trials=lambda t: scaled(own_clocks(t), ["rt"], 1000),
        spikes=from_onset,
        options="--time-unit ms",
    ),
    "one event in ms": case(("stim_on typically", 0), trials=lambda t: scaled(t, ["stim_on"], 1000)),
    "one event still in seconds": case(
        ("stim_on typically", 0),
        trials=lambda t: scaled(t, ["start", "stop", "rt"], 1000),
        spikes=lambda s: scaled(s, ["time"], 1000),
        options="--time-unit ms",
    ),
    "spikes in ms": case(("milliseconds", 0), spikes=lambda s: scaled(continuous(s), ["time"], 1000)),
    "spikes in samples": case(("samples", 0), spikes=lambda s: scaled(continuous(s), ["time"], 30_000)),
    "samples by trial": case(
        ("samples", 0), trials=own_clocks, spikes=lambda s: scaled(from_onset(s), ["time"], 30_000)
    ),
    "spikes from an event": case(("miss their trials", 0), spikes=from_onset),
    "trial column unnamed": case(
        ("run backwards", 0),
        trials=own_clocks,
        spikes=lambda s: from_onset(s).rename(columns={"trial": "sweep"}),
        name="sweep",
    ),
    "trial column unnamed, times sorted": case(
        ("All trials overlap", 0),
        trials=own_clocks,
        spikes=lambda s: from_onset(s).rename(columns={"trial": "sweep"}).sort_values("time"),
        name="sweep",
    ),
    "event without trials": case(
        ("need a trial each", 0),
        spikes=lambda s: from_onset(s).rename(columns={"trial": "sweep"}),
        options="--spikes-from stim_on",
        name="sweep",
    ),
    "spikes out of order": case(("run backwards", 1), spikes=lambda s: continuous(s)[::-1]),
    "a continuous file joined to itself": case(
        ("run backwards", 1), spikes=lambda s: continuous(pd.concat([s, s]))
    ),
    "time column unnamed": case(
        ("no column 'time'", 0), spikes=lambda s: s.rename(columns={"time": "t"}), name="t"
    ),
    "trials unnumbered": case(
        ("have no numbers", 0),
        trials=lambda t: t.rename(columns={"trial": "n"}).assign(n=t.trial + 500),
        spikes=lambda s: s.assign(trial=s.trial + 500),
        name="n",
    ),
    "a channel that is no part of the label": case(
        ("several values", 1), spikes=lambda s: s.assign(channel=np.arange(len(s)) % 3)
    ),
    "units within channels": case(("several values", 0), spikes=lambda s: s.assign(channel=s.unit, unit=1)),
    "two spellings of a column": case(
        ("could both be", 0), trials=lambda t: t.rename(columns={"rt": "RT"}).assign(Rt=0.5)
    ),
    "response as choices": case(
        ("looks like choices", 0), trials=lambda t: t.rename(columns={"choice": "response"})
    ),
    "choices unnamed": case(
        ("no column 'choice'", 0),
        trials=lambda t: recoded("choice", "LR")(t).rename(columns={"choice": "side"}),
        options="--choices L,R",
        name="side",
    ),
    "text under one of our names": case(("must hold numbers", 1), trials=lambda t: t.assign(go="left")),
    "an outcome of ones own": case(("unknown outcome", 0), trials=lambda t: t.assign(outcome="juice")),
    "percent": case(("percent", 0), trials=lambda t: scaled(t, ["coherence"], 100)),
    "permille": case(("permille", 0), trials=lambda t: scaled(t, ["coherence"], 1000)),
    "fraction declared as percent": case(("a fraction", 0), options="--coherence-unit percent"),
    "choices as words": case(("undeclared", 0), trials=recoded("choice", ["left", "right"])),
    "choices in the other order": case(("undeclared", 0), ("reversed", 0), trials=recoded("choice", [2, 1])),
    "choices reversed against the direction": case(
        ("choices look reversed", 0, 1), trials=lambda t: recoded("choice", [1, 0])(with_direction(t))
    ),
    "directions in degrees": case(
        ("undeclared", 0), trials=lambda t: recoded("direction", [180, 360])(with_direction(t))
    ),
    "correct as signs": case(("undeclared", 0), trials=recoded("correct", [-1, 1])),
    "correct as words": case(("undeclared", 0), trials=recoded("correct", ["Miss", "Hit"])),
    "correct as other numbers": case(("undeclared", 0), trials=recoded("correct", [6, 9])),
    "correct marks errors": case(("`correct` looks reversed", 0), trials=recoded("correct", [1, 0])),
    "correct marks errors, and gives the sign": case(
        ("`correct` looks reversed", 0), trials=lambda t: recoded("correct", [1, 0])(unsigned(t))
    ),
    "prior of the other side": case(
        ("prior looks reversed", 0), trials=lambda t: t.assign(prior=1 - t.prior)
    ),
}


@pytest.mark.parametrize("mistake", OPTION_ADVICE)
def test_the_options_that_a_refusal_names_give_the_tidy_recording(task, saved, follow, mistake):
    trials, spikes = task
    change_trials, change_spikes, options, steps, name = OPTION_ADVICE[mistake]
    rec = follow([*saved(change_trials(trials), change_spikes(spikes)), *options], *steps, name=name)
    np.testing.assert_allclose(contents(rec), contents(ls.io.read(trials, spikes)), atol=1e-6)


@pytest.mark.parametrize(
    ("codes", "steps"),
    [
        ({"rt": -1}, [("missing value", 0)]),
        ({"rt": "-"}, [("must hold numbers", 0)]),
        ({"correct": -1}, [("undeclared", 0, 1)]),
        ({"choice": 9}, [("undeclared", 0, 1)]),
        ({"go": 0}, [("missing value", 0)]),
        ({"duration": -999}, [("missing value", 0)]),
    ],
)
def test_codes_for_no_response_become_missing(task, saved, follow, codes, steps):
    trials, spikes = task
    trials = trials.assign(go=trials.stim_on + 0.25, duration=0.25).astype(object)
    ((name, code),) = codes.items()
    lapsed = trials.index % 20 == 0
    rec = follow(saved(trials.assign(**{name: trials[name].mask(lapsed, code)}), spikes), *steps)
    expected = ls.io.read(trials.assign(**{name: trials[name].mask(lapsed)}).astype(float), spikes)
    np.testing.assert_allclose(rec.trials[name], expected.trials[name])


def test_the_other_reading_that_a_refusal_offers_is_honoured(task, saved, follow):
    trials, spikes = task
    rec = follow(saved(trials.assign(duration=60), spikes), ("milliseconds", 1))
    assert (rec.trials.duration == 60).all()
    early = np.where(trials.index % 2, -1, 0.5)
    rec = follow(saved(own_clocks(trials).assign(go=early), from_onset(spikes)), ("missing value", 1))
    np.testing.assert_array_equal(rec.trials.go, early)
    rec = follow(saved(trials.assign(prior=1 - trials.prior), spikes), ("prior looks reversed", 1))
    np.testing.assert_allclose(rec.trials.prior, 1 - trials.prior)
    rec = follow(saved(recoded("choice", [1, 0])(trials), spikes), ("choices look reversed", 1), ("prior", 1))
    np.testing.assert_array_equal(rec.trials.choice, 1 - trials.choice)
    sparse = pd.DataFrame({"time": 0.5 + 2 * np.arange(200)})
    rec = follow(saved(own_clocks(trials[:1]), sparse), ("milliseconds", 1))
    assert rec.spikes.total == 1


def test_a_unit_that_drops_out_is_unrecorded_there_or_silent_as_declared(task, saved, follow):
    trials, spikes = task
    files = saved(trials, spikes[~(spikes.trial.between(41, 60) & (spikes.unit == 2))])
    rec = follow(files, ("as if unrecorded", 0))
    assert rec.spikes.trial[rec.spikes.unit == 1].tolist() == [*range(40), *range(60, 120)]
    assert np.count_nonzero(follow(files, ("as if unrecorded", 1)).spikes.count == 0) == 20


def test_spikes_without_a_span(task, saved, follow):
    trials, spikes = task
    files = saved(trials.rename(columns={"start": "begin"}), spikes)
    assert len(follow(files, ("need each trial's", 1)).units) == 0
    assert follow([*files, "--column", "start=begin"]).spikes.total == len(spikes)


def days(table):
    return pd.concat([table.assign(session=1), table.assign(session=2)], ignore_index=True)


def unlabelled(spikes):
    return spikes.assign(unit=spikes.unit.mask(spikes.index == 0))


UNITS = pd.DataFrame({"unit": [1, 2], "area": "LIP"})
# The mistake, its message, and the edit that the message asks for.
# Each changes read()'s arguments, or drops one with `...`.
EDIT_ADVICE = [
    (
        lambda t, s: {"source": pd.concat([t, t[::5]])},
        "24 trials listed twice.*delete the copies",
        lambda given: {"source": given["source"].drop_duplicates()},
    ),
    (
        lambda t, s: {"source": pd.concat([t, t]).assign(trial=range(240)), "spikes": continuous(s)},
        "list each trial once",
        lambda given: {"source": given["source"].drop_duplicates(["start", "stop"])},
    ),
    (
        lambda t, s: {"source": days(t).drop(columns="session").assign(rt=np.append(t.rt, t.rt + 0.01))},
        "give every table a `session`",
        lambda given: {"source": given["source"].assign(session=np.repeat([1, 2], 120))[:120]},
    ),
    (
        lambda t, s: {"spikes": s.assign(trial=s.trial - 1)},
        "number them alike",
        lambda given: {"spikes": given["spikes"].eval("trial = trial + 1")},
    ),
    (
        lambda t, s: {"spikes": s.assign(trial="t" + s.trial.astype(str))},
        "label them alike",
        lambda given: {"source": given["source"].assign(trial=lambda t: "t" + t.trial.astype(str))},
    ),
    (
        lambda t, s: {"spikes": pd.concat([unlabelled(s[:1]), s])},
        "label or delete it",
        lambda given: {"spikes": given["spikes"].dropna()},
    ),
    (
        lambda t, s: {"spikes": s.assign(unit=1, area=s.unit.map({1: "LIP", 2: "MT"}))},
        "different units, give each its own label",
        lambda given: {"spikes": given["spikes"].assign(unit=lambda s: s.area)},
    ),
    (
        lambda t, s: {"units": UNITS[:1]},
        "Unit 2 is not in the table of units; add",
        lambda _: {"units": UNITS},
    ),
    (
        lambda t, s: {"units": UNITS.assign(target=["L", "up"]), "choices": [0, 1]},
        "code targets as the choices are",
        lambda _: {"units": UNITS.assign(target=[0, 1])},
    ),
    (
        lambda t, s: {"source": t.assign(rt=pd.to_timedelta(t.rt, "s"))},
        r"\.dt\.total_seconds\(\)",
        lambda given: {"source": given["source"].assign(rt=lambda t: t.rt.dt.total_seconds())},
    ),
    (
        lambda t, s: {"source": t.assign(stim_on=t.stim_on + 1000)},
        "put all times on one clock",
        lambda given: {"source": given["source"].eval("stim_on = stim_on - 1000")},
    ),
    (
        lambda t, s: {"source": t.assign(stop=t.stop.mask(t.trial == 120, 9000))},
        "shorten those trials",
        lambda given: {"source": given["source"].assign(stop=lambda t: np.minimum(t.stop, t.start + 2))},
    ),
    (
        lambda t, s: {"source": t.assign(ready=True, cue=t.stim_on), "columns": {"go": "ready"}},
        "map a time as go",
        lambda _: {"columns": {"go": "cue"}},
    ),
    (
        lambda t, s: {"source": t.assign(end=t.stim_on + t.rt).drop(columns="rt"), "reaction_time": True},
        "need the columns response and stim_on",
        lambda _: {"columns": {"response": "end"}},
    ),
    (
        lambda t, s: {"source": t.assign(sure_offered="maybe")},
        "recode it as 1 or 0",
        lambda given: {"source": given["source"].assign(sure_offered=0)},
    ),
    (lambda t, s: {"columns": {"rt": "rts"}}, "did you mean 'rt'", lambda _: {"columns": {"rt": "rt"}}),
    (lambda t, s: {"columns": {"stimon": "stim_on"}}, "mean 'stim_on'", lambda _: {"columns": None}),
    (lambda t, s: {"time_unit": {"spike": "s"}}, "mean 'spikes'", lambda _: {"time_unit": {"spikes": "s"}}),
    (lambda t, s: {"time_unit": "seconds"}, "use s, ms, us", lambda _: {"time_unit": "s"}),
    (lambda t, s: {"missing": -1}, "need their column", lambda _: {"missing": {"rt": -1}}),
    (lambda t, s: {"missing": {"rts": -1}}, "did you mean 'rt'", lambda _: {"missing": {"rt": -1}}),
    (lambda t, s: {"column": None}, "mean 'columns'", lambda _: {"column": ...}),
    (lambda t, s: {"recorded": "any"}, 'must be "all"', lambda _: {"recorded": "all"}),
    (
        lambda t, s: {"recorded": np.ones((2, 120), bool)},
        r"\[trial, unit\]",
        lambda given: {"recorded": given["recorded"].T},
    ),
    (
        lambda t, s: {"source": t.assign(subject="N"), "spikes": s.assign(subject="n").drop(columns="trial")},
        "label both tables alike",
        lambda given: {"spikes": given["spikes"].assign(subject="N")},
    ),
    (
        lambda t, s: {"source": t.add_prefix("my_").assign(trial=t.trial)},
        "None of the columns.*map them",
        lambda given: {"columns": {name[3:]: name for name in given["source"].columns[1:-1]}},
    ),
    (
        lambda t, s: {"source": pd.concat([t, t[["rt"]]], axis=1)},
        "rename one",
        lambda given: {"source": given["source"].set_axis([*given["source"].columns[:-1], "again"], axis=1)},
    ),
    (lambda t, s: {"correct": 1}, "List two codes", lambda _: {"correct": [0, 1]}),
    (lambda t, s: {"choices": [1, 1]}, "each target's code once", lambda _: {"choices": [0, 1]}),
    (lambda t, s: {"pad": 0}, "two numbers", lambda _: {"pad": (0, 0)}),
    (lambda t, s: {"sign_from": "corect"}, "mean 'correct'", lambda _: {"sign_from": "correct"}),
    (lambda t, s: {"unit_with": "units"}, "mean 'unit'", lambda _: {"unit_with": "none"}),
    (
        lambda t, s: {"spikes": from_onset(s), "spikes_from": "stimon"},
        "mean 'stim_on'",
        lambda _: {"spikes_from": "stim_on"},
    ),
]


@pytest.mark.parametrize(("mistake", "message", "edit"), EDIT_ADVICE, ids=[row[1] for row in EDIT_ADVICE])
def test_the_edit_that_a_refusal_asks_for_gives_the_tidy_recording(task, mistake, message, edit):
    trials, spikes = task
    given = {"source": trials, "spikes": spikes} | mistake(trials, spikes)
    with pytest.raises(ValueError, match=message):
        ls.io.read(**given)
    rec = ls.io.read(**{name: value for name, value in (given | edit(given)).items() if value is not ...})
    np.testing.assert_allclose(contents(rec), contents(ls.io.read(trials, spikes)), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "step", "rt"),
    [
        (b"rt;stop\n1.250;0,5\n950;0,5\n", ("may mark thousands", 0), [1.25, 0.95]),
        (b'rt,stop\n"1,250.0",0.5\n950,0.5\n', ("decimal mark", 1), [1.25, 0.95]),
        ("rt\n1250\n950\n".encode("utf-16-le"), ("zero bytes", 0), [1.25, 0.95]),
        ("rt,note\n1250,é\n950,\n".encode("cp1252"), ("its encoding", 0), [1.25, 0.95]),
    ],
)
def test_advice_on_text(tmp_path, follow, content, step, rt):
    (tmp_path / "trials.csv").write_bytes(content)
    assert follow([tmp_path / "trials.csv", "--time-unit", "rt=ms"], step).trials.rt.tolist() == rt


def test_a_spike_table_without_spikes(task):
    trials, spikes = task
    with pytest.raises(ValueError, match="leave it out"):
        ls.io.read(trials, spikes[:0])
    assert len(ls.io.read(trials).trials) == 120


def test_sessions_with_their_own_clocks_and_labels(task):
    trials, spikes = task
    with pytest.raises(ValueError, match="give units a `session`"):
        ls.io.read(days(trials), continuous(spikes))
    with pytest.raises(ValueError, match="give the table of units a `session`"):
        ls.io.read(days(trials), days(continuous(spikes)), units=UNITS)
    rec = ls.io.read(days(trials), days(continuous(spikes)), units=days(UNITS))
    assert (len(rec.units), len(rec.spikes), rec.spikes.total) == (4, 480, 2 * len(spikes))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("day.rda", "R's own format.*write.csv"),
        ("day.zip", "archive; unpack"),
        ("day.csv.gz", "archive; unpack"),
        ("day.nwb.zarr/", "Zarr; export it as an HDF5"),
        ("day.sav", r"does not read \.sav files"),
        ("day.h5", "needs no import"),
    ],
)
def test_a_format_that_is_not_read_is_named(task, tmp_path, name, message):
    path = tmp_path / name
    path.mkdir() if name.endswith("/") else path.write_bytes(b"\x1f\x8b\x08\x00\xff")
    for sources in ([path], [task[0], path]):
        with pytest.raises(ValueError, match=message) as refusal:
            ls.io.read(*sources)
        assert "encoding" not in str(refusal.value)
