import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls

TRIALS = """trial,subject,start,stop,coherence,choice,rt
1,Zoë,-0.1,1.5,0.512,1,0.45
2,Zoë,-0.1,1.25,-0.064,0,1.125
3,NA,-0.1,1.5,0,,
"""
SPIKES = "unit,trial,time\n1.1,1,0.25\n1.10,1,-0.05\n1.1,3,1.5\n"
SAVED_AS = {
    "clean": lambda text: text,
    "semicolons": lambda text: (
        text.replace(",", ";")
        .replace("0.", "0,")
        .replace("1.5", "1,5")
        .replace("1.25", "1,25")
        .replace("1.125", "1,125")
    ),
    "tabs": lambda text: text.replace(",", "\t"),
    "mark and line ends": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "Dots task, day 1\nsubject,Zoë\n\n" + text,
    "spaces": lambda text: text.replace(",", " , "),
    "capitals": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
}


@pytest.fixture
def files(tmp_path):
    def write(*texts, encoding="utf-8"):
        for name, text in zip("ts", texts, strict=False):
            (tmp_path / f"{name}.csv").write_bytes(text.encode(encoding))
        return [tmp_path / f"{name}.csv" for name in "ts"[: len(texts)]]

    return write


def check(rec):
    np.testing.assert_array_equal(rec.trials["rt"], [0.45, 1.125, np.nan])
    assert rec.trials[["subject", "choice", "coherence"]].to_numpy().tolist() == [
        ["Zoë", 1, 0.512],
        ["Zoë", 0, -0.064],
        ["NA", -1, 0],
    ]
    assert rec.units["unit_id"].tolist() == ["1.1", "1.10"]
    assert rec.spikes.count.tolist() == [1, 1, 0, 0, 1, 0]
    assert rec.spikes.times.tolist() == [250_000, -50_000, 1_500_000]


@pytest.mark.parametrize("style", SAVED_AS)
def test_tables_as_people_save_them(files, style):
    check(ls.io.read_table(*files(*map(SAVED_AS[style], (TRIALS, SPIKES)))))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_declared(files, encoding):
    paths = files(TRIALS, SPIKES, encoding=encoding)
    with pytest.raises(ValueError, match="--encoding"):
        ls.io.read_table(*paths)
    check(ls.io.read_table(*paths, encoding=encoding))


def test_workbooks_and_parquet(tmp_path):
    pytest.importorskip("openpyxl")
    trials = pd.read_csv(io.StringIO(TRIALS), keep_default_na=False, na_values=[""])
    spikes, book = pd.read_csv(io.StringIO(SPIKES), dtype={"unit": str}), tmp_path / "book.xlsx"
    with pd.ExcelWriter(book) as writer:
        trials.to_excel(writer, sheet_name="Trials", index=False, startrow=2, startcol=1)
        spikes.to_excel(writer, sheet_name="Spikes", index=False)
    with pytest.raises(ValueError, match="sheets Trials, Spikes"):
        ls.io.read(book)
    check(ls.io.read(f"{book}:Trials", f"{book}:Spikes"))
    spikes.to_parquet(tmp_path / "spikes.parquet")
    check(ls.io.read(trials, tmp_path / "spikes.parquet"))


@pytest.mark.parametrize(
    ("texts", "message", "fix", "column", "expected"),
    [
        (["rt\n800\n790"], "--time-unit ms", {"time_unit": "ms"}, "rt", [0.8, 0.79]),
        (
            ["coherence\n51.2\n-3.2"],
            "--coherence-unit percent",
            {"coherence_unit": "percent"},
            "coherence",
            [0.512, -0.032],
        ),
        (["choice\n1\n2"], "--choices 1,2", {"choices": [2, 1]}, "choice", [1, 0]),
        (["choice\n-1\n1\n0"], "--choices", {"choices": "-1,1", "no_choice": 0}, "choice", [0, 1, -1]),
        (["choice\nL\nr"], "--choices L,r", {"choices": ["L", "R"]}, "choice", [0, 1]),
        (["rt;choice\n1,234;1"], "--decimal", {"decimal": ","}, "rt", [1.234]),
        (
            ["coherence,direction\n0.1,180\n0.2,0"],
            "--directions",
            {"directions": [180, 0]},
            "coherence",
            [-0.1, 0.2],
        ),
        (["coherence,choice\n0.1,0"], "unsigned", {"sign_from": "none"}, "coherence", [0.1]),
        (
            ["start,stop\n1,2", "time\n1200\n1530"],
            "spikes=ms",
            {"time_unit": {"spikes": "ms"}},
            "spikes",
            [0.2, 0.53],
        ),
        (["start,stop\n0,1500", "time\n200"], "--time-unit ms", {"time_unit": "ms"}, "spikes", [0.2]),
        (
            ["start,stop\n-2,2", "time\n-1\n1\n-1\n1"],
            "trial-relative",
            {"sort_spikes": True},
            "spikes",
            [1, 1, 3, 3],
        ),
        (
            ["start,stop\n8,9", "trial,time\n1,0.5"],
            "--spikes-from",
            {"spikes_from": "start"},
            "spikes",
            [8.5],
        ),
        (["start,stop\n0,1\n0,1", "trial,time\n1,0.5"], "--first-trial", {"first_trial": 1}, "spikes", [0.5]),
    ],
)
def test_a_refusal_names_the_option_that_fixes_it(files, texts, message, fix, column, expected):
    with pytest.raises(ValueError, match=message):
        ls.io.read(*files(*texts))
    rec = ls.io.read(*files(*texts), **fix)
    assert (rec.train(0, 0) if column == "spikes" else rec.trials[column]).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rt,choice\n0.5,1\n0,5,1\n", "line 3 has 3 fields"),
        ("subject,rt\nA,0.5\nMean,0.5\n", "line 3 looks like a summary"),
        ("rt,choice\n0.5,1\nslow,0\n", "'slow' in row 3"),
        ("rt,choice\n-,-\n0.5,1\n", "'-' in row 2"),
        ("0.5,1\n0.6,0\n", "no header"),
        ("coherence,choice\n" + "0.5,0\n-0.5,1\n" * 20, "reversed"),
    ],
)
def test_faults_are_named(files, text, message):
    with pytest.raises(ValueError, match=message):
        ls.io.read(*files(text))


def test_the_command_accounts_for_every_spike_and_spares_its_source(files, cli, tmp_path):
    trials, spikes = files(TRIALS, SPIKES + "1.1,1,9\n1.1,7,0.5\n1.1,2,\n")
    code, out, _ = cli(
        "import", trials, "--spikes", spikes, "-o", tmp_path / "a.h5", "--constant", "area=LIP"
    )
    assert code == 0 and "2 LIP" in out
    assert "3 spikes (1 with no time, 1 of trials that are not in the trial table, 1 outside" in out
    assert "never changes" in cli("import", trials, "-o", trials, "--force")[2]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_exported_tables_come_back(files, cli, tmp_path, format):
    rec = ls.concat([ls.io.read(*files(TRIALS, SPIKES)) for _ in range(2)])
    rec.trials["a/b"] = "=1+1"
    rec.save(tmp_path / "a.h5")
    assert cli("export", tmp_path / "a.h5", "-o", tmp_path, "--format", format)[0] == 0
    trials, spikes, units, trains = (
        tmp_path / f"{name}.{format}" for name in ("trials", "spikes", "units", "trains")
    )
    back = ls.io.read(trials, spikes, units=units, recorded=trains)
    for name in ("trial", "unit", "count", "times"):
        np.testing.assert_array_equal(getattr(back.spikes, name), getattr(rec.spikes, name))
    assert back.trials["a/b"][0] == "=1+1"


def test_labels_that_a_spreadsheet_would_run_are_guarded_and_come_back(tmp_path):
    labels = ["-1", "-0.5", "01", "-", "+45", "=A1", "'=A1", "@home", "-1+A1", "'twas"]
    ls.io.write_tables(ls.Recording({"rt": 0.5, "subject": labels, "-side": labels}), tmp_path)
    cells = pd.read_csv(tmp_path / "trials.csv", dtype=str)["'-side"].tolist()
    assert cells == ["-1", "-0.5", "01", "'-", "'+45", "'=A1", "''=A1", "'@home", "'-1+A1", "'twas"]
    back = ls.io.read(tmp_path / "trials.csv").trials
    assert back["subject"].tolist() == back["-side"].tolist() == labels


MICROSECONDS = st.builds(
    lambda time, tick: time // tick * tick,
    st.integers(-(10**6), 10**6) | st.integers(-2 * 10**9, 2 * 10**9),
    st.sampled_from([1, 10, 1000, 10**5, 10**6]),
)


@given(st.lists(st.tuples(st.integers(0, 11), MICROSECONDS), unique=True))
def test_exported_spike_times_are_the_shortest_decimals(tmp_path_factory, spikes):
    trial, time = np.array(sorted(spikes), np.int32).reshape(-1, 2).T.copy()
    count = np.bincount(trial, minlength=12).astype(np.int32)
    trains = ls.recording.Spikes(np.arange(12, dtype=np.int32), np.zeros(12, np.int32), count, time)
    rec = ls.Recording({"start": [-2000] * 12, "stop": [2000] * 12}, {"area": ["LIP"]}, trains)
    lines = ls.io.write_tables(rec, tmp_path_factory.mktemp("tables") / "new")[-1].read_text().splitlines()
    expected = [f"{row},0,{np.format_float_positional(at / 1e6, trim='0')}" for row, at in sorted(spikes)]
    assert lines == ["trial,unit,time", *expected]


def test_a_long_row_does_not_make_up_for_a_short_one(tmp_path):
    (tmp_path / "t.csv").write_text("rt,choice,coherence\n0.5,1,0.1\n0.6,0\n0.7,1,0.1,0.2\n")
    with pytest.raises(ValueError, match="line 3 has 2 fields"):
        ls.io.read_table(tmp_path / "t.csv")
