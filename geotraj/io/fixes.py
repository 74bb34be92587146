"""Fixes as a table and an array of coordinates, which is far cheaper than a geometry for each."""

import gc
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True, eq=False)
class Fixes:
    """Row i of `table` lies at `xy[i]`, which is NaN where it has no position.

    `shapes` holds the points themselves if they were already made, and so keeps their heights.
    """

    table: pd.DataFrame
    xy: Array
    crs: CRS | None
    shapes: Array | None = None

    def __len__(self) -> int:
        return len(self.xy)

    @classmethod
    def of(cls, points: Any) -> "Fixes":
        """The fixes of a point layer or a MovingPandas collection, on the same index.

        Times in the index are copied to a column, where they can be recognised.
        """
        if isinstance(points, cls):
            return points
        points = unwrap(points)
        geometry = geometry_of(points)
        if isinstance(points, GeoSeries):
            table = pd.DataFrame(index=points.index)
        else:
            table = pd.DataFrame(points.drop(columns=geometry.name))
        table = with_index_times(table)
        return cls(table, point_coordinates(geometry), geometry.crs, np.asarray(geometry.array))

    def to_frame(self) -> GeoDataFrame:
        """The fixes as points. One with no position has no geometry."""
        shapes = points_at(self.xy) if self.shapes is None else self.shapes
        return with_geometry(self.table, shapes, self.crs)


def with_index_times(table: pd.DataFrame) -> pd.DataFrame:
    """The table with any times in its index also as a column."""
    name = table.index.name or "t"
    if isinstance(table.index, pd.DatetimeIndex) and name not in table.columns:
        table = table.copy(deep=False)
        table[name] = table.index
    return table


def points_at(xy: Array) -> Array:
    """A point for each row of coordinates, and None for each that has a NaN."""
    checks.fits(200 * len(xy), f"Making {len(xy):,} points", "use the command, which makes none")
    collecting = gc.isenabled()
    gc.disable()  # Searching new points for garbage takes thrice as long as making them.
    try:
        points = shapely.points(xy)
    finally:
        if collecting:
            gc.enable()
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
