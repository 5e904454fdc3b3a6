"""Which parts make sense together."""

from .decision import SPRT, Attractor, Decision, Diffusion, PopulationCode, Race
from .evidence import MT, Gaussian, LogLR
from .neurons import LIP
from .parts import Part
from .tasks import Clicks, Dots, MemorySaccade, Shapes, ShapeStream, Task

# For each task, each kind of evidence that it gives, and the decision rules that can use it.
_COMBINES: dict[type, dict[type, tuple[type, ...]]] = {
    Dots: {Gaussian: (Diffusion, Race, Attractor), MT: (Diffusion, Race, PopulationCode)},
    Clicks: {Gaussian: (Diffusion, Race, Attractor)},
    MemorySaccade: {Gaussian: (Race,)},
    Shapes: {LogLR: (SPRT,)},
    ShapeStream: {LogLR: (SPRT,)},
}


def check_combination(task: Task, evidence: Part, decision: Decision, neurons: LIP | None) -> None:
    """Refuse parts that do not fit each other. None of them has a `By` here."""
    doing, sensing, deciding = (type(part).__name__ for part in (task, evidence, decision))
    rules = _COMBINES[type(task)]
    if type(evidence) not in rules:
        raise ValueError(f"{doing} gives no {sensing} evidence; use {_either(rules)}")
    if type(decision) not in rules[type(evidence)]:
        raise ValueError(
            f"{deciding} cannot decide {doing} from {sensing} evidence; use {_either(rules[type(evidence)])}"
        )
    if isinstance(decision, Race):
        _check_race(task, decision)
    elif task.targets != 2:
        raise ValueError(f"{deciding} chooses between two targets, not {task.targets}; use Race")
    pools = getattr(decision, "directions", task.targets)
    if isinstance(evidence, MT) and evidence.units > pools * evidence.pool_size:
        raise ValueError(
            f"MT: {pools} pools of {evidence.pool_size} cannot supply {evidence.units} stored units; "
            "lower units or raise pool_size"
        )
    if isinstance(task, ShapeStream) and decision.bound is None:
        raise ValueError("ShapeStream runs until the subject responds; give SPRT a bound")
    if (
        isinstance(evidence, LogLR)
        and decision.bound is not None
        and decision.heights(0.0) > evidence.ceiling
    ):
        raise ValueError(
            f"SPRT cannot reach a bound above LogLR's ceiling of {evidence.ceiling:g}; raise the ceiling"
        )
    mechanism, encodes = (neurons.mechanism, neurons.encodes) if neurons else ("diffusion", "evidence")
    needs_belief = {
        "A sure target": task.sure_target is not None,
        "Confidence": task.confidence,
        f"LIP that encodes {encodes}": encodes != "evidence",
        "prior_growth": getattr(decision, "prior_growth", 0),
    }
    for feature, used in needs_belief.items():
        if used and not (isinstance(task, Dots) and isinstance(decision, Diffusion)):
            raise ValueError(f"{feature} rests on the log odds of Diffusion in Dots; use those, or drop it")
    if isinstance(decision, Diffusion) and task.sure_target is not None and decision.criterion is None:
        raise ValueError("A sure target needs a rule for taking it; give Diffusion a criterion, such as 0.6")
    if mechanism != "diffusion" and (not isinstance(decision, Diffusion) or task.duration is not None):
        raise ValueError(
            f"The {mechanism!r} mechanism takes its choices and decision times from Diffusion in a "
            "reaction-time task; use those"
        )


def _check_race(task: Task, race: Race) -> None:
    if race.floor is not None and race.floor > race.start_with(task.targets):
        raise ValueError(
            f"With {task.targets} targets the race starts at {race.start_with(task.targets):g}, "
            f"below its floor of {race.floor:g}; lower the floor"
        )
    if isinstance(race, PopulationCode) and race.directions % task.targets:
        raise ValueError(
            f"PopulationCode needs a pool for each target; make directions a multiple of {task.targets}"
        )


def _either(kinds: dict[type, tuple[type, ...]] | tuple[type, ...]) -> str:
    return " or ".join(kind.__name__ for kind in kinds)
