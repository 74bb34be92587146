"""Progress and cancelling, without passing a callback down through every call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Progress = Callable[[float, str], object]
"""Called with the fraction of the current step that is done, and its name. It may raise."""

_listener: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting(progress: Progress | None) -> Iterator[None]:
    """Send every `report` made in this block to `progress`; None keeps the outer listener."""
    token = _listener.set(progress or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)


def report(fraction: float, step: str) -> None:
    """Tell the listener, if there is one. Whatever it raises cancels the work."""
    if listener := _listener.get():
        listener(fraction, step)
