"""Parts as TOML: a table for each, named by its `kind`. TOML has no null, so None is "none"."""

import dataclasses
import tomllib
from typing import Any, TypeVar

import tomli_w

from lipsim._support.messages import suggest

from .parts import By, Part

VERSION = 1
PartT = TypeVar("PartT", bound=Part)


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


def parse_value(text: str, where: str) -> Any:
    """One value as typed on a command line: TOML, or else a bare word."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    return _decode(value, where)


def _fields(part: Part) -> dict[str, Any]:
    return {field.name: _encode(getattr(part, field.name)) for field in dataclasses.fields(part)}


def _encode(value: Any) -> Any:
    if isinstance(value, By):
        # TOML keys are always text, and levels may be numbers.
        return {"kind": "by", "column": value.column, "levels": value.levels, "values": value.values}
    if isinstance(value, Part):
        return {"kind": value.kind} | _fields(value)
    return "none" if value is None else value


def _decode(value: Any, where: str) -> Any:
    if not isinstance(value, dict):
        return None if isinstance(value, str) and value.lower() == "none" else value
    table = dict(value)
    kind = str(table.pop("kind", "")).lower()
    if kind == "by":
        try:
            return By(table["column"], dict(zip(table["levels"], table["values"], strict=True)))
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f"[{where}] needs a column, and lists of levels and values of one length"
            ) from None
    if kind not in Part.kinds:
        problem = f"has the unknown kind {kind!r}" if kind else "needs a kind"
        raise ValueError(f"[{where}] {problem}; {suggest(kind, Part.kinds)}")
    return _build(Part.kinds[kind], table, where + ".")


def _build(part: type[PartT], table: dict[str, Any], prefix: str) -> PartT:
    fields = {field.name: field for field in dataclasses.fields(part)}
    for name in table:
        if name not in fields:
            raise ValueError(f"{prefix}{name} is not a field of {part.__name__}; {suggest(name, fields)}")
    for name, field in fields.items():
        if name not in table and field.default is dataclasses.MISSING:
            raise ValueError(f"{prefix}{name} is missing and has no default; add it")
    return part(**{name: _decode(value, prefix + name) for name, value in table.items()})
