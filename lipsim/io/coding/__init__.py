"""Turn a lab's names, units and codes into lipsim's, as declared, and refuse what looks undeclared."""

import pandas as pd

from ..options import GROUPS, NUMERIC, TRIAL_NAMES, Options, option
from .choices import recode_choices
from .columns import blank_missing, numbers
from .times import set_flags_aside, to_seconds


def recode(table: pd.DataFrame, options: Options, has_spikes: bool, notes: list[str]) -> pd.DataFrame:
    """A renamed trial table in seconds, target indices and signed fractions. `notes` gains what was done."""
    if not table.columns.difference(["trial", "trial_id", *GROUPS]).isin(TRIAL_NAMES).any():
        raise ValueError(
            f"None of the columns {', '.join(table.columns[:40])} is one that lipsim analyses; "
            f"map them, as in {option('columns', {'rt': 'NAME'})}"
        )
    trials = table.copy()
    blank_missing(trials, options)
    trials = set_flags_aside(trials, options, notes)
    for name in trials.columns.intersection(NUMERIC):
        if name != "confidence" or trials[name].dtype.kind in "biuf":  # Ratings may be words.
            trials[name] = numbers(trials, name) if trials[name].dtype.kind != "i" else trials[name]
    to_seconds(trials, options, has_spikes)
    recode_choices(trials, options, notes)
    return trials
