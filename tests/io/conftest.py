import re
import shlex

import numpy as np
import pandas as pd
import pytest

import lipsim as ls

ADVICE = re.compile(r"(--[\w-]+(?: (?!--)\S+)?(?: --[\w-]+ \S+)*) \(\w+=")


@pytest.fixture
def follow(cli, tmp_path):
    """Import as a user would: after each refusal, add the options that it names.

    Each step is the message to expect, and the places in it of the options to take. `name` stands for NAME.
    """

    def run(args, *steps, name=""):
        args = ["import", *args, "-o", tmp_path / "followed.h5", "--force"]
        for message, *places in steps:
            code, _, error = cli(*args)
            assert code == 1 and re.search(message, error), error
            for place in places:
                args += shlex.split(ADVICE.findall(error)[place].replace("NAME", name))
        code, _, error = cli(*args)
        assert code == 0, error
        return ls.load(tmp_path / "followed.h5")

    return run


@pytest.fixture
def task():
    """Tidy tables of 120 trials on one continuous clock, and of two units' spikes in them."""
    rng = np.random.default_rng(0)
    prior = np.repeat([0.2, 0.8], 60)
    side = (rng.random(120) < prior).astype(int)
    correct = (rng.random(120) < 0.85).astype(int)
    onset = 10 + 4.0 * np.arange(120)
    rt = rng.uniform(0.3, 1.2, 120).round(3)
    trials = pd.DataFrame(
        {
            "trial": np.arange(120) + 1,
            "start": onset - 0.5,
            "stim_on": onset,
            "stop": onset + 1.5,
            "rt": rt,
            "coherence": rng.choice([0.064, 0.256], 120) * (2 * side - 1),
            "choice": np.where(correct, side, 1 - side),
            "correct": correct,
            "prior": prior,
        }
    )
    row = np.repeat(np.arange(120), 30)
    times = onset[row] + rng.integers(-499, 1499, len(row)) / 1000
    spikes = pd.DataFrame({"trial": row + 1, "unit": rng.integers(1, 3, len(row)), "time": times})
    return trials, spikes.drop_duplicates().sort_values("time", ignore_index=True)
