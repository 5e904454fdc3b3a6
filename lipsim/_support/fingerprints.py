"""A digest of a function or object that any process repeats, and that changes with whatever it depends on.

It follows the user's own source code and values. Installed libraries are taken to stay as they are.
"""

import ast
import dataclasses
import functools
import hashlib
import linecache
import os
import pickle
import random
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np
import pandas as pd

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def fingerprint(value: object) -> str:
    # Holding each object keeps its id from being reused.
    known: dict[int, tuple[object, str]] = {}

    def digest(item: object) -> str:
        if item is None or isinstance(item, str | bytes | int | float | complex):
            return repr(item)
        if id(item) not in known:
            known[id(item)] = item, "itself"
            parts = [digest(part) for part in _parts(item)]
            text = repr(sorted(parts) if isinstance(item, set | frozenset) else parts)
            known[id(item)] = item, hashlib.sha256(text.encode()).hexdigest()
        return known[id(item)][1]

    return digest([value])


def _parts(value: object) -> list[object]:
    """What `value` is made of."""
    if type(value) is tuple or type(value) is list or isinstance(value, set | frozenset):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, pd.Series | pd.DataFrame):
        return [value.to_csv()]
    if isinstance(value, np.ndarray):
        content = value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).digest()
        return [value.shape, str(value.dtype), content]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, type):
        own = [*value.__bases__, _members(value)] if _is_own(value.__module__) else []
        return [value.__qualname__, *own]
    return [type(value), *_state(value)]


def _state(value: object) -> list[object]:
    if isinstance(value, _GENERATORS):  # An unseeded one differs in every process.
        return []
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    if dataclasses.is_dataclass(value) and not _is_own(type(value).__module__):  # Without what it has cached.
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    try:
        recipe = value.__reduce_ex__(4)
    except (TypeError, ValueError, RuntimeError, pickle.PickleError):
        return [re.sub(r" at 0x\w+", "", repr(value)), getattr(value, "__dict__", None)]
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _function_parts(function: FunctionType) -> list[object]:
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    if not _is_own(function.__module__):
        return [function.__module__, function.__qualname__, captured]
    definition = _definition(function.__code__)
    names = sorted({name for code in _nested(function.__code__) for name in code.co_names})
    attributes = [node for node in ast.walk(definition) if isinstance(node, ast.Attribute)]
    assigned = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    used = [*captured, *(function.__globals__[name] for name in names if name in function.__globals__)]
    modules = [item for item in used if isinstance(item, ModuleType) and _is_own(item.__name__)]
    for module in modules:  # The list grows, to follow names such as lab.settings.window.
        found = [vars(module)[name] for name in names if name in vars(module)]
        inner = [each for each in found if isinstance(each, ModuleType) and _is_own(each.__name__)]
        modules += [each for each in inner if each not in modules]
        used += found
    # A class that the function writes to holds its tallies, which are no settings.
    used = [item for item in used if not (isinstance(item, type) and assigned & set(vars(item)))]
    return [ast.dump(definition), function.__defaults__, function.__kwdefaults__, *used]


def _members(kind: type) -> dict[str, object]:
    """A class's methods and settings, without Python's own notes on it."""
    return {name: item for name, item in vars(kind).items() if callable(item) or not name.startswith("__")}


def _definition(code: CodeType) -> ast.AST:
    """The source that a function is running, without its comments or layout."""
    linecache.checkcache(code.co_filename)
    module = _parsed("".join(linecache.getlines(code.co_filename)), code.co_filename, code)
    # Several lambdas can share a line.
    place = max((line or 0, column or 0) for line, _, column, _ in code.co_positions())
    found: list[ast.stmt] = []
    for node in ast.walk(module):
        match node:
            case ast.FunctionDef(decorator_list=above, lineno=first):
                if (above[0].lineno if above else first) == code.co_firstlineno:
                    found.append(node)
            case ast.Lambda() if (
                (node.lineno, node.col_offset) <= place < (node.end_lineno, node.end_col_offset)
            ):
                found.append(ast.Expr(node))
    # Dataclasses and named tuples write methods such as __init__ from their fields.
    generated = "__create_fn__" in code.co_qualname or code.co_varnames[:1] == ("_cls",)
    return ast.Module(found, []) if found or generated else ast.Constant(_this_process_only(code))


def _parsed(text: str, file: str, code: CodeType) -> ast.AST:
    """A file or notebook cell. It is empty if the file was edited after `code` was loaded from it."""
    with suppress(SyntaxError):
        if not os.path.isfile(file) or code in _nested(compile(text, file, "exec", dont_inherit=True)):
            return ast.parse(text)
    return ast.parse("")


@functools.cache
def _this_process_only(code: CodeType) -> str:
    """Stands for code whose source cannot be read. No other process can confirm that it runs the same."""
    return secrets.token_hex()


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _nested(inner)


def _is_own(module: str | None) -> bool:
    """Whether a module is the user's, and not Python's, lipsim's or another installed library's."""
    package = (module or "").partition(".")[0]
    if package == "__main__":  # A script or a notebook, whatever launched it.
        return True
    place = str(getattr(sys.modules.get(package), "__file__", ""))
    installed = re.search("(site|dist)-packages", place)
    return package not in {*sys.stdlib_module_names, "lipsim"} and not installed
