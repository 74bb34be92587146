"""How each output looks when QGIS loads it."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    Qgis,
    QgsClassificationQuantile,
    QgsExpression,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsGraduatedSymbolRenderer,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsProperty,
    QgsRendererCategory,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsSymbolLayer,
)
from qgis.PyQt.QtCore import QMetaType
from qgis.PyQt.QtGui import QColor

from .declared import PALETTE
from .symbols import (
    INK,
    RED,
    arrowed,
    categorize,
    define,
    faint,
    label_with,
    numbered,
    one_way,
    painted,
    plain,
    scaled,
    use,
)

_Place = Qgis.MarkerLinePlacement
_LANE = "#6b8796"
_KINDS = {"detour": RED, "wrong_way": "#7b1fa2", "halt": "#e06a00"}
_SPEED_CLASSES = 6


def _routes(layer: Any) -> None:
    counts = {route["route"]: route["n_tracks"] for route in layer.getFeatures()}
    symbol = arrowed(scaled(layer, "n_tracks", 0.3, 1.5), _Place.Interval | _Place.LastVertex)
    routes = numbered(layer, "route", symbol, lambda n: f"Route {n}: {counts[n]:,} tracks")
    categorize(layer, "route", routes, order="n_tracks")


def _lanes(layer: Any) -> None:
    is_long = '"length" / @map_scale > 0.012'  # 12 mm on the screen
    symbol = arrowed(scaled(layer, "n_tracks", 0.15, 1.7), _Place.Interval, is_long)
    symbol.symbolLayer(1).setOffsetAlongLine(6)
    use(layer, QgsSingleSymbolRenderer(painted(symbol, _LANE)), order="n_tracks")


def _nodes(layer: Any) -> None:
    look = {"color": "white", "outline_color": _LANE, "outline_width": "0.3", "size": "1.4"}
    use(layer, QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(look)))


def _corridors(layer: Any) -> None:
    symbol = QgsFillSymbol.createSimple({"color": _LANE, "outline_style": "no"})
    symbol.setOpacity(0.22)
    if "route" in layer.fields().names():
        categorize(layer, "route", numbered(layer, "route", symbol, "Route {}".format), "n_tracks")
    else:
        use(layer, QgsSingleSymbolRenderer(symbol))


def _tracks(layer: Any) -> None:
    look = {"color": "31,111,196,140", "width": "0.25"}
    use(layer, QgsSingleSymbolRenderer(QgsLineSymbol.createSimple(look)))


def _tracks_on_routes(layer: Any) -> None:
    symbol = _thin_line()
    routes = numbered(layer, "route", symbol, "Route {}".format)
    none = QgsRendererCategory(-1, faint(symbol), "On no route")
    categorize(layer, "route", [*routes, none], order='"route" >= 0')


def _matched(layer: Any) -> None:
    """Tracks on no route are what the user looks for: bold, the oddest boldest and on top."""
    odd = QgsLineSymbol.createSimple({"color": RED, "width": "0.6"})
    width = 'min(1, 0.35 + 0.25 * log10(max(1, coalesce("anomaly", 1))))'
    define(odd.symbolLayer(0), QgsSymbolLayer.Property.StrokeWidth, width)
    routes = numbered(layer, "route", _thin_line(), "Route {}".format)
    none = QgsRendererCategory(-1, odd, "Anomaly: on no route")
    categorize(layer, "route", [none, *routes], order='coalesce("anomaly", 0)')


def _thin_line() -> Any:
    symbol = QgsLineSymbol.createSimple({"width": "0.2"})
    symbol.setOpacity(0.3)
    return symbol


def _labelled(layer: Any) -> None:
    kept = QgsRendererCategory("kept", painted(plain(layer), PALETTE[0]), "In a track")
    reasons = set(filter(None, layer.uniqueValues(layer.fields().indexOf("reason"))))
    dropped = [
        QgsRendererCategory(reason, painted(plain(layer), PALETTE[n]), reason.replace("_", " "))
        for n, reason in enumerate(sorted(reasons - {"outside"}), 1)
    ]
    if "outside" in reasons:
        dropped.append(QgsRendererCategory("outside", faint(plain(layer)), "outside"))
    order = """CASE WHEN "reason" = 'outside' THEN -1 WHEN "track_id" < 0 THEN 1 ELSE 0 END"""
    categorize(layer, "coalesce(\"reason\", 'kept')", [kept, *dropped], order)


def _clusters(layer: Any) -> None:
    clusters = numbered(layer, "cluster", plain(layer), "Cluster {}".format)
    none = QgsRendererCategory(-1, faint(plain(layer)), "In no cluster")
    categorize(layer, "cluster", [*clusters, none], order='"cluster" >= 0')


def _outliers(layer: Any) -> None:
    odd = QgsRendererCategory(1, painted(plain(layer), RED), "Outlier")
    usual = QgsRendererCategory(0, faint(plain(layer)), "Usual")
    categorize(layer, 'if("outlier", 1, 0)', [odd, usual], order='if("outlier", 1, 0)')


def _areas(layer: Any, number: str, colour: str, outline: str) -> None:
    """Polygons, each labelled by its name or else by the expression `number`."""
    look = {"color": colour, "outline_color": outline, "outline_width": "0.3"}
    use(layer, QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(look)))
    texts = [field.name() for field in layer.fields() if field.type() == QMetaType.Type.QString]
    texts.sort(key=lambda name: (name.lower() != "name", "name" not in name.lower()))
    label_with(layer, QgsExpression.quotedColumnRef(texts[0]) if texts else number)


def _regions(layer: Any) -> None:
    _areas(layer, "'R' || region", "255,193,7,35", "#b08a2e")


def _places(layer: Any) -> None:
    _areas(layer, "'P' || place", "232,113,10,90", "#b45309")


def _flows(layer: Any) -> None:
    symbol = painted(arrowed(scaled(layer, "n_tracks", 0.1, 0.6), _Place.CentralPoint), INK)
    symbol.symbolLayer(1).setOffsetAlongLine(0)
    define(symbol, QgsSymbol.Property.Opacity, scaled(layer, "n_tracks", 5, 60))
    symbol.symbolLayer(0).setUseCustomDashPattern(True)
    use(layer, QgsSingleSymbolRenderer(symbol))


def _stops(layer: Any) -> None:
    symbol = QgsMarkerSymbol.createSimple({"color": "232,113,10,170", "outline_color": "white"})
    symbol.setDataDefinedSize(QgsProperty.fromExpression(scaled(layer, "duration", 1.5, 5)))
    use(layer, QgsSingleSymbolRenderer(symbol), order='-"duration"')


def _crossings(layer: Any) -> None:
    symbol = QgsMarkerSymbol.createSimple({"size": "2", "outline_color": "white"})
    first = "Entering, or to the left" if "t_end" in layer.fields().names() else "To the left"
    ways = (1, first), (-1, "To the right"), (0, "First seen inside")
    present = layer.uniqueValues(layer.fields().indexOf("direction"))
    categories = [
        QgsRendererCategory(way, painted(symbol, PALETTE[number]), label)
        for number, (way, label) in enumerate(ways)
        if way in present
    ]
    categorize(layer, "direction", categories)


def _deviations(layer: Any) -> None:
    line = QgsLineSymbol.createSimple({"width": "0.7", "capstyle": "round", "joinstyle": "round"})
    dot = QgsMarkerLineSymbolLayer()  # A halt has almost no length.
    dot.setPlacements(Qgis.MarkerLinePlacements(_Place.FirstVertex))
    dot.setSubSymbol(QgsMarkerSymbol.createSimple({"size": "2.6", "outline_color": "white"}))
    halt = line.clone()
    halt.appendSymbolLayer(dot)
    categories = [
        QgsRendererCategory(
            kind, painted(halt if kind == "halt" else line, colour), kind.replace("_", " ")
        )
        for kind, colour in _KINDS.items()
    ]
    categorize(layer, "kind", categories, order="score")


def _profile(layer: Any) -> None:
    """Each step in the colour of its median speed, from red (slow) to blue."""
    renderer = QgsGraduatedSymbolRenderer("speed")
    renderer.setSourceSymbol(one_way("1.1"))
    middle = [QgsGradientStop(0.5, QColor("#e8c547"))]
    renderer.setSourceColorRamp(QgsGradientColorRamp(QColor(RED), QColor("#1767b3"), False, middle))
    method = QgsClassificationQuantile()
    method.setLabelFormat("%1 to %2 m/s")
    method.setLabelPrecision(1)
    renderer.setClassificationMethod(method)
    renderer.updateClasses(layer, _SPEED_CLASSES)
    use(layer, renderer, order="n_tracks")


STYLES = {
    "corridors": _corridors,
    "regions": _regions,
    "trips": _tracks,
    "simplified": _tracks,
    "features": _tracks,
    "tracks": _tracks_on_routes,
    "matched": _matched,
    "outliers": _outliers,
    "groups": _clusters,
    "clusters": _clusters,
    "labelled": _labelled,
    "flows": _flows,
    "lanes": _lanes,
    "routes": _routes,
    "profile": _profile,
    "places": _places,
    "nodes": _nodes,
    "deviations": _deviations,
    "stops": _stops,
    "crossings": _crossings,
}
"""By output name, from the bottom of the map to the top."""
