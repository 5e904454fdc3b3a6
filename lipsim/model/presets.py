"""Ready-made models."""

from lipsim._support.messages import suggest

from .bounds import ExponentialBound
from .decision import Diffusion
from .evidence import MT
from .model import Model
from .neurons import LIP
from .tasks import Dots


def _dots() -> Model:
    """The reaction-time task, tuned to the two monkeys of Roitman & Shadlen (2002)."""
    return Model(
        task=Dots(coherences=(0, 0.032, 0.064, 0.128, 0.256, 0.512)),
        evidence=MT(k=13.72),
        decision=Diffusion(bound=ExponentialBound(0.97, 0.6), non_decision=0.3, non_decision_range=0.14),
        neurons=LIP(offset_sd=8),
    )


PRESETS = {"dots": _dots}


def preset(name: str) -> Model:
    """A ready-made Model. Change it with `.replace({"decision.lapse": 0.02})`."""
    if name not in PRESETS:
        raise ValueError(f"There is no preset {name!r}; {suggest(name, PRESETS)}")
    return PRESETS[name]()
