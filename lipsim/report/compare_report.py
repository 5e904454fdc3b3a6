"""A comparison between mechanisms as a folder."""

from pathlib import Path

from lipsim._support.files import PathLike
from lipsim.inference import Comparison
from lipsim.plot import style
from lipsim.plot.models import comparisons as plots
from lipsim.recording import Recording

from .page import Inputs, Settings, write_report
from .registry import Section

TABLE_FILES = [f"{name}.csv" for name in ("ranking", "confusion", "statistics", "behaviour", "units")]
"""Known beforehand, so that a folder with such a file of the user's is refused before the long work."""


def write_compare_report(
    result: Comparison, rec: Recording, folder: PathLike, overwrite: bool, inputs: Inputs, options: Settings
) -> Path:
    """Write report.html, results.json and CSV tables, and return the page's path."""
    (ranking, left), (confusion, right) = (style.figure(size=(5.6, 3.4)) for _ in range(2))
    plots.comparison(result, left)
    plots.confusion(result, right)
    fields = "best verdict fits separated confidence contenders ranking probability p_value log_likelihood"
    statistics = result.statistics
    misses = (statistics["mechanism"] == result.best) * statistics["z"].abs()
    worst_first = misses.sort_values(ascending=False, kind="stable").index
    sections = [
        Section(
            "comparison",
            "Which mechanism?",
            f"{result.verdict} A p-value is the share of a mechanism's own twins that fit it as badly.",
            ranking,
            {"ranking": result.to_frame()},
            {name: getattr(result, name) for name in fields.split()},
        ),
        Section(
            "confusion",
            "How often would it be wrong?",
            f"Of {result.twins} twins of each mechanism, with this recording's design and size, "
            f"{result.accuracy:.1%} were traced to their own. That supposes that one of them is right.",
            confusion,
            {"confusion": result.confusion.reset_index()},
            {"accuracy": result.accuracy, "confusion": result.confusion.to_dict("index")},
        ),
        Section(
            "statistics",
            "The recording beside its twins",
            f"Moments of spike counts, starting with those that {result.best} misses most. Percentages are "
            "shares of the time from the neurons' latency to the saccade.",
            tables={"statistics": statistics.loc[worst_first]},
        ),
        Section(
            "twins",
            "What was fitted",
            f"Each group of trials has its own diffusion. The neurons show it {result.latency:g} s later.",
            tables={"behaviour": result.behaviour, "units": result.units},
            values={"latency": result.latency, "twins": result.twins},
        ),
    ]
    title = "Comparison of mechanisms"
    return write_report(folder, title, sections, rec.describe(), inputs, options, result.seed, overwrite)
