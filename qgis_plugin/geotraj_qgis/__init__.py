"""geotraj's tools as QGIS Processing algorithms. The library itself runs in a worker process."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .plugin import Plugin

    return Plugin(iface)
