"""Parts as TOML: a table for each, named by its `kind`. TOML has no null, so None is "none"."""

import dataclasses
import tomllib
from typing import Any, TypeVar, cast

import tomli_w

from lipsim._support.messages import suggest

from .parameters import By
from .parts import Part, is_part

VERSION = 1
PartT = TypeVar("PartT")


def dumps(model: Part) -> str:
    return tomli_w.dumps({"version": VERSION} | _fields(model))


def loads(model: type[PartT], text: str) -> PartT:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"this is not valid TOML: {error}") from None
    version = table.pop("version", None)
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"the model has no valid version; put `version = {VERSION}` on its first line")
    if version > VERSION:
        raise ValueError(f"the model has version {version}, newer than this lipsim reads; upgrade lipsim")
    return _build(model, table, "")


def parse_value(text: str, where: str) -> object:
    """One value as typed on a command line: TOML, or else a bare word."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    return _decode(value, where)


def _fields(part: Any) -> dict[str, object]:
    return {field.name: _encode(getattr(part, field.name)) for field in dataclasses.fields(part)}


def _encode(value: object) -> object:
    if isinstance(value, By):
        # TOML keys are always text, and levels may be numbers.
        return {"kind": "by", "column": value.column, "levels": value.levels, "values": value.values}
    if is_part(value):
        return {"kind": value.kind if isinstance(value, Part) else type(value).__name__} | _fields(value)
    return "none" if value is None else value


def _decode(value: object, where: str) -> object:
    if not isinstance(value, dict):
        return None if isinstance(value, str) and value.lower() == "none" else value
    table = dict(value)
    kind = str(table.pop("kind", ""))
    if kind.lower() == "by":
        try:
            return By(table["column"], dict(zip(table["levels"], table["values"], strict=True)))
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f"[{where}] needs a column, and lists of levels and values of one length"
            ) from None
    # Only what could be a bound or a mechanism may be built without being a Part.
    plain = {each.__name__: each for each in object.__subclasses__() if _is_plain_part(each)}
    if found := Part.kinds.get(kind) or plain.get(kind) or Part.kinds.get(kind.lower()):
        return _build(found, table, where + ".")
    if not kind:
        raise ValueError(f"[{where}] needs a kind; {suggest(kind, Part.kinds)}")
    raise ValueError(
        f"[{where}] needs the class {kind!r}, which is not defined. If it is your own, define or import it "
        f"before loading. Otherwise, {suggest(kind.lower(), Part.kinds)}"
    )


def _is_plain_part(kind: type) -> bool:
    return getattr(vars(kind).get("__dataclass_params__"), "frozen", False) and "__call__" in vars(kind)


def _build(part: type[PartT], table: dict[str, object], prefix: str) -> PartT:
    fields = {field.name: field for field in dataclasses.fields(cast(type, part))}
    for name in table:
        if name not in fields:
            raise ValueError(f"{prefix}{name} is not a field of {part.__name__}; {suggest(name, fields)}")
    for name, field in fields.items():
        if name not in table and field.default is dataclasses.MISSING:
            raise ValueError(f"{prefix}{name} is missing and has no default; add it")
    return part(**{name: _decode(value, prefix + name) for name, value in table.items()})
