"""Numeric parameters: their ranges, their hints for a fit, and `By`."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
import pydantic

LONGEST_DECISION = 100.0
"""Seconds. A model that leaves trials undecided for longer needs a deadline."""

MOST_UNITS = 100_000

if TYPE_CHECKING:  # A `By` stands wherever a number does.
    _Number = float
else:
    _Number = object


@dataclass(frozen=True, init=False, repr=False)
class By(_Number):
    """A parameter that depends on a trial column.

    >>> ls.By("instruction", {"speed": 0.5, "accuracy": 0.9})["speed"]
    0.5
    """

    column: str
    levels: tuple[Hashable, ...]
    values: tuple[float, ...]

    def __init__(self, column: str, values: Mapping[Any, float]) -> None:
        if not isinstance(column, str) or not isinstance(values, Mapping) or not values:
            raise ValueError('By takes a column and a value for each level: By("block", {1: 0.5, 2: 0.9})')
        levels = tuple(level.item() if isinstance(level, np.generic) else level for level in values)
        vars(self).update(column=column, levels=levels, values=tuple(values.values()))

    def __getitem__(self, level: Hashable) -> float:
        if level not in self.levels:
            raise ValueError(f"By({self.column!r}) has no value for {level!r}; add one to {self.to_dict()}")
        return self.values[self.levels.index(level)]

    def to_dict(self) -> dict[Hashable, float]:
        return dict(zip(self.levels, self.values, strict=True))

    def __repr__(self) -> str:
        return f"By({self.column!r}, {self.to_dict()!r})"


class Rough(NamedTuple):
    """Estimates of a flat-bound diffusion, made without a search."""

    k: float
    bound: float
    non_decision: float
    non_decision_sd: float


@dataclass(frozen=True)
class Search:
    """Marks a numeric parameter with hints for a fit.

    start: where to begin, given rough estimates from the data. None begins at the model's own value.
    unit: the size of a substantial change.
    limits: where the search gives up, since no experiment tells values beyond them apart.
    spread: the likelihood depends on the parameter's square.
    """

    start: Callable[[Rough], float] | None = None
    unit: float = 1.0
    limits: tuple[float, float] = (-math.inf, math.inf)
    spread: bool = False


@dataclass(frozen=True)
class Range:
    """Marks a field as a numeric parameter, which may also be a `By` or one of the types in `also`."""

    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False
    also: tuple[type, ...] = ()
    seconds: bool = False
    whole: bool = False  # A count, which shapes the experiment and cannot be fitted.
    search: Search = Search()

    @cached_property
    def _number(self) -> pydantic.TypeAdapter[float]:
        lower = pydantic.Field(gt=self.low) if self.open_low else pydantic.Field(ge=self.low)
        upper = pydantic.Field(le=self.high)
        whole = Annotated[int, lower, upper]
        return pydantic.TypeAdapter(whole if self.whole else Annotated[pydantic.FiniteFloat, lower, upper])

    def validate(self, value: object) -> object:
        if isinstance(value, self.also):
            return value
        if isinstance(value, By):
            values = {level: self._number.validate_python(value[level]) for level in value.levels}
            return By(value.column, values)
        return self._number.validate_python(value)


Real = Annotated[float, Range()]
Positive = Annotated[float, Range(0, open_low=True)]
NonNegative = Annotated[float, Range(0)]
Fraction = Annotated[float, Range(0, 1)]
Seconds = Annotated[float, Range(0, 10, seconds=True)]
Duration = Annotated[float, Range(0, LONGEST_DECISION, open_low=True, seconds=True)]
OptionalDuration = Annotated[float | None, Range(0, LONGEST_DECISION, True, (NoneType,), seconds=True)]
UnitCount = Annotated[int, pydantic.Field(ge=0, le=MOST_UNITS)]
AsTuple = pydantic.BeforeValidator(lambda values: tuple(values) if np.ndim(values) == 1 else values)
"""Marks a sequence that is stored as a tuple, so that its part can be hashed."""
