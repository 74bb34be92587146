"""What an output gets as QGIS loads it: its style, its place in the stack, and its times."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis, QgsProcessingLayerPostProcessorInterface
from qgis.PyQt.QtCore import QMetaType

from .declared import Layer
from .styles import STYLES


class Dresser(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        if layer.isSpatial():
            STYLES[self.name](layer)
            _follow_times(layer)
            layer.triggerRepaint()


_dressers: list[Dresser] = []
"""QGIS forgets the Python half of a post-processor that nothing refers to."""


def dress_on_loading(output: Layer, layer_id: str, context: Any) -> None:
    if output.name in STYLES and context.willLoadLayerOnCompletion(layer_id):
        _dressers.append(Dresser(output.name))
        details = context.layerToLoadOnCompletionDetails(layer_id)
        details.setPostProcessor(_dressers[-1])
        details.layerSortKey = list(STYLES).index(output.name)


def _follow_times(layer: Any) -> None:
    """Let the Temporal Controller show each feature while it lasts, or at its moment."""
    times = [field.name() for field in layer.fields() if field.type() == QMetaType.Type.QDateTime]
    if not times:
        return
    start = next((name for name in ("t_start", "time") if name in times), times[0])
    properties = layer.temporalProperties()
    properties.setStartField(start)
    if "t_end" in times:
        properties.setEndField("t_end")
        properties.setMode(Qgis.VectorTemporalMode.FeatureDateTimeStartAndEndFromFields)
    else:
        properties.setMode(Qgis.VectorTemporalMode.FeatureDateTimeInstantFromField)
    properties.setIsActive(True)
