"""The symbols and renderers that the styles are made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsFeatureRequest,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsProperty,
    QgsRendererCategory,
    QgsSymbol,
    QgsSymbolLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from .declared import PALETTE

LEGEND_LIMIT = 36
GREY, INK, RED = "#828282", "#37474f", "#d62728"
SIDE_GAP = 0.15
"""Millimetres between a line that is drawn on its own side and where it really lies."""
_Property = QgsSymbolLayer.Property
_COLOURED = {
    Qgis.SymbolType.Marker: _Property.FillColor,
    Qgis.SymbolType.Line: _Property.StrokeColor,
    Qgis.SymbolType.Fill: _Property.FillColor,
}


def plain(layer: Any) -> Any:
    """A simple symbol for the layer's kind of geometry."""
    if layer.geometryType() == Qgis.GeometryType.Point:
        return QgsMarkerSymbol.createSimple({"size": "1.4", "outline_style": "no"})
    return QgsSymbol.defaultSymbol(layer.geometryType())


def scaled(layer: Any, field: str, least: float, most: float) -> str:
    """An expression for a value that grows with the root of a field."""
    greatest = layer.maximumValue(layer.fields().indexOf(field)) or 1
    return f'({least} + {most - least:g} * sqrt(coalesce("{field}", 0) / {greatest}))'


def one_way(width: str) -> Any:
    """A line of this width, drawn to the right of travel so that both directions show."""
    symbol = QgsLineSymbol.createSimple({"width": "1", "capstyle": "round", "joinstyle": "round"})
    define(symbol.symbolLayer(0), _Property.StrokeWidth, width)
    define(symbol.symbolLayer(0), _Property.Offset, _aside(width))
    return symbol


def arrowed(width: str, places: Any, shown_if: str = "true") -> Any:
    """`one_way`, with arrowheads at these places."""
    head = QgsMarkerSymbol.createSimple({"name": "filled_arrowhead", "outline_style": "no"})
    head.setDataDefinedSize(QgsProperty.fromExpression(f"2.2 + 1.6 * {width}"))
    heads = QgsMarkerLineSymbolLayer(True, 40)
    heads.setOffsetAlongLine(20)
    heads.setAverageAngleLength(3)
    heads.setPlacements(Qgis.MarkerLinePlacements(places))
    heads.setSubSymbol(head)
    define(heads, _Property.Offset, _aside(width))
    define(heads, _Property.LayerEnabled, shown_if)
    symbol = one_way(width)
    symbol.appendSymbolLayer(heads)
    return symbol


def define(part: Any, key: Any, expression: str) -> None:
    """Let an expression give a property of a symbol or of one of its layers."""
    part.setDataDefinedProperty(key, QgsProperty.fromExpression(expression))


def painted(symbol: Any, colour: str) -> Any:
    """A copy in this colour."""
    copy = symbol.clone()
    copy.setColor(QColor(colour))
    return copy


def faint(symbol: Any) -> Any:
    copy = painted(symbol, GREY)
    copy.setOpacity(0.3)
    return copy


def numbered(layer: Any, field: str, symbol: Any, label: Callable[[int], str]) -> list[Any]:
    """A category in the report's colour for each number from 0; past the legend's limit, one."""
    numbers = sorted(layer.uniqueValues(layer.fields().indexOf(field)) - {-1})
    categories = [
        QgsRendererCategory(n, painted(symbol, PALETTE[n % len(PALETTE)]), label(n))
        for n in numbers[:LEGEND_LIMIT]
    ]
    if rest := len(numbers[LEGEND_LIMIT:]):
        others = painted(symbol, INK)
        _colour_by(others, f'array{PALETTE}["{field}" % {len(PALETTE)}]')
        categories.append(QgsRendererCategory(None, others, f"{rest:,} more"))
    return categories


def categorize(layer: Any, expression: str, categories: Iterable[Any], order: str = "") -> None:
    """Draw a layer by categories; features with a greater `order` lie on top."""
    use(layer, QgsCategorizedSymbolRenderer(expression, list(categories)), order)


def use(layer: Any, renderer: Any, order: str = "") -> None:
    if order:
        renderer.setOrderBy(QgsFeatureRequest.OrderBy([QgsFeatureRequest.OrderByClause(order)]))
        renderer.setOrderByEnabled(True)
    layer.setRenderer(renderer)


def label_with(layer: Any, expression: str) -> None:
    """Label each feature, with a halo."""
    labels = QgsPalLayerSettings()
    labels.fieldName, labels.isExpression = expression, True
    text = labels.format()
    text.setSize(8)
    halo = text.buffer()
    halo.setEnabled(True)
    text.setBuffer(halo)
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def _colour_by(symbol: Any, expression: str) -> None:
    for part in symbol.symbolLayers():
        define(part, _COLOURED[symbol.type()], expression)
        if part.subSymbol():
            _colour_by(part.subSymbol(), expression)


def _aside(width: str) -> str:
    return f"{width} / 2 + {SIDE_GAP}"
