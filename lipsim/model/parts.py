"""What all parts of a Model share: checked fields, `By`, and named numeric parameters."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self, get_type_hints

import numpy as np
import pydantic

from lipsim._support.messages import suggest

if TYPE_CHECKING:
    import pandas as pd

LONGEST_DECISION = 100.0
"""Seconds. A model that leaves trials undecided for longer needs a deadline."""


@dataclass(frozen=True, init=False, repr=False)
class By:
    """A parameter that depends on a trial column: `By("instruction", {"speed": 0.5, "accuracy": 0.9})`."""

    column: str
    levels: tuple[Any, ...]
    values: tuple[float, ...]

    def __init__(self, column: str, values: Mapping[Any, float]) -> None:
        if not isinstance(column, str) or not isinstance(values, Mapping) or not values:
            raise ValueError('By takes a column and a value for each level: By("block", {1: 0.5, 2: 0.9})')
        levels = tuple(level.item() if isinstance(level, np.generic) else level for level in values)
        object.__setattr__(self, "column", column)
        object.__setattr__(self, "levels", levels)
        object.__setattr__(self, "values", tuple(values.values()))

    def __getitem__(self, level: Any) -> float:
        if level not in self.levels:
            raise ValueError(f"By({self.column!r}) has no value for {level!r}; add one to {self.to_dict()}")
        return self.values[self.levels.index(level)]

    def to_dict(self) -> dict[Any, float]:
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
        lower: dict[str, Any] = {"gt" if self.open_low else "ge": self.low}
        limits = pydantic.Field(le=self.high, allow_inf_nan=None if self.whole else False, **lower)
        return pydantic.TypeAdapter(Annotated[int, limits] if self.whole else Annotated[float, limits])

    def validate(self, value: Any) -> Any:
        if isinstance(value, self.also):
            return value
        if isinstance(value, By):
            return By(
                value.column, {level: self._number.validate_python(value[level]) for level in value.levels}
            )
        return self._number.validate_python(value)


Real = Annotated[Any, Range()]
Positive = Annotated[Any, Range(0, open_low=True)]
NonNegative = Annotated[Any, Range(0)]
Fraction = Annotated[Any, Range(0, 1)]
Seconds = Annotated[Any, Range(0, 10, seconds=True)]
Duration = Annotated[Any, Range(0, LONGEST_DECISION, open_low=True, seconds=True)]
OptionalDuration = Annotated[Any, Range(0, LONGEST_DECISION, True, (NoneType,), seconds=True)]
UnitCount = Annotated[int, pydantic.Field(ge=0, le=100_000)]


def one_of(*kinds: type | None) -> pydantic.PlainValidator:
    """Marks a field that holds another part."""

    def validate(value: Any) -> Any:
        if not any(isinstance(value, kind or NoneType) for kind in kinds):
            raise ValueError("it must be " + " or ".join(f"{k.__name__}(…)" if k else "None" for k in kinds))
        return value

    return pydantic.PlainValidator(validate)


@cache
def ranges(part: type) -> dict[str, Range]:
    """The numeric parameters of a kind of part."""
    found = {}
    for name, hint in get_type_hints(part, include_extras=True).items():
        marks = {type(mark): mark for mark in getattr(hint, "__metadata__", ())}
        if Range in marks:
            found[name] = dataclasses.replace(marks[Range], search=marks.get(Search, Search()))
    return found


@cache
def _validators(part: type) -> dict[str, Callable[[Any], Any]]:
    hints = get_type_hints(part, include_extras=True)
    return {
        field.name: ranges(part)[field.name].validate
        if field.name in ranges(part)
        else pydantic.TypeAdapter(hints[field.name]).validate_python
        for field in dataclasses.fields(part)
    }


@dataclass(frozen=True)
class Part:
    """A frozen piece of a Model. `kind` names it in TOML."""

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls) -> None:
        cls.kind = vars(cls).get("kind", cls.__name__)
        # A user's own subclass loads from TOML once it is defined. Our abstract ones never do.
        if cls.kind != cls.__name__ or not cls.__module__.startswith("lipsim."):
            Part.kinds[cls.kind.lower()] = cls

    @property
    def _type(self) -> Any:
        """This part's class, as a key for the caches above."""
        return type(self)

    def __post_init__(self) -> None:
        for name, validate in _validators(self._type).items():
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, validate(value))
            except pydantic.ValidationError as error:
                raise ValueError(self._explain(name, error.errors()[0])) from None
        for variant in self.variants():
            if variant is self:  # The others checked themselves as they were built.
                self._check()

    def _check(self) -> None:
        """Refuse fields that contradict each other. No field is a `By` here."""

    def _explain(self, name: str, problem: Mapping[str, Any]) -> str:
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        message = f"{type(self).__name__}: {name} is {problem['input']!r}, but {reason}"
        if problem["type"] == "less_than_equal" and ranges(self._type).get(name, Range()).seconds:
            message += ". That looks like milliseconds; give seconds"
        return message

    def _leaves(self, prefix: str = "") -> Iterator[tuple[str, Any, Range]]:
        """Every numeric parameter here and below, as (dotted name, number or By, range)."""
        numeric = ranges(self._type)
        for name in _validators(self._type):
            value = getattr(self, name)
            if isinstance(value, Part):
                yield from value._leaves(f"{prefix}{name}.")
            elif name in numeric and value is not None:
                yield prefix + name, value, numeric[name]

    def _numbers(self) -> Iterator[tuple[str, float, Range]]:
        for name, value, allowed in self._leaves():
            if allowed.whole:
                continue
            if isinstance(value, By):
                yield from ((f"{name}[{level}]", value[level], allowed) for level in value.levels)
            else:
                yield name, value, allowed

    def parameters(self) -> dict[str, float]:
        """Every numeric parameter, keyed like `decision.bound.height` or `decision.bound[speed]`."""
        return {name: value for name, value, _ in self._numbers()}

    def limits(self) -> dict[str, Range]:
        """The range that each of `parameters()` may take on its own."""
        return {name: allowed for name, _, allowed in self._numbers()}

    def levels(self) -> dict[str, tuple[Any, ...]]:
        """The trial columns that `By` parameters depend on, each with its levels."""
        found: dict[str, tuple[Any, ...]] = {}
        for name, value, _ in self._leaves():
            if isinstance(value, By) and set(found.setdefault(value.column, value.levels)) != set(
                value.levels
            ):
                raise ValueError(
                    f"{name} has the levels {value.levels} of {value.column!r}, but another parameter has "
                    f"{found[value.column]}; give both the same levels"
                )
        return found

    def at(self, condition: Mapping[str, Any]) -> Self:
        """The part on trials of one condition, such as {"instruction": "speed"}."""
        return self.replace(
            {
                name: value[condition[value.column]]
                for name, value, _ in self._leaves()
                if isinstance(value, By) and value.column in condition
            }
        )

    def variants(self) -> list[Self]:
        """The part in every condition, with no `By` left."""
        levels = self.levels()
        return [self.at(dict(zip(levels, row, strict=True))) for row in itertools.product(*levels.values())]

    def split(self, trials: "pd.DataFrame") -> Iterator[tuple[Self, np.ndarray]]:
        """For each condition that `By` parameters tell apart: the part there, and its trials' rows."""
        columns = list(self.levels())
        if not columns:
            yield self, np.arange(len(trials))
            return
        for column in columns:
            if column not in trials or trials[column].isna().any():
                raise ValueError(f"The model depends on the trial column {column!r}; give it on every trial")
        for key, rows in trials.groupby(columns, observed=True).indices.items():
            yield self.at(dict(zip(columns, key if len(columns) > 1 else [key], strict=True))), rows

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """A copy with fields changed: `model.replace({"decision.bound": 0.9, "neurons": None})`."""
        if not changes:
            return self
        fields: dict[str, Any] = {}
        nested: dict[str, dict[str, Any]] = {}
        for path, value in changes.items():
            dotted, bracket, level = path.partition("[")
            name, dot, rest = dotted.partition(".")
            if name not in _validators(self._type):
                known = _validators(self._type)
                raise ValueError(f"{type(self).__name__} has no field {name!r}; {suggest(name, known)}")
            if dot:
                nested.setdefault(name, {})[rest + bracket + level] = value
            elif bracket:
                fields[name] = _with_level(name, fields.get(name, getattr(self, name)), level[:-1], value)
            else:
                fields[name] = value
        for name, inner in nested.items():
            part = fields.get(name, getattr(self, name))
            if not isinstance(part, Part):
                raise ValueError(f"{name} is {part!r}, which has no {next(iter(inner))!r}; set {name} itself")
            fields[name] = part.replace(inner)
        return dataclasses.replace(self, **fields)


def _with_level(name: str, parameter: Any, label: str, value: float) -> By:
    if not isinstance(parameter, By):
        raise ValueError(f"{name} does not depend on a trial column; drop [{label}], or make it a By")
    labels = {str(level): level for level in parameter.levels}
    if label not in labels:
        raise ValueError(f"{name} has no level {label!r}; {suggest(label, labels)}")
    return By(parameter.column, parameter.to_dict() | {labels[label]: value})
