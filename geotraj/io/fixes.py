"""Fixes as a table and an array of coordinates, which is far cheaper than a geometry for each."""

import gc
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from geopandas.array import GeometryArray
from pyproj import CRS

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.result_columns import clashes
from geotraj.ground.packed import geometry_of, point_coordinates
from geotraj.io.schema import Schema, find_clock
from geotraj.io.times import LEAST_EPOCH
from geotraj.io.vertices import are_timed, vertices

_MANY = 100_000
"""Points. The garbage collector takes milliseconds to search so many."""


@dataclass(frozen=True, eq=False)
class Fixes:
    """Row i of `table` lies at `xy[i]`, which is NaN where it has no position, and at `z[i]`.

    `schema` is None until the reader or `with_schema` has inferred it.
    """

    table: pd.DataFrame
    xy: Array
    crs: CRS | None
    z: Array | None = None
    schema: Schema | None = None

    def __len__(self) -> int:
        return len(self.xy)

    @classmethod
    def of(cls, points: Any) -> "Fixes":
        """The fixes of a point layer, a MovingPandas collection, or lines with timed vertices.

        Points keep their index. Its named levels are copied to columns, to be recognised there.
        """
        if isinstance(points, cls):
            return points
        geometry = geometry_of(points := unwrap(points))
        table, shapes = with_index(attributes(points)), np.asarray(geometry.array)
        table.attrs = dict(points.attrs)
        if are_timed(table, shapes):
            return cls.at(*vertices(table, shapes), geometry.crs)
        return cls.at(table, _coordinates(geometry), geometry.crs)

    @classmethod
    def at(cls, table: pd.DataFrame, points: Array, crs: CRS | None) -> "Fixes":
        """The fixes at (n, 2) or (n, 3) coordinates."""
        z = points[:, 2].copy() if points.shape[1] == 3 else None
        return cls(table, np.ascontiguousarray(points[:, :2]), crs, z)

    @cached_property
    def times(self) -> pd.Series | None:
        """The datetimes, on the table's index; None if the fixes have no time."""
        clock = self.schema.clock if self.schema else find_clock(self.table)
        return clock.times(self.table) if clock else None

    @property
    def points(self) -> Array:
        """The (n, 2) coordinates, or (n, 3) if there are heights."""
        return self.xy if self.z is None else np.column_stack([self.xy, self.z])

    def with_schema(self, id: Any = None, time: Any = None, *, quietly: bool = False) -> "Fixes":
        """The fixes with their schema, which is logged. Options are columns, lists or "none"."""
        fixes = self
        if (schema := self.schema) is None or id is not None or time is not None:
            clock = schema.clock if schema and time is None else find_clock(self.table, time)
            times = clock.times(self.table) if clock else None
            schema = Schema.of(self.table, self.xy, clock, times, id)
            fixes = replace(self, schema=schema)
            vars(fixes)["times"] = times
        if not quietly:
            schema.tell()
        return fixes

    def to_frame(self) -> GeoDataFrame:
        """The fixes as points. One with no position has no geometry."""
        return with_geometry(self.table, points_at(self.points), self.crs)


class Contents(NamedTuple):
    """What readers give and writers take: a table, with geometries, coordinates or None."""

    table: pd.DataFrame
    shapes: Any = None
    crs: CRS | None = None

    @property
    def of_points(self) -> bool:
        """Whether the shapes are (n, 2) or (n, 3) coordinates."""
        return self.shapes is not None and self.shapes.ndim == 2

    @property
    def geometries(self) -> Any:
        """The shapes as geometries."""
        return points_at(self.shapes) if self.of_points else self.shapes


def flat(source: Contents) -> Contents:
    """The source with its shapes as coordinates, if they are points."""
    if source.of_points or np.max(shapely.get_type_id(source.shapes), initial=-1):
        return source
    if shapely.has_m(source.shapes[:9]).any() and "m" not in source.table:
        measures = shapely.get_m(source.shapes)
        is_time = np.nanmedian(measures) >= LEAST_EPOCH and not find_clock(source.table)
        name = "timestamp" if is_time else "m"
        source = source._replace(table=source.table.assign(**{name: measures}))
    return source._replace(shapes=_coordinates(GeoSeries(source.shapes)))


def holds_fixes(data: Any) -> bool:
    """Whether the data is fixes, in any form that `Fixes.of` takes."""
    if isinstance(data := unwrap(data), Fixes):
        return True
    shapes = np.asarray(geometry_of(data).array)
    are_points = shapely.get_dimensions(shapes).max(initial=-1) == 0
    return are_points or are_timed(attributes(data), shapes)


def attributes(layer: Any) -> pd.DataFrame:
    """A layer's table without its geometry."""
    if isinstance(layer, GeoSeries):
        return pd.DataFrame(index=layer.index)
    return pd.DataFrame(layer.drop(columns=layer.active_geometry_name))


def with_index(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each level of its index that has a name, or holds times, also as a column."""
    table = table.copy(deep=False)
    for place, name in enumerate(table.index.names):
        values = table.index.get_level_values(place)
        name = "t" if name is None and values.dtype.kind == "M" else name
        if name is not None and name not in table.columns:
            table[name] = values
    return table


def _coordinates(points: GeoSeries) -> Array:
    """The (n, 2) coordinates of points, or (n, 3) if they have heights; NaN where there is none."""
    xy, shapes = point_coordinates(points), np.asarray(points.array)
    if not (has_z := shapely.has_z(shapes)).any():
        return xy
    z = np.full(len(xy), np.nan)
    coordinates, rows = shapely.get_coordinates(shapes[has_z], include_z=True, return_index=True)
    z[np.flatnonzero(has_z)[rows]] = coordinates[:, 2]
    return np.column_stack([xy, z])


def points_at(xy: Array) -> Array:
    """A point for each row of coordinates, and None for each whose x or y is NaN."""
    checks.fits(200 * len(xy), f"Making {len(xy):,} points", "use the command, which makes none")
    collecting = gc.isenabled()
    gc.disable()  # Searching new points for garbage takes thrice as long as making them.
    try:
        points = shapely.points(xy)
        if collecting and len(xy) > _MANY:
            gc.collect(1)  # One search puts them among the oldest, where two would come by turns.
    finally:
        if collecting:
            gc.enable()
    if xy.shape[1] == 3:
        no_z = np.isnan(xy[:, 2])
        points[no_z] = shapely.points(xy[no_z, :2])
    points[np.isnan(xy[:, 0]) | np.isnan(xy[:, 1])] = None
    return points


def with_geometry(table: pd.DataFrame, shapes: Array, crs: CRS | None) -> GeoDataFrame:
    """The table as a layer. A column of its own called "geometry" is kept under another name."""
    table = table.rename(columns=clashes(table.columns, ["geometry"]))
    return GeoDataFrame(table.assign(geometry=GeometryArray(shapes, crs=crs)), copy=False)


def unwrap(data: Any, *, lines: bool = False) -> Any:
    """A MovingPandas trajectory or collection as points, or as lines; anything else as it is."""
    if isinstance(data, pd.DataFrame | pd.Series) or not hasattr(data, "to_traj_gdf"):
        return data
    trajectories = getattr(data, "trajectories", [data])
    if not trajectories:
        raise GeotrajError("The MovingPandas collection has no trajectories; give one that has.")
    if lines:
        return data.to_traj_gdf()
    ids = pd.Index([trajectory.id for trajectory in trajectories])
    counts = [len(trajectory.df) for trajectory in trajectories]
    return data.to_point_gdf().assign(traj_id=ids.repeat(counts))
