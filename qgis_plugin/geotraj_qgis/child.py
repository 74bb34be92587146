"""Running another Python as a child process that cancelling ends."""

from __future__ import annotations

import os
import queue
import signal
import subprocess  # nosec B404
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from .declared import LIBRARY

# These would point the child at QGIS's own Python, PROJ or GDAL, or make pip install elsewhere.
_NOT_INHERITED = (
    *("PYTHONHOME", "PYTHONPATH", "PYTHONEXECUTABLE", "PYTHONSAFEPATH", "__PYVENV_LAUNCHER__"),
    "PYTHONDONTWRITEBYTECODE",
    *("PROJ_", "GDAL_", "OGR_", "GEOTIFF_", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"),
)
_POLL_SECONDS = 0.1


class Cancelled(Exception):
    """The user pressed Cancel."""


class Ended(NamedTuple):
    status: int
    last_lines: list[str]


class Child:
    """A command, started at once in the bundled library's folder. Leaving its block ends it."""

    def __init__(self, command: list[str]) -> None:
        self.command, self.process = command, _start(command)
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self.reader = threading.Thread(target=self._drain, daemon=True)
        self.reader.start()

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *error: Any) -> None:
        if self.process.poll() is None:
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)  # Its own children too.
        self.reader.join()
        with suppress(OSError):
            self.process.__exit__(*error)

    def send(self, line: str) -> None:
        with suppress(OSError):  # It has died, and `follow` will show why.
            print(line, file=self.process.stdin, flush=True)

    def follow(self, feedback: QgsProcessingFeedback, on_line: Callable[[str], object]) -> Ended:
        """Hand on each line that it prints, until it ends or the user cancels."""
        last: deque[str] = deque(maxlen=200)
        while not feedback.isCanceled():
            with suppress(queue.Empty):
                if (line := self.lines.get(timeout=_POLL_SECONDS)) is None:
                    return Ended(self.process.wait(), list(last))
                last.append(line)
                on_line(line)
        raise Cancelled

    def _drain(self) -> None:
        for line in self.process.stdout or ():
            if line.strip():
                self.lines.put(line.rstrip())
        self.lines.put(None)


def run(
    command: list[str], feedback: QgsProcessingFeedback, on_line: Callable[[str], object]
) -> Ended:
    with Child(command) as child:
        return child.follow(feedback, on_line)


def _start(command: list[str]) -> subprocess.Popen[str]:
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(_NOT_INHERITED)}
    try:
        return subprocess.Popen(  # nosec B603
            command,
            cwd=LIBRARY,
            env={**inherited, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1", "MPLBACKEND": "Agg"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(
            f"{command[0]} could not be started ({error.strerror}); name a working Python."
        ) from None
