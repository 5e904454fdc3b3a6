"""Pieces of error messages and notebook displays."""

import difflib
import html
import math
from collections.abc import Iterable, Mapping


def suggest(name: object, known: Iterable[object]) -> str:
    """Name the closest of `known`, or else list them: the remedy for an unknown name."""
    names = [str(item) for item in known]
    close = difflib.get_close_matches(str(name), names, n=1, cutoff=0.75)
    if close:
        return f"did you mean {close[0]!r}?"
    return "choose from " + ", ".join(names[:40]) + (", …" if len(names) > 40 else "")


def plural(count: int, noun: str) -> str:
    """'1 trial', '2,000 trials'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def at_most(limit: float, step: float) -> str:
    """A limit rounded down to a multiple of `step`, so that the value which a message advises is allowed."""
    return f"{math.floor(limit / step) * step:g}"


def html_facts(title: str, facts: Mapping[str, str]) -> str:
    """A two-column table for a notebook."""
    rows = "".join(
        f'<tr><th>{html.escape(name)}</th><td style="text-align:left">{html.escape(text)}</td></tr>'
        for name, text in facts.items()
    )
    return f"<table><caption>{html.escape(title)}</caption>{rows}</table>"
