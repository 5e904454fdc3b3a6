"""The neurons that show the decision."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import pydantic

from .mechanisms import Mechanism, built_in
from .parameters import Fraction, NonNegative, Range, Real, Seconds, UnitCount
from .parts import Part, field_names, is_part, one_of
from .unit_table import HISTORY_EDGES as HISTORY_EDGES
from .unit_table import UnitTable

Rate = TypeVar("Rate", float, np.ndarray)


def unit_rate(baseline: Rate, gain: Rate, signal: Rate, course: Rate) -> Rate:
    """A unit's rate before it is floored at zero. Simulations, twins and fits all use this equation.

    course: what the rate does on every trial, whatever the evidence.
    """
    return baseline + gain * signal + course


def _checked_mechanism(value: object) -> object:
    names = ["diffusion", *built_in()]
    if not (value in names if isinstance(value, str) else is_part(value) and callable(value)):
        raise ValueError(f"it must be {', '.join(map(repr, names))}, or a frozen dataclass with `__call__`")
    return value


@dataclass(frozen=True)
class LIP(Part):
    """A pool of units for each target, whose rate follows the decision variable x.

    The pool for choice 1 fires at baseline + gain·(x + B(0) − B(t)) + urgency·t, and the other with −x.
    In a race, each pool follows its own accumulator.
    A collapsing bound B thus shows as urgency, and every decision ends at the same rate.

    units: how many are stored, shared between the pools.
    phi: the squared CV of intervals at a steady rate: 1 is Poisson, less is more regular.
    baseline: the rate at x = 0.
    gain: spikes/s per unit of x.
    latency: from the stimulus to its effect on the rate.
    dip, dip_duration: the depth in spikes/s and the length of the dip that ends at the latency.
    urgency: a further rise in spikes/s², whatever the evidence.
    offset_sd: the SD in spikes/s of an offset that each pool draws anew on each trial.
    gain_spread: units fire at their pool's rate times a gain, spread evenly over 1 ± this.
    rest, fall: after the saccade the rate decays to `rest` with time constant `fall`.
    transient: the peak in spikes/s of the response to the targets' onset, before which the rate is `rest`.
    state_gap, state_probability: on this share of trials a pool is in a state this many spikes/s higher.
        The mean rate is unchanged.
    mechanism: what the rate does on a single trial. Given the choice and decision time, all but the last
        have the same mean. "diffusion" is the true path; "step" jumps once to the chosen bound;
        "variable-slope" and "scaling" scale diffusion's residual SD by one draw a trial, or by noise of
        time constant `noise_time`; "plain-step" is the step without its mean corrected.
        It may also be a `Mechanism` of your own.
    encodes: "evidence" is x. In its place, and in nats, "posterior" is the log posterior odds, and "utility"
        the log ratio of the two choices' expected rewards.

    The rest are off by default. None changes a pool's mean rate, apart from `untuned` and the floor at zero.

    private_sd, shared_sd: the SD in spikes/s of a Gaussian fluctuation that each unit has to itself, and of
        one that all units share. Both have the time constant `fluctuation_time`.
    trial_gain_sd, private_gain_sd: the SD of a lognormal factor on the rate, drawn anew on each trial, that
        all units share, and of one that each unit has to itself.
    refractory: how long a unit is all but silent after a spike.
    burst, burst_time: for `burst_time` after that, it is driven 1 + `burst` times as hard.
    adaptation: a short interval tends to be followed by a long one; their correlation is about minus this.
    rate_cv, phi_cv: the CV across units of a further lognormal factor on the rate, and of phi.
    tuning_sd: the SD across units of a Gaussian factor of mean 1 on `gain`. Some units may change sign.
    untuned: the share of units that ignore x.
    table: a `UnitTable` or DataFrame that describes each unit. It sets `units`, and replaces `baseline`,
        `gain`, and the fields that make units differ.
    """

    kind = "lip"
    units: UnitCount = 50
    phi: Annotated[float, Range(0.01, 10)] = 0.5
    baseline: NonNegative = 42.0
    gain: Real = 25.0
    latency: Seconds = 0.2
    dip: NonNegative = 8.0
    dip_duration: Seconds = 0.11
    urgency: Real = 0.0
    offset_sd: NonNegative = 0.0
    gain_spread: Fraction = 0.4
    rest: NonNegative = 15.0
    fall: Seconds = 0.06
    transient: NonNegative = 30.0
    state_gap: NonNegative = 0.0
    state_probability: Fraction = 0.5
    mechanism: Annotated[str | Mechanism, pydantic.PlainValidator(_checked_mechanism)] = "diffusion"
    noise_time: Annotated[float, Range(0.001, 1, seconds=True)] = 0.02
    encodes: Literal["evidence", "posterior", "utility"] = "evidence"
    private_sd: NonNegative = 0.0
    shared_sd: NonNegative = 0.0
    fluctuation_time: Annotated[float, Range(0.005, 10, seconds=True)] = 0.1
    trial_gain_sd: NonNegative = 0.0
    private_gain_sd: NonNegative = 0.0
    refractory: Annotated[float, Range(0, 0.1, seconds=True)] = 0.0
    burst: Annotated[float, Range(0, 100)] = 0.0
    burst_time: Annotated[float, Range(0.001, 0.1, seconds=True)] = 0.005
    adaptation: Annotated[float, Range(0, 0.9)] = 0.0
    rate_cv: Annotated[float, Range(0, 10)] = 0.0
    phi_cv: Annotated[float, Range(0, 10)] = 0.0
    tuning_sd: NonNegative = 0.0
    untuned: Fraction = 0.0
    table: Annotated[UnitTable | None, one_of(UnitTable, None)] = None

    def __post_init__(self) -> None:
        table: Any = self.table
        if hasattr(table, "columns"):  # A DataFrame. Asking for its class would import pandas.
            vars(self)["table"] = UnitTable.from_frame(table)
        if isinstance(self.table, UnitTable):
            vars(self)["units"] = len(self.table.baseline)
        super().__post_init__()

    @property
    def plain(self) -> bool:
        """Whether every unit is a gamma process at a multiple of its pool's rate."""
        noise = (self.private_sd, self.shared_sd, self.trial_gain_sd, self.private_gain_sd)
        history = (self.refractory, self.burst, self.adaptation)
        differences = (self.rate_cv, self.phi_cv, self.tuning_sd, self.untuned, self.table)
        return not any(noise + history + differences)

    @property
    def rival(self) -> Mechanism | None:
        """The mechanism as an object, or None for diffusion itself."""
        if not isinstance(self.mechanism, str):
            return self.mechanism
        kind: type | None = built_in().get(self.mechanism)
        # A named mechanism takes any fields that it has from this part.
        return kind and kind(
            **{name: getattr(self, name) for name in field_names(kind) if hasattr(self, name)}
        )
