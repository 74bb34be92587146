"""What every algorithm of the provider shares."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingAlgorithm, QgsProcessingException
from qgis.PyQt.QtGui import QIcon

from .child import Cancelled

ICON = str(Path(__file__).with_name("icon.svg"))


class Algorithm(QgsProcessingAlgorithm):
    def name(self) -> str:
        return self.displayName().lower().replace(" ", "")

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def svgIconPath(self) -> str:
        return ICON

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        """`processAlgorithm`, but it may raise Cancelled or OSError."""
        raise NotImplementedError

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, Any]:
        try:
            return self.work(parameters, context, feedback)
        except Cancelled:
            return {}
        except OSError as error:
            raise QgsProcessingException(
                f"{error.filename or 'A file'} could not be written ({error.strerror}); "
                "check that its folder is writable and has room."
            ) from None
