"""How each output looks when QGIS loads it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsFillSymbol,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsProcessingLayerPostProcessorInterface,
    QgsProperty,
    QgsRendererCategory,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsSymbolLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtCore import QMetaType
from qgis.PyQt.QtGui import QColor

from .declared import Layer

LEGEND_LIMIT = 60
_HUE_START, _HUE_STEP, _SATURATION, _VALUE = 210, 137, 85, 80
_GREY = QColor(130, 130, 130, 60)
_INK = "#37474f"


def colour(number: int) -> QColor:
    """The colour of a route or cluster. Those with near numbers get far hues."""
    hue = (_HUE_START + _HUE_STEP * number) % 360
    return QColor.fromHsvF(hue / 360, _SATURATION / 100, _VALUE / 100)


def _routes(layer: Any) -> None:
    counts = {route["route"]: route["n_tracks"] for route in layer.getFeatures()}
    symbol = _arrowed(_scaled(layer, "n_tracks", 0.5, 2.2))
    _by_number(layer, "route", symbol, lambda number: f"Route {number}: {counts[number]:,} tracks")


def _tracks_on_routes(layer: Any) -> None:
    symbol = QgsLineSymbol.createSimple({"width": "0.2"})
    _by_number(layer, "route", symbol, "Route {}".format, "On no route", opacity=0.35)


def _clusters(layer: Any) -> None:
    _by_number(layer, "cluster", _plain(layer), "Cluster {}".format, "In no cluster")


def _outliers(layer: Any) -> None:
    odd, usual = _plain(layer), _plain(layer)
    odd.setColor(QColor("#d62728"))
    usual.setColor(_GREY)
    kinds = [QgsRendererCategory(1, odd, "Outlier"), QgsRendererCategory(0, usual, "Usual")]
    layer.setRenderer(QgsCategorizedSymbolRenderer('if("outlier", 1, 0)', kinds))


def _regions(layer: Any) -> None:
    look = {"color": "255,193,7,70", "outline_color": _INK, "outline_width": "0.3"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(look)))
    labels = QgsPalLayerSettings()
    texts = [field.name() for field in layer.fields() if field.type() == QMetaType.Type.QString]
    texts.sort(key=lambda name: (name.lower() != "name", "name" not in name.lower()))
    labels.fieldName = texts[0] if texts else "region"  # Only the user's own regions have text.
    text = labels.format()
    halo = text.buffer()
    halo.setEnabled(True)
    text.setBuffer(halo)
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def _flows(layer: Any) -> None:
    symbol = _arrowed(_scaled(layer, "n_tracks", 0.2, 0.9))
    symbol.setColor(QColor(_INK))
    symbol.setOpacity(0.45)
    symbol.symbolLayer(0).setUseCustomDashPattern(True)
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))


def _stops(layer: Any) -> None:
    symbol = QgsMarkerSymbol.createSimple({"color": "232,113,10,170", "outline_color": "white"})
    symbol.setDataDefinedSize(QgsProperty.fromExpression(_scaled(layer, "duration", 1.5, 5)))
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))


def _plain(layer: Any) -> Any:
    if layer.geometryType() == Qgis.GeometryType.Point:
        return QgsMarkerSymbol.createSimple({"size": "1.4", "outline_style": "no"})
    return QgsSymbol.defaultSymbol(layer.geometryType())


def _scaled(layer: Any, field: str, least: float, most: float) -> str:
    """An expression for millimetres that grow with the root of a field."""
    greatest = layer.maximumValue(layer.fields().indexOf(field)) or 1
    return f'{least} + {most - least:g} * sqrt(coalesce("{field}", 0) / {greatest})'


def _arrowed(width: str) -> Any:
    """A line of this width with arrowheads along it, and one in the middle of a short one."""
    head = QgsMarkerSymbol.createSimple({"name": "filled_arrowhead", "outline_style": "no"})
    head.setDataDefinedSize(QgsProperty.fromExpression(f"2.5 + 2 * ({width})"))
    heads = QgsMarkerLineSymbolLayer(True, 40)
    heads.setOffsetAlongLine(15)
    heads.setPlacements(Qgis.MarkerLinePlacement.Interval | Qgis.MarkerLinePlacement.LastVertex)
    heads.setSubSymbol(head)
    symbol = QgsLineSymbol.createSimple({"width": "1", "capstyle": "round", "joinstyle": "round"})
    symbol.symbolLayer(0).setDataDefinedProperty(
        QgsSymbolLayer.Property.StrokeWidth, QgsProperty.fromExpression(width)
    )
    symbol.appendSymbolLayer(heads)
    return symbol


def _by_number(
    layer: Any,
    field: str,
    symbol: Any,
    label: Callable[[int], str],
    label_of_none: str = "",
    opacity: float = 1,
) -> None:
    """A colour for each number in the field, over faint grey for -1."""

    def category(value: int | None, paint: QColor, text: str) -> Any:
        painted = symbol.clone()
        painted.setColor(paint)
        if value != -1:
            painted.setOpacity(opacity)
            for part in painted.symbolLayers():
                part.setRenderingPass(1)
        if value is None:
            for part in painted.symbolLayers():
                is_line = painted.type() == Qgis.SymbolType.Line
                key = (
                    QgsSymbolLayer.Property.StrokeColor
                    if is_line
                    else QgsSymbolLayer.Property.FillColor
                )
                hue = f'({_HUE_START} + {_HUE_STEP} * "{field}") % 360'
                rule = QgsProperty.fromExpression(f"color_hsv({hue}, {_SATURATION}, {_VALUE})")
                part.setDataDefinedProperty(key, rule)
        return QgsRendererCategory(value, painted, text)

    numbers = sorted(layer.uniqueValues(layer.fields().indexOf(field)) - {-1})
    categories = [category(n, colour(n), label(n)) for n in numbers[:LEGEND_LIMIT]]
    if len(numbers) > LEGEND_LIMIT:
        categories.append(category(None, QColor(_INK), f"{len(numbers) - LEGEND_LIMIT:,} more"))
    if label_of_none:
        categories.append(category(-1, _GREY, label_of_none))
    renderer = QgsCategorizedSymbolRenderer(field, categories)
    renderer.setUsingSymbolLevels(True)
    layer.setRenderer(renderer)


def _tracks(layer: Any) -> None:
    look = {"color": "31,111,196,140", "width": "0.25"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsLineSymbol.createSimple(look)))


# By output name, from the bottom of the map to the top.
_STYLES = {
    "trips": _tracks,
    "simplified": _tracks,
    "features": _tracks,
    "tracks": _tracks_on_routes,
    "matched": _tracks_on_routes,
    "outliers": _outliers,
    "groups": _clusters,
    "clusters": _clusters,
    "flows": _flows,
    "routes": _routes,
    "regions": _regions,
    "stops": _stops,
}


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Callable[[Any], None]) -> None:
        super().__init__()
        self.style = style

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        if layer.isSpatial():
            self.style(layer)
            layer.triggerRepaint()


_stylers: list[_Styler] = []
"""QGIS forgets the Python half of a post-processor that nothing refers to."""


def style_on_loading(output: Layer, layer_id: str, context: Any) -> None:
    if context.willLoadLayerOnCompletion(layer_id):
        _stylers.append(_Styler(_STYLES[output.name]))
        details = context.layerToLoadOnCompletionDetails(layer_id)
        details.setPostProcessor(_stylers[-1])
        details.layerSortKey = list(_STYLES).index(output.name)
