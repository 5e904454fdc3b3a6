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

from .dependence import INTERCEPT, By, Condition, Linear, require_labels
from .parameters import Range, Search

if TYPE_CHECKING:
    import pandas as pd

PartT = TypeVar("PartT")


def is_part(value: object) -> bool:
    """Whether it is an instance of a frozen dataclass, other than `By` and `Linear`."""
    frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    return frozen and not isinstance(value, (By, Linear, type))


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
        """Refuse fields that contradict each other. No field is a `By` or a `Linear` here."""

    def parameters(self) -> dict[str, float]:
        """Every numeric parameter, keyed like `decision.bound.height` or `decision.bound[speed]`."""
        return {name: value for name, value, _ in _numbers(self)}

    def limits(self) -> dict[str, Range]:
        """The range that each of `parameters()` may take on its own."""
        return {name: allowed for name, _, allowed in _numbers(self)}

    def levels(self) -> dict[str, tuple[Hashable, ...]]:
        """The trial columns that `By` parameters depend on, each with its levels."""
        return _levels(self)

    def conditions(self) -> list[dict[str, Hashable]]:
        """Every combination of those levels that the `By` parameters have values for."""
        return _conditions(self)

    def regressions(self) -> dict[str, Linear]:
        """The `Linear` parameters, by their dotted names."""
        return {name: value for name, value, _ in _leaves(self) if isinstance(value, Linear)}

    def regressors(self) -> list[str]:
        """The trial columns that `Linear` parameters depend on."""
        return list(dict.fromkeys(name for each in self.regressions().values() for name in each.columns))

    def at(self, condition: Condition) -> Self:
        """The part on trials of one condition, such as {"instruction": "speed"} or {"pupil": 1.5}."""
        return _at(self, condition, (By, Linear))

    def variants(self) -> list[Self]:
        """The part in every condition, with no `By` left and each `Linear` at its intercept."""
        return _variants(self)

    def split(self, trials: "pd.DataFrame") -> Iterator[tuple[Self, np.ndarray]]:
        """For each condition that `By` parameters tell apart: the part there, and its trials' rows."""
        for condition, rows in group_rows(trials, list(_levels(self))):
            yield at_levels(self, condition), rows

    def with_levels(self, trials: "pd.DataFrame") -> Self:
        """The part in which each `By` that was given no levels has those of these trials."""
        return _replace(self, {name: by.found_in(trials, start) for name, by, start in unlevelled(self)})

    def replace(self, changes: Mapping[str, object]) -> Self:
        """A copy with fields changed.

        >>> ls.preset("dots").replace({"decision.bound": 0.9, "neurons": None}).decision.bound
        0.9
        """
        return _replace(self, changes)


def one_condition(part: Part) -> None:
    """Refuse a part that still has a `By` or a `Linear`."""
    require_levels(part)
    if example := _conditions(part)[0] | dict.fromkeys(part.regressors(), 0):
        problem = f"This needs one condition, but the {type(part).__name__} depends on {', '.join(example)}"
        raise ValueError(f"{problem}; pick a condition with .at({example})")


def unlevelled(part: object) -> Iterator[tuple[str, By, float]]:
    """Each `By` that leaves its levels to the data: its dotted name, itself, and a value to start from."""
    for name, value, allowed in _leaves(part):
        if isinstance(value, By) and not value.levels:
            yield name, value, allowed.typical()


def require_levels(part: object) -> None:
    for name, by, _ in unlevelled(part):
        raise ValueError(
            f"{name} is {by!r}, whose levels only a fit can find; use the fitted model, or give each a value, "
            'as in By("block", {1: 0.5, 2: 0.9})'
        )


def group_rows(
    trials: "pd.DataFrame", columns: list[str]
) -> Iterator[tuple[dict[str, Hashable], np.ndarray]]:
    """Each combination of the columns' levels that these trials have, with its rows."""
    if not columns:
        yield {}, np.arange(len(trials))
        return
    require_labels(trials, columns)
    for key, rows in trials.groupby(columns, observed=True).indices.items():
        yield dict(zip(columns, key if len(columns) > 1 else [key], strict=True)), rows


def at_levels(part: PartT, condition: Condition) -> PartT:
    """As `Part.at`, but each `Linear` stays as it is."""
    return _at(part, condition, (By,))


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
    """Every numeric parameter here and below, as (dotted name, value, range)."""
    numeric = ranges(_kind(part))
    for name in field_names(_kind(part)):
        value = getattr(part, name)
        if name in numeric and isinstance(value, (float, int, By, Linear, np.number)):
            yield prefix + name, cast(float, value), numeric[name]
        elif value is not None and is_part(value):
            yield from _leaves(value, f"{prefix}{name}.")


def _numbers(part: object) -> Iterator[tuple[str, float, Range]]:
    for name, value, allowed in _leaves(part):
        if allowed.whole:
            continue
        if not isinstance(value, (By, Linear)):
            yield name, value, allowed
            continue
        for label, number in value.terms().items():
            is_slope = isinstance(value, Linear) and label != INTERCEPT
            yield f"{name}[{label}]", number, allowed.slope(label) if is_slope else allowed


def _levels(part: object) -> dict[str, tuple[Hashable, ...]]:
    found: dict[str, tuple[Hashable, ...]] = {}
    for name, value, _ in _leaves(part):
        for column in value.columns if isinstance(value, By) else ():
            own = tuple(dict.fromkeys(each[column] for each in cast(By, value).conditions()))
            found[column] = found.get(column) or own
            if own and {*own} != {*found[column]}:
                raise ValueError(
                    f"{name} has the levels {own} of {column!r}, but another parameter has "
                    f"{found[column]}; give both the same levels"
                )
    return found


def _conditions(part: object) -> list[dict[str, Hashable]]:
    levels = _levels(part)
    every = [dict(zip(levels, row, strict=True)) for row in itertools.product(*levels.values())]
    for _, value, _ in _leaves(part):
        if isinstance(value, By) and (len(value.columns) > 1 or not value.levels):
            known = set(value.levels)
            every = [each for each in every if tuple(each[name] for name in value.columns) in known]
    return every


def _at(part: PartT, condition: Condition, kinds: tuple[type, ...]) -> PartT:
    varying: dict[str, Any] = {name: value for name, value, _ in _leaves(part) if isinstance(value, kinds)}
    named = {name: value for name, value in varying.items() if not condition.keys().isdisjoint(value.columns)}
    return _replace(part, {name: value.at(condition) for name, value in named.items()})


def _variants(part: PartT) -> list[PartT]:
    plain = {name: value.intercept for name, value, _ in _leaves(part) if isinstance(value, Linear)}
    return [_replace(at_levels(part, condition), plain) for condition in _conditions(part)]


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


def _with_level(name: str, parameter: object, label: str, value: Any) -> By | Linear:
    if not isinstance(parameter, By | Linear):
        raise ValueError(f"{name} does not depend on a trial column; drop [{label}], or make it a By")
    terms = parameter.terms()
    if label not in terms:
        raise ValueError(f"{name} has no level {label!r}; {suggest(label, terms)}")
    return parameter.with_terms(list((terms | {label: value}).values()))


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
