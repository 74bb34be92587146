"""What every reader gives and every writer takes."""

from typing import Any, NamedTuple

import pandas as pd
import shapely
from geopandas import GeoSeries
from pyproj import CRS

from geotraj.io.fixes import point_array, points_at

TOO_LARGE = "split it into several files and work on them with Dask"


class Contents(NamedTuple):
    """`shapes` is (n, 2) or (n, 3) coordinates of points, n geometries, or None for a table."""

    table: pd.DataFrame
    shapes: Any = None
    crs: CRS | None = None

    @property
    def of_points(self) -> bool:
        """Whether the shapes are coordinates."""
        return self.shapes is not None and self.shapes.ndim == 2

    @property
    def geometries(self) -> Any:
        """The shapes as geometries."""
        return points_at(self.shapes) if self.of_points else self.shapes


def flat(source: Contents) -> Contents:
    """The source with its shapes as coordinates, if they are points."""
    if source.shapes is None or source.of_points:
        return source
    if shapely.get_type_id(source.shapes).max(initial=-1) != shapely.GeometryType.POINT:
        return source
    return source._replace(shapes=point_array(GeoSeries(source.shapes)))
