import functools
import multiprocessing
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lipsim as ls

MODEL = ls.Model(ls.Dots([0.1]), ls.Gaussian(10), ls.Diffusion(1, non_decision=0.3))
GRID = {"decision.bound": [0.5, 0.8], "evidence.k": np.array([5, 10, 20])}


def test_each_grid_point_matches_the_closed_form_and_its_seed_reproduces_it():
    table = ls.sweep(MODEL, GRID, trials=5000, seed=1)
    assert len(table) == 12
    drift, bound = table["evidence.k"] * table.coherence, table["decision.bound"]
    error = table.sd_rt / np.sqrt(table.n)
    assert (abs(table.mean_rt - 0.3 - ls.theory.mean_decision_time(drift, bound)) < 4.5 * error).all()
    assert (
        abs(table.p_choice - ls.theory.choice_probability(drift, bound)) < 4.5 * 0.5 / np.sqrt(table.n)
    ).all()
    last = table.iloc[-1]
    again = ls.simulate(MODEL.replace({name: last[name] for name in GRID}), 5000, seed=last.seed).trials
    assert again.rt[again.coherence > 0].mean() == pytest.approx(last.mean_rt)


def test_a_random_sample_with_repeats_and_a_summary_of_ones_own():
    sample = {"evidence.k": (5, 20), "decision.bound": stats.loguniform(0.3, 1)}
    table = ls.sweep(
        MODEL,
        sample=sample,
        points=60,
        repeats=2,
        trials=20,
        seed=2,
        summary=lambda rec: {"rt": rec.trials.rt.mean()},
    )
    first, second = (table[table.repeat == repeat].reset_index() for repeat in (0, 1))
    assert stats.kstest(first["evidence.k"], stats.uniform(5, 15).cdf).pvalue > 1e-4
    assert stats.kstest(first["decision.bound"], sample["decision.bound"].cdf).pvalue > 1e-4
    assert first["evidence.k"].equals(second["evidence.k"])
    assert table.seed.is_unique


def test_recordings_are_kept_on_request_and_rates_are_summed_up(tmp_path):
    model = MODEL.replace({"neurons": ls.LIP(2, gain=0, dip=0), "task.after": 0})
    table = ls.sweep(model, {"neurons.baseline": [10, 50]}, trials=300, seed=3, out=tmp_path, keep=True)
    np.testing.assert_allclose(table.rate_LIP, table["neurons.baseline"], atol=1.2)
    assert ls.load(tmp_path / "recordings/1.h5").attrs["seed"] == table.seed.iloc[-1]


def test_results_do_not_depend_on_how_the_work_is_split(tmp_path):
    expected = ls.sweep(MODEL, GRID, trials=200, seed=4)
    for pool in (ThreadPoolExecutor(5), ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))):
        with pool:
            pd.testing.assert_frame_equal(
                ls.sweep(MODEL, GRID, trials=200, seed=4, executor=pool), expected, check_exact=True
            )
    pd.testing.assert_frame_equal(
        ls.sweep(MODEL, GRID, trials=200, seed=4, out=tmp_path), expected, check_exact=True
    )


class Calls:
    seen, limit = (), None


def counted(rec):
    if len(Calls.seen) == Calls.limit:
        raise KeyboardInterrupt
    Calls.seen += (rec.attrs["seed"],)
    return rec.trials.rt.mean()


def test_a_changed_global_is_another_sweep(tmp_path):
    names = {"SHARE": 0.1}
    summary = eval("lambda rec: rec.trials.rt.quantile(SHARE)", names)
    ls.sweep(MODEL, GRID, trials=10, summary=summary, out=tmp_path)
    names["SHARE"] = 0.9
    with pytest.raises(ValueError, match="differs in its summary"):
        ls.sweep(MODEL, GRID, trials=10, summary=summary, out=tmp_path)


class Quantile:
    def __init__(self, share):
        self.share = share

    def __call__(self, rec):
        return rec.trials.rt.quantile(self.share)


def defined(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["summary"]


def from_own_module(share):
    helpers = type(os)("helpers")
    exec(f"def measure(rec): return rec.trials.rt.quantile({share})", vars(helpers))
    return eval("lambda rec: helpers.measure(rec)", {"helpers": helpers})


SUMMARIES = {
    "an object": Quantile,
    "a method": lambda share: Quantile(share).__call__,
    "a partial's object": lambda share: functools.partial(Quantile.__call__, Quantile(share)),
    "a distribution": lambda share: lambda rec, law=stats.norm(share): law.mean(),  # noqa: B008
    "a table's labels": lambda share: lambda rec, row=pd.Series([1], [share]): row.index[0],  # noqa: B008
    "a class's code": lambda share: defined(
        f"class S:\n def __call__(self, rec): return {share}\nsummary = S()"
    ),
    "a class of settings": lambda share: defined(f"class S: share = {share}\nsummary = lambda rec: S.share"),
    "the user's module": from_own_module,
}


@pytest.mark.parametrize("make", SUMMARIES.values(), ids=SUMMARIES)
def test_a_sweep_resumes_only_with_the_same_summary(tmp_path, make):
    run = functools.partial(ls.sweep, MODEL, {"evidence.k": [5]}, trials=10, out=tmp_path)
    pd.testing.assert_frame_equal(run(summary=make(0.1)), run(summary=make(0.1)))
    with pytest.raises(ValueError, match="differs in its summary"):
        run(summary=make(0.9))


def test_the_advice_of_a_refused_sweep_works_in_the_same_folder(tmp_path):
    run = functools.partial(
        ls.sweep, MODEL, {"decision.bound": [0.0519]}, trials=5, out=tmp_path / "s", keep=True
    )
    with pytest.raises(ValueError, match="set dt to at most") as refusal:
        run()
    assert not os.listdir(tmp_path)
    assert run(dt=float(str(refusal.value).split()[-1]))["n"].sum() == 5


def test_summaries_with_nested_columns():
    table = ls.sweep(
        MODEL, GRID, trials=10, summary=lambda rec: rec.trials.groupby("choice").agg({"rt": ["mean"]})
    )
    assert {"choice", "rt_mean"} <= set(table)


def test_a_failed_sweep_cancels_the_runs_in_progress():
    finished = []

    def summary(rec):
        finished.append(rec)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ls.sweep(MODEL, {"decision.bound": [0.1, 3]}, trials=400_000, summary=summary)
    assert len(finished) == 1


def test_an_interrupted_sweep_resumes_without_redoing_or_mixing_up_work(tmp_path):
    def run(model=MODEL, **changes):
        with ThreadPoolExecutor(1) as pool:
            return ls.sweep(
                model,
                **{"grid": GRID, "trials": 50, "summary": counted, "out": tmp_path, "executor": pool}
                | changes,
            )

    Calls.seen, Calls.limit = (), 4
    with pytest.raises(KeyboardInterrupt):
        run()
    Calls.limit = None
    table = run()  # It finds the seed that the first call drew.
    assert Calls.seen == tuple(table.seed)
    pd.testing.assert_frame_equal(table, run(out=None, seed=table.attrs["seed"]), check_exact=True)
    (tmp_path / "runs/2.h5").write_bytes(b"")
    pd.testing.assert_frame_equal(table, run(), check_exact=True)
    for name, changes in {
        "seed": {"seed": 1},
        "trials": {"trials": 51},
        "points": {"grid": {"evidence.k": [5]}},
        "summary": {"summary": lambda rec: 0},
        "model": {"model": MODEL.replace({"decision.leak": 1})},
    }.items():
        with pytest.raises(ValueError, match=f"differs in its {name}"):
            run(**changes)


def test_a_dask_cluster_gives_the_same_results_even_if_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = str(tmp_path / "killed")

    def dies_once(rec):
        time.sleep(0.05)
        if "bound = 0.8" in rec.attrs["model"] and not os.path.exists(marker):
            os.mkdir(marker)
            os.kill(os.getpid(), signal.SIGKILL)
        return ls.inference.summarise(rec)

    flat = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**flat, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        table = ls.sweep(
            MODEL, GRID, trials=200, seed=5, summary=dies_once, executor=cluster.scheduler_address
        )
        recovered = ls.recover(MODEL, 200, repeats=4, seed=6, executor=cluster.scheduler_address)
    assert os.path.exists(marker)
    pd.testing.assert_frame_equal(table, ls.sweep(MODEL, GRID, trials=200, seed=5), check_exact=True)
    pd.testing.assert_frame_equal(recovered.estimates, ls.recover(MODEL, 200, repeats=4, seed=6).estimates)


def test_a_sweep_over_bounds_is_not_resumed_after_their_code_changed(tmp_path):
    def bound(power):
        @dataclass(frozen=True)
        class Falling:
            def __call__(self, times):
                return (1 + times) ** -power

        return Falling()

    def run(power):
        return ls.sweep(MODEL, {"decision.bound": [bound(power)]}, trials=20, seed=1, out=tmp_path)

    assert run(1)["mean_rt"].equals(run(1)["mean_rt"])
    with pytest.raises(ValueError, match="differs in its points"):
        run(2)


def test_a_refused_run_is_reported_and_does_not_stop_the_rest():
    with pytest.warns(UserWarning, match="Refused 1 run"):
        table = ls.sweep(MODEL, {"decision.bound": [0.01, 0.5]}, trials=20, seed=7)
    assert "too coarse" in table.problem[0]
    assert table.mean_rt[1:].notna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to sweep"),
        ({"grid": {"decision.bond": [1]}}, "did you mean 'bound'"),
        ({"grid": {"decision.bound": 1}}, "list of values"),
        ({"grid": {"decision.bound": [1, -1]}}, "greater than 0"),
        ({"sample": {"evidence.k": (1, 2)}}, "points"),
        ({"sample": {"evidence.k": (2, 1)}, "points": 2}, "low, high"),
        ({"sample": {"evidence.k": (1, 2)}, "points": 10**9}, "at most"),
        ({"grid": GRID, "keep": True}, "out="),
        ({"grid": GRID, "trials": 0}, "Every run was refused"),
        ({"grid": GRID, "executor": 4}, "executor"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ls.sweep(MODEL, **arguments)


def test_the_command(cli, tmp_path):
    MODEL.save(tmp_path / "m.toml")
    arguments = (
        "sweep",
        tmp_path / "m.toml",
        "--grid",
        "decision.bound=0.5,0.8",
        "--sample",
        "evidence.k=5,20",
    )
    arguments += ("--points", 3, "-n", 50, "--seed", 8, "-o")
    assert "other files" in cli(*arguments, tmp_path)[2]
    assert cli(*arguments, tmp_path / "s")[0] == cli(*arguments, tmp_path / "s")[0] == 0
    expected = ls.sweep(
        MODEL, {"decision.bound": [0.5, 0.8]}, sample={"evidence.k": (5, 20)}, points=3, trials=50, seed=8
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "s/sweep.csv").mean_rt, expected.mean_rt)
    (tmp_path / "s/sweep.csv").write_text("my notes")
    assert "not replaced" in cli(*arguments, tmp_path / "s")[2]
    assert (tmp_path / "s/sweep.csv").read_text() == "my notes"
