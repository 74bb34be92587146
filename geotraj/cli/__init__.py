"""The ``geotraj`` command. Nothing heavy is imported until a command has work to do."""

import gc
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from geotraj.cli.commands import geotraj
from geotraj.core.errors import GeotrajError
from geotraj.tools import process


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, 130 for an interrupt."""
    try:
        return geotraj.main(arguments, "geotraj", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.UsageError as error:
        see = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
        return _refuse(error.format_message() + see)
    except GeotrajError as error:
        return _refuse(str(error))
    except click.Abort:
        click.echo("Stopped.", err=True)
        return 130


def main() -> NoReturn:
    """The entry point."""
    process.take_over()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    status = run()
    gc.freeze()  # Spares the interpreter a search for garbage on its way out.
    sys.exit(status)


def _refuse(message: str) -> int:
    click.echo("Error: " + " ".join(message.splitlines()), err=True)
    return 2
