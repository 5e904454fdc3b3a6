"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from lipsim.model import Model

Texts = tuple[str, ...]  # The values of a repeated option.
path = click.Path(path_type=Path)
count = click.IntRange(min=1)
files = click.argument("files", nargs=-1, required=True, type=path)
trials = click.option("--trials", metavar="QUERY", help='Use only these trials, such as "rt > 0.2".')
units = click.option("--units", metavar="QUERY", help="Use only these units, such as \"area == 'LIP'\".")
condition = click.option(
    "--condition",
    metavar="COLUMN",
    help="Labels that each get a drift.  [default: found if there is no coherence]",
)
force = click.option("--force", is_flag=True, help="Replace existing output.")
threads = click.option("--threads", type=count, help="Threads to use.  [default: all cores]")
seed = click.option("--seed", type=click.IntRange(min=0), help="Random seed.  [default: a fresh one, saved]")
dt = click.option("--dt", default=0.001, show_default=True, help="The time step in seconds.")
scheduler = click.option("--scheduler", "executor", metavar="ADDRESS", help="Run on this Dask scheduler.")
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Change a field of the model, such as decision.lapse=0.02. Values are TOML. Repeat as needed.",
)


def read_model(source: str, settings: Texts = ()) -> "Model":
    """The preset or TOML file named by `source`, with each --set applied."""
    from lipsim.model import Model, preset

    model = Model.load(source) if Path(source).is_file() or Path(source).suffix else preset(source)
    return model.replace(parse_pairs(settings, "--set"))


def parse_pairs(given: Texts, option: str, lists: bool = False) -> dict[str, Any]:
    """Each NAME=VALUE, with the value as TOML. With `lists`, it is several, separated by commas."""
    from lipsim.model.toml import parse_value

    texts = dict(_pair(text, option) for text in given)
    if lists:
        return {name: [parse_value(item, name) for item in text.split(",")] for name, text in texts.items()}
    return {name: parse_value(text, name) for name, text in texts.items()}


def pairs(_: click.Context, __: click.Parameter, given: Texts) -> dict[str, str] | None:
    """The callback that makes a dict of a repeated NAME=VALUE option."""
    if len(found := dict(map(_pair, given))) < len(given):
        raise click.BadParameter("it must be NAME=VALUE, with each name given once")
    return found or None


def _pair(text: str, option: str | None = None) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise click.BadParameter(f"{text!r} is not NAME=VALUE; give both", param_hint=option)
    return name, value
