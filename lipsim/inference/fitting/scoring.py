"""Score trials under a Model, or predict them, with no fitting."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lipsim._numerics.optimise import attempt
from lipsim.model import Model
from lipsim.recording.recording import with_row_labels
from lipsim.theory.solvers import check_solvable

from ..likelihoods.cuts import Cut
from ..likelihoods.likelihood import IMPOSSIBLE, Likelihood
from ..likelihoods.observations import Observations, observe
from ..likelihoods.outliers import Outliers, Span, outliers_for
from .maximum_likelihood import Trials
from .problem import RESOLUTIONS
from .results import Fit


def log_likelihood(
    model: Model | Fit, rec: Trials, outliers: float | None = None, outlier_range: Span | None = None
) -> pd.Series:
    """The log likelihood of each trial's choice and RT, with no fitting.

    It is NaN for a trial that cannot be scored, such as an abort, and −∞ for one that cannot happen.

    model: a Model, or a `Fit`, which brings its outliers and cuts along.
    outliers: the share of trials with a random choice and a uniform RT. A Model has none by default.
    outlier_range: the shortest and longest RT of those trials. By default it is that of the data.

    >>> model = ls.Model(ls.TwoChoice(), ls.Gaussian(k=1), ls.Diffusion(bound=1, non_decision=0.3))
    >>> ls.log_likelihood(model, pd.DataFrame({"rt": [0.8, 1.5], "correct": [1, 0]})).round(3).tolist()
    [-0.13, -3.322]
    """
    if not isinstance(model, Model | Fit) or not isinstance(rec, Trials):
        raise ValueError("log_likelihood takes a Model or one Fit, and then a Recording or a table of trials")
    fitted = model if isinstance(model, Fit) else None
    scored = model.model if isinstance(model, Fit) else model
    check_solvable(scored.task, scored.decision, scored.evidence)
    rec, index = with_row_labels(rec)
    trials = observe(scored, rec.trials, apart=fitted.columns if fitted else (), events=rec.events)
    if fitted:
        fitted.check_coding(trials)
    if fitted and outliers is None and outlier_range is None:
        strays = fitted.fixed_outliers
    else:
        strays = outliers_for(trials, outliers or 0, outlier_range)
    logs = np.full(len(index), np.nan)
    logs[trials.row] = converged_scores(scored, trials, strays, fitted.cuts_in(trials) if fitted else ())
    return pd.Series(logs, index, name="log_likelihood")


def converged_scores(
    model: Model, trials: Observations, outliers: Sequence[Outliers], cuts: Sequence[Cut]
) -> np.ndarray:
    """Each trial's log likelihood, on a grid that a coarser one agrees with."""
    nothing = np.empty(0)
    scores = Likelihood(model, (), trials, outliers, cuts, RESOLUTIONS[1])
    logs = scores(nothing)
    for resolution in () if scores.exact else RESOLUTIONS[2:]:
        coarse = logs
        finer = attempt(Likelihood(model, (), trials, outliers, cuts, resolution), nothing)
        logs = coarse if finer is None else finer
        if np.abs(logs - coarse).mean() < (1e-5 if trials.stimuli is None else 1e-3):
            break
    return np.where(logs == IMPOSSIBLE, -np.inf, logs)
