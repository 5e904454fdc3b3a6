"""`compare_priors`: how a prior acts on the decision."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lipsim.model import ExponentialBound, Model
from lipsim.recording.recording import as_recording
from lipsim.theory.belief.observer import PRIOR_MECHANISMS

from ..likelihoods.observations import observe
from ..likelihoods.placement import field_of
from .maximum_likelihood import Trials, fit, separate_columns
from .parameters import Free, expand
from .results import Fit
from .several import Fits


@dataclass(frozen=True, repr=False, eq=False)
class PriorComparison(Fits):
    """A `Fit` for each of "none", "start", "drift" and "growth", as in `comparison["growth"].params`."""

    @property
    def best(self) -> str:
        """The mechanism with the lowest BIC."""
        return str(min(self, key=lambda name: self[name].bic))

    def to_frame(self) -> pd.DataFrame:
        """A row for each mechanism, best first: its `weight` ± `se` for each nat of prior, and its scores."""
        rows = []
        for name, each in self.items():
            key = f"decision.prior_{name}"
            weight = {"mechanism": name, "weight": each.params.get(key, 0.0), "se": each.errors.get(key)}
            rows.append(weight | {"log_likelihood": each.log_likelihood, "aic": each.aic, "bic": each.bic})
        table = pd.DataFrame(rows).sort_values("bic", ignore_index=True)
        return table.assign(delta_bic=table["bic"] - table["bic"].min())

    def headline(self) -> str:
        (first, _), (second, lead), *_ = self.to_frame()[["mechanism", "delta_bic"]].to_numpy()
        verdict = f"BIC favours {first!r} over {second!r} by {lead:.1f}"
        warnings = [f"Warning ({name}): {text}" for name, each in self.items() for text in each.problems]
        return "\n".join([verdict + (", too little to tell them apart" if lead < 6 else ""), *warnings])


def compare_priors(model: Model, rec: Trials, free: Free = None, **options: Any) -> PriorComparison:
    """Fit the prior as an offset of the start, an offset of the drift, a bias that grows, and as none of them.

    Each fit frees one of prior_start, prior_drift and prior_growth with the other two at 0, beside the
    parameters in `free`. Other options, such as `outliers`, go to `fit`.

    A bias that grows also hurries decisions, so it wins by mistake if the model lacks a collapse that the data
    have. Without `free`, an RT task therefore gets a free non_decision_range, and a flat bound may collapse.

    >>> model = ls.preset("prior").replace({"decision.prior_growth": 0, "decision.prior_start": 0.3})
    >>> rec = ls.predict(model).sample(600, seed=1)
    >>> ls.inference.compare_priors(model, rec, "evidence.k", outliers=0).best
    'start'
    """
    if not isinstance(model, Model) or not isinstance(rec, Trials):
        raise ValueError("compare_priors takes a Model and then a Recording")
    if options.get("by") is not None:
        raise ValueError("compare_priors fits one set of trials; drop `by`, and select each subject in turn")
    names = expand(model, free)
    if free is None and model.task.duration is None:
        if isinstance(model.decision.bound, float):
            model = model.replace({"decision.bound": ExponentialBound(model.decision.bound, 0.5)})
        names = [*expand(model, None), "decision.non_decision_range"]
    shared = [name for name in names if field_of(name) not in PRIOR_MECHANISMS]
    rec = as_recording(rec)
    if separate_columns(rec.trials, None, options.get("pool", False) or "subject" in model.levels()):
        raise ValueError("compare_priors fits one subject; select each in turn, or set pool=True (--pool)")
    if (observe(model, rec.trials, events=rec.events).prior == 0.5).all():
        raise ValueError("Every trial's prior is 0.5; add the column `prior`, P(choice 1 is correct)")
    plain = model.replace({f"decision.{name}": 0 for name in PRIOR_MECHANISMS})
    fits: dict[Hashable, Fit] = {"none": fit(plain, rec, shared, **options)}
    for name in PRIOR_MECHANISMS:
        start = fits["none"].model.replace({f"decision.{name}": 0.01})
        fits[name.removeprefix("prior_")] = fit(start, rec, [*shared, f"decision.{name}"], **options)
    return PriorComparison("mechanism", fits)
