"""Each trial's stimulus and choice, from whichever columns a table has."""

import numpy as np
import pandas as pd

from lipsim.model import Model, TwoChoice
from lipsim.model.tasks import Task
from lipsim.recording import OUTCOMES, LooksWrong
from lipsim.recording.trials import looks_unsigned
from lipsim.theory.belief.observer import uses_prior


def with_choices(trials: pd.DataFrame) -> pd.DataFrame:
    """The table, in which choice 1 is the correct one if it has only `correct`."""
    if "choice" in trials:
        return trials
    if "correct" not in trials:
        raise ValueError(
            "A fit needs the trial column 'choice', or 'correct'; add it, or rename one to that, "
            "as by importing with --column correct=NAME"
        )
    answered = trials["correct"].notna()
    outcome = trials["outcome"] if "outcome" in trials else np.where(answered, "choice", "none")
    coded = trials.assign(choice=trials["correct"].fillna(-1).astype(int), outcome=outcome)
    coded["outcome"] = (
        coded["outcome"].astype(OUTCOMES).mask(~answered & (coded["outcome"] == "choice"), "none")
    )
    return coded.drop(columns="direction", errors="ignore")


def strengths(model: Model, trials: pd.DataFrame, by_accuracy: bool) -> np.ndarray:
    """What k multiplies on each trial, or NaN where that is not known."""
    task = model.task
    if by_accuracy and uses_prior(model):
        raise ValueError(
            "Priors, wagers and confidence need the side that was chosen; add the column 'choice'"
        )
    scale, task = _as_read(task, trials)
    if task.coherences and not isinstance(task, TwoChoice) and "coherence" not in trials:
        raise ValueError(
            f"{type(task).__name__} needs the trial column 'coherence'; rename the one that holds it, or use the "
            "task TwoChoice"
        )
    if isinstance(task, TwoChoice) and task.stimulus == "correct" and "correct" not in trials:
        raise ValueError(
            "The drift is toward the correct choice, but there is no trial column 'correct'; add it, or use "
            "TwoChoice('<the column of the stimulus>') or TwoChoice(None)"
        )
    values = scale * task.strengths(trials)
    return np.abs(values) if by_accuracy else values


def _as_read(task: Task, trials: pd.DataFrame) -> tuple[float, Task]:
    """A factor on the stimulus, and the task that reads it. With one strength, only its direction needs a column."""
    if "coherence" in trials or len(task.coherences) != 1 or isinstance(task, TwoChoice):
        return 1.0, task
    return task.coherences[0], TwoChoice("correct" if task.coherences[0] else None)


def with_unknown_sides(
    task: Task, trials: pd.DataFrame, strength: np.ndarray, chose: np.ndarray, late: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The strengths, and for each the probability that its sign is wrong.

    A timeout has no choice from which `correct` could tell the side of the stimulus. The sides are taken to be
    equally common if the timeouts could make them so, and otherwise as common as they are on the other trials.
    """
    doubt = np.zeros(len(trials))
    if not late.any() or getattr(_as_read(task, trials)[1], "stimulus", None) != "correct":
        return strength, doubt
    unknown = late & ~trials.reindex(columns=["direction"])["direction"].isin([0, 1]).to_numpy()
    signs = np.sign(strength[(chose | late) & ~unknown])
    share = 0.5 if abs(signs.sum()) <= unknown.sum() else np.mean(signs > 0)
    # They are dealt to the sides in turn, so that all trials together have those shares.
    upper = np.diff(np.floor(share * np.arange(unknown.sum() + 1))) > 0
    strength = strength.copy()
    strength[unknown] = np.abs(strength[unknown]) * (2 * upper - 1)
    doubt[unknown] = np.where(upper, 1 - share, share)
    return strength, doubt


def check_stimulus(
    model: Model,
    trials: pd.DataFrame,
    strength: np.ndarray,
    choice: np.ndarray,
    rt: np.ndarray,
    selected: bool,
) -> None:
    """Unless the trials were `selected`, their choices must follow the stimulus, as a whole experiment's do."""
    own = isinstance(model.task, TwoChoice)
    name = getattr(model.task, "stimulus", "coherence")
    if not own and (largest := np.abs(strength).max(initial=0)) > 1:
        problem = f"Coherence reaches {largest:g}, which looks like a percentage"
        raise LooksWrong("coherence", problem, "divide it by 100")
    if selected or name not in trials or name == "correct":
        return
    signed = (strength < 0).any()
    if not own and (looks_unsigned(trials) or (not signed and _ignores_strength(strength, choice, rt))):
        problem = "No coherence is negative, yet strong motion often ends in choice 0, so it looks unsigned"
        raise LooksWrong("coherence", problem, "make it negative where the motion favours choice 0")
    weak = strength < (strength.max(initial=0) + strength.min(initial=np.inf)) / 2
    if (
        own
        and not signed
        and (_mostly_against(2 * choice[weak] - 1) or _ignores_strength(strength, choice, rt))
    ):
        raise ValueError(
            f"No {name!r} is negative, yet it often ends in choice 0; make it negative where it favours choice 0, "
            "and 0 where it favours neither"
        )
    if signed and _mostly_against(np.sign(strength) * (2 * choice - 1)):
        problem = f"The choices look reversed, as positive {name} must favour choice 1"
        raise LooksWrong("choice", problem, f"swap the choices 0 and 1, or the sign of {name}")


def check_leaning(evidence: np.ndarray, choice: np.ndarray) -> None:
    """Choices must follow the mean of evidence that varies in time."""
    if _mostly_against(np.sign(evidence) * (2 * choice - 1)):
        problem = "The choices look reversed, as events with a positive `value` must favour choice 1"
        raise LooksWrong("choice", problem, "swap the choices 0 and 1, or the sign of `value`")


def _mostly_against(votes: np.ndarray) -> bool:
    """Whether votes of ±1 are four standard errors below chance."""
    return bool(votes.sum() < -4 * np.sqrt(np.abs(votes).sum()))


def _ignores_strength(coherence: np.ndarray, choice: np.ndarray, rt: np.ndarray) -> bool:
    """Whether stronger motion leaves choices split, although any RTs show that it is seen.

    Choice 1 may also stand for a correct choice, and then it becomes more common.
    """
    strong = coherence > np.median(coherence) if len(choice) >= 40 else np.zeros(len(choice), bool)
    if strong.sum() < 10 or choice[strong].mean() >= 0.7:
        return False

    def rise(values: np.ndarray) -> float:
        """In standard errors."""
        error = values.std() * np.sqrt(1 / strong.sum() + 1 / (~strong).sum())
        return (values[strong].mean() - values[~strong].mean()) / (error + 1e-12)

    seen = np.isnan(rt).any() or rise(np.log(rt + 0.01)) < -4
    return bool(seen and rise(choice) < 3)
