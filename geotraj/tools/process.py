"""What both doors need of a process whose only job is one tool."""

import errno
import gc
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from geotraj.core.errors import GeotrajError

_NO_MEMORY = ("std::bad_alloc", "can't start new thread")  # As GEOS and threading say it.


def take_over() -> None:
    """Settings for the whole process, to make before the stack is imported."""
    os.environ["MPLBACKEND"] = "Agg"
    # Importing the stack and making geometries allocate millions of objects that are no garbage.
    gc.set_threshold(1_000_000)


@contextmanager
def account(handler: logging.Handler) -> Iterator[None]:
    """Send the library's log, and warnings without their source lines, to `handler`."""
    log = logging.getLogger("geotraj")
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: log.warning("%s", message)
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn the failures that are the machine's into a GeotrajError of one sentence."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise GeotrajError("The disk is full; make room, or write to another.") from None
        raise GeotrajError(
            f"{error.filename or 'A file'} cannot be used ({error.strerror or error}); "
            "check the path and its permissions."
        ) from None
    except Exception as error:
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _NO_MEMORY):
            raise GeotrajError(
                "There is not enough memory; close other programs, or give less data at a time."
            ) from None
        raise
