"""How each output looks when QGIS loads it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsExpression,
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

from .declared import PALETTE, Layer

LEGEND_LIMIT = 36
_GREY, _INK = "#828282", "#37474f"
_COLOURED = {
    Qgis.SymbolType.Marker: QgsSymbolLayer.Property.FillColor,
    Qgis.SymbolType.Line: QgsSymbolLayer.Property.StrokeColor,
    Qgis.SymbolType.Fill: QgsSymbolLayer.Property.FillColor,
}


def _routes(layer: Any) -> None:
    counts = {route["route"]: route["n_tracks"] for route in layer.getFeatures()}
    places = Qgis.MarkerLinePlacement.Interval | Qgis.MarkerLinePlacement.LastVertex
    symbol = _arrowed(_scaled(layer, "n_tracks", 0.3, 1.8), places)
    _by_number(layer, "route", symbol, lambda number: f"Route {number}: {counts[number]:,} tracks")


def _tracks_on_routes(layer: Any) -> None:
    symbol = QgsLineSymbol.createSimple({"width": "0.2"})
    symbol.setOpacity(0.3)
    _by_number(layer, "route", symbol, "Route {}".format, "On no route")


def _clusters(layer: Any) -> None:
    _by_number(layer, "cluster", _plain(layer), "Cluster {}".format, "In no cluster")


def _outliers(layer: Any) -> None:
    odd = QgsRendererCategory(1, _painted(_plain(layer), "#d62728"), "Outlier")
    usual = QgsRendererCategory(0, _faint(_plain(layer)), "Usual")
    renderer = QgsCategorizedSymbolRenderer('if("outlier", 1, 0)', [odd, usual])
    renderer.setUsingSymbolLevels(True)
    layer.setRenderer(renderer)


def _regions(layer: Any) -> None:
    look = {"color": "255,193,7,35", "outline_color": "#b08a2e", "outline_width": "0.25"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(look)))
    labels = QgsPalLayerSettings()
    texts = [field.name() for field in layer.fields() if field.type() == QMetaType.Type.QString]
    texts.sort(key=lambda name: (name.lower() != "name", "name" not in name.lower()))
    labels.fieldName = QgsExpression.quotedColumnRef(texts[0]) if texts else "'R' || region"
    labels.isExpression = True
    text = labels.format()
    halo = text.buffer()
    halo.setEnabled(True)
    text.setBuffer(halo)
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def _flows(layer: Any) -> None:
    symbol = _arrowed(_scaled(layer, "n_tracks", 0.1, 0.6), Qgis.MarkerLinePlacement.CentralPoint)
    symbol.setColor(QColor(_INK))
    strength = QgsProperty.fromExpression(_scaled(layer, "n_tracks", 5, 60))
    symbol.setDataDefinedProperty(QgsSymbol.Property.Opacity, strength)
    symbol.symbolLayer(0).setWidth(0.3)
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
    """An expression for a value that grows with the root of a field."""
    greatest = layer.maximumValue(layer.fields().indexOf(field)) or 1
    return f'{least} + {most - least:g} * sqrt(coalesce("{field}", 0) / {greatest})'


def _arrowed(width: str, places: Any) -> Any:
    """A line of this width with arrowheads at these places."""
    head = QgsMarkerSymbol.createSimple({"name": "filled_arrowhead", "outline_style": "no"})
    head.setDataDefinedSize(QgsProperty.fromExpression(f"2.5 + 2 * ({width})"))
    heads = QgsMarkerLineSymbolLayer(True, 40)
    heads.setPlacements(Qgis.MarkerLinePlacements(places))
    heads.setSubSymbol(head)
    symbol = QgsLineSymbol.createSimple({"width": "1", "capstyle": "round", "joinstyle": "round"})
    symbol.symbolLayer(0).setDataDefinedProperty(
        QgsSymbolLayer.Property.StrokeWidth, QgsProperty.fromExpression(width)
    )
    symbol.appendSymbolLayer(heads)
    return symbol


def _by_number(
    layer: Any, field: str, symbol: Any, label: Callable[[int], str], label_of_none: str = ""
) -> None:
    """The report's colour for each number in the field, over faint grey for -1."""
    numbers = sorted(layer.uniqueValues(layer.fields().indexOf(field)) - {-1})
    categories = [
        QgsRendererCategory(n, _painted(symbol, PALETTE[n % len(PALETTE)]), label(n))
        for n in numbers[:LEGEND_LIMIT]
    ]
    if len(numbers) > LEGEND_LIMIT:
        others = _painted(symbol, _INK)
        rule = f'array{PALETTE}["{field}" % {len(PALETTE)}]'
        for part in others.symbolLayers():
            part.setDataDefinedProperty(_COLOURED[others.type()], QgsProperty.fromExpression(rule))
        categories.append(
            QgsRendererCategory(None, others, f"{len(numbers[LEGEND_LIMIT:]):,} more")
        )
    if label_of_none:
        categories.append(QgsRendererCategory(-1, _faint(symbol), label_of_none))
    renderer = QgsCategorizedSymbolRenderer(field, categories)
    renderer.setUsingSymbolLevels(True)
    layer.setRenderer(renderer)


def _painted(symbol: Any, colour: str) -> Any:
    """A copy in this colour, drawn over the faint ones."""
    painted = symbol.clone()
    painted.setColor(QColor(colour))
    for part in painted.symbolLayers():
        part.setRenderingPass(1)
    return painted


def _faint(symbol: Any) -> Any:
    faint = symbol.clone()
    faint.setColor(QColor(_GREY))
    faint.setOpacity(0.3)
    return faint


def _tracks(layer: Any) -> None:
    look = {"color": "31,111,196,140", "width": "0.25"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsLineSymbol.createSimple(look)))


# By output name, from the bottom of the map to the top.
_STYLES = {
    "regions": _regions,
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
