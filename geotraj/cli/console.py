"""What a command shows: the account, progress bars, and how it ends."""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from geotraj.core.errors import GeotrajError
from geotraj.core.progress import reporting
from geotraj.tools import process
from geotraj.tools.model import Tool, reword
from geotraj.tools.options import READING

BAR_DELAY = 0.5
"""Seconds that a step must take before it gets a bar."""
_BAR = {"bar_format": "{desc} {percentage:3.0f}%|{bar}| {elapsed}", "leave": False, "miniters": 0}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Console(logging.Handler):
    """The account on standard output, and under it a bar for the current step on a terminal."""

    def __init__(self, tool: Tool) -> None:
        super().__init__()
        self.names = {option.name for option in (*tool.options, *READING)}
        self.names |= {layer.name for layer in tool.inputs[1:]}
        self.step = ""
        self.bar: Any = None

    def in_flags(self, message: str) -> str:
        """A library message with each option written as its flag."""
        return reword(message, self.names, lambda name, value: f"{flag(name)} {value}".strip())

    def say(self, text: str, *, err: bool = False) -> None:
        self.erase_bar()
        click.echo(text, err=err)

    def report(self, fraction: float, step: str) -> None:
        """The library's progress callback."""
        from tqdm import tqdm

        if step != self.step:
            self.erase_bar()
            self.step = step
            self.bar = tqdm(desc=step, total=1, delay=BAR_DELAY, disable=None, **_BAR)
        self.bar.update(fraction - self.bar.n)
        if fraction >= 1:
            self.erase_bar()

    def erase_bar(self) -> None:
        if self.step:
            self.bar.close()
        self.step = ""

    def emit(self, record: logging.LogRecord) -> None:
        message, is_warning = self.in_flags(record.getMessage()), record.levelno > logging.INFO
        self.say(f"Warning: {message}" if is_warning else message, err=is_warning)


@contextmanager
def session(tool: Tool) -> Iterator[Console]:
    """Show the library's account and progress, and reword its errors."""
    console = Console(tool)
    try:
        with (
            process.account(console),
            process.plain_errors(),
            reporting(console.report),
            _on_interrupt(_unwind),
        ):
            yield console
    except GeotrajError as error:
        raise GeotrajError(console.in_flags(str(error))) from None
    finally:
        console.erase_bar()


@contextmanager
def nothing_to_undo() -> Iterator[None]:
    """Let Ctrl-C end the process at once, without waiting for a compiler or a busy thread."""

    def leave(*_: object) -> None:
        os.write(2, b"\nStopped.\n")
        os._exit(130)

    with _on_interrupt(leave):
        yield


def _unwind(*_: object) -> None:
    raise KeyboardInterrupt


@contextmanager
def _on_interrupt(handler: Callable[..., None]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
