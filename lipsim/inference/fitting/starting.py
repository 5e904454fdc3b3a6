"""A model and a starting point drawn from the data, so that a fit does not depend on the user's guess."""

import numpy as np
import pandas as pd

from lipsim.model import By, Diffusion, Dots, Gaussian, Model, Uniform
from lipsim.recording import Recording
from lipsim.theory.observer import SURE
from lipsim.theory.prediction import check_solvable

from .likelihood import Condition, Likelihood
from .observations import RESPONSE, TIMEOUT
from .parameters import field_of

_SENSITIVITIES = np.geomspace(0.1, 300, 40)


def default_model(rec: Recording, by: str | None = None) -> Model:
    """Flat bounds and Gaussian evidence, with the recording's task. Its values are only a start for `fit`.

    A sure target adds a criterion, and unequal priors add a bias that grows with time.
    Where there are timeouts the deadline is the longest RT, of each level of the column `by` if given.
    """
    task = Model.from_toml(rec.attrs["model"]).task if "model" in rec.attrs else _task(rec, by)
    uneven = "prior" in rec.trials and (np.abs(rec.trials["prior"] - 0.5) > 0).any()
    criterion = None if task.sure_target is None else 0.6
    decision = Diffusion(bound=0.8, non_decision=0.3, criterion=criterion, prior_growth=0.05 * uneven)
    check_solvable(task, decision)
    return Model(task, Gaussian(k=10), decision)


def _task(rec: Recording, by: str | None) -> Dots:
    table = rec.trials.reindex(columns=["coherence", "rt", "duration", "stim_on", "stim_off", "outcome"])
    coherences = table["coherence"].abs().dropna()
    if coherences.empty:
        raise ValueError(
            "A fit needs the trial column 'coherence'; add it, or rename the column that holds it"
        )
    if coherences.nunique() > 20:
        coherences = coherences.quantile((np.arange(8) + 0.5) / 8)
    durations = table["duration"].fillna(table["stim_off"] - table["stim_on"])
    duration = _spread(durations[durations > 0]) if table["rt"].isna().all() else None
    deadline = None
    if (table["outcome"] == "timeout").any() and table["rt"].notna().any():
        deadline = table["rt"].max()  # A timeout outlasted at least the slowest response.
        if by in rec.trials:
            deadline = By(
                str(by), table["rt"].groupby(rec.trials[by], observed=True).max().fillna(deadline).to_dict()
            )
    task = Dots(tuple(np.unique(coherences)), duration, deadline)
    if "sure_offered" in rec.trials and (share := rec.trials["sure_offered"].astype(float).mean()) > 0:
        # The sure target's reward is not recorded, and does not enter the likelihood.
        length = duration or _spread(durations[durations > 0])
        return task.replace({"duration": length, "deadline": None, "sure_target": 0.8, "sure_share": share})
    return task


def _spread(durations: pd.Series) -> float | Uniform | None:
    if durations.empty:
        return None
    return Uniform(durations.min(), durations.max()) if durations.nunique() > 1 else durations.min()


def data_start(
    likelihood: Likelihood, given: np.ndarray, robust: bool, high_bound: bool = False
) -> np.ndarray:
    """Each free value as a flat-bound model would have it, averaged over the conditions that share it."""
    total, count = np.zeros((2, len(given)))
    for condition in likelihood.conditions:
        guess = _guess(condition, robust, high_bound)
        for path, index in condition.slots.items():
            total[index] += guess.get(field_of(path), given[index])
            count[index] += 1
    return np.where(count > 0, total / np.maximum(count, 1), given)


def _guess(condition: Condition, robust: bool, high_bound: bool) -> dict[str, float]:
    """Accuracy gives k·bound, the fastest RTs the non-decision time, and the mean RT then the bound."""
    trials = condition.trials
    some = np.arange(0, len(trials), 1 + len(trials) // 500)
    some = some[(trials.kind[some] != TIMEOUT) & (trials.choice[some] != SURE)]
    strength = np.abs(trials.coherence[some]) + 1e-9
    toward = np.sign(trials.coherence[some]) @ (2 * trials.choice[some] - 1)
    product = float(
        np.interp(toward, np.tanh(np.outer(_SENSITIVITIES, strength)).sum(axis=1), _SENSITIVITIES)
    )
    guess = {"leak": 0, "start": 0, "drift_bias": 0, "lapse": 0.01, "drift_sd": 0.5, "rate": 0.5}
    # Not a growth of 0, at which the solver changes, and with it the likelihood's last digits.
    guess |= {"prior_start": 0, "prior_drift": 0, "prior_growth": 0.05, "criterion": 0.6}
    rts = np.sort(trials.time[trials.kind == RESPONSE])
    if len(rts):
        fastest = 0.8 * rts[len(rts) // 25 if robust else 0]
        typical = np.minimum(rts, rts[len(rts) * 9 // 10]).mean() - fastest
        bound = np.sqrt(max(typical, 0.01) / np.mean(np.tanh(product * strength) / (product * strength)))
        guess |= {"non_decision": fastest, "non_decision_range": fastest / 4}
    else:
        bound = np.sqrt(np.median(trials.time))
        if high_bound:
            product, bound, guess["criterion"] = 2.5 * product, 2.5 * bound, 0.3
    return guess | {
        "k": product / bound,
        "bound": bound,
        "height": 1.2 * bound,
        "slope": 0.3 * bound,
        "start_range": 0.3 * bound,
    }
