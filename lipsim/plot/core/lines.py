"""A colour, a dash and a legend entry for each group of a spike analysis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from lipsim.analysis.core.grouping import group_rows, half_remain
from lipsim.analysis.core.results import Grouped
from lipsim.analysis.firing.rates import PSTH
from lipsim.analysis.variance.rate_variance import VarCE
from lipsim.analysis.variance.variability import Fano

from .. import style

_EVENTS = {
    "stim_on": "stimulus onset",
    "stim_off": "stimulus offset",
    "response": "the response",
    "sure_on": "the sure target",
}
_DASHES = {"Tin": "-", "Tout": "--", 1: "-", 0: "--"}
_COHERENCES = ("strength", "coherence", "evidence")


def time_label(align: str) -> str:
    return f"Time from {_EVENTS.get(align, align)} (s)"


def is_stimulus_label(name: object) -> bool:
    """Whether this is `strength` or `evidence` for a stimulus other than coherence."""
    return str(name).startswith("abs_") or str(name).endswith("_toward_target")


def describe(labels: pd.Series | Mapping[str, object]) -> str:
    """'LIP, Tin, 12.8%, subject N'."""
    parts = []
    for name, value in labels.items():
        if name in _COHERENCES and isinstance(value, int | float | np.number):
            parts.append(style.coherence_label(float(value)))
        elif is_stimulus_label(name) and isinstance(value, float):
            parts.append(f"{name} {value:.3g}")
        elif name == "n_targets":
            parts.append(f"{value} targets")
        else:
            parts.append(str(value) if name in ("area", "side") else f"{name} {value}")
    return ", ".join(parts)


def varying(groups: pd.DataFrame) -> list[str]:
    return [name for name in groups if groups[name].nunique(dropna=False) > 1]


def line_styles(ax: Axes, groups: pd.DataFrame) -> list[tuple[ColorType, str]]:
    """Each group's colour and line style. Choices differ by dash if anything else needs the colours."""
    columns = varying(groups)
    dashed = next((name for name in ("side", "choice") if name in columns and len(columns) > 1), None)
    hues = group_rows(groups, [name for name in columns if name != dashed])
    colours = [style.group_colour(hue, len(hues)) for hue in range(len(hues))]
    if list(hues.table) == ["strength"]:
        colours = [style.coherence_colour(strength) for strength in hues.table["strength"]]
    if columns == ["evidence"]:
        return _evidence_styles(ax, groups["evidence"])
    if columns:
        for colour, (_, labels) in zip(colours, hues.table.astype(object).iterrows(), strict=True):
            ax.plot([], [], color=colour, label=describe(labels))
    if dashed is None:
        return [(colours[hue], "-") for hue in hues.index]
    for value in groups[dashed].unique():
        ax.plot([], [], color=style.INK, linestyle=_DASHES.get(value, ":"), label=describe({dashed: value}))
    return [
        (colours[hue], _DASHES.get(value, ":")) for hue, value in zip(hues.index, groups[dashed], strict=True)
    ]


def _evidence_styles(ax: Axes, evidence: pd.Series) -> list[tuple[ColorType, str]]:
    """Each coherence keeps its own colour, dashed when it is against the unit's target."""
    for strength in np.unique(evidence.abs()):
        ax.plot([], [], color=style.coherence_colour(strength), label=style.coherence_label(strength))
    ax.plot([], [], "--", color=style.INK, label="away")
    return [(style.coherence_colour(c), "--" if c < 0 else "-") for c in evidence]


def time_courses(
    ax: Axes,
    result: PSTH | Fano | VarCE,
    value: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    **line: str | float,
) -> Axes:
    """A line and band for each group, wherever at least half of its trials remain."""
    n, value, low, high = np.atleast_2d(result.n, value, low, high)
    value, low, high = np.where(half_remain(n), [value, low, high], np.nan)
    shown = np.flatnonzero(n.any(1))
    for row, (colour, dash) in zip(shown, line_styles(ax, result.groups.iloc[shown]), strict=True):
        style.band(ax, result.time, value[row], low[row], high[row], colour, linestyle=dash, **line)
    return style.legend(ax)


def check_one_group(result: Grouped) -> None:
    if len(result.groups) > 1:
        raise ValueError('This plot shows one group; pick it first, as in result.where(area="LIP")')
