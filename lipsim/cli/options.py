"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from lipsim.model import Model

path = click.Path(path_type=Path)
files = click.argument("files", nargs=-1, required=True, type=path)
trials = click.option("--trials", metavar="QUERY", help='Use only these trials, such as "rt > 0.2".')
units = click.option("--units", metavar="QUERY", help="Use only these units, such as \"area == 'LIP'\".")
force = click.option("--force", is_flag=True, help="Replace existing output.")
threads = click.option("--threads", type=click.IntRange(min=1), help="Threads to use.  [default: all cores]")
seed = click.option("--seed", type=click.IntRange(min=0), help="Random seed.  [default: a fresh one, saved]")
dt = click.option("--dt", default=0.001, show_default=True, help="The time step in seconds.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler.  [default: local cores]")
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Change a field of the model, such as decision.lapse=0.02. Values are TOML. Repeat as needed.",
)


def read_model(source: str) -> "Model":
    """The preset or TOML file named by `source`."""
    from lipsim.model import Model, preset

    return Model.load(source) if Path(source).is_file() or Path(source).suffix else preset(source)


def apply_settings(model: "Model", settings: tuple[str, ...]) -> "Model":
    """The model with each --set applied."""
    return model.replace(parse_pairs(settings, "--set"))


def parse_pairs(pairs: tuple[str, ...], option: str, lists: bool = False) -> dict[str, Any]:
    """Each NAME=VALUE. With `lists`, the value is several, separated by commas."""
    from lipsim.model.toml import parse_value

    found = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise click.BadParameter(
                f"{pair!r} is not NAME=VALUE, like decision.bound=0.9", param_hint=option
            )
        found[name] = (
            [parse_value(item, name) for item in text.split(",")] if lists else parse_value(text, name)
        )
    return found
