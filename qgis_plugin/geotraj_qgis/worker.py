"""This end of the exchange with the library's worker (geotraj/tools/worker.py)."""

from __future__ import annotations

import html
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from qgis.core import (
    QgsMessageLog,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingUtils,
)
from qgis.PyQt.QtCore import QTimer

from . import child, environment
from .declared import MESSAGE_MARK

_STEP_SHARE = 0.15
_EARLY_MILLISECONDS = 300_000
_early: dict[str, child.Child] = {}


class _Listener:
    """Shows the worker's messages. The number of steps is not known beforehand, so each takes
    a share of what is left of the bar, which therefore never moves back."""

    def __init__(self, feedback: QgsProcessingFeedback, reword: Callable[[str], str]) -> None:
        self.feedback, self.reword = feedback, reword
        self.step, self.step_start, self.error = "", 0.0, ""

    def __call__(self, line: str) -> None:
        _, marked, text = line.partition(MESSAGE_MARK)
        message = json.loads(text) if marked else {}
        if "step" in message:
            self._advance(message["fraction"], message["step"])
        elif "info" in message:
            self.feedback.pushInfo(self.reword(message["info"]))
        elif "warning" in message:
            self.feedback.pushWarning(self.reword(message["warning"]))
        elif "summary" in message:
            summary = self.reword(message["summary"])
            self.feedback.pushFormattedMessage(f"<pre>{html.escape(summary)}</pre>", summary)
        elif "error" in message:
            self.error = self.reword(message["error"])

    def _advance(self, fraction: float, step: str) -> None:
        if step != self.step:
            self.step, self.step_start = step, self.feedback.progress()
        reached = self.step_start + (100 - self.step_start) * _STEP_SHARE * fraction
        self.feedback.setProgress(max(reached, self.feedback.progress()))


@contextmanager
def scratch_folder(context: Any = None) -> Iterator[Path]:
    """A folder for one job's files. On Windows `mkdtemp` never ends where it may not write."""
    folder = Path(QgsProcessingUtils.tempFolder(context), uuid4().hex)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def start(python: str) -> child.Child:
    """A worker, which loads the library while it waits for its job."""
    return _early.pop(python, None) or child.Child([python, "-m", "geotraj.tools.worker"])


def start_early() -> None:
    """Let the next worker load while QGIS still does, or while the user fills in a dialog."""
    with suppress(QgsProcessingException):  # The algorithm will meet the same error, and report it.
        python = environment.python()
        _early[python] = start(python)
        QTimer.singleShot(_EARLY_MILLISECONDS, end_early)


def end_early() -> None:
    """End a worker that has had no job: it holds memory, and on Windows the plugin's files."""
    for python in list(_early):
        with _early.pop(python, nullcontext()):
            pass


def run(
    worker: child.Child,
    job: dict[str, Any],
    feedback: QgsProcessingFeedback,
    reword: Callable[[str], str] = str,
) -> None:
    """Have a worker do its job, and raise its error if it has one."""
    worker.send(json.dumps(job))
    listener = _Listener(feedback, reword)
    ended = worker.follow(feedback, listener)
    if ended.status:
        raise QgsProcessingException(listener.error or _explain(worker.command[0], ended))


def _explain(python: str, ended: child.Ended) -> str:
    """A sentence for a worker that died without saying why. Its output goes to the message log."""
    printed = [line for line in ended.last_lines if MESSAGE_MARK not in line]
    QgsMessageLog.logMessage("\n".join(printed), "geotraj", notifyUser=False)
    last = printed[-1] if printed else f"exit status {ended.status}"
    if ended.status == -9:
        return "The system ended geotraj's worker, probably for lack of memory; use fewer features."
    if last.startswith(("ModuleNotFoundError", "ImportError", "SyntaxError")):
        advice = environment.SET_UP
        if python != str(environment.private_python()):
            advice = f"name Python 3.11 or later with the packages in {environment.REQUIREMENTS}"
        return f"{python} cannot run geotraj ({last}); {advice}."
    return f"geotraj's worker failed ({last}); the Log Messages panel has the details."
