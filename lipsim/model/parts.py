"""What all parts of a Model share: checked fields, and named numeric parameters.

The functions here take any frozen dataclass, so a user's own part needs no base class, and its fields may
hide methods such as `at`.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from types import NoneType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast, get_type_hints

import numpy as np
import pydantic
from pydantic_core import ErrorDetails

from lipsim._support.messages import suggest

from .parameters import By, Range, Search

if TYPE_CHECKING:
    import pandas as pd

PartT = TypeVar("PartT")


def is_part(value: object) -> bool:
    """Whether it is an instance of a frozen dataclass, other than `By`."""
    frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    return frozen and not isinstance(value, By | type)


def one_of(*kinds: type | None) -> pydantic.PlainValidator:
    """Marks a field that holds another part."""

    def validate(value: object) -> object:
        if not isinstance(value, tuple(kind or NoneType for kind in kinds)):
            names = [f"{name}(…)" for kind in kinds if kind for name in Part.kinds_of(kind)]
            raise ValueError("it must be " + " or ".join(names + ["None"] * (None in kinds)))
        return value

    return pydantic.PlainValidator(validate)


@cache
def field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.init]


@cache
def ranges(kind: type) -> dict[str, Range]:
    """The numeric parameters of a kind of part. A plain `float` may take any value."""
    hints = get_type_hints(kind, include_extras=True)
    found = {}
    for name in field_names(kind):
        marks = {type(mark): mark for mark in getattr(hints[name], "__metadata__", ())}
        if Range in marks or hints[name] is float or Search in marks:
            found[name] = dataclasses.replace(marks.get(Range, Range()), search=marks.get(Search, Search()))
    return found


@cache
def _validators(kind: type) -> dict[str, Callable[[object], object]]:
    hints = get_type_hints(kind, include_extras=True)
    numeric = ranges(kind)
    return {
        name: numeric[name].validate if name in numeric else pydantic.TypeAdapter(hints[name]).validate_python
        for name in field_names(kind)
    }


@dataclass(frozen=True)
class Part:
    """A frozen piece of a Model. `kind` names it in TOML, and a class without one goes by its own name."""

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            Part.kinds[cls.kind] = cls

    @staticmethod
    def kinds_of(base: type[PartT]) -> dict[str, type[PartT]]:
        """The parts with a `kind` that derive from this class, by their names."""
        return {kind.__name__: kind for kind in Part.kinds.values() if issubclass(kind, base)}

    def __post_init__(self) -> None:
        for name, validate in _validators(_kind(self)).items():
            try:
                vars(self)[name] = validate(getattr(self, name))
            except pydantic.ValidationError as error:
                raise ValueError(_explain(_kind(self), name, error.errors()[0])) from None
        for variant in _variants(self):
            if variant is self:  # The others checked themselves as they were built.
                self._check()

    def _check(self) -> None:
        """Refuse fields that contradict each other. No field is a `By` here."""

    def parameters(self) -> dict[str, float]:
        """Every numeric parameter, keyed like `decision.bound.height` or `decision.bound[speed]`."""
        return {name: value for name, value, _ in _numbers(self)}

    def limits(self) -> dict[str, Range]:
        """The range that each of `parameters()` may take on its own."""
        return {name: allowed for name, _, allowed in _numbers(self)}

    def levels(self) -> dict[str, tuple[Hashable, ...]]:
        """The trial columns that `By` parameters depend on, each with its levels."""
        return _levels(self)

    def at(self, condition: Mapping[str, Hashable]) -> Self:
        """The part on trials of one condition, such as {"instruction": "speed"}."""
        return _at(self, condition)

    def variants(self) -> list[Self]:
        """The part in every condition, with no `By` left."""
        return _variants(self)

    def split(self, trials: "pd.DataFrame") -> Iterator[tuple[Self, np.ndarray]]:
        """For each condition that `By` parameters tell apart: the part there, and its trials' rows."""
        columns = list(_levels(self))
        if not columns:
            yield self, np.arange(len(trials))
            return
        for column in columns:
            if column not in trials or trials[column].isna().any():
                raise ValueError(f"The model depends on the trial column {column!r}; give it on every trial")
        for key, rows in trials.groupby(columns, observed=True).indices.items():
            yield _at(self, dict(zip(columns, key if len(columns) > 1 else [key], strict=True))), rows

    def replace(self, changes: Mapping[str, object]) -> Self:
        """A copy with fields changed.

        >>> ls.preset("dots").replace({"decision.bound": 0.9, "neurons": None}).decision.bound
        0.9
        """
        return _replace(self, changes)


def one_condition(part: Part) -> None:
    """Refuse a part that still has a `By`."""
    if levels := _levels(part):
        example = {column: values[0] for column, values in levels.items()}
        problem = f"This needs one condition, but the {type(part).__name__} depends on {', '.join(levels)}"
        raise ValueError(f"{problem}; pick a condition with .at({example})")


def _kind(part: object) -> type:
    """A part's class, as a key for the caches above."""
    return type(part)


def _explain(kind: type, name: str, problem: ErrorDetails) -> str:
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    message = f"{kind.__name__}: {name} is {problem['input']!r}, but {reason}"
    if problem["type"] == "less_than_equal" and ranges(kind).get(name, Range()).seconds:
        message += ". That looks like milliseconds; give seconds"
    return message


def _leaves(part: object, prefix: str = "") -> Iterator[tuple[str, float, Range]]:
    """Every numeric parameter here and below, as (dotted name, number or By, range)."""
    numeric = ranges(_kind(part))
    for name in field_names(_kind(part)):
        value = getattr(part, name)
        if name in numeric and isinstance(value, float | int | By | np.number):
            yield prefix + name, cast(float, value), numeric[name]
        elif is_part(value):
            yield from _leaves(value, f"{prefix}{name}.")


def _numbers(part: object) -> Iterator[tuple[str, float, Range]]:
    for name, value, allowed in _leaves(part):
        if isinstance(value, By) and not allowed.whole:
            yield from ((f"{name}[{level}]", value[level], allowed) for level in value.levels)
        elif not allowed.whole:
            yield name, value, allowed


def _levels(part: object) -> dict[str, tuple[Hashable, ...]]:
    found: dict[str, tuple[Hashable, ...]] = {}
    for name, value, _ in _leaves(part):
        if isinstance(value, By) and {*found.setdefault(value.column, value.levels)} != {*value.levels}:
            raise ValueError(
                f"{name} has the levels {value.levels} of {value.column!r}, but another parameter has "
                f"{found[value.column]}; give both the same levels"
            )
    return found


def _at(part: PartT, condition: Mapping[str, Hashable]) -> PartT:
    varying = {name: by for name, by, _ in _leaves(part) if isinstance(by, By) and by.column in condition}
    return _replace(part, {name: by[condition[by.column]] for name, by in varying.items()})


def _variants(part: PartT) -> list[PartT]:
    levels = _levels(part)
    return [_at(part, dict(zip(levels, row, strict=True))) for row in itertools.product(*levels.values())]


def _replace(part: Any, changes: Mapping[str, object]) -> Any:
    if not changes:
        return part
    known = field_names(_kind(part))
    fields: dict[str, object] = {}
    nested = defaultdict[str, dict[str, object]](dict)
    for path, value in changes.items():
        dotted, bracket, level = path.partition("[")
        name, dot, rest = dotted.partition(".")
        if name not in known:
            raise ValueError(f"{type(part).__name__} has no field {name!r}; {suggest(name, known)}")
        if dot:
            nested[name][rest + bracket + level] = value
        elif bracket:
            fields[name] = _with_level(name, fields.get(name, getattr(part, name)), level[:-1], value)
        else:
            fields[name] = value
    for name, inner in nested.items():
        holder = fields.get(name, getattr(part, name))
        if not is_part(holder):
            raise ValueError(f"{name} is {holder!r}, which has no {next(iter(inner))!r}; set {name} itself")
        fields[name] = _replace(holder, inner)
    return dataclasses.replace(part, **fields)


def _with_level(name: str, parameter: object, label: str, value: Any) -> By:
    if not isinstance(parameter, By):
        raise ValueError(f"{name} does not depend on a trial column; drop [{label}], or make it a By")
    labels = {str(level): level for level in parameter.levels}
    if label not in labels:
        raise ValueError(f"{name} has no level {label!r}; {suggest(label, labels)}")
    return By(parameter.column, parameter.to_dict() | {labels[label]: value})


def setter(part: PartT, paths: Mapping[str, int]) -> Callable[..., PartT]:
    """A quick `replace` for a search: it puts values[index] at each dotted path. Our own parts go unchecked."""
    own = {path: index for path, index in paths.items() if "." not in path}
    nested = defaultdict[str, dict[str, int]](dict)
    for path in paths.keys() - own.keys():
        name, _, rest = path.partition(".")
        nested[name][rest] = paths[path]
    inner = {name: setter(getattr(part, name), rest) for name, rest in nested.items()}
    fields = {name: getattr(part, name) for name in field_names(_kind(part))}
    ours = type(part).__module__.startswith("lipsim.")

    def build(values: tuple[float, ...]) -> PartT:
        changed = fields | {name: values[index] for name, index in own.items()}
        for name, build_inner in inner.items():
            changed[name] = build_inner(values)
        if not ours:  # A user's class may refuse some values, or derive further attributes from them.
            return type(part)(**changed)
        new = object.__new__(type(part))
        vars(new).update(changed)
        return new

    return build
