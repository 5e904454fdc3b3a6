"""A folder holds one run, and lipsim replaces only what it wrote."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import h5py
import pytest

import lipsim as ls

MODEL = ls.Model(ls.Dots([0, 0.1, 0.4]), ls.Gaussian(10), ls.Diffusion(0.9, non_decision=0.33), ls.LIP(2))
LISTING = ".lipsim-files.json"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rec = ls.simulate(MODEL, 200, seed=1)
    rec.save("spikes.h5")
    ls.Recording(rec.trials[["coherence", "choice", "rt"]].assign(half=["a", "b"] * 100)).save("rts.h5")
    ls.Recording({"choice": [0, 1]}).save("choices.h5")


@pytest.fixture
def run(cli):
    """run(line) gives the command's error, which is empty if it succeeded."""

    def error_of(line):
        code, _, error = cli(*line.split())
        return error if code else ""

    return error_of


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """Figures take most of a report's time, and here it does not matter what their files hold."""
    monkeypatch.setattr("lipsim.report.figures._svg", lambda figure: b"<svg/>")


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """Under a limit on files' size Python keeps half a .pyc, and every later import of that module fails."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def contents(folder="."):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@contextmanager
def files_limited_to(size):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("first", "second", "listed"),
    [
        ("export spikes.h5", "export rts.h5", True),
        ("export spikes.h5", "export rts.h5", False),
        ("export spikes.h5 --format parquet", "export spikes.h5", False),
        ("export spikes.h5", "analyze choices.h5", True),
        ("fit rts.h5 --by half", "analyze choices.h5", True),
        ("fit rts.h5 --by half", "fit rts.h5", False),
    ],
)
def test_force_leaves_the_new_run_and_the_users_files(run, first, second, listed):
    assert not run(f"{first} -o out")
    if not listed:
        Path("out", LISTING).unlink(missing_ok=True)
    Path("out/notes").mkdir()
    Path("out/mine.csv").write_text("mine")
    before = contents("out")
    assert "--force" in run(f"{second} -o out")
    assert contents("out") == before
    assert not run(f"{second} -o out --force")
    assert not run(f"{second} -o fresh")
    assert sorted(os.listdir("out")) == sorted([*os.listdir("fresh"), "mine.csv", "notes"])
    assert Path("out/mine.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("analyze choices.h5", "outcomes.csv"),
        ("analyze choices.h5", "results.json"),
        ("export rts.h5", "trials.csv"),
        ("fit rts.h5", "model.toml"),
        ("compare spikes.h5", "units.csv"),
        ("demo", "dots.toml"),
        ("sweep dots --grid decision.leak=0", "sweep.json"),
    ],
)
def test_the_users_own_file_is_never_replaced(run, command, name):
    Path("out").mkdir()
    Path("out", name).write_text("{}")
    before = contents()
    error = run(f"{command} {'-o' * (command != 'demo')} out {'--force' * ('sweep' not in command)}")
    assert "will not replace" in error or "other files" in error
    assert contents() == before


@pytest.mark.parametrize("listed", [True, False])
def test_a_file_that_the_user_edited_is_theirs(run, listed):
    assert not run("export spikes.h5 -o out")
    edited = Path("out/units.csv")
    edited.write_bytes(edited.read_bytes().replace(b"LIP", b"FEF"))
    if not listed:
        Path("out", LISTING).unlink(missing_ok=True)
        os.utime(edited, (0, edited.stat().st_mtime + 600))
    before = contents()
    assert "units.csv" in run("export rts.h5 -o out --force")
    assert contents() == before
    edited.rename("units.csv")
    assert not run("export rts.h5 -o out --force")


def test_a_list_cannot_name_files_outside_its_folder(run):
    assert not run("export rts.h5 -o out")
    listing = Path("out", LISTING)
    listing.write_text(listing.read_text().replace("trials.csv", "../trials.csv"))
    Path("out/trials.csv").rename("trials.csv")
    assert not run("export choices.h5 -o out --force")
    assert Path("trials.csv").exists()


def test_an_input_is_never_replaced(run, monkeypatch):
    monkeypatch.setattr("lipsim.cli.demo._TRIALS", 5)
    assert not run("demo demo")
    assert not run("export demo/dots.h5 -o demo --force")
    assert len(ls.load("demo/dots.h5").trials) == 5
    assert not run("demo demo --force")
    assert not run("fit rts.h5 -o out")
    before = contents()
    assert "is an input" in run("fit rts.h5 --model out/model.toml -o out --force")
    assert "is an input" in run("simulate out/model.toml -n 5 -o ./out/model.toml --force")
    assert contents() == before


@pytest.mark.parametrize("offset_sd", [8, 7])
def test_the_demo_replaces_that_of_the_last_release_unless_it_was_changed(run, monkeypatch, offset_sd):
    monkeypatch.setattr("lipsim.cli.demo._TRIALS", 5)
    text = (Path(__file__).parents[1] / "released/files/dots.toml").read_text()
    model = ls.Model.from_toml(text).replace({"neurons.offset_sd": offset_sd})
    Path("demo").mkdir()
    model.save("demo/dots.toml")
    ls.simulate(model, 5, out="demo/dots.h5")
    run("demo demo --force")
    assert ls.Model.load("demo/dots.toml") == (ls.preset("dots") if offset_sd == 8 else model)


def test_a_single_file_replaces_only_one_of_its_kind(run):
    pytest.importorskip("pynwb")
    Path("notes.txt").write_text("mine")
    for name in ("raw.h5", "raw.nwb"):
        with h5py.File(name, "w") as file:
            file["voltage"] = [1.0]
    before = contents()
    for line in (
        "simulate dots -n 5 -o notes.txt",
        "simulate dots -n 5 -o raw.h5",
        "export rts.h5 -o raw.nwb",
    ):
        assert "not replaced" in run(f"{line} --force")
    assert contents() == before
    Path("cut.h5").write_bytes(Path("spikes.h5").read_bytes()[:500])
    assert not run("simulate dots -n 5 -o cut.h5 --force")
    assert not run("export spikes.h5 -o a.nwb")
    assert not run("export spikes.h5 -o a.nwb --force")


@pytest.mark.parametrize("mishap", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()])
def test_a_failure_at_any_step_leaves_the_old_run(run, monkeypatch, mishap):
    assert not run("export spikes.h5 -o out")
    before = contents()
    replace = Path.replace
    for failing in itertools.count():
        steps = itertools.count()

        def faulty(source, destination, steps=steps, failing=failing):
            if next(steps) == failing:
                raise mishap
            return replace(source, destination)

        monkeypatch.setattr(Path, "replace", faulty)
        if not run("analyze choices.h5 -o out --force"):
            break
        assert contents() == before
    assert failing > 8


@posix
@pytest.mark.parametrize(
    "line",
    [
        "export spikes.h5 -o out --force",
        "export spikes.h5 -o new/out --format parquet",
        "analyze rts.h5 -o out --force",
        "sweep dots --grid decision.leak=0,1 -n 5 -o new",
        "sweep dots --grid decision.leak=0,1 -n 5 -o new --keep",
        "simulate dots -n 5 -o new/a.h5",
    ],
)
def test_a_full_disk_is_named_and_nothing_changes(run, line):
    assert not run("export choices.h5 -o out")
    before = contents()
    with files_limited_to(2000):
        error = run(line)
    assert error.startswith("lipsim: error: The disk is full")
    assert ".partial" not in error
    assert contents() == before


def run_apart(setup, line):
    script = f"import os, resource, signal, lipsim.cli\n{setup}\nlipsim.cli.main({line.split()})"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


@posix
def test_an_nwb_export_to_a_full_disk_does_not_crash():
    pytest.importorskip("pynwb")
    before = contents()
    done = run_apart(
        "import pynwb; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))", "export spikes.h5 -o a.nwb"
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("lipsim: error: The disk is full")
    assert "Traceback" not in done.stderr
    assert contents() == before


@posix
@pytest.mark.parametrize(
    "line", ["simulate dots -n 5 -o new/a.h5", "sweep dots --grid decision.leak=0,1 -n 900 -o new --keep"]
)
def test_a_terminated_command_leaves_nothing(line):
    before = contents()
    setup = "from lipsim.recording.storage.writer import Writer\n"
    setup += "Writer.add_spikes = lambda *_: os.kill(os.getpid(), 15)"
    assert run_apart(setup, line).returncode == -signal.SIGTERM
    assert contents() == before


def test_a_figure_is_saved_under_the_name_given():
    figure = ls.plot.figure(size=(1, 1))[0]
    for name in ("x.pdf", "y.PNG", "z.svg", "fig1.2"):
        ls.plot.save(figure, f"plots/{name}")
    starts = {file.name: file.read_bytes()[1:4] for file in Path("plots").iterdir()}
    assert starts == {
        "x.pdf": b"PDF",
        "y.PNG": b"PNG",
        "z.svg": b"?xm",
        "fig1.2.pdf": b"PDF",
        "fig1.2.png": b"PNG",
    }
