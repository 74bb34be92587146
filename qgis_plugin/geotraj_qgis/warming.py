"""Compiling the library's kernels ahead of the first analysis."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsMessageLog, QgsProcessingException, QgsProcessingFeedback, QgsTask

from . import environment, worker
from .child import Cancelled


def warm_up(python: str, feedback: Any) -> None:
    """Run every tool once in this Python, and remember that it has been done."""
    with worker.scratch_folder() as folder, worker.start(python) as working:
        worker.run(working, {"warm_up": str(folder)}, feedback)
    _record().parent.mkdir(exist_ok=True)
    _record().write_text(_stamp(python), "utf-8")


def is_warm(python: str) -> bool:
    """Whether this copy of the plugin has been compiled for this Python."""
    return _record().exists() and _record().read_text("utf-8") == _stamp(python)


class Task(QgsTask):
    """The warm-up in the background, after an upgrade or for a Python that Set up did not make."""

    def __init__(self, python: str) -> None:
        quiet = QgsTask.Flag.CanCancel | QgsTask.Flag.CancelWithoutPrompt | QgsTask.Flag.Silent
        super().__init__("Compiling geotraj", quiet)
        self.python, self.feedback = python, QgsProcessingFeedback(False)
        self.working = threading.Lock()

    def run(self) -> bool:
        with self.working:
            try:
                warm_up(self.python, self.feedback)
            except Cancelled:
                return False
            except (QgsProcessingException, OSError) as error:
                QgsMessageLog.logMessage(str(error), "geotraj", Qgis.MessageLevel.Warning, False)
                return False
        return True

    def cancel(self) -> None:
        self.feedback.cancel()
        super().cancel()

    def stop(self) -> None:
        """End the worker and wait: on Windows it would keep the plugin from being removed."""
        self.feedback.cancel()
        with self.working:
            pass


def _record() -> Path:
    return environment.folder().with_name("compiled.txt")


def _stamp(python: str) -> str:
    """Installing the plugin anew deletes the compiled kernels, and gives its files a new time."""
    return f"{python}\n{environment.REQUIREMENTS.stat().st_mtime_ns}\n"
