"""geotraj's tools as QGIS Processing algorithms. The library itself runs in a worker process."""

from typing import Any

from qgis.PyQt.QtCore import QCoreApplication


def classFactory(iface: Any) -> Any:
    from . import worker

    asked = {word for word in QCoreApplication.arguments() if word.startswith("geotraj:")}
    if asked - {"geotraj:setup"}:  # qgis_process is about to run a tool.
        worker.start_early()

    from .plugin import Plugin

    return Plugin(iface)
