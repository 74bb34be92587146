"""A result as a folium map, by geopandas' own `explore`."""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.view import layers
from geotraj.view.marks import MOST_LABELS
from geotraj.view.model import Layer, Presentation
from geotraj.view.sheet import Sheet
from geotraj.view.tiles import provider

if TYPE_CHECKING:
    import folium

_PAPER = "<style>.folium-map.leaflet-container { background: #fff; }</style>"
_TOOLTIP = "(feature, layer) => layer.bindTooltip(feature.properties.tip, {sticky: true})"
"""folium's own tooltips show a value as HTML in some releases and as text in others."""


def explore(shown: Presentation, tiles: Any) -> "folium.Map":
    """The map: in longitude and latitude where a web map can show them, else on a bare sheet."""
    if not (find_spec("folium") and find_spec("mapclassify")):
        raise GeotrajError(
            "explore() needs folium and mapclassify; install the extra geotraj[explore], or use "
            "to_html(), which needs nothing more."
        )
    import folium

    sheet = Sheet.of(shown.layers(interactive=True), in_degrees=True)
    tiles, is_placed = tiles and provider(tiles), sheet.plane.kind == "degrees"
    options: dict[str, Any] = {"control_scale": True} if is_placed else {"crs": "Simple"}
    web = folium.Map(tiles=None, prefer_canvas=True, zoom_snap=0.25, **options)
    cast(folium.Figure, web.get_root()).header.add_child(folium.Element(_PAPER))
    if tiles and is_placed:
        folium.TileLayer(tiles, opacity=0.6, control=False).add_to(web)

    def on_map(positions: Array) -> Array:
        return sheet.on_plane(positions).round(6) if is_placed else positions.round(3)

    for layer, shapes in sheet:
        styles = _styles(layer, shapes)
        frame = GeoDataFrame({"tip": _tips(layer)}, geometry=shapely.transform(shapes, on_map))
        if frame.geometry.notna().any():
            frame.explore(
                m=web,
                name=layer.name + " (a sample)" * bool(layer.note),
                show=layer.shown,
                tooltip=False,
                highlight=False,
                on_each_feature=folium.JsCode(_TOOLTIP),
                style_kwds={"style_function": lambda x, at=styles: at[int(x["id"])]},
            )
    web.fit_bounds(on_map(sheet.box)[:, ::-1].tolist())
    folium.LayerControl().add_to(web)
    return web


def _styles(layer: Layer, shapes: Array) -> list[dict[str, Any]]:
    """Leaflet's options for each shape. A way on a busier one is dashed, so that both show."""
    busiest = shapes[: MOST_LABELS * (layer.kind == "ways")]
    under, over = shapely.STRtree(shapes).query(shapely.buffer(busiest, 2), "covers")
    is_dashed = np.isin(np.arange(len(shapes)), over[under < over])
    return [
        {
            **dict.fromkeys(("color", "fillColor"), looks.colour),
            "weight": max(1, round(1.3 * looks.width, 1)),
            "opacity": 1 if layer.kind == "areas" else min(1, round(1.4 * looks.alpha, 2)),
            "fillOpacity": looks.alpha,
            "dashArray": "8 14" if dashed else None,
        }
        for looks, dashed in zip(layer.looks.itertuples(), is_dashed, strict=True)
    ]


def _tips(layer: Layer) -> list[str]:
    """For each shape, HTML that lists its facts."""
    return [
        "<br>".join(f"<b>{_inert(name)}</b> {_inert(value)}" for name, value in row.items())
        for row in layers.table(layer).rows.to_dict("records")
    ]


def _inert(value: Any) -> str:
    """Text in which HTML, JavaScript and the templates of folium all find nothing to act on."""
    return re.sub(r"[^\w .,:-]", lambda sign: f"&#{ord(sign[0])};", str(value))
