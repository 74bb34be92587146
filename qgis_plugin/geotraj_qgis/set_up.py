"""The Set up algorithm: a private Python environment in the user's profile."""

from __future__ import annotations

import shlex
import shutil
from typing import Any

from qgis.core import (
    QgsProcessingException,
    QgsProcessingMultiStepFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterFile,
    QgsProcessingParameterString,
)

from . import environment, installing, warming, worker
from .base import Algorithm
from .parameters import described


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
        self.addParameter(described(python, "3.11 or later. Searched for if left out.", True))
        options = QgsProcessingParameterString("PIP_OPTIONS", "Options for pip", optional=True)
        examples = "Such as --proxy URL, or with no internet, --no-index --find-links FOLDER."
        self.addParameter(described(options, examples, True))
        self.addOutput(QgsProcessingOutputString("INTERPRETER", "The environment's Python"))

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        python = str(environment.private_python())
        pip_options = _words(self.parameterAsString(parameters, "PIP_OPTIONS", context))
        base = self.parameterAsFile(parameters, "PYTHON", context)
        steps = QgsProcessingMultiStepFeedback(2, feedback)
        worker.end_early()
        installing.provide(base, pip_options, steps)
        steps.setCurrentStep(1)
        steps.setProgressText("Compiling geotraj and trying each algorithm")
        warming.warm_up(python, steps)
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
