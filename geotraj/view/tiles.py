"""Background maps: which tiles are meant, and putting them under a picture."""

from typing import TYPE_CHECKING, Any

import numpy as np
from xyzservices import TileProvider, providers

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.view import style
from geotraj.view.plane import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MERCATOR_RADIUS, MERCATOR_EDGE = 6_378_137, 85
PATIENCE = 20
"""Seconds to wait for a tile."""


def provider(tiles: Any) -> TileProvider:
    """The xyzservices provider of a background map, given as one, by its name or by its URL."""
    if isinstance(tiles, str) and tiles.startswith(("http://", "https://")) and "{z}" in tiles:
        host = tiles.split("/")[2].rpartition("@")[2]
        return TileProvider(name=host, url=tiles, attribution=f"Tiles from {host}")
    try:
        name = "OpenStreetMap.Mapnik" if str(tiles).lower() == "openstreetmap" else str(tiles)
        found = tiles if isinstance(tiles, TileProvider) else providers.query_name(name)
        found.build_url()
    except ValueError as error:
        raise GeotrajError(
            f"There are no tiles named {tiles!r} that need no key; give a name such as "
            f"{style.TILES!r}, or a URL with {{z}}, {{x}} and {{y}}."
        ) from error
    return found


def mercator(lon: Array, lat: Array) -> tuple[Array, Array]:
    """Web Mercator's x and y, which run on past 180°."""
    north = np.radians(np.clip(lat, -MERCATOR_EDGE, MERCATOR_EDGE))
    return MERCATOR_RADIUS * np.radians(lon), MERCATOR_RADIUS * np.arcsinh(np.tan(north))


def add_basemap(ax: "Axes", plane: Plane, basemap: Any) -> str:
    """Put tiles under a map, and give their credit."""
    source, crs = provider(style.TILES if basemap is True else basemap), plane.ground.crs
    if plane.kind == "polar" or crs is None or not (crs.is_geographic or crs.is_projected):
        raise GeotrajError("There is no background map for tracks with no CRS or near a pole.")
    try:
        import contextily
    except ImportError as error:
        raise GeotrajError("basemap= needs contextily; install geotraj[explore].") from error
    fetching, limits = {"source": source, "timeout": PATIENCE}, ax.axis()
    looks: dict[str, Any] = {"alpha": 0.6, "zorder": 0, "interpolation": "bilinear"}
    try:
        if plane.kind == "own":
            contextily.add_basemap(ax, crs=crs, attribution=False, **fetching, **looks)
            return str(source.attribution)
        # contextily's own warping fails at 180°. In degrees, only the rows need to move.
        south, north = np.clip(limits[2:], -MERCATOR_EDGE, MERCATOR_EDGE)
        zoom = min(int(np.log2(360 / (limits[1] - limits[0])) + 2.2), source.get("max_zoom", 19))
        for turn in -360, 0, 360:
            west, east = np.clip(np.subtract(limits[:2], turn), -180, 180)
            if west < east:
                image, box = contextily.bounds2img(
                    west, south, east, north, zoom, ll=True, **fetching
                )
                y = mercator(west, np.linspace(north, south, 2 * len(image)))[1]
                rows = np.interp(y, box[2:], [len(image) - 0.01, 0]).astype(int)
                left, right = np.degrees(np.array(box[:2]) / MERCATOR_RADIUS) + turn
                ax.imshow(
                    image[rows], extent=(left, right, south, north), aspect=ax.get_aspect(), **looks
                )
    except OSError as error:
        raise GeotrajError(f"The background map {source.name} could not be fetched.") from error
    ax.axis(limits)
    return str(source.attribution)
