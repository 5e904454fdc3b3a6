"""The `lipsim` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from lipsim import __version__
from lipsim._support.helpers import waste_less

from . import analyze, compare, decode, demo, export, fit, import_, info, power, simulate, sweep
from .waiting import clock

_MODULES = (analyze, compare, decode, demo, export, fit, import_, info, power, simulate, sweep)
_COMMANDS = [module.command for module in _MODULES]


@click.group(context_settings={"help_option_names": ["-h", "--help"]}, commands=_COMMANDS)
@click.version_option(__version__, prog_name="lipsim")
@click.pass_context
def lipsim(context: click.Context) -> None:
    """Simulate, store and analyse the neurons and behaviour of perceptual decisions."""
    context.with_resource(clock(f"lipsim {context.invoked_subcommand}"))


def main(args: Sequence[str] | None = None) -> None:
    """Run a command. A bad argument or input gets one line and a non-zero exit."""
    if args is None:  # The command line itself, and not a call from someone's program.
        waste_less()
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: click.echo(f"lipsim: warning: {message}", err=True)
        try:
            lipsim.main(args, prog_name="lipsim", standalone_mode=False)
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message())
        except click.ClickException as error:
            _fail(error.format_message(), error.exit_code)
        except click.Abort:
            _fail("interrupted", 130)
        except (ValueError, OSError, ImportError, MemoryError) as error:
            _fail(str(error) or type(error).__name__, 1)


def _fail(message: str, code: int) -> NoReturn:
    click.echo(f"lipsim: error: {' '.join(message.splitlines())}", err=True)
    sys.exit(code)
