"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from lipsim.model import Model

force = click.option("--force", is_flag=True, help="Replace existing output.")
threads = click.option("--threads", type=click.IntRange(min=1), help="Threads to use.  [default: all cores]")
seed = click.option("--seed", type=click.IntRange(min=0), help="Random seed.  [default: a fresh one, saved]")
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
    from lipsim.model.toml import parse_value

    changes = {}
    for setting in settings:
        name, equals, value = (text.strip() for text in setting.partition("="))
        if not equals:
            raise click.BadParameter(
                f"{setting!r} is not NAME=VALUE, like decision.bound=0.9", param_hint="--set"
            )
        changes[name] = parse_value(value, name)
    return model.replace(changes)
