"""What QGIS loads: the provider, and in the desktop a small menu."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsApplication
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QPushButton

from . import environment, warming, worker
from .base import ICON
from .provider import Provider

EXAMPLE_MODEL = Path(__file__).parent / "models" / "routes_without_outliers.model3"


class Plugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.menu: Any = None
        self.warming: warming.Task | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.menu = self.iface.pluginMenu().addMenu(QIcon(ICON), "geotraj")
        self.menu.addAction("Mine routes…", lambda: _open_algorithm("mineroutes"))
        self.menu.addAction("Set up…", lambda: _open_algorithm("setup"))
        self.menu.addAction("Example model…", _open_example_model)
        if environment.problem():
            self._offer_set_up()
        elif not warming.is_warm(python := environment.python()):
            self.warming = warming.Task(python)
            QgsApplication.taskManager().addTask(self.warming)

    def unload(self) -> None:
        worker.end_early()
        if self.warming is not None:
            self.warming.stop()
        if self.menu is not None:
            self.iface.pluginMenu().removeAction(self.menu.menuAction())
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = self.menu = self.warming = None

    def _offer_set_up(self) -> None:
        bar = self.iface.messageBar()
        notice = bar.createMessage("geotraj", "One step is left before its first use.")
        button = QPushButton("Set up…", notice)
        button.clicked.connect(lambda: bar.popWidget(notice))
        button.clicked.connect(lambda: _open_algorithm("setup"))
        notice.layout().addWidget(button)
        bar.pushWidget(notice, Qgis.MessageLevel.Info, 0)


def _open_algorithm(name: str) -> None:
    from qgis import processing

    processing.execAlgorithmDialog(f"geotraj:{name}")


def _open_example_model() -> None:
    from processing.modeler.ModelerDialog import ModelerDialog

    designer = ModelerDialog.create()
    designer.loadModel(str(EXAMPLE_MODEL))
    designer.show()
