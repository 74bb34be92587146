"""Running another Python as a child process that cancelling ends."""

from __future__ import annotations

import os
import queue
import signal
import subprocess  # nosec B404
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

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


def run(
    command: list[str], feedback: QgsProcessingFeedback, on_line: Callable[[str], object]
) -> Ended:
    """Run a command in the bundled library's folder, handing on each line that it prints."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    last: deque[str] = deque(maxlen=200)
    with _start(command) as process:
        reader = threading.Thread(target=_drain, args=(process.stdout, lines), daemon=True)
        reader.start()
        try:
            while (line := _next_line(lines, feedback)) is not None:
                last.append(line)
                on_line(line)
            process.wait()
        finally:
            _end(process)
            reader.join()
    return Ended(process.returncode, list(last))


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


def _drain(stream: Iterable[str], lines: queue.SimpleQueue[str | None]) -> None:
    for line in stream:
        if line.strip():
            lines.put(line.rstrip())
    lines.put(None)


def _next_line(lines: queue.SimpleQueue[str | None], feedback: QgsProcessingFeedback) -> str | None:
    while not feedback.isCanceled():
        try:
            return lines.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            continue
    raise Cancelled


def _end(process: subprocess.Popen[str]) -> None:
    """End the child and, where it leads a process group, its own children."""
    if process.poll() is None:
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
