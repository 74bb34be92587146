"""The Set up algorithm: a private Python environment in the user's profile."""

from __future__ import annotations

import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingException,
    QgsProcessingMultiStepFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterFile,
    QgsProcessingParameterString,
)

from . import child, environment, worker
from .base import Algorithm
from .parameters import described

_CAN_MAKE_ONE = "import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 11))"
_PACKAGES_EXPECTED = 28  # With their own dependencies; it only paces the bar.
_OFFLINE = (
    "The packages could not be downloaded; go online, or under Options for pip give your proxy "
    "(--proxy URL) or a folder of wheels (--no-index --find-links FOLDER)"
)
_PIP_ADVICE = {
    ("No space left", "not enough space"): "The disk is full; free about 1.5 GB",
    ("connection broken", "NewConnectionError", "ProxyError", "timed out"): _OFFLINE,
    ("No matching distribution",): f"{_OFFLINE}, or failing that name another Python to build on",
}


class SetUp(Algorithm):
    def displayName(self) -> str:
        return "Set up"

    def shortDescription(self) -> str:
        return "Install what the other algorithms need. Run it once."

    def shortHelpString(self) -> str:
        return (
            "<p>Press Run, once. This downloads the Python packages that geotraj needs into a "
            "private environment in your QGIS profile, and compiles geotraj for this computer. "
            "It takes a few minutes and about 1 GB of disk.</p>"
            "<p>Nothing of QGIS's own is changed. If it is interrupted, run it again. To undo it, "
            "delete the folder <i>geotraj</i> in the profile's folder.</p>"
        )

    def createInstance(self) -> SetUp:
        return SetUp()

    def initAlgorithm(self, config: Any = None) -> None:
        python = QgsProcessingParameterFile("PYTHON", "Python to build on", optional=True)
        self.addParameter(described(python, "3.11 or later. QGIS's own if left out.", True))
        options = QgsProcessingParameterString("PIP_OPTIONS", "Options for pip", optional=True)
        examples = "Such as --proxy URL, or with no internet, --no-index --find-links FOLDER."
        self.addParameter(described(options, examples, True))
        self.addOutput(QgsProcessingOutputString("INTERPRETER", "The environment's Python"))

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        python = str(environment.private_python())
        pip_options = _words(self.parameterAsString(parameters, "PIP_OPTIONS", context))
        base = self.parameterAsFile(parameters, "PYTHON", context)
        steps = QgsProcessingMultiStepFeedback(2, feedback)
        if base or not (environment.is_set_up() and _is_sound(python, steps)):
            _create(_base_python(base, steps), steps)
        _install(python, pip_options, steps)
        steps.setCurrentStep(1)
        steps.setProgressText("Compiling geotraj and trying each algorithm")
        with tempfile.TemporaryDirectory() as folder, worker.start(python) as warming:
            worker.run(warming, {"warm_up": folder}, steps)
        shutil.copyfile(environment.REQUIREMENTS, environment.receipt())
        feedback.pushInfo("geotraj is ready.")
        if named := environment.named_python():
            feedback.pushWarning(f"{named} is used instead while {environment.SETTING} names it.")
        return {"INTERPRETER": python}


def _words(text: str) -> list[str]:
    """Split at spaces outside quotes; a backslash is part of a Windows path."""
    try:
        return shlex.split(text.replace("\\", "\\\\"))
    except ValueError:
        raise QgsProcessingException("A quote in Options for pip is not closed.") from None


def _succeeds(command: list[str], feedback: Any) -> bool:
    return child.run(command, feedback, feedback.pushDebugInfo).status == 0


def _is_sound(python: str, feedback: Any) -> bool:
    """An upgrade of QGIS can take away the Python that the environment was built on."""
    return _succeeds([python, "-c", "import pip, geopandas, numba"], feedback)


def _base_python(given: str, feedback: Any) -> str:
    """QGIS's own Python, which is not sys.executable on Windows and macOS, or one on the PATH."""
    names = (f"python3.{sys.version_info.minor}", "python3", "python")
    folders = (sys.prefix, Path(sys.prefix, "bin"), Path(sys.executable).parent)
    own = [str(Path(folder, name)) for folder in folders for name in names]
    others = [*(f"python3.{minor}" for minor in range(14, 10, -1)), "python3", "python"]
    for python in dict.fromkeys(map(shutil.which, [given] if given else own + others)):
        if python and not child.run([python, "-c", _CAN_MAKE_ONE], feedback, len).status:
            return python
    raise QgsProcessingException(
        "No Python 3.11 or later with venv was found; install one (on Debian or Ubuntu, the "
        "package python3-venv), and if it is not on the PATH, name it under Python to build on."
    )


def _create(base: str, feedback: Any) -> None:
    folder = environment.folder()
    feedback.setProgressText(f"Making an environment in {folder}")
    environment.receipt().unlink(missing_ok=True)
    if not _succeeds([base, "-m", "venv", "--clear", str(folder)], feedback):
        raise QgsProcessingException(
            f"No environment could be made in {folder}; check that it is writable and has room."
        )


def _install(python: str, options: list[str], feedback: Any) -> None:
    def show(line: str) -> None:
        if line.startswith("Collecting"):
            feedback.setProgress(min(70, feedback.progress() + 70 / _PACKAGES_EXPECTED))
            feedback.pushConsoleInfo(line.partition(" (from")[0])
        elif line.startswith("Installing"):
            feedback.setProgressText("Unpacking and byte-compiling them")
        elif line.startswith(("Successfully", "WARNING: Retrying", "ERROR")):
            feedback.pushConsoleInfo(line)

    feedback.setProgressText("Fetching packages")
    pip = [python, "-m", "pip", "install", "--only-binary=:all:", "--compile", "--no-input"]
    pip += ["--progress-bar=off", "--disable-pip-version-check", "--retries=2"]
    ended = child.run([*pip, "-r", str(environment.REQUIREMENTS), *options], feedback, show)
    if ended.status:
        printed = "\n".join(ended.last_lines)
        known = (
            advice for signs, advice in _PIP_ADVICE.items() if any(s in printed for s in signs)
        )
        last = printed.rpartition("\n")[2]
        advice = next(known, f"pip could not install the packages ({last}); mend that")
        raise QgsProcessingException(f"{advice}, then run Set up again.")
