"""The user's own polygons, for `clip` and `places`, and the steps that touch them."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pyproj import CRS

from geotraj.cluster.rows import spanned
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.ground.packed import geometry_of
from geotraj.ground.space import Ground
from geotraj.tracks.walks import in_space, pairs_within

BLOCK = 32
"""The steps that share one look at the polygons."""
BORDER_POINTS = 64
"""So many points along its border stand for a polygon, where shapely cannot measure."""


def polygons_of(name: str, given: Any, crs: CRS | None) -> Array:
    """The polygons of the option with this name, valid and in the CRS of the fixes."""
    shapes = None
    if isinstance(given, GeoDataFrame | GeoSeries):
        layer = geometry_of(given)
        if layer.crs is not None and crs is None:
            raise GeotrajError(f"{name}= has a CRS but the fixes have none; give them theirs.")
        shapes = np.asarray(layer.array)
    elif isinstance(given, shapely.Geometry):
        shapes = np.array([given])
    elif isinstance(given, tuple | list | np.ndarray):
        with suppress(TypeError, ValueError):
            west, south, east, north = map(float, given)
            if west < east and south < north:
                shapes = np.array([shapely.box(west, south, east, north)])
    if (
        shapes is None
        or not len(shapes)
        or not (shapely.area(shapely.make_valid(shapes)) > 0).all()
    ):
        raise GeotrajError(
            f"{name} must be a layer of polygons, one polygon, or (west, south, east, north); "
            "buffer points or lines to make polygons of them."
        )
    if isinstance(given, GeoDataFrame | GeoSeries) and layer.crs is not None and layer.crs != crs:
        shapes = np.asarray(GeoSeries(_dense(shapes), crs=layer.crs).to_crs(crs).array)
    return np.asarray(shapely.make_valid(shapes, method="structure", keep_collapsed=False))


def _dense(polygons: Array) -> Array:
    return np.asarray(shapely.segmentize(polygons, shapely.length(polygons) / BORDER_POINTS))


class GivenPlaces(NamedTuple):
    """The user's places. `centres` and `border` are in metres; `border[i]` is of `owners[i]`."""

    polygons: Array
    names: Array | None
    centres: Array
    border: Array
    owners: Array

    @classmethod
    def of(cls, given: Any, ground: Ground) -> "GivenPlaces":
        """From the option `places`."""
        polygons = polygons_of("places", given, ground.crs)
        named = [name for name in getattr(given, "columns", []) if str(name).lower() == "name"]
        centres = shapely.get_coordinates(shapely.point_on_surface(polygons))
        border, owners = shapely.get_coordinates(_dense(polygons), return_index=True)
        names = given[named[0]].to_numpy() if named else None
        return cls(polygons, names, in_space(ground, centres), in_space(ground, border), owners)

    def near(self, points: Array, radii: Array, ground: Ground) -> Array:
        """For each point, the first place that holds it, else one within its radius, else -1."""
        places = np.full(len(points), -1)
        point, vertex = pairs_within(points, radii, self.border)
        places[point[::-1]] = self.owners[vertex[::-1]]
        shapes = shapely.points(ground.from_metres(points if ground.geod else points[:, :2]))
        place, point = shapely.STRtree(shapes).query(self.polygons, "intersects")
        places[point[::-1]] = place[::-1]
        return places


def half_the_map(ground: Ground) -> float:
    """A step that is wider than this in x goes round the back of the map."""
    return 180.0 if ground.crs is not None and ground.crs.is_geographic else np.inf


def steps_touching(xy: Array, begins: Array, shapes: Array, ground: Ground) -> tuple[Array, Array]:
    """Each shape with each step that touches it, in order. No step leads to a fix that `begins`."""
    starts = np.arange(0, len(xy) - 1, BLOCK)
    stops = np.minimum(starts + BLOCK, len(xy) - 1)
    least = np.minimum(np.minimum.reduceat(xy, starts), xy[stops])
    most = np.maximum(np.maximum.reduceat(xy, starts), xy[stops])
    blocks = np.unique(
        shapely.STRtree(shapely.box(*least.T, *most.T)).query(shapes, "intersects")[1]
    )
    steps = spanned(starts[blocks] + 1, stops[blocks] + 1)
    steps = steps[~begins[steps]]
    ends = np.stack([xy[steps - 1], xy[steps]], axis=1)
    round_the_back = np.abs(ends[:, 0, 0] - ends[:, 1, 0]) > half_the_map(ground)
    ends[round_the_back, 0] = ends[round_the_back, 1]
    segments, still = shapely.linestrings(ends), (ends[:, 0] == ends[:, 1]).all(axis=1)
    segments[still] = shapely.points(ends[still, 0])
    shape, step = shapely.STRtree(segments).query(shapes, "intersects")
    order = np.lexsort((step, shape))
    return shape[order], steps[step[order]]
