"""Queries such as "abs(coherence) < 0.07 and rt >= 0.65". They are written as in pandas, but only compare."""

import ast
import functools
import operator
import re
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.messages import suggest

Value: TypeAlias = "pd.Series | float | str | list[Value]"

_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type, Callable[..., Value]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS = ("abs", "sqrt", "exp", "log", "log10", "floor", "ceil", "sin", "cos")
_MATCHING = ("isin", "between")
_SUMMARIES = ("min", "max", "mean", "median", "std", "quantile")
_METHODS = (*_MATCHING, *_SUMMARIES, "isna", "notna", "isnull", "notnull", "abs", "round")
_TEXT_METHODS = ("startswith", "endswith", "contains")
_EXAMPLE = 'write it like "rt > 0.5"'
_MALFORMED = (SyntaxError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, re.error)
_MARKS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`|([&|])""")


class _Refused(ValueError):
    """The query is well formed, and this says what to do about it."""


def selected(table: pd.DataFrame, which: str | ArrayLike | None, noun: str) -> np.ndarray:
    """Booleans for the rows that a query, booleans or row numbers pick. None picks all."""
    if which is None:
        return np.ones(len(table), bool)
    if isinstance(which, str):
        return matches(table, which, noun)
    if isinstance(which, pd.Series) and which.dtype == bool and which.index.sort_values().equals(table.index):
        which = which.sort_index()
    rows = np.atleast_1d(np.arange(len(table))[which] if isinstance(which, slice) else which)
    if rows.dtype == bool and rows.shape == (len(table),):
        return rows
    in_range = not rows.size or (rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < len(table))
    if rows.ndim > 1 or not in_range:
        size = len(table)
        raise ValueError(f"Select {noun}s with a query, {size} booleans, or rows from 0 to {size - 1}")
    mask = np.zeros(len(table), bool)
    mask[rows.astype(np.int64)] = True
    if mask.sum() < len(rows):
        raise ValueError(f"A {noun} is selected twice; list each row once")
    return mask


def matches(table: pd.DataFrame, query: str, noun: str) -> np.ndarray:
    """Which rows the query is true of. `noun` names a row."""
    try:
        with np.errstate(all="ignore"):
            answer = _truth(_Query(table, noun).answer(query))
    except _Refused as error:
        raise ValueError(f"Cannot select {noun}s with {query!r}: {error}") from None
    except _MALFORMED as error:
        reason = str(getattr(error, "msg", error)).partition("\n")[0]
        raise ValueError(f"Cannot select {noun}s with {query!r} ({reason}); {_EXAMPLE}") from None
    return answer.to_numpy(bool, na_value=False)


class _Query:
    """Works a query out piece by piece, so that nothing but the pieces below can run."""

    def __init__(self, table: pd.DataFrame, noun: str) -> None:
        self._table = table
        self._noun = noun
        self._quoted: dict[str, str] = {}

    def answer(self, query: str) -> Value:
        return self._value(ast.parse(_MARKS.sub(self._as_python, query).strip(), mode="eval").body)

    def _as_python(self, mark: re.Match[str]) -> str:
        """As in pandas, `backticks` hold any column's name, and & and | bind as loosely as `and` and `or`."""
        text, name, sign = mark.groups()
        if name is None:
            return text or {"&": " and ", "|": " or "}[sign]
        stand_in = f"_quoted_{len(self._quoted)}"
        self._quoted[stand_in] = name
        return f" {stand_in} "

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=int() | float() | str() as constant):
                return constant
            case ast.Name(id=name):
                return self._column(self._quoted.get(name, name))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._value(item) for item in items]
            case ast.BoolOp(op=sign, values=items):
                join = operator.and_ if isinstance(sign, ast.And) else operator.or_
                return functools.reduce(join, (_truth(self._value(item)) for item in items))
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=item):
                return ~_truth(self._value(item))
            case ast.UnaryOp(op=sign, operand=item):
                return _calculate(_ARITHMETIC[type(sign)], self._value(item))
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _ARITHMETIC:
                return _calculate(_ARITHMETIC[type(sign)], self._value(left), self._value(right))
            case ast.Compare(left=left, ops=signs, comparators=others):
                sides = [self._value(side) for side in (left, *others)]
                return functools.reduce(operator.and_, map(_compare, signs, sides, sides[1:]))
            case ast.Call(func=ast.Name(id=name), args=[item], keywords=[]) if name in _FUNCTIONS:
                return _calculate(getattr(np, name), self._value(item))
            case ast.Call(func=ast.Attribute(value=owner, attr=name), args=items, keywords=[]):
                return self._call(owner, name, [self._value(item) for item in items])
        raise _Refused(f"a query only compares columns, and cannot use {ast.unparse(node)}; {_EXAMPLE}")

    def _call(self, owner: ast.expr, name: str, arguments: list[Value]) -> Value:
        if isinstance(owner, ast.Attribute) and owner.attr == "str" and name in _TEXT_METHODS:
            return getattr(pd.Series(self._value(owner.value)).str, name)(*arguments, na=False)
        if name not in _METHODS:
            raise _Refused(f"a query only compares columns and cannot call {name}; {suggest(name, _METHODS)}")
        column = self._value(owner)
        if name in _MATCHING:
            _check_alike(column, arguments)
        return getattr(column, name)(*arguments)

    def _column(self, name: str) -> Value:
        if name in self._table:
            return self._table[name]
        if name == "index":
            return self._table.index.to_series()
        if name == "inf":
            return np.inf
        raise _Refused(f"the {self._noun}s have no column {name!r}; {suggest(name, self._table.columns)}")


def _truth(value: Value) -> pd.Series:
    if not isinstance(value, pd.Series) or not pd.api.types.is_bool_dtype(value):
        raise _Refused(f"it, or a part of it, is not true or false of each row; {_EXAMPLE}")
    return value


def _calculate(function: np.ufunc, *operands: Value) -> Value:
    """In floating point, so that small integers do not wrap and powers do not run away."""
    if any(isinstance(each, list) or _kind(each) == "text" for each in operands):
        raise _Refused("arithmetic needs numbers; compare text with == or in")
    floats = [one.astype(float) if isinstance(one, pd.Series) else np.array(one, float) for one in operands]
    result = function(*floats)
    if not isinstance(result, pd.Series) and not np.isfinite(result) and np.isfinite(floats).all():
        raise _Refused("its arithmetic has no finite answer, as when dividing by zero; correct it")
    return result


def _compare(sign: ast.cmpop, left: Value, right: Value) -> Value:
    _check_alike(left, right)
    if isinstance(left, pd.Series) and isinstance(right, list) and isinstance(sign, ast.In | ast.Eq):
        return left.isin(right)
    if isinstance(left, pd.Series) and isinstance(right, list) and isinstance(sign, ast.NotIn | ast.NotEq):
        return ~left.isin(right)
    if type(sign) not in _COMPARISONS or isinstance(left, list) or isinstance(right, list):
        raise _Refused('compare a column with a value or a list, as in "rt > 0.5" or "choice in [0, 1]"')
    return _COMPARISONS[type(sign)](left, right)


def _check_alike(left: Value, right: Value) -> None:
    """Text never equals a number, so such a comparison would keep every row, or none, without a word."""
    if isinstance(right, list):
        for item in right:
            _check_alike(left, item)
    elif {_kind(left), _kind(right)} == {"text", "numbers"}:
        column = left if isinstance(left, pd.Series) else pd.Series(right)
        remedy = "put the value in quotes" if _kind(column) == "text" else "give the value without quotes"
        example = column.dropna().tolist()[0]
        raise _Refused(f"{column.name or 'one side'} holds {_kind(column)}, such as {example!r}; {remedy}")


def _kind(value: Value) -> str | None:
    """Whether a value is text or numbers. It is None for others, such as dates or an empty column."""
    values = value.dropna() if isinstance(value, pd.Series) else pd.Series([value])
    if isinstance(values.dtype, pd.CategoricalDtype) and len(values):
        values = values.cat.categories
    kind = pd.api.types.infer_dtype(values) if len(values) else None
    if kind in ("integer", "floating", "mixed-integer-float", "boolean"):
        return "numbers"
    return "text" if kind == "string" else None
