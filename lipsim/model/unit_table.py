"""Units described one by one, as a fit gives them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pydantic

from .parameters import MOST_UNITS
from .parts import Part

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("baseline", "gain", "phi", "private_sd", "shared_sd", "trial_gain_sd", "target", "area")

_Plain = pydantic.BeforeValidator(lambda values: values.tolist() if hasattr(values, "tolist") else values)
_NonNegative = Annotated[pydantic.FiniteFloat, pydantic.Field(ge=0)]
_Phi = Annotated[pydantic.FiniteFloat, pydantic.Field(ge=0.01, le=10)]
_Target = Annotated[int, pydantic.Field(ge=-1)]
_Reals = Annotated[tuple[pydantic.FiniteFloat, ...], _Plain]
_NonNegatives = Annotated[tuple[_NonNegative, ...], _Plain]

HISTORY_EDGES = np.array([0, 1.5, 2.5, 4.5, 7.5, 12.5, 20.5, 32.5, 50.5, 80.5, 130.5, 210.5, 350.5]) / 1000
"""Where the windows of time since a unit's last spike begin. They avoid whole milliseconds, to which many
recordings round their spikes."""


@dataclass(frozen=True, repr=False)
class UnitTable(Part):
    """A value for each unit, for `LIP(table=...)`. What is left out comes from the `LIP`.

    A unit fires at max(0, baseline + gain·x(t − latency) + course(t) + fluctuations) × its gains on the trial.

    baseline: the rate at x = 0.
    gain: spikes/s per unit of x, positive toward choice 1. In a race, x is the accumulator of its `target`.
    phi: the squared CV of intervals at a steady rate.
    private_sd: the SD in spikes/s of the unit's own fluctuation.
    shared_sd: its signed loading, in spikes/s, on the one fluctuation that all units share.
    trial_gain_sd: the SD of its own lognormal factor of mean 1, drawn anew on each trial.
    target, area: as in `rec.units`. A target of −1 is unknown.
    times, course: a time course [unit][time] in spikes/s, at these seconds from `stim_on`. It is linear
        between them and flat beyond, and replaces LIP's dip, urgency and transient, and the bound's collapse.
    history: factors [unit][window] on the intensity, in the windows of time since the unit's last spike that
        begin at `lipsim.model.neurons.HISTORY_EDGES`. They leave the mean rate as it is, and replace `phi`
        and LIP's refractory period, bursts and adaptation.

    >>> ls.LIP(table=ls.UnitTable(baseline=[30, 12], gain=[20, -5])).table
    UnitTable(2 units: baseline, gain)
    """

    kind = "unit-table"
    baseline: _Reals
    gain: _Reals
    phi: Annotated[tuple[_Phi, ...], _Plain] | None = None
    private_sd: _NonNegatives | None = None
    shared_sd: _Reals | None = None
    trial_gain_sd: _NonNegatives | None = None
    target: Annotated[tuple[_Target, ...], _Plain] | None = None
    area: Annotated[tuple[str, ...], _Plain] | None = None
    times: _Reals | None = None
    course: Annotated[tuple[_Reals, ...], _Plain] | None = None
    history: Annotated[tuple[_NonNegatives, ...], _Plain] | None = None

    def _check(self) -> None:
        units = len(self.baseline)
        if not 1 <= units <= MOST_UNITS:
            raise ValueError(f"UnitTable: there are {units:,} units; give from 1 to {MOST_UNITS:,}")
        for name, values in self._given().items():
            if name != "times" and len(values) != units:
                raise ValueError(
                    f"UnitTable: {name} has {len(values)} values, but baseline has {units}; "
                    "give one for each unit"
                )
        if (self.times is None) != (self.course is None):
            raise ValueError("UnitTable: a course needs its times; give both or neither")
        if self.times is not None and self.course is not None:
            if not self.times or (np.diff(self.times) <= 0).any():
                raise ValueError("UnitTable: times must increase; sort them, and give each once")
            if any(len(row) != len(self.times) for row in self.course):
                raise ValueError(f"UnitTable: give each unit's course at all {len(self.times)} times")
        if any(len(row) != len(HISTORY_EDGES) or not max(row) for row in self.history or ()):
            raise ValueError(
                f"UnitTable: give each unit's history as {len(HISTORY_EDGES)} factors, not all of them zero"
            )

    def _given(self) -> dict[str, tuple[object, ...]]:
        return {name: values for name, values in vars(self).items() if values is not None}

    def __repr__(self) -> str:
        return f"UnitTable({len(self.baseline):,} units: {', '.join(self._given())})"

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame") -> "UnitTable":
        """From a DataFrame with a row for each unit. Columns of other names are ignored."""
        if missing := [name for name in ("baseline", "gain") if name not in frame]:
            raise ValueError(f"A table of units needs a column named {missing[0]!r}; it has {list(frame)}")
        return cls(**{name: frame[name] for name in _COLUMNS if name in frame})

    def to_frame(self) -> "pd.DataFrame":
        """A row for each unit, without the course and history."""
        import pandas as pd

        return pd.DataFrame({name: values for name, values in self._given().items() if name in _COLUMNS})
