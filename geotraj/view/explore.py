"""A result as an interactive folium map."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
import shapely

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.routes import summary
from geotraj.view import style
from geotraj.view.marks import BADGE, PROBES, Mark, along, mark
from geotraj.view.sheet import Sheet

try:
    import folium
except ImportError as error:
    raise GeotrajError(
        "explore() needs folium; install it with `pip install folium` or the extra "
        "geotraj[explore], or use to_html(), which needs nothing more."
    ) from error

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

PIXELS = 4 / 3
"""To a point."""
MERCATOR_EDGE = 85
_PAPER = "<style>.folium-map.leaflet-container { background: #fff; }</style>"
_TOOLTIP = "(feature, layer) => layer.bindTooltip(feature.properties.tip, {sticky: true})"


def explore(found: "RouteResult", tiles: str | None) -> folium.Map:
    """The map: in longitude and latitude where a web map can show them, else on a bare sheet."""
    crs = found.routes.crs
    is_placed = crs is not None and (crs.is_geographic or crs.is_projected)
    sheet = Sheet.of(found, crs=4326 if is_placed else None)
    web, names = _WebMap(sheet, tiles), style.regions_to_label(found)
    widths = style.widths(found.routes["n_tracks"].to_numpy())
    marks = mark(sheet, widths, names, apart=False)

    _add_tracks(web, found)
    regions = web.layer("Regions", sheet.regions, _region_tips(found), _region_looks(found))
    for label in marks.labels:
        web.pin(regions, label, _text(label, names[label.number], style.INK, halo="#fff"))
    _add_flows(web, found)
    routes = _add_routes(web, found, widths)
    for arrow in marks.arrows:
        web.pin(routes, arrow, _arrow(arrow))
    for badge in marks.badges:
        web.pin(routes, badge, _badge(badge))
    folium.LayerControl().add_to(web.map)
    return web.map


class _WebMap:
    """A folium map that takes geometries of a sheet."""

    def __init__(self, sheet: Sheet, tiles: str | None) -> None:
        self.sheet = sheet
        latitude = sheet.on_plane(sheet.size / 2)[1]
        self.is_placed = sheet.plane.kind == "degrees" and bool(abs(latitude) < MERCATOR_EDGE)
        self.map = folium.Map(
            tiles=None,
            crs="EPSG3857" if self.is_placed else "Simple",
            control_scale=self.is_placed,
            prefer_canvas=True,
            font_size="13px",
            zoom_snap=0.25,
        )
        cast(folium.Figure, self.map.get_root()).header.add_child(folium.Element(_PAPER))
        if self.is_placed and tiles is not None:
            _background(tiles).add_to(self.map)
        self.map.fit_bounds(self.coordinates(sheet.box)[:, ::-1].tolist())

    def coordinates(self, places: Array) -> Array:
        """The map's x and y of places on the sheet."""
        return self.sheet.on_plane(places).round(6) if self.is_placed else places.round(3)

    def layer(
        self, name: str, shapes: Array, tips: list[str], looks: Iterable[dict], show: bool = True
    ) -> folium.FeatureGroup:
        """Add shapes, each with its tooltip and its Leaflet path options, as one layer."""
        features = [
            {"type": "Feature", "geometry": shape.__geo_interface__, "properties": properties}
            for shape, properties in zip(
                shapely.transform(shapes, self.coordinates),
                ({"tip": tip, "style": look} for tip, look in zip(tips, looks, strict=True)),
                strict=True,
            )
            if shape
        ]
        group = folium.FeatureGroup(name, show=show)
        if features:
            collection = {"type": "FeatureCollection", "features": features}
            folium.GeoJson(collection, on_each_feature=folium.JsCode(_TOOLTIP)).add_to(group)
            group.add_to(self.map)
        return group

    def pin(self, group: folium.FeatureGroup, where: Mark, drawing: str) -> None:
        """Add some SVG, in points, that keeps its size at any zoom."""
        looks = "position:absolute;overflow:visible;pointer-events:none;font:bold 8px sans-serif"
        html = f'<svg width="1" height="1" style="{looks}"><g transform="scale({PIXELS:.2f})">'
        icon = folium.DivIcon(f"{html}{drawing}</g></svg>", icon_size=(0, 0))
        place = self.coordinates(where.place)[::-1].tolist()
        folium.Marker(place, icon=icon, keyboard=False).add_to(group)


def _background(tiles: str) -> folium.TileLayer:
    try:
        return folium.TileLayer(tiles, opacity=0.55, control=False)
    except ValueError as error:
        raise GeotrajError(
            f"folium knows no tiles named {tiles!r}; give a name such as 'OpenStreetMap', or "
            "tiles=None and then add a folium.TileLayer of your own."
        ) from error


def _add_tracks(web: _WebMap, found: "RouteResult") -> None:
    sheet = web.sheet
    shown = [name for name in ("track_id", "mover", "route", "fate") if name in found.tracks]
    table = found.tracks[shown].iloc[sheet.rows]
    if "track_id" not in shown:
        table.insert(0, "row", table.index.to_flat_index())
    counts = np.bincount(sheet.route + 1)
    sampled = " (a sample)" if len(sheet.rows) < sheet.n_tracks else ""
    for name, chosen in ("on no route", sheet.route < 0), ("on a route", sheet.route >= 0):
        looks = (
            {"color": style.colour(n), "weight": 1, "opacity": _opacity(n, counts[n + 1])}
            for n in sheet.route[chosen]
        )
        web.layer(f"Tracks {name}{sampled}", sheet.tracks[chosen], _tips(table[chosen]), looks)


def _add_flows(web: _WebMap, found: "RouteResult") -> None:
    sheet, flows = web.sheet, found.flows.head(style.MOST_FLOWS)
    labels = np.array(style.region_labels(found), object)
    table = {"from": labels[flows["origin"]], "to": labels[flows["dest"]]}
    tips = _tips(pd.DataFrame({**table, "tracks": flows["n_tracks"].to_numpy()}))
    widths = style.widths(flows["n_tracks"].to_numpy()) * PIXELS
    looks = ({"color": style.INK, "weight": width, "opacity": 0.5} for width in widths)
    name = "Flows" if len(flows) == len(found.flows) else f"Flows (the {len(flows)} busiest)"
    web.layer(name, sheet.lines(flows.geometry), tips, looks, show=False)


def _opacity(route: int, n_tracks: int) -> float:
    """Stronger than on white paper, since there is a map behind."""
    return round(min(0.8, 1.6 * style.opacity(route, n_tracks)), 2)


def _region_tips(found: "RouteResult") -> list[str]:
    traffic = {"starts": found.regions["n_starts"], "ends": found.regions["n_ends"]}
    return _tips(pd.DataFrame({"region": style.region_labels(found), **traffic}))


def _region_looks(found: "RouteResult") -> list[dict]:
    return [{"color": style.INK, "weight": 1, "fillOpacity": 0.07}] * len(found.regions)


def _add_routes(web: _WebMap, found: "RouteResult", widths: Array) -> folium.FeatureGroup:
    """A route that lies along a busier one is dashed, so that both show."""
    lines, order = web.sheet.routes, style.drawing_order(len(widths))
    dashes = {n: "8 14" for n in range(len(lines))[: len(style.PALETTE)] if _lies_on(lines, n)}
    looks = (
        {"color": style.colour(n), "weight": widths[n] * PIXELS, "dashArray": dashes.get(n)}
        for n in order
    )
    return web.layer("Routes", lines[order], _tips(summary.routes_table(found).iloc[order]), looks)


def _lies_on(lines: Array, route: int) -> bool:
    """Whether most of a route is within two points of one busier route."""
    probes = shapely.points(along(lines[route], np.linspace(0, 1, PROBES))[0])
    return bool((shapely.dwithin(lines[:route, None], probes, 2).mean(axis=1) > 0.8).any())


def _tips(table: pd.DataFrame) -> list[str]:
    """For each row, HTML that lists its values."""
    return [_tip(row) for row in table.to_dict("records")]


def _tip(row: Mapping[Any, Any]) -> str:
    return "<br>".join(f"<b>{_inert(name)}</b> {_inert(value)}" for name, value in row.items())


def _inert(value: Any) -> str:
    """Text in which HTML, JavaScript and the templates of folium all find nothing to act on."""
    return re.sub(r"[^\w .,:-]", lambda sign: f"&#{ord(sign[0])};", str(value))


def _arrow(arrow: Mark) -> str:
    points = " ".join(f"{x:.1f},{-y:.1f}" for x, y in arrow.shift)
    colour = style.colour(arrow.number)
    return f'<polygon points="{points}" fill="{colour}" stroke="#fff" stroke-width=".6"/>'


def _badge(badge: Mark) -> str:
    (x, y), colour = badge.shift, style.colour(badge.number)
    disc = f'<circle cx="{x:.1f}" cy="{-y:.1f}" r="{BADGE}" fill="{colour}" stroke="#fff"/>'
    return disc + _text(badge, str(badge.number), "#fff", halo="none")


def _text(where: Mark, text: str, colour: str, halo: str) -> str:
    x, y = where.shift
    return (
        f'<text x="{x:.1f}" y="{3 - y:.1f}" text-anchor="middle" fill="{colour}" stroke="{halo}" '
        f'stroke-width="2" paint-order="stroke">{_inert(text)}</text>'
    )
